"""Recording a failure with what a reader needs next: its stage, its cause, and how the machine looked."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from macrig.base.errors import GuestTimeout, InputError, MacrigError, RigError
from macrig.base.steps import StepLog
from macrig.base.text import printable
from macrig.evidence.events import EventLog
from macrig.rig.mac import Mac, Setup
from macrig.rig.stages import Stages

RIG_FAULTS = ("host-fault", "qemu-killed")
"""The categories of failures that are this computer's, whatever the guest is like."""
_FIXTURE_ERRORS = {"setup": "setup-error", "teardown": "teardown-error"}
_UNANSWERED = ("outcome-unknown", "timeout")
# A write that fails gives back what it had taken, so a full disk is seldom found with nothing free.
_FULL_BYTES = 4 * 1024 * 1024


class Failures:
    """Those of one rig. Each is recorded once, while the machine is as it left it, and then given to `then`."""

    def __init__(self, mac: Mac, setup: Setup, steps: StepLog, then: Callable[[BaseException], None]) -> None:
        self._mac = mac
        self._events = setup.events
        self._stages = setup.stages
        self._steps = steps
        self._then = then
        self._explained: list[BaseException] = []

    def explain(self, error: BaseException) -> None:
        if error not in self._explained:
            self._explained.append(error)
            self._stages.ok = False
            self._steps.locate(error)
            _record(error, self._stages.latest, self._mac, self._events)
            self._then(error)

    def explain_in_fixture(self, error: BaseException, stage: str) -> None:
        """`stage` is `setup` or `teardown`. pytest tells of the second only once the machine has been gated."""
        if error not in self._explained:
            self._stages.begin(stage)
            self.explain(error)
            self._stages.end()

    @contextmanager
    def explaining(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self.explain(error)
            raise


def storage_fault(events: EventLog, folders: list[Path]) -> RigError | None:
    """The error to raise if the evidence could not be written, or if the disk under one of `folders` is full."""
    for folder in folders:
        with suppress(OSError):
            if shutil.disk_usage(folder).free < _FULL_BYTES:
                return RigError(f"the disk that holds {folder} is full. Make room.", category="host-fault")
    if error := events.write_error:
        return RigError(f"the evidence could not be written: {error}", category="host-fault")
    return None


def record_without_machine(error: BaseException, stage: str, events: EventLog) -> None:
    """A fixture's error, in a rung that has no machine."""
    stages = Stages(events.record, lambda name: None)
    stages.begin(stage)
    message = printable(f"{type(error).__name__}: {error}")
    events.record("failure", stage=stage, category=_FIXTURE_ERRORS[stage], message=message)
    stages.end(ok=False)


def _record(error: BaseException, stage: str, mac: Mac, events: EventLog) -> None:
    """Write the failure event, and add the same facts to the error as notes."""
    was_explained = "_screenshot" in vars(error)
    screenshot = mac.screenshot(f"failure-{stage}") or _borrowed_screenshot(error, events)
    vars(error)["_screenshot"] = screenshot
    is_silence = isinstance(error, GuestTimeout) or getattr(error, "category", None) in _UNANSWERED
    diagnosis = mac.diagnose() if is_silence else None
    if isinstance(error, MacrigError):
        if (fault := mac.fault()) and fault.category != error.category:
            error.category, error.args = fault.category, (f"{fault}\nThat led to: {error}",)
        error.stage, category, message = stage, error.category, str(error)
    else:
        category = _FIXTURE_ERRORS.get(stage, "test-failed")
        message = f"{type(error).__name__}: {error}"
    if diagnosis:
        message += f"\n{diagnosis[1]}"
        error.add_note(f"  {printable(diagnosis[1])}")
    events.record(
        "failure",
        stage=stage,
        category=category,
        message=printable(message),
        screenshot=screenshot.name if screenshot else None,
        activity=diagnosis[0] if diagnosis else None,
        of_rig=isinstance(error, RigError | InputError) and diagnosis is None,
    )
    if not was_explained:
        error.add_note(f"  stage: {stage}; cause: {category}")
        error.add_note(f"  evidence: {screenshot or events.folder}")


def _borrowed_screenshot(error: BaseException, events: EventLog) -> Path | None:
    """That of the machine that failed as it installed files or prepared a state for this one."""
    with suppress(OSError):
        if taken := vars(error).get("_screenshot"):
            return Path(shutil.copy(taken, events.folder / f"{taken.parent.name}-{taken.name}"))
    return None
