"""Recording a failure with what a reader needs next: its stage, its cause, and how the machine looked."""

import shutil
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from macrig.base.categories import Category
from macrig.base.errors import GuestTimeout, InputError, MacrigError, RigError
from macrig.base.expected_errors import is_asked_for
from macrig.base.steps import StepLog
from macrig.base.text import printable
from macrig.evidence.events import EventLog
from macrig.rig.mac import Mac, Setup
from macrig.rig.stages import Stages

RIG_FAULTS = (Category.HOST_FAULT, Category.QEMU_KILLED)
"""The categories of failures that are this computer's, whatever the guest is like."""
_FIXTURE_ERRORS = {"setup": Category.SETUP_ERROR, "teardown": Category.TEARDOWN_ERROR}
_USERS_STAGES = ("test", *_FIXTURE_ERRORS)
_HOW_TO_EXPECT = (
    "  The error was caught, but a crash fails the test unless the test asks for it by name, "
    "as `with pytest.raises(macrig.Crashed):` does."
)
_UNANSWERED = (Category.OUTCOME_UNKNOWN, Category.TIMEOUT)
# A write that fails gives back what it had taken, so a full disk is seldom found with nothing free.
_FULL_BYTES = 4 * 1024 * 1024


class Failures:
    """Records the failures of one machine, each once and while the machine is still as the failure left it.

    Some failures *stand*: they fail the test whatever Python or pytest then does with the error. Those are a crash
    that the test did not ask for, a reset, and any failure of macrig's own work, such as a boot or the disk check.
    """

    def __init__(
        self,
        mac: Mac,
        setup: Setup,
        steps: StepLog,
        look: Callable[[], None],
        then: Callable[[BaseException], None],
    ) -> None:
        """`look` raises any crash that the test has not been told of."""
        self._look = look
        self._mac = mac
        self._events = setup.events
        self._stages = setup.stages
        self._steps = steps
        self._then = then
        self._explained: list[BaseException] = []
        self._crashes: list[BaseException] = []
        self._expected: list[BaseException] = []
        self._standing: list[BaseException] = []
        self._reported: list[BaseException] = []
        self.circumstance: Callable[[BaseException], str | None] = lambda _: None
        """Gives a sentence to add to an error of the test's own, which the error's text could not have known."""

    @property
    def has_any(self) -> bool:
        return bool(self._explained)

    def explain(self, error: BaseException) -> None:
        """Record `error`. A crash that was swallowed before it is recorded first, as the likely cause."""
        if error in self._explained:
            return
        if _is_crash(error):
            self.note_crash(error)
        self._explain_lost_crashes(but=error)
        self._lead_with_a_crash(error)
        self._explain(error)

    def _lead_with_a_crash(self, error: BaseException) -> None:
        """A test that has just failed may have done so because of a crash that it had not met yet."""
        is_tests = isinstance(error, Exception) and self._stages.latest in _USERS_STAGES
        if not is_tests or _is_crash(error) or isinstance(error, RigError | InputError):
            return
        try:
            self._look()
        except MacrigError as crash:
            if _is_crash(crash):
                details = list(getattr(crash, "__notes__", ()))
                self.explain(crash)
                self.note_reported(crash)
                if isinstance(error, MacrigError):
                    error.args = (f"{crash}\nThat led to: {error}",)
                else:
                    error.add_note(printable(f"  before that, {crash}"))
                for detail in details:
                    error.add_note(detail)

    def _explain(self, error: BaseException) -> None:
        self._explained.append(error)
        self._stages.ok = False
        self._steps.locate(error)
        more = self.circumstance(error) if self._stages.latest in _USERS_STAGES else None
        if _record(error, self._stages.latest, self._mac, self._events, more, self._earlier_picture(error)):
            self._standing.append(error)
        self._then(error)

    def _earlier_picture(self, error: BaseException) -> Path | None:
        """Return the picture from when `error` was raised, if macrig or the test has changed the screen since."""
        if name := self._steps.picture_before_later_steps(error):
            return self._events.folder / name
        return vars(error).get("_illustration") if self._stages.latest == "shutdown" else None

    def note_crash(self, crash: BaseException) -> None:
        """Record a crash that is about to be raised, and whether the code that will get it asks for it by name."""
        if crash not in self._crashes:
            self._crashes.append(crash)
            vars(crash)["steps"] = steps = list(self._steps.latest)
            if steps:
                crash.add_note(printable("\n    ".join(["  the last steps:", *steps])))
            message = printable(str(crash))
            self._events.record(
                "crash", number=len(self._crashes), stage=self._stages.latest, message=message
            )
            if is_asked_for(crash, traceback.walk_stack(sys._getframe())):
                self._expect(crash)

    def expect_crashes_like(self, error: BaseException) -> None:
        """If `error` is a crash, excuse each crash so far. Hypothesis causes many before it lets one out."""
        if _is_crash(error):
            self.note_crash(error)
            for crash in self._unexpected_crashes():
                self._expect(crash)

    def _expect(self, crash: BaseException) -> None:
        self._expected.append(crash)
        self._events.record("crash-expected", number=self._crashes.index(crash) + 1)

    def _unexpected_crashes(self) -> list[BaseException]:
        return [crash for crash in self._crashes if crash not in self._expected]

    def _explain_lost_crashes(self, but: BaseException | None = None) -> None:
        for crash in self._unexpected_crashes():
            if crash is but or crash in self._explained:
                continue
            # A context manager that is written as a generator is on the traceback, and was not on the stack.
            if is_asked_for(crash, traceback.walk_tb(crash.__traceback__)):
                self._expect(crash)
            else:
                crash.add_note(_HOW_TO_EXPECT)
                self._explain(crash)

    def note_reported(self, error: BaseException) -> None:
        """Note that pytest has been given `error`, so that the end of the test need not raise it again."""
        self._reported.append(error)

    def lost(self) -> BaseException | None:
        """Return the first failure that stands and whose error never reached pytest, or None."""
        self._explain_lost_crashes()
        return next((e for e in self._explained if self.stands(e) and e not in self._reported), None)

    def stands(self, error: BaseException) -> bool:
        """Return whether `error` fails the test even if an xfail mark would absorb it."""
        return error in self._standing or error in self._unexpected_crashes()

    def explain_in_fixture(self, error: BaseException, stage: str) -> None:
        """Record a fixture's error. `stage` is `setup` or `teardown`."""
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
                return RigError(
                    f"the disk that holds {folder} is full. Make room.", category=Category.HOST_FAULT
                )
    if error := events.write_error:
        return RigError(f"the evidence could not be written: {error}", category=Category.HOST_FAULT)
    return None


def record_without_machine(error: BaseException, stage: str, events: EventLog) -> None:
    """Record an error in a test that has no machine: a fixture's, or else macrig's refusal of the test's mark."""
    stages = Stages(events.record, lambda name: None)
    stages.begin(stage)
    if stage in _FIXTURE_ERRORS:
        message = printable(f"{type(error).__name__}: {error}")
        events.record("failure", stage=stage, category=_FIXTURE_ERRORS[stage], message=message)
    else:
        message = printable(str(error))
        events.record(
            "failure", stage=stage, category=Category.BAD_INPUT, message=message, of_rig=True, stands=True
        )
    stages.end(ok=False)


def _is_crash(error: BaseException) -> bool:
    return getattr(error, "is_crash", False)


def _record(
    error: BaseException,
    stage: str,
    mac: Mac,
    events: EventLog,
    circumstance: str | None,
    picture: Path | None,
) -> bool:
    """Write the failure event, add the same facts to the error as notes, and return whether the failure stands."""
    was_explained = "_screenshot" in vars(error)
    # A crash has a picture of its alert, which is no longer on the screen.
    own = None if was_explained else (_is_crash(error) and vars(error).get("screenshot")) or picture
    screenshot = own or mac.screenshot(f"failure-{stage}") or _borrowed_screenshot(error, events)
    vars(error)["_screenshot"] = screenshot
    is_silence = isinstance(error, GuestTimeout) or getattr(error, "category", None) in _UNANSWERED
    diagnosis = mac.diagnose() if is_silence else None
    if isinstance(error, MacrigError):
        if (fault := mac.fault()) and fault.category != error.category:
            error.category, error.args = fault.category, (f"{fault}\nThat led to: {error}",)
        error.stage, category, message = stage, error.category, str(error)
    else:
        category = _FIXTURE_ERRORS.get(stage, Category.TEST_FAILED)
        message = f"{type(error).__name__}: {error}"
    if circumstance:
        first, *rest = message.split("\n")  # Tables show only the first few lines of a message.
        message = "\n".join([first, circumstance, *rest])
        error.add_note(f"  {circumstance}")
    if diagnosis:
        message += f"\n{diagnosis[1]}"
        error.add_note(f"  {printable(diagnosis[1])}")
    of_rig = isinstance(error, RigError | InputError) and diagnosis is None
    # Whether a crash stands is told by its own events, since it can be excused later.
    is_own = stage in _USERS_STAGES or (_is_crash(error) and stage == "shutdown")
    stands = of_rig or category in (*RIG_FAULTS, Category.GUEST_RESET) or not is_own
    events.record(
        "failure",
        stage=stage,
        category=category,
        message=printable(message),
        screenshot=screenshot.name if screenshot else None,
        activity=diagnosis[0] if diagnosis else None,
        of_rig=of_rig,
        stands=stands,
    )
    if not was_explained:
        error.add_note(f"  stage: {stage}; cause: {category}")
        error.add_note(f"  evidence: {screenshot or events.folder}")
    return stands


def _borrowed_screenshot(error: BaseException, events: EventLog) -> Path | None:
    """Copy the screenshot of the helper machine that failed while preparing a state."""
    with suppress(OSError):
        if taken := vars(error).get("_screenshot"):
            return Path(shutil.copy(taken, events.folder / f"{taken.parent.name}-{taken.name}"))
    return None
