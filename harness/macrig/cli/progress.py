"""Live progress of a run, read from the tests' own events so that it works with any number of workers."""

import contextlib
import json
import threading
import time
import warnings
from pathlib import Path
from typing import Self

import pytest
from rich.console import Console
from rich.live import Live
from rich.text import Text

from macrig.cli.run_table import STYLES
from macrig.evidence.events import EVENTS, read_events
from macrig.evidence.rung import summarize
from macrig.plugin.end_of_run import CLOSING, Closing
from macrig.userfiles.notices import FileNote

_LOOK_SECONDS = 0.25
# Where there is no terminal to redraw, a stage is mentioned once it has taken this long.
_SLOW_SECONDS = 5.0


class _Follower:
    """Follows the stage of one running test."""

    def __init__(self, path: Path) -> None:
        self.stage, self.since, self.mentioned = "starting", time.monotonic(), False
        self._path = path
        self._position = 0

    def catch_up(self) -> None:
        with contextlib.suppress(OSError, ValueError), self._path.open("rb") as file:
            file.seek(self._position)
            for line in (line for line in file if line.endswith(b"\n")):
                self._position += len(line)
                if b'"event": "stage",' in line:
                    self.stage = json.loads(line)["stage"]
                    self.since, self.mentioned = time.monotonic(), False


class Progress:
    """A pytest plugin that prints each test's stage and outcome."""

    def __init__(self, console: Console, *, redraw: bool) -> None:
        """Without `redraw`, only endings are shown, so that a prompt can have the terminal."""
        self._redraw = redraw
        self.closing: Closing | None = None
        self._console = console
        self._live = Live(
            console=console, auto_refresh=False, transient=True, redirect_stdout=False, redirect_stderr=False
        )
        self._running: dict[str, _Follower] = {}
        self._done: set[str] = set()
        self._notes: set[str] = set()
        self._lock = threading.Lock()
        self._stop = threading.Event()
        self._watcher = threading.Thread(target=self._watch, name="macrig-progress")

    def __enter__(self) -> Self:
        if self._console.is_terminal and self._redraw:
            self._live.start()
        self._watcher.start()
        return self

    def __exit__(self, *error: object) -> None:
        self._stop.set()
        self._watcher.join()
        self._live.stop()

    def pytest_plugin_registered(self, plugin: object, plugin_name: str) -> None:
        if plugin_name == CLOSING and isinstance(plugin, Closing):
            self.closing = plugin
            plan = plugin.folder.plan
            image = plan.options.get("image") or "the reference guest, since no image is configured"
            noun = ("rung" if plan.options.get("ladder") else "test") + "s" * (len(plan.rungs) > 1)
            self._console.print(f"Running {len(plan.rungs)} {noun} on {image}")

    def pytest_warning_recorded(self, warning_message: warnings.WarningMessage) -> None:
        """Print the notes on a user's files, since pytest's own summary of warnings is not shown."""
        if warning_message.category is FileNote and (note := str(warning_message.message)) not in self._notes:
            self._notes.add(note)
            self._console.print(note)

    @pytest.hookimpl(trylast=True)
    def pytest_runtest_logfinish(self, nodeid: str) -> None:
        if self.closing is None:
            return
        folder = self.closing.folder
        for planned in (planned for planned in folder.plan.rungs if planned["nodeid"] == nodeid):
            rung = summarize(planned["folder"], read_events(folder.path / planned["folder"]))
            with self._lock:
                self._done.add(rung.name)
                self._running.pop(rung.name, None)
                count = f"[{len(self._done):>{len(str(len(folder.plan.rungs)))}}/{len(folder.plan.rungs)}] "
                outcome = (rung.outcome, STYLES.get(rung.outcome, "red"))
                self._console.print(
                    Text.assemble(count, rung.name, " ", outcome, f" in {rung.seconds:.1f} s")
                )

    def _watch(self) -> None:
        while not self._stop.wait(_LOOK_SECONDS):
            with self._lock:
                if self.closing and self._redraw:
                    self._look(self.closing)

    def _look(self, closing: Closing) -> None:
        lines = []
        for planned in closing.folder.plan.rungs:
            name, path = planned["name"], closing.folder.path / planned["folder"] / EVENTS
            if name in self._done or not path.exists():
                continue
            follower = self._running.setdefault(name, _Follower(path))
            follower.catch_up()
            seconds = time.monotonic() - follower.since
            lines.append(f"  {name}: {follower.stage}, {seconds:.0f} s")
            if seconds > _SLOW_SECONDS and not follower.mentioned and not self._console.is_terminal:
                follower.mentioned = True
                self._console.print(lines[-1])
        if self._console.is_terminal:
            self._live.update(Text("\n".join(lines), "dim"), refresh=True)
