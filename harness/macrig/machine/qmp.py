"""QEMU's monitor, for tests."""

from collections.abc import Callable
from typing import Any

from macrig.base.steps import step
from macrig.machine.machine import Machine


class Qmp:
    """Every command sent through here is recorded in the rung's events."""

    def __init__(self, machine: Callable[[], Machine]) -> None:
        self._machine = machine

    @step
    def execute(self, command: str, arguments: dict[str, Any] | None = None) -> Any:
        """Run one QMP command and return its result: `vm.qmp.execute("query-status")["running"]`."""
        machine = self._machine()
        machine.record("qmp", command=command, arguments=arguments or {})
        return machine.qemu.wait(machine.qemu.execute(command, arguments))

    @property
    def events(self) -> list[dict[str, Any]]:
        """Every event that QEMU has sent since the machine was last turned on, oldest first."""
        return list(self._machine().qemu.events)
