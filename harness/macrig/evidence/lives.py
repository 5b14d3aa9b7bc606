"""The lives of a test's machine. A life runs from one boot to the next restart, and has its own disk check."""

from typing import Any

from macrig.evidence.events import Event

GOOD_CLEANUPS = ("clean", "not-applicable")
CUT = "cut"
"""The cleanup of a life whose power was cut. It passes only if the life's events show that the test asked for that."""


class Life:
    def __init__(self, events: list[Event]) -> None:
        self.events = events
        self.last = {event["event"]: event for event in events}

    @property
    def had_machine(self) -> bool:
        return not self.last.keys().isdisjoint(("qemu-started", "gate"))

    @property
    def cleanup(self) -> str:
        return str(
            self.last.get("gate", {}).get("cleanup", "unknown" if self.had_machine else "not-applicable")
        )

    @property
    def passed_gate(self) -> bool:
        is_good = self.cleanup in GOOD_CLEANUPS or (self.cleanup == CUT and "power-cut" in self.last)
        return not self.had_machine or (self.last.get("gate", {}).get("passed") is True and is_good)

    @property
    def identity(self) -> dict[str, Any]:
        said = (event["facts"] for event in self.events if event["event"] == "identity")
        return {key: fact for facts in said for key, fact in facts.items()}


def lives_of(events: list[Event]) -> list[Life]:
    """Split a test's events at each restart. The result has at least one entry."""
    starts = [0, *(number for number, event in enumerate(events) if event["event"] == "life")]
    return [Life(events[start:end]) for start, end in zip(starts, [*starts[1:], len(events)], strict=True)]


def worst_life(lives: list[Life]) -> Life:
    """Return the first life that failed its disk check, or else the last that had a machine."""
    failed = (life for life in lives if not life.passed_gate)
    return next(failed, None) or next((life for life in reversed(lives) if life.had_machine), lives[0])
