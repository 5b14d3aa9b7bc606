"""The record of a run's plain tests, which get no machine, and of the files that pytest did not collect."""

import json
from collections import defaultdict
from pathlib import Path

from macrig.evidence.rung import Rung

PLAIN_TESTS = "plain-tests.jsonl"
_WORST_FIRST = ("error", "failed", "skipped", "xfailed", "xpassed", "passed")


def append_notes(run: Path, notes: list[tuple[str, str]]) -> None:
    """Add pairs of a pytest ID and what happened to it: `began`, an outcome, `retried` or `ended`."""
    lines = (json.dumps({"test": test, "event": event}) + "\n" for test, event in notes)
    with (run / PLAIN_TESTS).open("a") as file:
        file.writelines(lines)


def read_plain_tests(run: Path) -> list[Rung]:
    """Return each plain test's result, as a `Rung` without a machine. One that never ended is `incomplete`."""
    events: dict[str, list[str]] = defaultdict(list)
    for line in (run / PLAIN_TESTS).read_bytes().splitlines() if (run / PLAIN_TESTS).is_file() else ():
        try:
            note = json.loads(line)
            events[str(note["test"])].append(str(note["event"]))
        except (ValueError, KeyError, TypeError, RecursionError):
            break  # The run was killed as it wrote this line.
    return [
        plain_test(test, _outcome(its), max(its.count("began"), its.count("retried") + 1))
        for test, its in events.items()
    ]


def plain_test(nodeid: str, outcome: str, tries: int = 1) -> Rung:
    return Rung(nodeid, outcome, "not-applicable", nodeid, folder="", tries=tries)


def _outcome(events: list[str]) -> str:
    worst = next((outcome for outcome in _WORST_FIRST if outcome in events), "incomplete")
    return worst if worst in ("error", "failed") or events[-1] == "ended" else "incomplete"
