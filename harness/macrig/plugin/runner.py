"""Runs the rungs of one process, and records all that pytest says of each."""

import contextlib
from collections.abc import Generator
from pathlib import Path

import pytest
from _pytest.runner import runtestprotocol

from macrig.base.errors import MacrigError
from macrig.evidence.events import EventLog
from macrig.evidence.run import Plan
from macrig.plugin import reports
from macrig.plugin.fixtures import OPEN_MACHINE
from macrig.plugin.machines import Machines
from macrig.plugin.shipping import Courier


class Runner:
    def __init__(
        self, config: pytest.Config, plan: Plan, path: Path, machines: Machines, courier: Courier | None
    ) -> None:
        """`path` holds the rungs' folders. Only an xdist worker has a `courier`."""
        self._config = config
        self._rungs = {rung["nodeid"]: rung for rung in plan.rungs}
        self._path = path
        self._machines = machines
        self._courier = courier
        self._events: EventLog | None = None

    def is_busy(self) -> bool:
        return self._events is not None

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item, nextitem: pytest.Item | None) -> bool | None:
        """As pytest's own, but nothing is reported until the gate has spoken."""
        if (rung := self._rungs.get(item.nodeid)) is None:
            return None
        item.ihook.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
        try:
            self._events = events = EventLog(self._path / rung["folder"])
        except OSError as error:
            pytest.exit(
                f"macrig cannot write to {self._path}: {error.strerror}", pytest.ExitCode.INTERNAL_ERROR
            )
        try:
            item.stash[OPEN_MACHINE] = lambda: self._machines.open(item, rung["name"], events)
            events.record("rung", name=rung["name"], nodeid=item.nodeid, time=events.began)
            results = runtestprotocol(item, log=False, nextitem=nextitem)
            bodies = {report.when: reports.report_event(report)["outcome"] for report in results[1:-1]}
            reports.pass_only_if_gated(results)
            for report in results:
                events.record("report", **reports.report_event(report), body=bodies.get(report.when))
            events.record("end")
        except (KeyboardInterrupt, pytest.exit.Exception) as stop:
            events.record("interrupted", by=str(stop) or "Ctrl-C")
            raise
        finally:
            self._events = None
            del item.stash[OPEN_MACHINE]
            with contextlib.closing(events):
                self._machines.close()
        if self._courier:
            self._courier.load(results[0], events.folder)
        for report in results:
            item.ihook.pytest_runtest_logreport(report=report)
        item.ihook.pytest_runtest_logfinish(nodeid=item.nodeid, location=item.location)
        return True

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        error = call.excinfo.value if call.excinfo and self._events else None
        rig = self._machines.rig
        if error and rig and not isinstance(error, pytest.skip.Exception | pytest.xfail.Exception):
            rig.explain(error)
        bare = False
        if isinstance(error, MacrigError) and not self._config.getoption("fulltrace", False):
            bare = not reports.end_at_the_users_frame(error)
        report = yield
        if error and bare and report.failed:
            report.longrepr = reports.without_traceback(error)
        return report

    def pytest_enter_pdb(self) -> None:
        if self._events:
            self._events.record("held")

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        # Only a subtest reports while its rung is still running.
        if self._events and report.failed:
            self._events.record("report", **reports.report_event(report))
