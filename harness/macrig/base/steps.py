"""A test's steps. A step is one call that the user's own code makes into a method marked `@step`."""

import functools
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from types import FrameType
from typing import ParamSpec, TypeVar

from macrig.base.call_text import Describer, callers, is_users, raisers
from macrig.base.errors import MacrigError
from macrig.base.readings import Reading, ReadingLog
from macrig.base.recording import Record

P = ParamSpec("P")
T = TypeVar("T")

MAX_STEPS = 2000
"""The most steps that are recorded for one test, which could otherwise poll for hours."""
# A screenshot costs 8 ms. One this young still shows the screen, so one step's "after" is the next one's "before".
FRESH_SECONDS = 0.05
_JUST_TAKEN_SECONDS = 0.005
_OFFSCREEN_SECONDS = 1.0
_LATEST = 5


class _OfThisThread(threading.local):
    def __init__(self) -> None:
        self.logs: list[StepLog] = []
        self.in_step: list[StepLog] = []


_thread = _OfThisThread()
_log_numbers = count()


def step(method: Callable[P, T]) -> Callable[P, T]:
    """Mark a public method or property that reads or drives the machine. Only the outermost call is a step."""
    return _recorded(method, FRESH_SECONDS)


def offscreen_step(method: Callable[P, T]) -> Callable[P, T]:
    """Mark a step that works on files or projects. It reuses a recent screenshot, unless it raises."""
    return _recorded(method, _OFFSCREEN_SECONDS)


def _recorded(method: Callable[P, T], old_will_do: float) -> Callable[P, T]:
    @functools.wraps(method)
    def recorded(*arguments: P.args, **options: P.kwargs) -> T:
        if _thread.in_step or not _thread.logs or not is_users(caller := sys._getframe(1)):
            return method(*arguments, **options)
        logs = _thread.in_step = list(_thread.logs)
        try:
            for log in logs:
                log.begin(method.__name__, arguments, options, caller, old_will_do)
            try:
                result = method(*arguments, **options)
            except Exception as error:
                for log in logs:
                    log.end(error=error)
                raise
            for log in logs:
                log.end(result=result, old_will_do=old_will_do)
            return result
        finally:
            _thread.in_step = []

    return recorded


@contextmanager
def unrecorded() -> Iterator[None]:
    """Keep this thread's calls out of the test's steps, while it drives a machine that is not the test's."""
    held, _thread.logs, _thread.in_step = (_thread.logs, _thread.in_step), [], []
    try:
        yield
    finally:
        _thread.logs, _thread.in_step = held


def mark_target(where: Sequence[int] | None) -> None:
    """Say where on the screen this step is about to act, or what it found: a point (x, y) or a box."""
    for log in _thread.in_step if where else ():
        log.mark(where or ())


def mark_reading(reading: Reading) -> None:
    """Say what this step has just read of a program. This costs nothing until the step acts or ends."""
    for log in _thread.in_step:
        log.note_reading(reading)


def mark_act(planned_on: Reading | None) -> None:
    """Say that this step is about to act on a program, by default on what it read last."""
    for log in _thread.in_step:
        log.note_act(planned_on)


class StepLog:
    """Writes one machine's steps. `look(seconds)` names a screenshot that is at most that old."""

    def __init__(self, record: Record, look: Callable[[float], str | None]) -> None:
        self._record = record
        self._look = look
        self._number = 0
        self._began: float | None = None
        self._key = f"_step_of_log_{next(_log_numbers)}"
        """Under this name an error holds the number and the last picture of the step that raised it."""
        self._place: object = None
        self._readings = ReadingLog(record)
        self._reading: Reading | None = None
        self._read_at = float("-inf")
        self._has_acted = False
        self.latest = deque[str](maxlen=_LATEST)
        """The source of the last few steps."""

    @contextmanager
    def listening(self) -> Iterator[None]:
        """Record the steps of this thread."""
        (logs := _thread.logs).append(self)
        try:
            yield
        finally:
            logs.remove(self)

    def begin(
        self,
        name: str,
        arguments: Sequence[object],
        options: Mapping[str, object],
        caller: FrameType,
        old_will_do: float,
    ) -> None:
        self._number += 1
        self._began = self._reading = None
        self._has_acted = False
        places = callers(caller)
        if places and places[-1] != self._place:  # One line can hold several steps.
            self._place = places[-1]
            self.latest.append(places[-1]["source"].partition("\n")[0] or name)
        if self._number > MAX_STEPS:
            if self._number == MAX_STEPS + 1:
                self._record("step-limit", steps=MAX_STEPS)
            return
        describe, (owner, *given) = Describer(), arguments
        self._record(
            "step",
            number=self._number,
            action=f"{type(owner).__name__}.{name}",
            on=describe.own_words(owner),
            arguments=describe.arguments(given, options),
            places=places,
            screen=self._look(old_will_do),
        )
        self._began = time.monotonic()

    def mark(self, where: Sequence[int]) -> None:
        if self._began is not None:
            shape = {"point" if len(where) == 2 else "box": list(where)}
            self._record("step-target", number=self._number, **shape, screen=self._look(_JUST_TAKEN_SECONDS))

    def note_reading(self, reading: Reading) -> None:
        self._reading, self._read_at = reading, time.monotonic()

    def note_act(self, planned_on: Reading | None) -> None:
        """Record what the step's first act was planned on, with the screen as it is before that act."""
        if self._began is not None and not self._has_acted and (reading := planned_on or self._reading):
            self._has_acted, screen = True, self._look(_JUST_TAKEN_SECONDS)
            self._readings.write(reading, has_raised=False, number=self._number, screen=screen, acted=True)

    def end(self, *, result: object = None, error: Exception | None = None, old_will_do: float = 0) -> None:
        if self._began is None:
            return
        seconds, self._began = round(time.monotonic() - self._began, 4), None
        cause = error.category if isinstance(error, MacrigError) else type(error).__name__
        # A picture from before the last reading may lack what was read.
        screen = self._look(min(old_will_do, time.monotonic() - self._read_at))
        # A crash has its own picture, since macrig has dismissed its alert by now.
        if isinstance(crash := getattr(error, "screenshot", None), Path):
            screen = crash.name
        elif self._reading and (error or not self._has_acted):
            fields = {"number": self._number, "screen": screen, "acted": False}
            self._readings.write(self._reading, has_raised=error is not None, **fields)
        if error is not None:
            vars(error)[self._key] = self._number, screen
        self._record(
            "step-end",
            number=self._number,
            seconds=seconds,
            result=None if result is None else Describer().value(result),
            error=None if error is None else cause,
            screen=screen,
        )

    def picture_before_later_steps(self, error: BaseException) -> str | None:
        """Return the last picture of the step that raised `error`, if more steps have run, as in a `finally`."""
        number, picture = vars(error).get(self._key, (self._number, None))
        return picture if number < self._number else None

    def locate(self, error: BaseException) -> None:
        """Record which step a failure belongs to, or else which line of the test raised it."""
        if self._began is not None:
            self._record("failed-at", number=self._number)
        elif self._key in vars(error):
            self._record("failed-at", number=vars(error)[self._key][0])
        elif places := raisers(error.__traceback__):
            self._record("failed-at", places=places)
