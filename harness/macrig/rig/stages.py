"""The stages of a machine's life: each is timed, and an error is tied to the one in which it happened."""

import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from macrig.base.errors import GuestTimeout, MacrigError, RigError
from macrig.base.text import printable
from macrig.evidence.events import EventLog
from macrig.machine.machine import Machine

RIG_FAULTS = ("host-fault", "qemu-killed")
"""The categories of failures that are this computer's, whatever the guest is like."""
# A write that fails gives back what it had taken, so a full disk is seldom found with nothing free.
_FULL_BYTES = 4 * 1024 * 1024


class Stages:
    def __init__(
        self, events: EventLog, on_stage: Callable[[str], None], on_failure: Callable[[BaseException], None]
    ) -> None:
        self.machine: Machine | None = None
        self.folders: list[Path] = [events.folder]
        """Those that the machine writes to."""
        self._events = events
        self._on_stage = on_stage
        self._on_failure = on_failure
        self._open: tuple[str, float] | None = None
        self._ok = True
        self._explained: list[BaseException] = []

    def begin(self, name: str) -> None:
        self.end()
        self._open, self._ok = (name, time.monotonic()), True
        self._events.record("stage", stage=name)
        self._on_stage(name)

    def end(self, *, ok: bool = True) -> None:
        if self._open:
            name, start = self._open
            self._open = None
            seconds = round(time.monotonic() - start, 4)
            self._events.record("stage-end", stage=name, seconds=seconds, ok=ok and self._ok)

    @contextmanager
    def stage(self, name: str, *, explain: bool = True) -> Iterator[None]:
        """Without `explain`, an error is not the test's failure: the caller has another way."""
        self.begin(name)
        try:
            try:
                yield
            except OSError as error:
                raise RigError(f"this computer failed: {error}", category="host-fault") from None
        except BaseException as error:
            if explain and isinstance(error, Exception):
                self.explain(error)
            self.end(ok=False)
            raise
        self.end()

    def rig_fault(self) -> RigError | None:
        """What has gone wrong with this computer or with QEMU. Much else then fails, and misleads."""
        for folder in self.folders:
            with suppress(OSError):
                if shutil.disk_usage(folder).free < _FULL_BYTES:
                    return RigError(
                        f"the disk that holds {folder} is full. Make room.", category="host-fault"
                    )
        if error := self._events.write_error:
            return RigError(f"the evidence could not be written: {error}", category="host-fault")
        if self.machine and not self.machine.qemu.running:
            stop = self.machine.qemu.stop_error()
            return stop if stop.category in RIG_FAULTS else None
        return None

    def explain(self, error: BaseException) -> None:
        """Record the failure with a screenshot, and add to the error what a reader needs next."""
        if error in self._explained:
            return
        self._explained.append(error)
        self._ok = False
        stage = self._open[0] if self._open else "test"
        screenshot = self.machine.screenshot(f"failure-{stage}") if self.machine else None
        diagnosis = self.machine.diagnose() if self.machine and isinstance(error, GuestTimeout) else None

        if isinstance(error, MacrigError):
            if (fault := self.rig_fault()) and fault.category != error.category:
                error.category, error.args = fault.category, (f"{fault}\nThat led to: {error}",)
            error.stage, category, message = stage, error.category, str(error)
        else:
            category, message = "test-failed", f"{type(error).__name__}: {error}"
        if diagnosis:
            message += f"\n{diagnosis[1]}"
            error.add_note(f"  {printable(diagnosis[1])}")
        self._events.record(
            "failure",
            stage=stage,
            category=category,
            message=printable(message),
            screenshot=screenshot.name if screenshot else None,
            activity=diagnosis[0] if diagnosis else None,
        )
        error.add_note(f"  stage: {stage}; cause: {category}")
        error.add_note(f"  evidence: {screenshot or self._events.folder}")
        self._on_failure(error)
