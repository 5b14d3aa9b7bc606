"""A test's steps. A step is one call that the user's own code makes into a method marked `@step`."""

import functools
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from types import FrameType
from typing import ParamSpec, TypeVar

from macrig.base.call_text import Describer, callers, is_users, raisers
from macrig.base.errors import MacrigError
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


class StepLog:
    """Writes one machine's steps. `look(seconds)` names a screenshot that is at most that old."""

    def __init__(self, record: Record, look: Callable[[float], str | None]) -> None:
        self._record = record
        self._look = look
        self._number = 0
        self._began: float | None = None
        self._raised: Exception | None = None
        self._place: object = None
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
        self._began = self._raised = None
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

    def end(self, *, result: object = None, error: Exception | None = None, old_will_do: float = 0) -> None:
        if self._began is None:
            return
        seconds, self._began = round(time.monotonic() - self._began, 4), None
        self._raised = error
        cause = error.category if isinstance(error, MacrigError) else type(error).__name__
        self._record(
            "step-end",
            number=self._number,
            seconds=seconds,
            result=None if result is None else Describer().value(result),
            error=None if error is None else cause,
            screen=self._look(old_will_do),
        )

    def locate(self, error: BaseException) -> None:
        """Record which step a failure belongs to, or else which line of the test raised it."""
        if self._began is not None or error is self._raised:
            self._record("failed-at", number=self._number)
        elif places := raisers(error.__traceback__):
            self._record("failed-at", places=places)
