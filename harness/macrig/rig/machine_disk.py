"""`vm.disk`: mishaps of the machine's hard disks."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Literal

from macrig.base.errors import InputError
from macrig.base.quantities import Size
from macrig.base.steps import step
from macrig.machine.disk_faults import DiskFaults
from macrig.machine.machine import Machine
from macrig.machine.mishaps import Mishap
from macrig.rig.mac import Mac

if TYPE_CHECKING:
    from macrig.rig.recorded_writes import RecordedWrites, Recordings


class MachineDisk:
    """`vm.disk`: mishaps of the machine's hard disks. Each lasts for a `with` block, and affects every hard disk."""

    def __init__(self, mac: Mac, recordings: Callable[[], "Recordings"]) -> None:
        self._mac = mac
        self._recordings = recordings
        self._faults: DiskFaults | None = None

    @step
    def failing(self, access: Literal["read", "write"]) -> AbstractContextManager[None]:
        """Make every read or every write fail in a `with` block: `with vm.disk.failing("write"):`.

        Nest two blocks for both. Raises InputError for any other word.
        """
        if access not in ("read", "write"):
            raise InputError(
                f'vm.disk.failing takes "read" or "write", not {access!r}. For both, nest two blocks.'
            )
        call = f'vm.disk.failing("{access}")'
        return Mishap(self._machine_with_disk, call, lambda machine: self._faults_of(machine).failing(access))

    @step
    def slow(self, bytes_per_second: float | str) -> AbstractContextManager[None]:
        """Limit each disk's speed in a `with` block: `with vm.disk.slow(50_000):` or `with vm.disk.slow("50K"):`.

        Raises InputError for less than one byte a second.
        """
        if (limit := Size.parse(bytes_per_second, "the speed for vm.disk.slow")) < 1:
            raise InputError(f"vm.disk.slow needs at least 1 byte a second, not {bytes_per_second!r}")
        call = f"vm.disk.slow({limit})"
        return Mishap(self._machine_with_disk, call, lambda machine: self._faults_of(machine).slow(limit))

    @step
    def recording(self, quiet_seconds: float = 2) -> AbstractContextManager["RecordedWrites"]:
        """Record the guest's writes in a block, to try a power cut after each: `with vm.disk.recording() as writes:`.

        The block ends once the guest has written nothing for `quiet_seconds`, which gives it time to empty its
        cache. The test fails if it never goes on to loop over `writes.power_cuts()`.
        """
        self._machine_with_disk()
        return self._recordings().recording(quiet_seconds)

    def _machine_with_disk(self) -> Machine:
        if all(base.cdrom for base in self._mac.disks.bases):
            raise InputError(
                "this machine has no hard disk for vm.disk. Add one to [[disks]] in its profile."
            )
        return self._mac.machine

    def _faults_of(self, machine: Machine) -> DiskFaults:
        if self._faults is None or self._faults.machine is not machine:
            self._faults = DiskFaults(machine)
        return self._faults

    def __repr__(self) -> str:
        return "vm.disk"
