"""Noting where a run departs from its commit: the untracked files that it uses, and the tracked ones that change."""

import os
import sys
import time
from collections.abc import Iterable
from pathlib import Path
from typing import TypedDict

import macrig
from macrig.base import generated_files, opened_files
from macrig.evidence.checkout import Checkout
from macrig.evidence.events import EventLog
from macrig.evidence.run import RUN

_MOST_NAMED = 20


class AtEnd(TypedDict):
    changed: list[str] | None
    untracked: list[str]


class UsedFiles:
    """Watches what this process imports or opens. A program that a test starts is taken to have read everything."""

    def __init__(self, checkout: Checkout, outputs: Iterable[Path]) -> None:
        """`outputs` are the folders that the run itself fills."""
        self.began = time.time()
        """The time after which no tracked file may change."""
        self._checkout = checkout
        self._outputs = tuple(f"{os.path.realpath(folder)}/" for folder in outputs)
        self._modules: set[str] = set()
        self._imported: set[str] = set()
        self._judged: set[str] = set()
        self._found: set[str] = set()
        if checkout.tracked:  # Asked now, so that what is added in mid-run is still untracked.
            opened_files.start_watching()

    def record(self, events: EventLog, test: Path | None, also: Iterable[Path]) -> None:
        """Add an event that names the untracked files that have been used so far.

        `test` is the test's own file, unless it ships with macrig. `also` are files and folders that it was given.
        """
        named = [file for path in also for file in (path, *(path.rglob("*") if path.is_dir() else ()))]
        self.gather(filter(Path.is_file, [*named, *filter(None, [test])]))
        top = self._checkout.top
        if top and test and not test.resolve().is_relative_to(top) and "site-packages" not in test.parts:
            self._found.add(str(test))
        if self._found:
            events.record("untracked", files=sorted(self._found)[:_MOST_NAMED])

    def gather(self, also: Iterable[Path] = ()) -> None:
        """Judge the files that were imported or opened since the last call."""
        read = opened_files.take_read()  # Outside a checkout too, or they would pile up.
        if self._checkout.top is None:
            return
        new, self._modules = sys.modules.keys() - self._modules, set(sys.modules)
        # Not getattr, which would make a lazy module load.
        files = (getattr(sys.modules.get(name), "__dict__", {}).get("__file__") for name in new)
        imported = {os.path.realpath(file) for file in files if isinstance(file, str) and os.path.isabs(file)}  # noqa: PTH117
        self._imported |= imported
        inside = f"{self._checkout.top}/".replace("//", "/")
        others: list[str | Path] = [*read, *also]
        used = {
            path
            for path in (imported | {os.path.realpath(file) for file in others}) - self._judged
            if path.startswith(inside) and not path.startswith(self._outputs)
            if path in imported or not generated_files.is_generated(Path(path), by_this_test=False)
        }
        self._judged |= used
        self._found.update(self._checkout.uncommitted([*map(Path, used)]))

    def at_end(self) -> AtEnd:
        """Return what changed in the checkout during the run, and the untracked files that were used."""
        if generated_files.project_started_a_program():
            self.gather(filter(self._was_there_to_read, self._checkout.untracked()))
        changed = self._checkout.changes_since(
            self.began, self._imported, min(self.began, macrig._IMPORTED_AT)
        )
        return {"changed": changed and changed[:_MOST_NAMED], "untracked": sorted(self._found)[:_MOST_NAMED]}

    def _was_there_to_read(self, path: Path) -> bool:
        """Return whether a program could have read this file: it is older than the run, and not from an earlier run."""
        is_of_a_run = any((folder / RUN).is_file() for folder in path.parents)
        return not is_of_a_run and path.is_file() and path.stat().st_ctime < self.began
