"""Put each declared defect back, in a copy of the project, and require its named test to fail."""

import argparse
import json
import os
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
LEFT_OUT = shutil.ignore_patterns(".git", ".venv", ".*_cache", ".hypothesis", "dist")
GUEST = "fixtures/reference-guest"
# Large, and changed by no mutant, so a copy of the project links to them.
LINKED = (ROOT / "fixtures/linux/build", ROOT / ".qemu10")
TEST_SECONDS = 300


@dataclass(frozen=True)
class Mutant:
    area: str
    name: str
    file: str
    find: str
    replace: str
    test: str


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


def copy_project(folder: Path) -> Path:
    copy = shutil.copytree(ROOT, folder / "macrig", ignore=left_out)
    for path in filter(Path.exists, LINKED):
        (copy / path.relative_to(ROOT)).symlink_to(path)
    if (ROOT.parent / "shared").is_dir():
        (folder / "shared").symlink_to(ROOT.parent / "shared")
    return copy


def run_tests(copy: Path, tests: list[str], seconds: float) -> str:
    """`passed`, `failed`, or why the run shows neither. An error in collection or set-up is no kill."""
    report = copy / "result.xml"
    environment = os.environ | {
        "PYTHONPATH": str(copy / "harness"),
        "MACRIG_CACHE": str(copy.parent / "cache"),
    }
    command = [sys.executable, "-m", "pytest", "-qx", f"--junitxml={report}", *tests]
    try:
        status = subprocess.run(command, cwd=copy, env=environment, capture_output=True, timeout=seconds)
    except subprocess.TimeoutExpired:
        return "hung"
    if not report.exists():
        return f"pytest exited {status.returncode}"
    results = ElementTree.parse(report)
    if results.find(".//failure") is not None:
        return "failed"
    return "passed" if status.returncode == 0 else f"no test failed, but pytest exited {status.returncode}"


def try_mutant(mutant: Mutant) -> str:
    original = (ROOT / mutant.file).read_text()
    if original.count(mutant.find) != 1:
        return f"no longer applies: its text occurs {original.count(mutant.find)} times"
    with tempfile.TemporaryDirectory(prefix="mutant-") as folder:
        copy = copy_project(Path(folder))
        (copy / mutant.file).write_text(original.replace(mutant.find, mutant.replace))
        if mutant.file.startswith(GUEST):
            build = subprocess.run([sys.executable, f"{GUEST}/build.py"], cwd=copy, capture_output=True)
            if build.returncode:
                return "does not compile"
        result = run_tests(copy, [mutant.test], TEST_SECONDS)
    return {"failed": "killed", "passed": "survived"}.get(result, result)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", action="append", help="an area (a file in tests/mutants) or a mutant")
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--json", type=Path, help="also write the results here")
    options = parser.parse_args()
    mutants = [m for m in declared_mutants() if not options.only or {m.area, m.name} & set(options.only)]
    if not mutants:
        parser.error("no mutant has that name or area")
    stamp = {}
    if options.json:
        options.json.unlink(missing_ok=True)  # An older result must not outlive a run that fails.
        stamp = conditions()

    # A test that fails anyway would kill every mutant.
    with tempfile.TemporaryDirectory(prefix="mutant-") as folder:
        tests = sorted({mutant.test for mutant in mutants})
        workers = [f"-n={options.jobs}"] if options.jobs > 1 else []
        baseline = run_tests(copy_project(Path(folder)), [*workers, *tests], TEST_SECONDS * len(tests))
    if baseline != "passed":
        print(f"The named tests must pass without any defect first: {baseline}")
        return 1

    results = {}
    with ThreadPoolExecutor(options.jobs) as pool:
        for mutant, result in zip(mutants, pool.map(try_mutant, mutants), strict=True):
            results[f"{mutant.area}/{mutant.name}"] = result
            print(f"{mutant.area}/{mutant.name}: {result}", flush=True)
    killed = sum(result == "killed" for result in results.values())
    print(f"{killed} of {len(mutants)} mutants killed")
    if options.json:
        options.json.write_text(json.dumps({"format": 1, **stamp, "mutants": results}, indent=2))
    return 0 if killed == len(mutants) else 1


if __name__ == "__main__":
    sys.exit(main())
