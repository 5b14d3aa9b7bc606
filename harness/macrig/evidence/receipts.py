"""A test's receipt: its operations, what it ran on, and the result of its disk check."""

from typing import Any

from macrig.evidence.events import Event
from macrig.evidence.given_files import given_files
from macrig.evidence.lives import Life, lives_of, worst_life
from macrig.evidence.provenance import UNKNOWN, provenance
from macrig.evidence.run import Run
from macrig.evidence.rung import Rung, summarize

RECEIPT = "receipt.json"
_INPUT = ("qmp", "keys", "pointer", "serial-input", "network", "checkpoint", "rewind", "mishap", "power-cut")
_ENDINGS = {"powered_off": "powered-off", "reset": "restarted-itself", "forced": "power-cut"}
_PREPARED = ("function", "ran_for", "operations", "input")
_OPERATION = ("t", "operation", "attempt", "replayed", "correlation", "facts")


def receipt(run: Run, rung: Rung, events: list[Event]) -> dict[str, Any]:
    """Build a receipt in its run's own format, since `verify` compares it with the stored one byte for byte."""
    lives = lives_of(events)
    facts = {
        "format": run.format,
        "run": run.plan.id,
        "rung": rung.name,
        "test": rung.nodeid,
        "outcome": rung.outcome,
        "level": rung.level or UNKNOWN,
        "touched": rung.touched,
        "failure": vars(rung.failure) if rung.failure else None,
        "loop": {"outcome": rung.loop, "operations": _operations(events)},
        "cleanup": _cleanup(worst_life(lives)),
        "input": [event for event in events if event["event"] in _INPUT],
        "provenance": provenance(run, rung),
    }
    if run.format > 1:
        facts["lives"] = [_life(life, run.format) for life in lives if life.had_machine]
        facts |= {"warnings": rung.warnings, "tries": rung.tries, "untracked": rung.untracked}
        prepared = (event for event in events if event["event"] == "prepared")
        facts["prepared"] = next(({key: event.get(key) for key in _PREPARED} for event in prepared), None)
    if run.format > 2:
        facts["given"] = given_files(events)
    return facts


def _cleanup(life: Life) -> dict[str, Any]:
    return {
        "verdict": life.cleanup,
        "powered_off": life.last.get("release", {}).get("powered_off", UNKNOWN),
        "disks": life.last.get("gate", {}).get("disks", UNKNOWN),
    }


def _life(life: Life, run_format: int) -> dict[str, Any]:
    start, release = life.last.get("start", {}), life.last.get("release", {})
    endings = (ending for key, ending in _ENDINGS.items() if release.get(key))
    return {
        "start": start.get("mode", "restart" if "life" in life.last else UNKNOWN),
        **(_clock(life) if run_format > 2 else {"clock_behind_seconds": start.get("clock_behind", 0)}),
        "identity": life.identity,
        "ending": next(endings, UNKNOWN),
        "cleanup": _cleanup(life),
    }


def _clock(life: Life) -> dict[str, Any]:
    """Return the worst clock that a restore left. Restores before the last start were trials, which the test
    never saw."""
    restores: list[Event] = []
    for event in life.events:
        if event["event"] == "start":
            restores.clear()
        elif event["event"] == "clock":
            restores.append(event)
    worst = max(restores, key=lambda event: (event["state"] == "chip-only", event["behind"]), default=None)
    state, behind = (worst["state"], worst["behind"]) if worst else ("not-restored", 0)
    return {"clock": state, "clock_behind_seconds": behind}


def summary_of_preparation(events: list[Event]) -> dict[str, Any]:
    """What the receipt of each test that starts from a prepared state says of how it was made."""
    return {
        "operations": _operations(events),
        "input": [event for event in events if event["event"] in _INPUT],
        "given": given_files(events),
        "touched": summarize("", events).touched,
    }


def _operations(events: list[Event]) -> list[dict[str, Any]]:
    return [{key: event.get(key) for key in _OPERATION} for event in events if event["event"] == "receipt"]
