"""The result of one machine test (a `Rung`), worked out from its events."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import lru_cache
from sys import intern
from typing import Any

from macrig.base.categories import Category
from macrig.base.errors import LEFT_OUT
from macrig.evidence.events import Event
from macrig.evidence.levels import lowest
from macrig.evidence.lives import CUT, Life, lives_of, worst_life

_CLEANUP_STAGES = ("shutdown", "release", "gate")
_TOUCHES = {"held": "it was held open for a person", "screen-updated": "it rewrote its own expected screens"}


@dataclass(frozen=True)
class Failure:
    stage: str
    category: str
    message: str
    screenshot: str | None = None
    activity: str | None = None
    """For a timeout: whether the guest was hung, busy or waiting."""


@dataclass(frozen=True)
class Rung:
    name: str
    outcome: str
    """pytest's outcome, or `unsupported`, `interrupted`, or `incomplete` for a test that never ended."""
    cleanup: str
    nodeid: str = ""
    folder: str | None = None
    level: str | None = None
    image: str | None = None
    fault: str | None = None
    start: str | None = None
    """`warm` or `cold`."""
    start_reason: str | None = None
    seconds: float = 0.0
    failure: Failure | None = None
    reason: str | None = None
    """Why it was skipped or unsupported."""
    kept_disks: list[str] = field(default_factory=list)
    identity: dict[str, Any] = field(default_factory=dict)
    stages: list[dict[str, Any]] = field(default_factory=list)
    loop: str = "unknown"
    """The outcome of the test's body alone, whatever the cleanup was."""
    touched: str | None = None
    """How it was touched by hand, if it was."""
    began: float | None = None
    """In seconds since 1970."""
    restarts: int = 0
    power_cuts: int = 0
    tries: int = 1
    """How often it was begun in this run. All but the last failed."""
    untracked: list[str] = field(default_factory=list)
    """Files that it used, and that no commit holds."""
    profile_has: dict[str, int] = field(default_factory=dict)
    """How many `disks` and `installs` its profile lists, and whether it is `metal`. Empty if it had no machine."""
    warnings: list[str] = field(default_factory=list)

    @property
    def failed(self) -> bool:
        """Whether the test failed, or was cut short after something had gone wrong."""
        cut_short = self.outcome in ("incomplete", "interrupted")
        return self.outcome in ("failed", "error") or (cut_short and self.failure is not None)

    @property
    def about_cuts(self) -> str:
        """A few words on the power cuts that the test asked for, or none if it asked for none."""
        if self.cleanup == CUT:
            return "ended with a power cut"
        return {0: "", 1: "had a power cut"}.get(self.power_cuts, f"had {self.power_cuts} power cuts")

    @property
    def is_left_out(self) -> bool:
        """Whether it is a rung that needs what its image is not meant to have, such as NOW or MPW."""
        return self.outcome == "unsupported" and (self.reason or "").startswith(LEFT_OUT)

    @property
    def ended_badly(self) -> bool:
        """Whether the test failed, or began and never ended. A test that hangs and is killed has not passed."""
        return self.failed or (self.outcome in ("incomplete", "interrupted") and self.folder is not None)


def summarize(folder: str, events: list[Event]) -> Rung:
    by_kind: dict[str, list[Event]] = {}
    for event in events:
        by_kind.setdefault(event["event"], []).append(event)

    def every(kind: str) -> list[Event]:
        return by_kind.get(kind, [])

    def last(kind: str) -> Event:
        return (every(kind) or [{}])[-1]

    head, reports, lives = last("rung"), every("report"), lives_of(events)
    worst = worst_life(lives)
    standing = standing_failure(events)
    outcome = _outcome(reports, bool(every("interrupted")), bool(every("end")), standing is not None)
    failure = None if outcome == "passed" else _first_failure(events)
    # The first failure of an xfail test is the expected one, so it is not why the test failed.
    was_expected = any(report.get("body") == "xfailed" for report in reports)
    if "format" in head and outcome == "failed" and (was_expected or failure is None):
        failure = standing or failure
    return Rung(
        name=head.get("name", folder),
        outcome=outcome,
        cleanup=worst.cleanup,
        nodeid=head.get("nodeid") or "",
        folder=folder,
        level=lowest(event["level"] for event in every("level")),
        image=last("profile").get("image", head.get("image")),
        fault=last("profile").get("fault"),
        start=last("start").get("mode"),
        start_reason=last("start").get("reason"),
        seconds=events[-1]["t"] if events else 0.0,
        failure=failure,
        reason=next((report["reason"] for report in reports if report.get("reason")), None),
        kept_disks=[str(disk) for disk in worst.last.get("gate", {}).get("kept") or ()],
        identity=_shared(_first_identity(lives).items()),
        stages=[
            _shared((key, event[key]) for key in ("stage", "seconds", "ok")) for event in every("stage-end")
        ],
        loop=_loop(reports, failure),
        touched=next((how for kind, how in _TOUCHES.items() if every(kind)), last("prepared").get("touched")),
        began=head.get("time"),
        restarts=len(lives) - 1,
        power_cuts=len(every("power-cut")),
        # In format 1, a retry shows only as a second machine.
        tries=max(head.get("number") or 1, len(every("profile"))) + len(every("called-again")),
        untracked=[str(file) for file in last("untracked").get("files", ())],
        profile_has=_profile_has(last("profile")),
        warnings=[event["message"] for event in every("warning")],
    )


def _profile_has(event: Event) -> dict[str, int]:
    if not isinstance(table := event.get("table"), dict):
        return {}
    faults = table.get("faults")
    changes = faults.get(event.get("fault")) if isinstance(faults, dict) else None
    table = table | changes if isinstance(changes, dict) else table
    disks, installs = (len(x) if isinstance(x := table.get(key), list) else 0 for key in ("disks", "install"))
    return {"disks": disks, "installs": installs, "metal": int("metal" in table)}


def _first_identity(lives: list[Life]) -> dict[str, Any]:
    """Return the identity that the test began on. Later boots only fill gaps, since the test may have changed it."""
    facts: dict[str, Any] = {}
    for life in lives:
        facts |= {key: fact for key, fact in life.identity.items() if key not in facts}
    return facts


def _shared(pairs: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    """Build a dict that shares its strings. A run's tests repeat the same digests, and are all in memory at once."""
    return {intern(key): _one_copy(value) for key, value in pairs}


def _one_copy(value: Any) -> Any:
    if isinstance(value, list):
        return _parsed_once(json.dumps(value))
    return intern(value) if isinstance(value, str) else value


_parsed_once = lru_cache(256)(json.loads)


def _outcome(reports: list[Event], interrupted: bool, ended: bool, a_failure_stands: bool) -> str:
    if interrupted:
        return "interrupted"
    if not ended:
        return "incomplete"
    outcomes = {report["outcome"] for report in reports}
    for outcome in ("failed", "error"):
        if outcome in outcomes:
            return outcome
    if a_failure_stands:
        return "failed"
    for outcome in ("unsupported", "skipped", "xfailed", "xpassed"):
        if outcome in outcomes:
            return outcome
    body_passed = any(report["when"] == "call" for report in reports) and outcomes == {"passed"}
    return "passed" if body_passed else "incomplete"


def _loop(reports: list[Event], failure: Failure | None) -> str:
    calls: list[str] = [report["outcome"] for report in reports if report["when"] == "call"]
    if not calls:
        return "not-run" if reports else "unknown"
    # The plugin moves a failed cleanup into the report of a body that passed. Format 1 does not say when it did.
    if body := next((report["body"] for report in reports if report.get("body")), None):
        return "failed" if "failed" in calls[:-1] else str(body)
    if calls == ["failed"] and failure and failure.stage in _CLEANUP_STAGES:
        return "passed"
    return "failed" if "failed" in calls else calls[-1]


def standing_failure(events: list[Event]) -> Failure | None:
    """Return the first thing in a test's events that fails it, whatever pytest reported, or None.

    That is a failure that was recorded as standing, a crash that the test did not expect, or a failed disk check.
    """
    expected = [event.get("number") for event in events if event["event"] == "crash-expected"]
    failures = [event for event in events if event["event"] == "failure"]
    for event in events:
        if event["event"] == "failure" and event.get("stands"):
            return _failure(event)
        if event["event"] == "crash" and event.get("number") not in expected:
            explained = (_failure(each) for each in failures if each["message"] == event["message"])
            return next(explained, Failure(event["stage"], Category.CRASHED, event["message"]))
    worst = worst_life(lives_of(events))
    if worst.passed_gate or _is_xfail_of_format_2(events):
        return None
    return Failure(
        "gate", Category.VOLUME_UNKNOWN, f"the disk check did not pass: the disk is {worst.cleanup}"
    )


def _is_xfail_of_format_2(events: list[Event]) -> bool:
    """Formats 1 and 2, whose first event names no format, let an xfail absorb a failed disk check."""
    return "format" not in events[0] and any(_is_report(event, "xfailed") for event in events)


def _first_failure(events: list[Event]) -> Failure | None:
    for event in events:
        if event["event"] == "failure":
            return _failure(event)
    for event in events:
        if _is_report(event, "failed", "error"):
            return Failure("test", Category.TEST_FAILED, event.get("details") or "")
    return None


def _failure(event: Event) -> Failure:
    return Failure(
        event["stage"], event["category"], event["message"], event.get("screenshot"), event.get("activity")
    )


def _is_report(event: Event, *outcomes: str) -> bool:
    return event["event"] == "report" and event["outcome"] in outcomes
