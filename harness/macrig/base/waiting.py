"""Deadlines, and the pauses between polls."""

import time
from collections.abc import Callable, Iterator


class Deadline:
    """One monotonic limit that several steps of a wait share."""

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds
        self._end = time.monotonic() + seconds

    @property
    def remaining(self) -> float:
        return max(0.0, self._end - time.monotonic())

    @property
    def expired(self) -> bool:
        return self.remaining == 0

    def tries(self, pause: Callable[[float], None], first_pause: float = 0.005) -> Iterator[None]:
        """Drive a polling loop: yield at once, then after each of the growing pauses, until the deadline."""
        for seconds in pauses(first_pause):
            yield
            if self.expired:
                return
            pause(min(seconds, self.remaining))

    def __str__(self) -> str:
        return f"{self.seconds:g} s"


def pauses(first: float = 0.005, longest: float = 0.5) -> Iterator[float]:
    """Yield growing pauses, so that a quick answer is seen quickly and a long wait costs almost no CPU.

    Each pause is about a tenth of the time waited so far.
    """
    pause = first
    while True:
        yield pause
        pause = min(longest, pause * 1.1)
