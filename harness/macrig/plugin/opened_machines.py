"""Giving each machine from `open_vm` a place in the run, and the failures of the tests that use it."""

import contextlib
import threading
from collections import Counter
from collections.abc import Generator, Iterator, Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import pytest
from _pytest.skipping import xfailed_key

from macrig.base.masking import masked
from macrig.evidence.events import EventLog
from macrig.evidence.opened_machines import add_machine, opened_machines
from macrig.evidence.retries import begin_try
from macrig.evidence.run import Plan
from macrig.evidence.used_files import UsedFiles
from macrig.plugin import reports
from macrig.plugin.hold_at_failure import holding
from macrig.plugin.xdist_transfer import pack_folder
from macrig.profiles.mark import Mark
from macrig.profiles.options import resolve_options
from macrig.rig.open_vm import DEFAULT_NAME, checked_profile, running
from macrig.rig.rig import Rig
from macrig.rig.run_setup import RunSetup

OPENED = "macrig-opened-machines"


@dataclass(eq=False)
class _Machine:
    events: EventLog
    fixture: Any
    """The definition of the fixture that opened it, or None if a test did."""
    user: pytest.Item | None = None
    rig: Rig | None = None

    def note_user(self, item: pytest.Item) -> None:
        if item is not self.user:
            self.user = item
            self.events.record("used-by", test=item.nodeid)

    def excuse(self, error: BaseException) -> tuple[str, str] | None:
        """Return the outcome and the reason if pytest does not count this error of its test as a failure."""
        assert self.user
        if isinstance(error, pytest.skip.Exception | pytest.xfail.Exception):
            return "skipped" if isinstance(error, pytest.skip.Exception) else "xfailed", error.msg or ""
        xfail = None if self.user.config.getoption("runxfail") else self.user.stash.get(xfailed_key, None)
        kinds = xfail.raises if xfail and isinstance(xfail.raises, type | tuple) else None
        if not (xfail and isinstance(error, kinds or (Exception, pytest.fail.Exception))):
            return None
        if self.rig and reports.is_named_by_xfail(error, self.user):
            self.rig.failures.expect_crashes_like(error)
        return "xfailed", xfail.reason

    def serves(self, item: pytest.Item) -> bool:
        request = getattr(item, "_request", None)
        asked_for = request._fixture_defs.values() if request else ()
        return item is self.user or self.fixture in asked_for


class OpenedMachines:
    def __init__(self, config: pytest.Config, run: RunSetup, plan: Plan, used: UsedFiles) -> None:
        self._config, self._run, self._plan, self._used = config, run, plan, used
        self._worker = getattr(config, "workerinput", {})
        self._is_remote = not self._worker.get("macrig", {}).get("shares_disk", True)
        self._open: list[_Machine] = []
        self._entries: dict[tuple[str, int], dict[str, str]] = {}
        """The current test's machines, by ID and count. A retry of the test gets the same ones."""
        self._counts = Counter[str]()
        self._naming = threading.Lock()

    @contextlib.contextmanager
    def open(
        self, item: pytest.Item, request: Any, flags: Mapping[str, object], mark: Mark, root: Path
    ) -> Iterator[Rig]:
        """Open a machine with the run's options, apart from those that `flags` sets.

        `request` is that of the fixture that is being set up, or None in the test's body.
        """
        here = Path.cwd()
        given = resolve_options(flags, {}, root, here)
        options = replace(self._run.options, **{key: getattr(given, key) for key in flags})
        with contextlib.ExitStack() as holds:
            run = holds.enter_context(contextlib.closing(RunSetup(options, root, self._run.id)))
            profile = checked_profile(run, mark, here)
            with self._naming:
                entry = self._entry(item, request, mark.name or DEFAULT_NAME)
            events = holds.enter_context(contextlib.closing(begin_try(self._run.path, entry, profile.name)))
            files = [run.root / "pyproject.toml", *(here / path for path in mark.attach)]
            holds.callback(self._used.record, events, item.path, files)
            self._open.append(machine := _Machine(events, request and request._fixturedef))
            holds.callback(self._open.remove, machine)
            machine.note_user(item)
            launch = holding(self._config, run.launch(mark, entry["nodeid"], here), events)
            with running(profile, events, launch, mark, machine.excuse) as machine.rig:
                yield machine.rig

    def _entry(self, item: pytest.Item, request: Any, given: str) -> dict[str, str]:
        node = request.node if request else item
        label = masked(request.fixturename if request and given == DEFAULT_NAME else given)
        is_one_of_several = request and hasattr(request, "param") and node is not item
        nodeid = masked(f"{node.nodeid}::{label}") + (f"[{request.param_index}]" if is_one_of_several else "")
        self._counts[nodeid] += 1
        if (key := (nodeid, self._counts[nodeid])) not in self._entries:
            name = (
                label if given != DEFAULT_NAME or node is item.session else masked(f"{label} in {node.name}")
            )
            # Shards and remote workers cannot see each other's names.
            name += f" of shard {shard['index']}" if (shard := self._plan.shard) else ""
            name += f" on {self._worker['workerid']}" if self._is_remote else ""
            nodeid += f" ({key[1]})" * (key[1] > 1)
            self._entries[key] = add_machine(self._run.path, self._plan, name, nodeid, given)
        return self._entries[key]

    def pytest_runtest_logfinish(self) -> None:
        self._entries.clear()

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self) -> None:
        self._counts.clear()

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        """pytest gives a test's error to no fixture, so record it here, while the machine is as it was left."""
        error = call.excinfo.value if call.excinfo else None
        failed = []
        for machine in [each for each in self._open if each.serves(item)]:
            machine.note_user(item)
            if machine.rig and error and not machine.excuse(error):
                machine.rig.failures.explain(error)
                machine.rig.failures.note_reported(error)
                failed.append(machine)
        report = yield
        for machine in failed:
            machine.events.record("report", **reports.report_event(report) | {"when": "call"}, body="failed")
        return report

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self) -> None:
        """Send a remote worker's machines to its controller. A fixture's machine may have closed only now."""
        if self._is_remote and (entries := opened_machines(self._run.path)):
            machines = [(entry, pack_folder(self._run.path / entry["folder"])) for entry in entries]
            self._config.workeroutput["macrig_opened"] = asdict(self._plan), machines  # type: ignore[attr-defined]
