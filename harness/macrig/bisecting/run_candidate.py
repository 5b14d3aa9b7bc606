"""One try of the test on one build, and what it says of that build."""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from macrig.base.categories import Category
from macrig.base.child import Child, describe_exit
from macrig.base.errors import InputError
from macrig.bisecting.installs import Installed
from macrig.evidence.run import PAGE, RUN, Run
from macrig.evidence.rung import Rung
from macrig.evidence.verify import load_runs
from macrig.rig.failures import RIG_FAULTS
from macrig.rig.reproduce import recorded_event

Verdict = Literal["good", "bad", "different", "skipped"]
_OWN_ERRORS = (Category.TEST_FAILED, Category.SETUP_ERROR, Category.TEARDOWN_ERROR)


@dataclass(frozen=True)
class Symptom:
    """The facts by which two failures count as the same. Messages hold times and IDs, so they are not compared."""

    stage: str
    cause: str
    """The failure's category, or the type of the test's own exception."""
    source: tuple[str, ...] | None
    """The lines of the test that failed. None if the run did not record them."""

    def is_like(self, other: "Symptom") -> bool:
        same_lines = self.source is None or other.source is None or self.source == other.source
        return (self.stage, self.cause) == (other.stage, other.cause) and same_lines

    def __str__(self) -> str:
        line = f", at {self.source[-1].splitlines()[0]}" if self.source and self.source[-1] else ""
        return f"{self.stage}: {self.cause}{line}"


@dataclass(frozen=True)
class Result:
    verdict: Verdict
    detail: str = ""
    report: Path | None = None


def symptom_of(run: Run, rung: Rung) -> Symptom | None:
    """Return how the guest or the test failed. Return None for a fault of macrig or its input, which is no build's."""
    event, failure = recorded_event(run, rung, "failure") or {}, rung.failure
    if failure is None or rung.outcome not in ("failed", "error"):
        return None
    if event.get("of_rig") or failure.category in RIG_FAULTS or failure.stage == "install":
        return None
    cause = failure.message.partition(":")[0] if event.get("category") in _OWN_ERRORS else failure.category
    where = recorded_event(run, rung, "failed-at") or {}
    if "number" in where:
        where = recorded_event(run, rung, "step", number=where["number"]) or {}
    source = tuple(place["source"] for place in where["places"]) if "places" in where else None
    return Symptom(failure.stage, cause, source)


def told(rung: Rung) -> str:
    """Say in one line how a test ended."""
    if failure := rung.failure:
        return f"{failure.stage}: {failure.category}: {failure.message.partition(chr(10))[0]}"
    return f"{rung.outcome}: {rung.reason}" if rung.reason else rung.outcome


class Trial:
    """Runs one recorded test again, each time in a new process, as `macrig reproduce` does."""

    def __init__(
        self, run: Run, rung: Rung, root: Path, installs: list[Installed], flags: Sequence[str]
    ) -> None:
        self.symptom = symptom_of(run, rung)
        """The failure to look for. If the recorded test passed, this is the first failure that a try shows."""
        if self.symptom is None and rung.outcome in ("failed", "error"):
            raise InputError(f"{rung.name} did not fail for anything that a build does, but at {told(rung)}")
        self._arguments = ["--any-build", *flags, "--", str(run.path), rung.name]
        self._test = rung.nodeid
        self._root = root
        self._installs = installs

    def __call__(self, build: Mapping[Installed, Path], out: Path, environment: Mapping[str, str]) -> Result:
        installs = [f"--install={build.get(each, each.file)}={each.to}" for each in self._installs]
        command = [sys.executable, "-m", "macrig", "reproduce", f"--out={out}", *installs, *self._arguments]
        with (log := out.with_name(f"{out.name}.log")).open("wb") as output:
            child = Child(command, output=output, folder=self._root, environment=environment)
            try:
                status = child.process.wait()
            finally:
                child.kill()
        if not (out / RUN).is_file():
            said = log.read_text(errors="replace").rpartition("macrig: ")[2].strip().partition("\n")[0]
            return Result("skipped", said or f"the try {describe_exit(status)}")
        (run,) = load_runs([out])
        # The tests of a machine from `open_vm` may have others too.
        return self._judged(
            run, next((each for each in run.rungs if each.nodeid == self._test), run.rungs[0])
        )

    def _judged(self, run: Run, rung: Rung) -> Result:
        report = run.path / PAGE
        if rung.outcome in ("passed", "xpassed"):
            return Result("good", "", report)
        if (symptom := symptom_of(run, rung)) is None:
            return Result("skipped", told(rung), report)
        self.symptom = self.symptom or symptom
        return Result("bad" if symptom.is_like(self.symptom) else "different", str(symptom), report)
