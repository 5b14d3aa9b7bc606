"""The xdist controller's part. It collects no tests, so it learns of a run from its workers.

Every run with -n loads this module, so slow imports wait until a test needs a machine.
"""

from __future__ import annotations

import os
from collections.abc import Generator
from typing import TYPE_CHECKING, Any

import pytest

from macrig.base.errors import InputError
from macrig.base.run_ids import new_run_id
from macrig.plugin.flags import is_configured
from macrig.plugin.interrupts import interrupt_on_sigterm

if TYPE_CHECKING:
    from macrig.evidence.used_files import AtEnd
    from macrig.plugin.end_of_run import Closing

_PORTABLE = ("image", "fault", "cold", "shard", "seed", "expect_build", "expect_resident", "commit")


class Controller:
    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._run_id = new_run_id()
        self._closing: Closing | None = None
        self._crashed: list[str] = []
        self._checkouts: dict[object, AtEnd | None] = {}
        if is_configured(config):
            interrupt_on_sigterm(config)

    def pytest_configure_node(self, node: Any) -> None:
        spec = node.gateway.spec
        shares_disk = bool(spec.popen and not spec.chdir and not spec.via)
        node.workerinput["macrig"] = {"run": self._run_id, "shares_disk": shares_disk, "options": {}}
        node.workerinput["macrig"]["repeats_each"] = self._config.getoption("dist") == "each"
        if not shares_disk:
            node.workerinput["macrig"]["options"] = self._portable_options()

    def _portable_options(self) -> dict[str, object]:
        """Return the options to send to a remote worker, which lacks our variables and works out paths by itself."""
        from macrig.plugin.planning import read_options

        try:
            options = vars(read_options(self._config))
        except InputError as error:
            raise pytest.UsageError(f"macrig: {error}") from None
        image_is_a_path = "/" in (options["image"] or "")
        return {key: options[key] for key in _PORTABLE if not (key == "image" and image_is_a_path)}

    def pytest_testnodedown(self, node: Any) -> None:
        output = getattr(node, "workeroutput", {})
        for value in output.get("macrig_secrets", ()):
            from macrig.base.masking import SECRETS

            SECRETS.add(value.decode(errors="surrogatepass"))
        self._checkouts[node] = output.get("macrig_checkout")
        if opened := output.get("macrig_opened"):
            self._take_machines(*opened)
        if problem := output.get("macrig_problem"):
            raise pytest.UsageError(problem)

    def _take_machines(
        self, plan: dict[str, Any], machines: list[tuple[dict[str, str], dict[str, bytes]]]
    ) -> None:
        """Add what a remote worker opened with `open_vm`."""
        from macrig.evidence.opened_machines import add_machine
        from macrig.plugin.xdist_transfer import unpack_folder

        self._open(plan)
        assert self._closing
        run = self._closing.folder
        for sent, files in machines:
            entry = add_machine(run.path, run.plan, sent["name"], sent["nodeid"], sent["short_name"])
            unpack_folder(files, run.path / entry["folder"])

    def pytest_xdist_node_collection_finished(self) -> None:
        """Open the run now, since a test without a machine may fail or hang before the first machine test reports."""
        self._open_if_begun()

    def _open_if_begun(self) -> None:
        began = (self._config.rootpath / "reports" / self._run_id).exists()
        if began or is_configured(self._config) or "MACRIG_OUT" in os.environ:
            self._open(None)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if plan := vars(report).pop("macrig_plan", None):
            self._open(plan)
        if (shipment := vars(report).pop("macrig_files", None)) and self._closing:
            from macrig.plugin.xdist_transfer import unpack_folder

            folders = {rung["nodeid"]: rung["folder"] for rung in self._closing.folder.plan.rungs}
            unpack_folder(shipment["files"], self._closing.folder.path / folders[shipment["nodeid"]])

    def pytest_handlecrashitem(self, crashitem: str) -> None:
        """Note a dead worker's test. A remote worker that dies sends nothing, so the test would seem never to
        have begun."""
        self._crashed.append(crashitem)

    def _open(self, plan: dict[str, Any] | None) -> None:
        """Open the run folder from `plan`. Without `plan`, open it only if a worker has already begun it."""
        if self._closing:
            if plan and plan["options"]["commit"] != self._closing.folder.plan.options["commit"]:
                raise pytest.UsageError(
                    "macrig: the workers have different commits checked out. Bring them into line."
                )
            return
        from macrig.evidence.run import Plan
        from macrig.evidence.run_folder import RunFolder, stored_plan
        from macrig.plugin.end_of_run import Closing
        from macrig.plugin.planning import project_root, read_options
        from macrig.rig.run_setup import RunSetup

        try:
            options = read_options(self._config)
            path = RunSetup(options, project_root(self._config), self._run_id).path
            if plan:
                plan["options"] |= {"out": options.out, "sign_key": options.sign_key}
            found = Plan(**plan) if plan else stored_plan(path)
            if found and found.id == self._run_id:
                self._closing = Closing(self._config, RunFolder(path, found))
                interrupt_on_sigterm(self._config)
        except InputError as error:
            if plan:
                raise pytest.UsageError(f"macrig: {error}") from None

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> Generator[None]:
        yield  # xdist waits for its workers in here.
        self._open_if_begun()
        if self._closing:
            self._closing.checkouts += self._checkouts.values()
            self._closing.note_crashes(self._crashed)
            self._closing.finish(session)
