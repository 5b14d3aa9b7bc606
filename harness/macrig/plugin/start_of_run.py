"""The start of a run in a process that runs tests: the plan, the run folder, and the plugins that fill it."""

import contextlib
import threading
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import pytest

from macrig.base.errors import InputError
from macrig.base.generated_files import watch_project
from macrig.base.run_ids import new_run_id
from macrig.evidence.run_folder import RunFolder
from macrig.plugin.end_of_run import Closing
from macrig.plugin.flags import SESSION_LOG
from macrig.plugin.interrupts import interrupt_on_sigterm, interrupt_when_orphaned
from macrig.plugin.machines import Machines
from macrig.plugin.masked_reports import MaskedReports
from macrig.plugin.opened_machines import OPENED, OpenedMachines
from macrig.plugin.planning import make_plan, project_root, read_options
from macrig.plugin.runner import Runner
from macrig.plugin.xdist_transfer import Courier
from macrig.profiles.mark import Mark
from macrig.profiles.options import find_root
from macrig.rig.prepared_state import forget_prepared
from macrig.rig.rig import Rig
from macrig.rig.run_setup import RunSetup

_STARTING = threading.Lock()
_ONLY_LISTING = ("collectonly", "showfixtures", "show_fixtures_per_test")


def start_run(config: pytest.Config, items: list[pytest.Item]) -> None:
    from_controller = getattr(config, "workerinput", {}).get("macrig")
    try:
        _start(config, items, from_controller)
    except InputError as error:
        if from_controller is None:
            raise pytest.UsageError(f"macrig: {error}") from None
        # xdist would show its worker's usage error as a crash, so the controller raises it.
        config.workeroutput["macrig_problem"] = f"macrig: {error}"  # type: ignore[attr-defined]
        items.clear()


def open_in_run(
    item: pytest.Item, request: Any, flags: Mapping[str, object], mark: Mark, root: str | Path | None
) -> contextlib.AbstractContextManager[Rig] | None:
    """Open a machine for `open_vm`, and start the run if no test has needed one. None if it is another project's."""
    config = item.config
    project = Path(root).resolve() if root else find_root(Path.cwd())
    is_a_project = root or (project / "pyproject.toml").exists() or (project / "vm-images").exists()
    ours = (project_root(config).resolve(), find_root(config.invocation_params.dir).resolve())
    if is_a_project and project.resolve() not in ours:
        return None
    with _STARTING:
        if not config.pluginmanager.has_plugin(OPENED):
            _start(config, item.session.items, getattr(config, "workerinput", {}).get("macrig"))
    machines = config.pluginmanager.get_plugin(OPENED)
    assert isinstance(machines, OpenedMachines)
    return machines.open(item, request, flags, mark, project if is_a_project else project_root(config))


def _start(config: pytest.Config, items: list[pytest.Item], from_controller: dict[str, Any] | None) -> None:
    given = from_controller or {"run": new_run_id(), "shares_disk": True, "options": {}}
    holds = contextlib.ExitStack()
    config.add_cleanup(holds.close)
    run = RunSetup(replace(read_options(config), **given["options"]), project_root(config), given["run"])
    holds.callback(run.close)
    used = run.watch_files()
    log: Any = config.pluginmanager.get_plugin(SESSION_LOG)
    used.began = log.began  # The tests were imported before git was asked.
    watch_project(run.root)
    plan, machines = make_plan(config, run, items), Machines(config, run)
    planned = {rung["nodeid"] for rung in plan.rungs}
    rungs = [item for item in items if item.nodeid in planned]
    machines.check(rungs, ladder=plan.options["ladder"])
    if given["shares_disk"]:
        run.check_signing_key()
    _refuse_repeats(config, rungs)
    if any(config.getoption(name, False) for name in _ONLY_LISTING):
        return
    if not config.getoption("setupplan", False):
        run.require_files_to_install()
        machines.load_hosts(rungs)
    run.cache.remove_unheld("scratch")
    only_setting_up = config.getoption("setuponly", False)  # No test runs, so there is nothing to keep.
    if only_setting_up or not given["shares_disk"]:
        entry = run.cache.new("scratch")
        holds.callback(entry.remove)
        holds.callback(forget_prepared, run.cache, run.id)
        run.path = entry.path
    elif from_controller:
        holds.callback(RunFolder(run.path, plan).close)
    else:
        Closing(config, RunFolder(run.path, plan))
    courier = (
        Courier(plan, shares_disk=given["shares_disk"]) if from_controller and not only_setting_up else None
    )
    config.pluginmanager.register(
        runner := Runner(config, plan, run.path, machines, used, courier), "macrig-runner"
    )
    config.pluginmanager.register(OpenedMachines(config, run, plan, used), OPENED)
    # Registered later, so it has the last word.
    config.pluginmanager.register(MaskedReports(), "macrig-masking")
    interrupt_on_sigterm(config)
    if from_controller:
        interrupt_when_orphaned(config, runner.is_busy)


def _refuse_repeats(config: pytest.Config, rungs: list[pytest.Item]) -> None:
    """Refuse pytest-rerunfailures, which would be ignored, and --dist=each, whose runs would overwrite each other."""
    if getattr(config, "workerinput", {}).get("macrig", {}).get("repeats_each"):
        raise InputError(
            "--dist=each would run each test several times in one folder. Make a run on each computer."
        )
    find = config.pluginmanager.get_plugin
    if plugin := find("rerunfailures") or find("pytest_rerunfailures"):
        for item in (item for item in rungs if plugin.get_reruns_count(item)):
            raise InputError(
                f"pytest-rerunfailures cannot rerun {item.nodeid}: its reports wait for the disk check. "
                "Leave out --reruns and the flaky mark, or use pytest-retry, whose tries are all recorded."
            )
