"""Put each declared defect back, in a copy of the project, and require its named test to fail."""

import argparse
import compileall
import json
import os
import queue
import shutil
import subprocess
import sys
import tempfile
import tomllib
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from xml.etree import ElementTree

ROOT = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(ROOT))

from scripts import fork_server  # noqa: E402

LEFT_OUT = shutil.ignore_patterns(".git", ".venv", ".*_cache", ".hypothesis", "dist")
GUEST = "fixtures/reference-guest"
# A copy of the project links to these. No mutant changes the first two, and the third is named by content.
LINKED = (ROOT / "fixtures/linux/build", ROOT / ".qemu10", ROOT / ".native_cache")
# These have no part in making a disk or a saved state. A mutant of any other file starts with an empty cache.
MAY_START_WARM = tuple(
    f"harness/macrig/{package}/"
    for package in (
        *("bisecting", "cli", "evidence", "images", "plugin", "rungs", "ui"),
        *("now/client", "now/conformance", "now/formats", "now/host", "now/projects"),
    )
)
FEWEST_WORTH_WARMING = 10
TEST_SECONDS = 300


@dataclass(frozen=True)
class Mutant:
    area: str
    name: str
    file: str
    find: str
    replace: str
    test: str

    def misfit(self, project: Path) -> str | None:
        """Return why this defect cannot be put into that project, or None if it can."""
        path = project / self.file
        count = path.read_text().count(self.find) if path.is_file() else 0
        return None if count == 1 else f"no longer applies: its text occurs {count} times"


def declared_mutants() -> list[Mutant]:
    return [
        Mutant(area=path.stem, **entry)
        for path in sorted((ROOT / "tests/mutants").glob("*.toml"))
        for entry in tomllib.loads(path.read_text())["mutant"]
    ]


def left_out(folder: str, names: list[str]) -> set[str]:
    if Path(folder) == ROOT / "reports":
        return {name for name in names if not name.endswith(".toml")}
    return LEFT_OUT(folder, names) | {name for name in names if Path(folder, name) in LINKED}


def conditions() -> dict[str, object]:
    """What `macrig gate` needs, to know that a result is whole, recent and of the commit under test."""
    command = ["git", "describe", "--always", "--dirty", "--abbrev=64", "--exclude=*"]
    described = subprocess.run(command, cwd=ROOT, capture_output=True, text=True).stdout.strip()
    return {
        "started": datetime.now(UTC).isoformat(timespec="seconds"),
        "commit": described.removesuffix("-dirty") or None,
        "dirty": described.endswith("-dirty"),
        "declared": len(declared_mutants()),
    }


def shown_to_pass(tests: set[str], junit: Path, commit: str) -> set[str]:
    """Return those of these pytest IDs that passed in a JUnit file, if it was written for this commit."""
    try:
        suite = ElementTree.parse(junit).find("testsuite")
    except (OSError, ElementTree.ParseError):
        return set()
    if suite is None or suite.get("name") != commit:
        return set()
    verdicts: dict[str, list[bool]] = {}
    for case in suite.iter("testcase"):
        name = f"{case.get('classname')}.{case.get('name')}"
        passed = not any(child.tag in ("failure", "error", "skipped") for child in case)
        verdicts.setdefault(name, []).append(passed)
        if "[" in name:  # An ID without parameters stands for all of its cases.
            verdicts.setdefault(name.partition("[")[0], []).append(passed)

    def junit_name(test: str) -> str:
        file, _, name = test.partition("::")
        name, bracket, parameters = name.partition("[")
        return f"{file.removesuffix('.py').replace('/', '.')}.{name.replace('::', '.')}{bracket}{parameters}"

    return {test for test in tests if all(verdicts.get(junit_name(test), [False]))}


def _listing(folder: Path) -> dict[str, tuple[int, ...]]:
    """Map each path in a folder to numbers that any write to it changes. A folder has none."""
    found: dict[str, tuple[int, ...]] = {}
    waiting = [str(folder)]
    while waiting:
        for entry in os.scandir(waiting.pop()):
            if entry.is_dir(follow_symlinks=False):
                found[entry.path] = ()
                waiting.append(entry.path)
            else:
                status = entry.stat(follow_symlinks=False)
                found[entry.path] = status.st_size, status.st_mtime_ns, status.st_ctime_ns
    return found


class Snapshot:
    """A folder's present content, which `restore` brings back by undoing only what has changed."""

    def __init__(self, folder: Path, backup: Path) -> None:
        self._folder, self._backup = folder, shutil.copytree(folder, backup, symlinks=True)
        self._listing = _listing(folder)

    def restore(self) -> None:
        now = _listing(self._folder)
        for name in sorted(now, reverse=True):  # A folder's content comes before the folder.
            if now[name] != self._listing.get(name):
                (os.unlink if now[name] else os.rmdir)(name)
        for name in sorted(self._listing):
            if now.get(name) == self._listing[name]:
                continue
            if self._listing[name]:
                shutil.copy2(self._backup / Path(name).relative_to(self._folder), name, follow_symlinks=False)
            else:
                Path(name).mkdir()
        self._listing = _listing(self._folder)


class Workspace:
    """A copy of the project with a cache of its own, in which one mutant after another is tried."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.last_output = ""
        self._project = shutil.copytree(ROOT, folder / "work/macrig", ignore=left_out)
        self._cache = folder / "work/cache"
        for path in filter(Path.exists, LINKED):
            (self._project / path.relative_to(ROOT)).symlink_to(path)
        if (ROOT.parent / "shared").is_dir():
            (folder / "work/shared").symlink_to(ROOT.parent / "shared")
        self._environment = os.environ | {
            "PYTHONPATH": str(self._project / "harness"),
            "MACRIG_CACHE": str(self._cache),
            "MACRIG_TEST_CACHE": str(self._cache),
        }

    def warm_up(self) -> None:
        """Save the reference guest's state and compile the tests, so that each mutant need not."""
        ladder = ["macrig", "ladder", "--rung=preflight", f"--out={self._folder / 'ladder'}"]
        for command in (ladder, ["pytest", "--collect-only", "-q", "-p", "no:cacheprovider"]):
            fork_server.run(command, self._environment, self._project, TEST_SECONDS)

    def freeze(self) -> None:
        """Each mutant will start from the files as they are now, whatever earlier ones have written."""
        self._snapshot = Snapshot(self._folder / "work", self._folder / "backup")

    def run_tests(self, tests: list[str], seconds: float) -> str:
        """`passed`, `failed`, or why the run shows neither. An error in collection or set-up is no kill."""
        report = self._project / "result.xml"
        command = [
            "pytest",
            "-qx",
            "--tb=short",
            f"--basetemp={self._folder / 'tmp'}",
            f"--junitxml={report}",
        ]
        try:
            done = fork_server.run([*command, *tests], self._environment, self._project, seconds)
            status, self.last_output = done.returncode, done.stdout + done.stderr
            if not report.exists():
                return f"pytest exited {status}"
            if ElementTree.parse(report).find(".//failure") is not None:
                return "failed"
            return "passed" if status == 0 else f"no test failed, but pytest exited {status}"
        except subprocess.TimeoutExpired:
            return "hung"
        finally:
            self._snapshot.restore()

    def try_mutant(self, mutant: Mutant) -> str:
        if misfit := mutant.misfit(self._project):
            return misfit
        path = self._project / mutant.file
        # Python takes old bytecode for current if the size and the whole seconds match, so the time must differ.
        earlier = path.stat().st_mtime - 10
        path.write_text(path.read_text().replace(mutant.find, mutant.replace))
        if path.suffix == ".py":
            os.utime(path, (earlier, earlier))
        if not mutant.file.startswith(MAY_START_WARM):
            shutil.rmtree(self._cache, ignore_errors=True)
        build = [sys.executable, f"{GUEST}/build.py"]
        if (
            mutant.file.startswith(GUEST)
            and subprocess.run(build, cwd=self._project, capture_output=True).returncode
        ):
            self._snapshot.restore()
            return "does not compile"
        result = self.run_tests([mutant.test], TEST_SECONDS)
        return {"failed": "killed", "passed": "survived"}.get(result, result)


def try_all(mutants: list[Mutant], unproven: list[str], jobs: int, folder: Path) -> dict[str, str]:
    """Return each mutant's fate. `unproven` are the tests that must first be seen to pass without any defect."""
    idle: queue.SimpleQueue[Workspace] = queue.SimpleQueue()

    def prepare(number: int) -> None:
        idle.put(workspace := Workspace(folder / str(number)))
        if len(mutants) >= FEWEST_WORTH_WARMING:
            workspace.warm_up()
        workspace.freeze()
        tests = unproven[number::jobs]
        if tests and (result := workspace.run_tests(tests, TEST_SECONDS * len(tests))) != "passed":
            sys.exit(f"{workspace.last_output}\nThe named tests must pass without any defect first: {result}")

    def try_one(mutant: Mutant) -> str:
        workspace = idle.get()
        try:
            return workspace.try_mutant(mutant)
        finally:
            idle.put(workspace)

    results = {}
    with ThreadPoolExecutor(jobs) as pool:
        list(pool.map(prepare, range(jobs)))
        for mutant, result in zip(mutants, pool.map(try_one, mutants), strict=True):
            results[f"{mutant.area}/{mutant.name}"] = result
            print(f"{mutant.area}/{mutant.name}: {result}", flush=True)
    return results


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", action="append", help="an area (a file in tests/mutants) or a mutant")
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--json", type=Path, help="also write the results here")
    options = parser.parse_args()
    mutants = [m for m in declared_mutants() if not options.only or {m.area, m.name} & set(options.only)]
    if not mutants:
        parser.error("no mutant has that name or area")
    if options.json:
        options.json.unlink(missing_ok=True)  # An older result must not outlive a run that fails.
    stamp = conditions()

    # A test that fails anyway would kill every mutant, so each must have passed on this very code.
    unproven = {mutant.test for mutant in mutants}
    if stamp["commit"] and not stamp["dirty"]:
        for junit in ("tests.xml", "tests-long.xml"):
            unproven -= shown_to_pass(unproven, ROOT / "reports" / junit, str(stamp["commit"]))

    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    (ROOT / ".native_cache").mkdir(exist_ok=True)
    with fork_server.running(), tempfile.TemporaryDirectory(prefix="mutant-") as folder:
        compileall.compile_dir(ROOT / "harness", quiet=2)
        results = try_all(mutants, sorted(unproven), min(options.jobs, len(mutants)), Path(folder))
    killed = sum(result == "killed" for result in results.values())
    print(f"{killed} of {len(mutants)} mutants killed")
    if options.json:
        options.json.write_text(json.dumps({"format": 1, **stamp, "mutants": results}, indent=2))
    return 0 if killed == len(mutants) else 1


if __name__ == "__main__":
    sys.exit(main())
