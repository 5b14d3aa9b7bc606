"""Making the hard disks fail or slow down, and telling those errors from real ones of this computer."""

import contextlib
from collections.abc import Iterator
from functools import partial
from typing import Any, Literal

from macrig.base.errors import InputError
from macrig.machine.block_filters import filtered, hard_disks
from macrig.machine.command import Slot
from macrig.machine.machine import Machine
from macrig.machine.mishaps import overlapping
from macrig.machine.qemu import STAGED_ERRNO

Access = Literal["read", "write"]
_SLOTS: dict[Access, Slot] = {"read": "bad-reads", "write": "bad-writes"}
_COUNTERS: dict[Access, str] = {"read": "failed_rd_operations", "write": "failed_wr_operations"}
_OTHER_LIMITS = dict.fromkeys(["bps_rd", "bps_wr", "iops", "iops_rd", "iops_wr"], 0)


class DiskFaults:
    """The disk faults that are staged on one QEMU."""

    def __init__(self, machine: Machine) -> None:
        self.machine = machine
        self._open: dict[Access, list[float]] = {"read": [], "write": []}
        self._filters: dict[Access, contextlib.ExitStack] = {}
        self._staged_errors: dict[Access, int] = {"read": 0, "write": 0}
        self._seconds_per_byte: list[float] = []

    def failing(self, access: Access) -> contextlib.AbstractContextManager[None]:
        return overlapping(self._open[access], 1, lambda is_on: self._set_failing(access, bool(is_on)))

    @contextlib.contextmanager
    def slow(self, bytes_per_second: int) -> Iterator[None]:
        if any(change.startswith("block_set_io_throttle") for change in self.machine.temporary_changes):
            raise InputError("vm.disk.slow would replace vm.qmp's block_set_io_throttle. Undo that first.")
        with overlapping(self._seconds_per_byte, 1 / bytes_per_second, self._throttle):
            yield

    def _set_failing(self, access: Access, is_on: bool) -> None:
        if is_on:
            self._require_no_real_errors()
            self.machine.qemu.has_staged_errors = True
            block = contextlib.ExitStack()
            block.enter_context(filtered(self.machine, _SLOTS[access], partial(_failing_node, access)))
            self._filters[access] = block
            return
        self._filters.pop(access).close()
        if self.machine.qemu.running:
            # No request of this kind got as far as this computer's disk, so all of those errors were staged.
            earlier, self._staged_errors[access] = self._staged_errors[access], self._errors()[access]
            self.machine.record("disk-errors", access=access, count=self._staged_errors[access] - earlier)
            self._require_no_real_errors()

    def _require_no_real_errors(self) -> None:
        """QEMU sends no event when a transfer by DMA fails, so only its counts show an error that was not staged."""
        for access, count in self._errors().items():
            if access not in self._filters and count > self._staged_errors[access]:
                self.machine.qemu.stop_for(
                    f"QEMU could not {access} the guest's disk, and the test had not staged that. "
                    "Check this computer's disk and its free space."
                )
                self.machine.qemu.check()

    def _errors(self) -> dict[Access, int]:
        qemu, disks = self.machine.qemu, hard_disks(self.machine)
        drives = [each for each in qemu.wait(qemu.execute("query-blockstats")) if each["device"] in disks]
        return {access: sum(each["stats"][name] for each in drives) for access, name in _COUNTERS.items()}

    def _throttle(self, seconds_per_byte: float | None) -> None:
        qemu, limit = self.machine.qemu, round(1 / seconds_per_byte) if seconds_per_byte else 0
        if qemu.running:
            for disk in hard_disks(self.machine):
                qemu.wait(
                    qemu.execute("block_set_io_throttle", {"device": disk, "bps": limit, **_OTHER_LIMITS})
                )


def _failing_node(access: Access, number: int, under: str) -> dict[str, Any]:
    rule = {"event": "none", "iotype": access, "errno": STAGED_ERRNO}
    return {"driver": "blkdebug", "image": under, "inject-error": [rule]}
