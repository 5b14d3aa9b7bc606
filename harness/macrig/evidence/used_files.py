"""Noting which of the files that a run uses are in no commit."""

import os
import sys
import time
from collections.abc import Iterable
from pathlib import Path

from macrig.base import opened
from macrig.evidence.checkout import Checkout
from macrig.evidence.events import EventLog

_MOST_NAMED = 20


class UsedFiles:
    """It sees what this process imports or opens, and not what another program does."""

    def __init__(self, checkout: Checkout, outputs: Iterable[Path]) -> None:
        """`outputs` are the folders that the run itself fills."""
        self._checkout = checkout
        self._outputs = tuple(f"{os.path.realpath(folder)}/" for folder in outputs)
        self._began = time.time()
        self._modules: set[str] = set()
        self._found: set[str] = set()
        if checkout.top:
            opened.start_watching()

    def record(self, events: EventLog, test: Path | None, also: Iterable[Path]) -> None:
        """Add an event that names the untracked files that have been used so far.

        `test` is the test's own file, unless it ships with macrig. `also` are files and folders that it was given.
        """
        read = opened.take_read()  # Outside a checkout too, or they would pile up.
        if self._checkout.top is None:
            return
        new, self._modules = sys.modules.keys() - self._modules, set(sys.modules)
        # Not getattr, which would make a lazy module load.
        imported = (getattr(sys.modules.get(name), "__dict__", {}).get("__file__") for name in new)
        named = [file for path in also for file in (path, *(path.rglob("*") if path.is_dir() else ()))]
        paths = {os.path.realpath(path) for path in (*read, *filter(None, (*imported, test)), *named)}
        inside = f"{self._checkout.top}/".replace("//", "/")
        used = [
            Path(path) for path in paths if path.startswith(inside) and not path.startswith(self._outputs)
        ]
        self._found.update(self._checkout.uncommitted([path for path in used if not self._is_new(path)]))
        if test and not os.path.realpath(test).startswith(inside) and "site-packages" not in test.parts:
            self._found.add(str(test))
        if self._found:
            events.record("untracked", files=sorted(self._found)[:_MOST_NAMED])

    def _is_new(self, path: Path) -> bool:
        """Whether it was written during the run, as a test's own output is."""
        try:
            return path.stat().st_mtime >= self._began
        except OSError:
            return True
