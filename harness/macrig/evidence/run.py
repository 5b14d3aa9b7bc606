"""A run: what it set out to do, and how each of its tests went."""

from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Any

from macrig.evidence.events import EVENTS, Event, read_events
from macrig.evidence.levels import lowest
from macrig.evidence.rung import Rung, summarize

FORMAT = 3
RUN = "run.json"
PAGE = "index.html"


@dataclass(frozen=True)
class Plan:
    """What a run sets out to do. It is written first, so that a test that never ran is noticed."""

    id: str
    rungs: list[dict[str, str]]
    """Each has `name`, `nodeid` and `folder`, and may have a `short_name` that another shares."""
    shard: dict[str, Any] | None = None
    options: dict[str, Any] = field(default_factory=dict)
    collected: list[str] | None = None
    """The ID of each test that pytest collected, chosen or not, and of each file that it skipped or failed on.

    None for the ladder and for a script.
    """
    narrowed_by: str | None = None
    """What kept pytest from collecting all of the project's tests, such as `--lf`."""


@dataclass
class Run:
    path: Path
    plan: Plan
    macrig: str
    started: str
    finished: str | None = None
    """None for a run that was killed, or is still going. Only a finished run is sealed."""
    interrupted: bool = False
    signer: str | None = None
    rungs: list[Rung] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    """The problems that `verify` found."""
    others: list[dict[str, str]] = field(default_factory=list)
    """Failures outside machine tests. Each has a `kind` (`collection` or `test`), a `nodeid` and a `message`."""
    exit_status: int | None = None
    """pytest's exit status."""
    format: int = FORMAT
    """The run folder's format, by whose rules its outcomes and receipts are worked out."""
    plain_tests: list[Rung] = field(default_factory=list)
    """The tests that get no machine. Format 2 recorded only their failures, and format 1 nothing."""
    changed: list[str] | None = field(default_factory=list)
    """The tracked files that changed while it ran, and `HEAD` if that moved. None if that is not known."""
    also_untracked: list[str] = field(default_factory=list)
    """The files that the run used, in any test or outside one, and that no commit holds."""
    given: dict[str, tuple[tuple[str, str], ...]] = field(default_factory=dict)
    """By test, the path and digest of each file that it gave to its guest and did not generate itself."""

    @property
    def is_old_format(self) -> bool:
        """Whether it is too old to record mid-run edits, the builds that tests gave, and errors that they caught."""
        return self.format < 3

    @property
    def status(self) -> str:
        if self.interrupted or any(rung.outcome == "interrupted" for rung in self.rungs):
            return "interrupted"
        whole = self.finished and all(rung.outcome != "incomplete" for rung in self.rungs)
        return "complete" if whole else "incomplete"

    @property
    def level(self) -> str | None:
        return lowest(rung.level for rung in self.rungs)

    @property
    def commit(self) -> str | None:
        return self.plan.options.get("commit")

    @property
    def untracked(self) -> list[str]:
        return sorted({file for rung in self.rungs for file in rung.untracked} | set(self.also_untracked))

    @property
    def dirty(self) -> bool | None:
        """Whether it used anything that is not in its checkout's commit. None if that is not known."""
        at_start: bool | None = self.plan.options.get("dirty")
        if self.untracked or self.changed or at_start:
            return True
        return None if self.changed is None else at_start

    @cached_property
    def when(self) -> tuple[str, float, str]:
        """A sort key that puts the oldest run first, whatever the folders are called."""
        return self.started, min((rung.began for rung in self.rungs if rung.began), default=0), self.plan.id

    @property
    def start_time(self) -> datetime:
        return datetime.fromisoformat(self.started)


def read_rung(path: Path, planned: dict[str, str]) -> tuple[Rung, list[Event]]:
    folder = path / planned["folder"]
    events = read_events(folder) if (folder / EVENTS).is_file() else []
    if events and (rung := summarize(folder.name, events)).name == planned["name"]:
        return rung, events
    return Rung(planned["name"], "incomplete", "unknown", planned["nodeid"]), []
