"""Running the machine tests of one process, and recording all that pytest says of each."""

import contextlib
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import Any

import pytest
from _pytest.runner import runtestprotocol

from macrig.base.errors import InputError, MacrigError
from macrig.evidence.events import EventLog, read_events
from macrig.evidence.retries import begin_try
from macrig.evidence.run import Plan
from macrig.evidence.rung import standing_failure
from macrig.evidence.used_files import UsedFiles
from macrig.plugin import reports
from macrig.plugin.end_of_run import CLOSING
from macrig.plugin.fixtures import OPEN_MACHINE
from macrig.plugin.machines import Machines
from macrig.plugin.planning import read_mark
from macrig.plugin.xdist_transfer import Courier
from macrig.rig.failures import record_without_machine
from macrig.rig.marked_files import recording_marked_files
from macrig.rig.vm import VM


class Runner:
    def __init__(
        self,
        config: pytest.Config,
        plan: Plan,
        path: Path,
        machines: Machines,
        used: UsedFiles,
        courier: Courier | None,
    ) -> None:
        """`path` holds the tests' folders. Only an xdist worker has a `courier`."""
        self._config = config
        self._rungs = {rung["nodeid"]: rung for rung in plan.rungs}
        self._path = path
        self._machines = machines
        self._used = used
        self._is_ladder = plan.options["ladder"]
        self._courier = courier
        self._set_ups = self._calls = 0
        self._events: EventLog | None = None

    def is_busy(self) -> bool:
        return self._events is not None

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item, nextitem: pytest.Item | None) -> bool | None:
        """Run a test as pytest does, but hold back its reports until the disk check's verdict is known."""
        if (rung := self._rungs.get(item.nodeid)) is None:
            return None
        item.ihook.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
        self._begin_try(item)
        self._set_ups = self._calls = 0
        item.stash[OPEN_MACHINE] = lambda: self._open(item, rung["name"])
        try:
            results = runtestprotocol(item, log=False, nextitem=nextitem)
            bodies = {report.when: reports.report_event(report)["outcome"] for report in results[1:-1]}
            reports.follow_the_record(results, standing_failure(read_events(self._log.folder)))
            self._used.record(
                self._log, None if self._is_ladder else item.path, self._machines.given_files(item)
            )
            for report in results:
                self._log.record("report", **reports.report_event(report), body=bodies.get(report.when))
            self._log.record("end")
        except (KeyboardInterrupt, pytest.exit.Exception) as stop:
            self._log.record("interrupted", by=str(stop) or "Ctrl-C")
            raise
        finally:
            del item.stash[OPEN_MACHINE]
            self._end_try()
        if self._courier:
            self._courier.load(results[0], self._path / rung["folder"])
        for report in results:
            item.ihook.pytest_runtest_logreport(report=report)
        item.ihook.pytest_runtest_logfinish(nodeid=item.nodeid, location=item.location)
        return True

    @contextlib.contextmanager
    def _open(self, item: pytest.Item, name: str) -> Iterator[VM]:
        with contextlib.ExitStack() as life:
            with recording_marked_files(read_mark(item), item.path.parent, self._log):
                vm = life.enter_context(self._machines.open(item, name, self._log))
            yield vm

    @property
    def _log(self) -> EventLog:
        assert self._events is not None
        return self._events

    def _begin_try(self, item: pytest.Item) -> None:
        try:
            self._events = begin_try(self._path, self._rungs[item.nodeid], self._machines.image(item))
        except OSError as error:
            pytest.exit(
                f"macrig cannot write to {self._path}: {error.strerror}", pytest.ExitCode.INTERNAL_ERROR
            )

    def _end_try(self) -> None:
        events, self._events = self._log, None
        with contextlib.closing(events):
            self._machines.close()

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> Generator[None]:
        """Begin a new try when a retry plugin sets the test up again, which pytest itself does not report."""
        if self._events:
            if self._set_ups:
                self._end_try()
                self._begin_try(item)
            self._set_ups, self._calls = self._set_ups + 1, 0
        return (yield)

    @pytest.hookimpl(specname="pytest_runtest_setup")
    def pytest_refuse_bad_mark(self, item: pytest.Item) -> None:
        """Fail a test whose mark cannot be honoured. pytest calls this after `skipif`, and before any fixture."""
        if self._events and (reason := self._machines.refusals.get(item)):
            record_without_machine(error := InputError(reason), "prepare", self._events)
            raise error

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_call(self) -> Generator[None]:
        """Record a retry that calls the test function again without a new machine."""
        if self._events:
            if self._calls:
                self._events.record("called-again")
            self._calls += 1
        return (yield)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        error = call.excinfo.value if call.excinfo and self._events else None
        failures = self._machines.rig.failures if self._machines.rig else None
        if error and not isinstance(error, pytest.skip.Exception | pytest.xfail.Exception):
            if failures and reports.is_named_by_xfail(error, item):
                failures.expect_crashes_like(error)
            self._explain(error, call.when)
        bare = False
        if isinstance(error, MacrigError) and not self._config.getoption("fulltrace", False):
            bare = not reports.end_at_the_users_frame(error)
        report = yield
        if error and failures:
            failures.note_reported(error)
            if hasattr(report, "wasxfail") and failures.stands(error):
                reports.fail(report, report.longrepr)
        if error and bare and report.failed:
            report.longrepr = reports.without_traceback(error)
        return report

    def _explain(self, error: BaseException, when: str) -> None:
        """Record an error. macrig's own errors in setup keep their own stage, such as `boot`."""
        rig = self._machines.rig
        is_of_fixture = when == "teardown" or (when == "setup" and not isinstance(error, MacrigError))
        if rig and is_of_fixture:
            rig.failures.explain_in_fixture(error, when)
        elif rig:
            rig.failures.explain(error)
        elif is_of_fixture:
            record_without_machine(error, when, self._log)

    def pytest_runtest_logfinish(self) -> None:
        """Note the files used so far in the run's record, since a test without a machine has no events of its own."""
        self._used.gather()

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self) -> None:
        """Report this process's checkout. Each xdist worker has its own, which may be on another computer."""
        found = self._used.at_end()
        closing: Any = self._config.pluginmanager.get_plugin(CLOSING)
        if closing:
            closing.checkouts.append(found)
        else:
            getattr(self._config, "workeroutput", {})["macrig_checkout"] = found

    def pytest_enter_pdb(self) -> None:
        if self._events:
            self._events.record("held")

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        # Only a subtest reports while its test is still running.
        if self._events and report.failed:
            self._events.record("report", **reports.report_event(report))
