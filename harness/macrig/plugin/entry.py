"""What pytest loads in every run. The rest takes 150 ms, so it loads only once a test needs a machine."""

import os
from collections.abc import Generator

import pytest

from macrig.plugin.fixtures import is_rung, now, vm
from macrig.plugin.flags import CONTROLLER, is_configured, pytest_addoption

__all__ = ["now", "pytest_addoption", "vm"]


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers",
        "macrig(image=None, fault=None, cold=False, attach=(), install=(), name=None): this test's machine",
    )
    if config.getoption("dist", "no") != "no" and not hasattr(config, "workerinput"):
        from macrig.plugin.controller import Controller

        config.pluginmanager.register(Controller(config), CONTROLLER)


@pytest.hookimpl(wrapper=True)
def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> Generator[None]:
    yield
    if any(is_rung(item) for item in items) or config.getoption("macrig_rung"):
        from macrig.plugin.start import start_run

        start_run(config, items)


@pytest.hookimpl(optionalhook=True, wrapper=True)
def pytest_xdist_auto_num_workers(config: pytest.Config) -> Generator[None, int, int]:
    cores = yield
    if "PYTEST_XDIST_AUTO_NUM_WORKERS" in os.environ or not is_configured(config):
        return cores
    from macrig.plugin.sizing import workers_that_fit

    return workers_that_fit(config, cores)
