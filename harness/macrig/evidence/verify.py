"""Reading a run back. Its files are checked against its manifest, and its verdicts against its events."""

import json
from dataclasses import dataclass, field
from datetime import datetime
from functools import cache
from pathlib import Path
from typing import Any

from jsonschema import Draft202012Validator

from macrig.base.errors import InputError
from macrig.evidence.canonical import canonical
from macrig.evidence.given_files import given_files
from macrig.evidence.manifest import MANIFEST, SIGNATURE, file_digests, root_digest
from macrig.evidence.opened_machines import with_opened_machines
from macrig.evidence.plain_tests import plain_test, read_plain_tests
from macrig.evidence.receipts import RECEIPT, receipt
from macrig.evidence.run import FORMAT, PAGE, RUN, Plan, Run, read_rung

SCHEMAS = Path(__file__).with_name("schemas")
_MAX_JSON_BYTES = 256 * 1024 * 1024
_VERDICT = ("name", "outcome", "cleanup", "level")


@dataclass
class Verification:
    path: Path
    run: Run | None = None
    """The run, with its results worked out again from the events. None if run.json cannot be read."""
    root: str | None = None
    signer: str | None = None
    problems: list[tuple[str, str]] = field(default_factory=list)
    """A file, and what is wrong with it."""

    @property
    def verdict(self) -> str:
        if self.problems or not self.run:
            return "unverifiable"
        return "verified" if self.run.status == "complete" else "incomplete"


def verify(path: Path) -> Verification:
    found = Verification(path)
    stored = _read_json(found, RUN, "run")
    sealed = (path / MANIFEST).exists() or (path / SIGNATURE).exists() or bool(stored and stored["finished"])
    if sealed:
        _check_files(found)
    if stored:
        plan = with_opened_machines(path, Plan(**stored["plan"]))  # A killed run's plan may lack the last.
        found.run = run = Run(path, plan, stored["macrig"], stored["started"], stored["finished"])
        run.interrupted, run.format = stored["status"] == "interrupted", stored["format"]
        run.others, run.exit_status = stored.get("others", []), stored.get("exit_status")
        run.changed, run.also_untracked = stored.get("changed", []), stored.get("also_untracked", [])
        run.plain_tests = read_plain_tests(path)
        # Format 2 has no other record of these.
        logged = {test.nodeid for test in run.plain_tests}
        run.plain_tests += [
            plain_test(other["nodeid"], "error" if other["kind"] == "collection" else "failed")
            for other in run.others
            if other["nodeid"] not in logged
        ]
        _recompute(found, run, stored)
        _check_signature(found, stored["signer"])
        run.signer = found.signer
        run.problems = [f"{name} {problem}" for name, problem in found.problems]
    return found


def _check_files(found: Verification) -> None:
    if not (manifest := _read_json(found, MANIFEST, "manifest")):
        return
    data = (found.path / MANIFEST).read_bytes()
    found.root = root_digest(data)
    if data != canonical(manifest):
        found.problems.append((MANIFEST, "was changed"))
    listed, present = manifest["files"], file_digests(found.path)
    for name in sorted(listed.keys() | present.keys()):
        if listed.get(name) != present.get(name):
            how = "added" if name not in listed else "changed" if name in present else "removed"
            if (problem := (name, f"was {how}")) not in found.problems:
                found.problems.append(problem)


def _recompute(found: Verification, run: Run, stored: dict[str, Any]) -> None:
    named = {name for name, _ in found.problems}
    for planned in run.plan.rungs:
        rung, events = read_rung(run.path, planned)
        run.rungs.append(rung)
        builds = (file for file in given_files(events) if not file.get("generated"))
        run.given[rung.name] = tuple((str(file.get("path")), str(file.get("sha256"))) for file in builds)
        name = f"{rung.folder}/{RECEIPT}"
        if not run.finished or not events or name in named:
            continue
        file = run.path / name
        if not file.is_file() or file.read_bytes() != canonical(receipt(run, rung, events)):
            found.problems.append((name, "does not follow from the test's events"))
    if not run.finished:
        return  # Its run.json is simply behind its events.
    if len(stored["rungs"]) != len(run.rungs):
        found.problems.append((RUN, "lists other tests than were planned"))
    claims = [(f"the run's {key}", stored[key], getattr(run, key)) for key in ("status", "level")]
    for claimed, rung in zip(stored["rungs"], run.rungs, strict=False):
        claims += [(f"the {key} of {rung.name}", claimed[key], getattr(rung, key)) for key in _VERDICT]
    for what, said, true in claims:
        if said != true:
            found.problems.append((RUN, f"gives {what} as {said}, but the events say {true}"))


def _check_signature(found: Verification, expected: str | None) -> None:
    if not (found.path / SIGNATURE).is_file():
        if expected:
            found.problems.append((SIGNATURE, "was removed"))
    elif not expected:
        found.problems.append((SIGNATURE, "was added"))
    elif found.root:
        from macrig.evidence.signing import signer_of  # 20 ms, and most runs are not signed.

        if signer_of((found.path / SIGNATURE).read_bytes(), found.root) == expected:
            found.signer = expected
        else:
            found.problems.append((SIGNATURE, "is not a valid signature of this run"))


def _read_json(found: Verification, name: str, schema: str) -> dict[str, Any] | None:
    file = found.path / name
    if not file.is_file():
        found.problems.append((name, "was removed"))
        return None
    try:
        if file.stat().st_size > _MAX_JSON_BYTES:
            raise ValueError(f"it is larger than {_MAX_JSON_BYTES >> 20} MiB")
        value: dict[str, Any] = json.loads(file.read_bytes())
        if isinstance(value, dict) and type(version := value.get("format")) is int and version > FORMAT:
            raise InputError(f"{file} has format {version}, which a newer macrig wrote. Upgrade macrig.")
        if error := next(validator(schema).iter_errors(value), None):
            raise ValueError(f"{error.json_path} does not fit its schema")
        if name == RUN:
            datetime.fromisoformat(value["started"])
    except (ValueError, RecursionError) as error:
        found.problems.append((name, f"cannot be read: {error}"))
        return None
    return value


@cache
def validator(schema: str) -> Any:
    return Draft202012Validator(json.loads((SCHEMAS / f"{schema}.schema.json").read_bytes()))


def find_runs(given: Path) -> list[Path]:
    """Return the run folders that `given` names: a run folder, its run.json or index.html, or a folder of runs."""
    folder = given.parent if given.name in (RUN, PAGE) and given.is_file() else given
    if not folder.is_dir():
        what = "is a file" if folder.exists() else "does not exist"
        raise InputError(f"{given} {what}. Give a run folder, and unpack it first if it is an archive.")
    if _is_run(folder):
        return [folder]
    if runs := sorted(filter(_is_run, folder.iterdir())):
        return runs
    raise InputError(f"{given} is not a run folder and holds none: there is no {RUN}.")


def _is_run(folder: Path) -> bool:
    return (folder / RUN).is_file() or ((folder / MANIFEST).is_file() and (folder / "junit.xml").is_file())


def load_runs(given: list[Path]) -> list[Run]:
    """Load and verify the runs, and return each once, oldest first."""
    runs: dict[object, Run] = {}
    for path in (path for each in given for path in find_runs(each)):
        found = verify(path)
        if not found.run:
            raise InputError(f"{path}: {' '.join(found.problems[0])}. Fetch the run again, or leave it out.")
        runs.setdefault(found.root if found.verdict == "verified" else path.resolve(), found.run)
    return sorted(runs.values(), key=lambda run: run.when)
