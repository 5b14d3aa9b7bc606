"""Recording what a step read of a program. Each window or menu is written once, and later steps refer to it."""

import json
from collections.abc import Callable, Hashable, Iterable
from typing import Any, Protocol

from macrig.base.recording import Record

Part = dict[str, Any]
"""A window or a menu, as JSON."""

MAX_BYTES = 256 * 1024
"""The most that is written for one test. A step that raises may go on to four times this."""


class Reading(Protocol):
    """What was read of one program at one moment."""

    def facts(self) -> dict[str, Any]: ...

    def parts(self) -> Iterable[tuple[Hashable, Callable[[], Part]]]:
        """Yield for each part a key that changes when it does, and a function that describes it."""


class ReadingLog:
    def __init__(self, record: Record) -> None:
        self._record = record
        self._numbers: dict[int, int] = {}
        self._bytes = 0

    def write(self, reading: Reading, *, has_raised: bool, **fields: object) -> None:
        """Record the event `step-saw`, after a `seen` for each of its parts that is new."""
        limit = MAX_BYTES * (4 if has_raised else 1)
        numbers = [self._number_of(hash(key), describe, limit) for key, describe in reading.parts()]
        parts = [number for number in numbers if number]
        self._record("step-saw", **fields, **reading.facts(), parts=parts, left_out=len(numbers) - len(parts))

    def _number_of(self, key: int, describe: Callable[[], Part], limit: int) -> int | None:
        if key not in self._numbers and self._bytes < limit:
            self._bytes += len(json.dumps(part := describe()))
            self._numbers[key] = len(self._numbers) + 1
            self._record("seen", number=self._numbers[key], part=part)
        return self._numbers.get(key)
