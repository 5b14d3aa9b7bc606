"""The end of a run, in the process that owns the terminal: the run folder is finished and summed up."""

import contextlib
import time
from collections.abc import Generator
from typing import Any

import pytest

from macrig.base.errors import InputError
from macrig.base.interrupts import uninterrupted
from macrig.base.text import printable
from macrig.cache.store import Cache
from macrig.evidence.plain_tests import append_notes
from macrig.evidence.retries import begin_try
from macrig.evidence.run_folder import RunFolder
from macrig.evidence.rung import Rung
from macrig.evidence.summary import closing_lines
from macrig.evidence.used_files import AtEnd
from macrig.plugin.flags import CONTROLLER, SESSION_LOG
from macrig.rig.prepared_state import forget_prepared

CLOSING = "macrig-closing"
_MESSAGE = 2000
_REFRESH_SECONDS = 1
# A refresh reads every test's events, so a long run refreshes less often, spending at most this share of its
# time.
_REFRESH_SHARE = 0.01
_PROMPT_FAILURES = 50


class Closing:
    def __init__(self, config: pytest.Config, folder: RunFolder) -> None:
        self.folder = folder
        self._config = config
        self.rungs: list[Rung] = []
        self.problem: str | None = None
        self.checkouts: list[AtEnd | None] = []
        """What each process that ran tests found in its checkout at the end, or None for an xdist worker that died."""
        self._log: Any = config.pluginmanager.get_plugin(SESSION_LOG)
        self._rung_ids = {rung["nodeid"] for rung in folder.plan.rungs}
        self._interrupted = False
        self._prompt_failures = _PROMPT_FAILURES
        self._to_come = set(self._rung_ids)
        self._refresh_at = time.monotonic() + _REFRESH_SECONDS
        config.add_cleanup(folder.close)
        config.pluginmanager.register(self, CLOSING)

    def pytest_keyboard_interrupt(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        # xdist stops for -x by raising an interrupt of its own.
        self._interrupted = excinfo.type is KeyboardInterrupt

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        """Refresh the report at once after a failure, since the run may be killed in the very next test."""
        if report.failed and self._prompt_failures:
            self._prompt_failures, self._refresh_at = self._prompt_failures - 1, 0

    def pytest_runtest_logstart(self) -> None:
        """Record a test without a machine as it begins, since it may hang until the run is killed."""
        with contextlib.suppress(OSError):  # `finish` reports an error that persists.
            self._write_plain_tests()

    def _write_plain_tests(self) -> None:
        if notes := [note for note in self._log.notes if note[0] not in self._rung_ids]:
            append_notes(self.folder.path, notes)
        self._log.notes.clear()

    def pytest_runtest_logfinish(self, nodeid: str) -> None:
        self.pytest_runtest_logstart()
        # A test that is not in the plan may have failed on a machine from `open_vm`.
        is_due = len(self._to_come) > 1 if nodeid in self._to_come else not self._refresh_at
        self._to_come.discard(nodeid)
        if is_due and (began := time.monotonic()) >= self._refresh_at:
            with contextlib.suppress(OSError):  # `finish` reports an error that persists.
                self.folder.refresh()
            self._refresh_at = began + max(_REFRESH_SECONDS, (time.monotonic() - began) / _REFRESH_SHARE)

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        # xdist's controller calls `finish` itself, once its workers have gone.
        if not self._config.pluginmanager.has_plugin(CONTROLLER):
            self.finish(session)

    def note_crashes(self, nodeids: list[str]) -> None:
        for rung in (rung for rung in self.folder.plan.rungs if rung["nodeid"] in nodeids):
            if not (self.folder.path / rung["folder"]).exists():
                with contextlib.suppress(OSError):  # `finish` reports an error that persists.
                    begin_try(self.folder.path, rung).close()

    def _failures_outside_rungs(self) -> list[dict[str, str]]:
        failures = {
            report.nodeid: {
                "kind": "collection" if report.when == "collect" else "test",
                "nodeid": report.nodeid,
                "message": printable(report.longreprtext.strip()[-_MESSAGE:]),
            }
            for report in self._log.failures
            if report.nodeid not in self._rung_ids
        }
        return list(failures.values())

    def finish(self, session: pytest.Session) -> None:
        found = [each for each in self.checkouts if each and each["changed"] is not None]
        changed = sorted({name for each in found for name in each["changed"] or ()})
        try:
            with uninterrupted():
                self._write_plain_tests()
                self.rungs = self.folder.finish(
                    interrupted=self._interrupted,
                    others=self._failures_outside_rungs(),
                    exit_status=int(session.exitstatus),
                    changed=changed if found and len(found) == len(self.checkouts) else None,
                    untracked=sorted({name for each in found for name in each["untracked"]}),
                )
        except OSError as error:
            self.problem = f"macrig could not write {self.folder.path}: {error.strerror}"
        except InputError as error:
            self.problem = f"macrig could not sign {self.folder.path}: {error}"
        forget_prepared(Cache(), self.folder.plan.id)
        bad = any(rung.outcome in ("failed", "error", "incomplete", "interrupted") for rung in self.rungs)
        if (bad or self.problem) and session.exitstatus == pytest.ExitCode.OK:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    @pytest.hookimpl(wrapper=True)
    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> Generator[None]:
        yield
        terminalreporter.section("macrig")
        for line in [self.problem] if self.problem else closing_lines(self.folder, self.rungs):
            terminalreporter.write_line(line)
