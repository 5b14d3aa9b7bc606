"""Runs the rungs of one process: gives each its machine, and records all that pytest says of it."""

import contextlib
import random
from collections import defaultdict
from collections.abc import Generator
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest
from _pytest.runner import runtestprotocol

from macrig.base.errors import GuestError, GuestTimeout, InputError, MacrigError
from macrig.cache.store import Cache
from macrig.evidence.events import EventLog
from macrig.evidence.run_folder import RunFolder
from macrig.plugin import reports
from macrig.plugin.closing import Closing
from macrig.plugin.controller import new_run_id
from macrig.plugin.entry import uses
from macrig.plugin.interrupts import interrupt_on_sigterm, interrupt_when_orphaned
from macrig.plugin.planning import make_plan, project_root, read_mark, read_options, run_path
from macrig.plugin.shipping import pack_folder
from macrig.profiles.profile import DEFAULT_IMAGE, Profile, load_profile
from macrig.rig.hosts.builtin import HostFactory
from macrig.rig.wishes import Wishes

if TYPE_CHECKING:
    from macrig.driver.now import Now
    from macrig.rig.metal import MetalRig
    from macrig.rig.rig import Rig
    from macrig.rig.vm import VM

# An image that never comes up would otherwise cost every rung its whole boot deadline.
_BOOTS_BEFORE_GIVING_UP = 2


class Runner:
    def __init__(self, config: pytest.Config, items: list[pytest.Item]) -> None:
        self._config = config
        self._worker: dict[str, Any] | None = getattr(config, "workerinput", {}).get("macrig")
        self._remote = bool(self._worker and not self._worker["shares_disk"])
        self._holds = contextlib.ExitStack()
        config.add_cleanup(self._holds.close)
        self._hosts: HostFactory | None = None
        self._closing: Closing | None = None
        self._events: EventLog | None = None
        self._rig: Rig | MetalRig | None = None
        self._prompt_names: dict[str, Any] = {}
        self._was_held = False
        self._failed_boots: dict[tuple[str, str | None], list[str]] = defaultdict(list)
        self._plan_sent = False
        try:
            self._plan_run(items)
        except InputError as error:
            if self._worker is None:
                raise pytest.UsageError(f"macrig: {error}") from None
            # xdist would show a worker's usage error as a crash, so the controller raises it.
            config.workeroutput["macrig_problem"] = f"macrig: {error}"  # type: ignore[attr-defined]
            items.clear()

    def _plan_run(self, items: list[pytest.Item]) -> None:
        config = self._config
        self._options = replace(read_options(config), **(self._worker["options"] if self._worker else {}))
        self._plan = make_plan(
            config, self._options, items, self._worker["run"] if self._worker else new_run_id()
        )
        planned = {rung["nodeid"]: rung for rung in self._plan.rungs}
        self._rungs = {item: planned[item.nodeid] for item in items if item.nodeid in planned}
        self._profiles: dict[tuple[str, str | None], Profile] = {}
        for item in self._rungs:
            self._profile(item)  # A bad profile stops the run before anything boots.
        if self._options.sign_key and not self._remote:
            from macrig.evidence.signing import load_private_key

            load_private_key(Path(self._options.sign_key))
        if config.getoption("macrig_hold") and self._worker:
            raise InputError("holding a machine needs the terminal. Run without -n.")
        if config.getoption("collectonly"):
            return

        self._cache = Cache()
        hosts = (self._profile(item).settings.host for item in self._rungs if uses(item, "now"))
        if any(not (host.url or host.command) for host in hosts):
            self._host_factory()  # It loads while the first machine starts.
        self._cache.remove_unheld("scratch")
        if self._remote:
            entry = self._cache.new("scratch")
            self._holds.callback(entry.remove)
            self._path = entry.path
        else:
            self._path = run_path(config, self._options, self._plan.id)
            folder = RunFolder(self._path, self._plan)
            if self._worker:
                self._holds.callback(folder.close)
            else:
                self._closing = Closing(config, folder)
        interrupt_on_sigterm(config)
        if self._worker:
            interrupt_when_orphaned(config, lambda: self._events is not None)

    def _profile(self, item: pytest.Item) -> Profile:
        mark = read_mark(item)
        image, fault = mark.image or self._options.image or DEFAULT_IMAGE, mark.fault or self._options.fault
        if (image, fault) not in self._profiles:
            profile = load_profile(image, project_root(self._config), fault).with_options(self._options)
            shared = (
                "a real Mac"
                if profile.settings.metal
                else "an attached host"
                if profile.settings.host.url
                else None
            )
            if shared and getattr(self._config, "workerinput", {}).get("workercount", 1) > 1:
                raise InputError(f"{shared} serves one test at a time. Run without -n.")
            self._profiles[image, fault] = profile
        return self._profiles[image, fault].attaching([item.path.parent / path for path in mark.attach])

    def _host_factory(self) -> HostFactory:
        if self._hosts is None:
            self._hosts = HostFactory()
            self._holds.callback(self._hosts.close)
        return self._hosts

    # For the fixtures

    def start_machine(self, item: pytest.Item) -> "VM":
        from macrig.rig.rig import rig_for

        assert self._events is not None
        profile, name = self._profile(item), self._rungs[item]["name"]
        wishes = Wishes(
            images=item.path.parent,
            update_screens=self._options.update_screens,
            cold_reason="this rung always boots"
            if read_mark(item).cold
            else "asked for"
            if self._options.cold
            else None,
            viewer=self._config.getoption("macrig_hold"),
            host_factory=self._host_factory,
            will_open_loop=uses(item, "now"),
            on_failure=self._hold,
        )
        self._rig = rig_for(profile, self._events, self._cache, wishes)
        self._prompt_names = {}
        failed_boots = self._failed_boots[str(profile.path), profile.fault]
        if len(failed_boots) >= _BOOTS_BEFORE_GIVING_UP:
            with self._rig.stages.stage("boot"):
                message = f"{profile.name} was not tried again, since it did not come up {' or '.join(failed_boots)}"
                raise GuestError(message, category="no-boot")
        try:
            self._prompt_names["vm"] = vm = self._rig.start()
        except GuestTimeout as error:
            if error.stage in ("boot", "install"):
                failed_boots.append(f"for {name}")
            raise
        failed_boots.clear()
        vm.random = random.Random(f"{self._plan.options['seed']} {name}")
        return vm

    def open_loop(self) -> "Now":
        assert self._rig is not None
        self._prompt_names["now"] = now = self._rig.open_loop()
        return now

    def _hold(self, error: BaseException) -> None:
        if self._config.getoption("macrig_hold") and self._rig and self._events and not self._was_held:
            from macrig.plugin.holding import hold
            from macrig.rig.vm import VM

            self._was_held = True
            self._events.record("held")
            names, events = {"vm": None, "now": None} | self._prompt_names, self._events
            if (machine := self._rig.stages.machine) and names["vm"] is None:
                names["vm"] = VM(machine, events.folder, events.record, Path.cwd())
            hold(self._config, error, machine, names)

    def finish_machine(self) -> None:
        if self._rig:  # An interrupted rung's machine has gone already.
            self._rig.finish()

    # Hooks

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item, nextitem: pytest.Item | None) -> bool | None:
        """As pytest's own, but nothing is reported until the gate has spoken."""
        if (rung := self._rungs.get(item)) is None:
            return None
        item.ihook.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
        try:
            self._events = events = EventLog(self._path / rung["folder"])
        except OSError as error:
            pytest.exit(
                f"macrig cannot write to {self._path}: {error.strerror}", pytest.ExitCode.INTERNAL_ERROR
            )
        try:
            self._was_held = False
            events.record("rung", name=rung["name"], nodeid=item.nodeid, time=events.began)
            results = runtestprotocol(item, log=False, nextitem=nextitem)
            reports.pass_only_if_gated(results)
            for report in results:
                events.record("report", **reports.report_event(report))
            events.record("end")
        except (KeyboardInterrupt, pytest.exit.Exception) as stop:
            events.record("interrupted", by=str(stop) or "Ctrl-C")
            raise
        finally:
            rig, self._rig, self._events = self._rig, None, None
            with contextlib.closing(events):
                if rig:
                    rig.close()
        self._add_for_controller(results[0], events)
        for report in results:
            item.ihook.pytest_runtest_logreport(report=report)
        item.ihook.pytest_runtest_logfinish(nodeid=item.nodeid, location=item.location)
        return True

    def _add_for_controller(self, report: pytest.TestReport, events: EventLog) -> None:
        if self._worker and not self._plan_sent:
            self._plan_sent = True
            vars(report)["macrig_plan"] = asdict(self._plan)
        if self._remote:
            vars(report)["macrig_files"] = {"nodeid": report.nodeid, "files": pack_folder(events.folder)}

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        error = call.excinfo.value if call.excinfo and self._events else None
        if error and self._rig and not isinstance(error, pytest.skip.Exception | pytest.xfail.Exception):
            self._rig.stages.explain(error)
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

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if self._closing:
            self._closing.finish(session)
