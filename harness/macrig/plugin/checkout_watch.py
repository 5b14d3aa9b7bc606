"""Watching the checkout for as long as a process runs tests."""

from typing import Any

import pytest

from macrig.evidence.used_files import UsedFiles
from macrig.plugin.end_of_run import CLOSING


class CheckoutWatch:
    def __init__(self, config: pytest.Config, used: UsedFiles) -> None:
        self._config = config
        self._used = used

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
