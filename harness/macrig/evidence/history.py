"""Each test over several runs: whether it is flaky, and what changed when it last began to fail."""

from collections import Counter
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from macrig.evidence.inputs import Inputs, inputs_of, test_id
from macrig.evidence.nights import Night
from macrig.evidence.provenance import UNKNOWN, Provenance, provenance

_NEW_EVERY_TIME = ("seed", "guest_session")


@dataclass(frozen=True)
class Turn:
    green: int
    red: int
    """`green` is the last night on which the test passed, and `red` the next on which it failed."""
    changes: list[tuple[str, Any, Any]]
    not_reached: list[str]
    """What the red night failed too early to learn."""


@dataclass(frozen=True)
class Story:
    name: str
    test: str
    flaky: bool
    turn: Turn | None
    never_passed: bool
    """Whether it has failed, and has passed in none of the runs."""


@dataclass(frozen=True)
class _Result:
    night: int
    failed: bool
    retried: bool
    inputs: Inputs
    facts: Provenance


def history(nights: list[Night]) -> list[Story]:
    names: dict[str, str] = {}
    for run, rung in (entry for night in reversed(nights) for entry in night.entries if entry[1].nodeid):
        names.setdefault(test_id(run, rung), rung.name)
    results: dict[str, list[_Result]] = {test: [] for test in names}
    for number, night in enumerate(nights):
        for run, rung in night.entries:
            if rung.ended_badly or rung.outcome == "passed":
                result = _Result(
                    number, rung.ended_badly, rung.tries > 1, inputs_of(run, rung), provenance(run, rung)
                )
                results.setdefault(test_id(run, rung), []).append(result)
    namesakes = Counter(names.values())
    return [
        _story(name if namesakes[name] == 1 else test, test, results[test]) for test, name in names.items()
    ]


def _story(name: str, test: str, results: list[_Result]) -> Story:
    never_passed = {result.failed for result in results} == {True}
    return Story(name, test, _is_flaky(results), _last_turn(results), never_passed)


def remarks(nights: list[Night], stories: list[Story]) -> list[str]:
    """Return a sentence for each flaky test, and for each that fails in the last run."""
    red = {test_id(run, rung) for run, rung in nights[-1].entries if rung.ended_badly}
    said = []
    for story in stories:
        if story.flaky:
            said.append(f"{story.name} is flaky: it has both passed and failed on the same inputs.")
        if story.never_passed and story.test in red:
            said.append(f"{story.name} has not passed in any of these runs.")
        if story.turn and story.test in red:
            changed = ", ".join(name for name, _, _ in story.turn.changes) or "nothing that was recorded"
            said.append(
                f"{story.name} turned red at {nights[story.turn.red].started}. What changed: {changed}."
            )
    return said


def _is_flaky(results: list[_Result]) -> bool:
    greens, reds = ([each for each in results if each.failed == failed] for failed in (False, True))
    return any(
        green.retried or any(not red.inputs.differs_from(green.inputs) for red in reds) for green in greens
    )


def _last_turn(results: list[_Result]) -> Turn | None:
    for red, green in pairwise(reversed(results)):
        if red.failed and not green.failed:
            before, after = green.facts, red.facts
            names = [name for name in before | after if name not in _NEW_EVERY_TIME]
            pairs = [(name, before.get(name, UNKNOWN), after.get(name, UNKNOWN)) for name in names]
            changes = [(name, old, new) for name, old, new in pairs if old != new != UNKNOWN]
            return Turn(
                green.night, red.night, changes, [name for name, old, new in pairs if old != new == UNKNOWN]
            )
    return None
