"""What pytest loads in every run. The rest takes 150 ms, so it loads only once a test needs a machine."""

import os
import time
from collections.abc import Generator
from typing import Any

import pytest

import macrig
from macrig.plugin.fixtures import is_rung, now, vm
from macrig.plugin.flags import CONTROLLER, SESSION_LOG, is_configured, pytest_addoption

__all__ = ["now", "pytest_addoption", "vm"]
_BEGAN: pytest.StashKey[float] = pytest.StashKey()


def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    early_config.stash[_BEGAN] = time.time()
    if is_configured(early_config):  # Before any of the project's code can open a file.
        from macrig.base.opened_files import start_watching

        start_watching()


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers",
        "macrig(image, fault, cold, attach, install, run, clock, free_space, prepare, name): the test's machine",
    )
    config.pluginmanager.register(SessionLog(config.stash.get(_BEGAN, time.time())), SESSION_LOG)
    config.pluginmanager.register(Whereabouts(), "macrig-whereabouts")
    if config.getoption("dist", "no") != "no" and not hasattr(config, "workerinput"):
        from macrig.plugin.xdist_controller import Controller

        config.pluginmanager.register(Controller(config), CONTROLLER)


class Whereabouts:
    """Follows which test and fixture pytest is in, so that a machine from `open_vm` can join the run."""

    def __init__(self) -> None:
        self._request: pytest.FixtureRequest | None = None

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, object, object]:
        def open_machine(*arguments: Any) -> object:
            from macrig.plugin.start_of_run import open_in_run

            return open_in_run(item, self._request, *arguments)

        macrig._OPENERS.append(open_machine)
        try:
            return (yield)
        finally:
            macrig._OPENERS.remove(open_machine)

    @pytest.hookimpl(wrapper=True)
    def pytest_fixture_setup(self, request: pytest.FixtureRequest) -> Generator[None, object, object]:
        outer, self._request = self._request, request
        try:
            return (yield)
        finally:
            self._request = outer


class SessionLog:
    """What pytest collects and reports, from before it is known whether there will be a run."""

    def __init__(self, began: float) -> None:
        self.began = began
        self.items: list[pytest.Item] = []
        self.uncollected: list[str] = []
        """The files that were skipped or failed as they were collected."""
        self.failures: list[pytest.TestReport | pytest.CollectReport] = []
        self.notes: list[tuple[str, str]] = []
        """Pairs of a pytest ID and what happened to it. The run takes them out as it writes them."""

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        self.items.append(item)

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if not report.passed and report.nodeid not in self.uncollected:
            self.uncollected.append(report.nodeid)
            self.notes += [(report.nodeid, "error" if report.failed else "skipped"), (report.nodeid, "ended")]
            self.failures += [report] if report.failed else []

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logstart(self, nodeid: str) -> None:
        self.notes.append((nodeid, "began"))

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        outcome: str = report.outcome
        if report.failed:
            self.failures.append(report)
        elif not (report.passed or report.skipped):  # Each plugin that retries has its own word.
            outcome = "retried"
        elif hasattr(report, "wasxfail"):
            outcome = "xpassed" if report.passed else "xfailed"
        if report.when == "call" or outcome != "passed":
            self.notes.append((report.nodeid, outcome))
        if report.when == "teardown":
            self.notes.append((report.nodeid, "ended"))


@pytest.hookimpl(wrapper=True)
def pytest_pycollect_makeitem(collector: pytest.Collector) -> Generator[None, object, object]:
    """Mask secrets in parametrized IDs, so that none reaches the run's plan or names a test's folder."""
    made = yield
    cases = made if isinstance(made, list) and all(hasattr(case, "callspec") for case in made) else []
    if cases and (any(map(is_rung, cases)) or is_configured(collector.config)):
        from macrig.plugin.masked_reports import with_masked_id

        return [with_masked_id(case, number) for number, case in enumerate(cases)]
    return made


@pytest.hookimpl(tryfirst=True)
def pytest_collection_finish(session: pytest.Session) -> None:
    """Start the run. This cannot be earlier: other plugins, such as --lf's, deselect tests until now."""
    if any(is_rung(item) for item in session.items) or session.config.getoption("macrig_rung"):
        from macrig.plugin.start_of_run import start_run

        start_run(session.config, session.items)


@pytest.hookimpl(optionalhook=True, wrapper=True)
def pytest_xdist_auto_num_workers(config: pytest.Config) -> Generator[None, int, int]:
    cores = yield
    if "PYTEST_XDIST_AUTO_NUM_WORKERS" in os.environ or not is_configured(config):
        return cores
    from macrig.plugin.worker_count import workers_that_fit

    return workers_that_fit(config, cores)
