"""What pytest loads in every run. The rest takes 150 ms, so it loads only once a test needs a machine."""

import os
from collections.abc import Generator

import pytest

from macrig.plugin.fixtures import is_rung, now, vm
from macrig.plugin.flags import CONTROLLER, FAILURE_LOG, is_configured, pytest_addoption

__all__ = ["now", "pytest_addoption", "vm"]


def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    if is_configured(early_config):  # Before any of the project's code can open a file.
        from macrig.base.opened import start_watching

        start_watching()


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers",
        "macrig(image=None, fault=None, cold=False, attach=(), install=(), prepare=None, name=None): its machine",
    )
    config.pluginmanager.register(FailureLog(), FAILURE_LOG)
    if config.getoption("dist", "no") != "no" and not hasattr(config, "workerinput"):
        from macrig.plugin.controller import Controller

        config.pluginmanager.register(Controller(config), CONTROLLER)


class FailureLog:
    """All that pytest reports as failed, from before it is known whether there will be a run."""

    def __init__(self) -> None:
        self.reports: list[pytest.TestReport | pytest.CollectReport] = []

    def pytest_runtest_logreport(self, report: pytest.TestReport | pytest.CollectReport) -> None:
        if report.failed:
            self.reports.append(report)

    pytest_collectreport = pytest_runtest_logreport


@pytest.hookimpl(tryfirst=True)
def pytest_collection_finish(session: pytest.Session) -> None:
    """Not earlier: other plugins, such as that of --lf, leave tests out until now."""
    if any(is_rung(item) for item in session.items) or session.config.getoption("macrig_rung"):
        from macrig.plugin.start import start_run

        start_run(session.config, session.items)


@pytest.hookimpl(optionalhook=True, wrapper=True)
def pytest_xdist_auto_num_workers(config: pytest.Config) -> Generator[None, int, int]:
    cores = yield
    if "PYTEST_XDIST_AUTO_NUM_WORKERS" in os.environ or not is_configured(config):
        return cores
    from macrig.plugin.sizing import workers_that_fit

    return workers_that_fit(config, cores)
