"""The `vm` fixture's object."""

import random
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from macrig.base.errors import InputError
from macrig.machine.firmware import Firmware
from macrig.machine.keyboard import Keyboard
from macrig.machine.machine import Machine
from macrig.machine.qemu import Record
from macrig.machine.qmp import Qmp
from macrig.machine.screen import Screen
from macrig.machine.serial import Serial
from macrig.switchboard.switchboard import Switchboard
from macrig.switchboard.tap import WireTap

if TYPE_CHECKING:
    from macrig.rig.disks.released import ReleasedDisks


class VM:
    """A booted, qualified machine that belongs to one test. A real Mac has only `wire`, `evidence` and `random`."""

    def __init__(
        self,
        machine: Machine | Switchboard,
        evidence: Path,
        record: Record,
        images: Path,
        *,
        update_screens: bool = False,
        release: "Callable[[], ReleasedDisks] | None" = None,
    ) -> None:
        self.evidence = evidence
        """This rung's folder in the run folder."""
        self.random = random.Random(0)
        """Seeded by the run's seed and the rung's name, so that a reproduced rung draws the same numbers."""
        self.wire = WireTap(machine.switchboard if isinstance(machine, Machine) else machine, record)
        self._emulated = machine if isinstance(machine, Machine) else None
        self._record = record
        self._images = images
        self._update_screens = update_screens
        self._release = release

    @property
    def pid(self) -> int:
        """QEMU's process ID."""
        return self._machine.qemu.pid

    @cached_property
    def qmp(self) -> Qmp:
        return Qmp(self._machine.qemu, self._record)

    @cached_property
    def screen(self) -> Screen:
        return Screen(
            self._machine.camera, self._machine.qemu, self._record, self._images, self._update_screens
        )

    @cached_property
    def keyboard(self) -> Keyboard:
        return Keyboard(self._machine.qemu, self._record, is_plugged_in=self._machine.camera is not None)

    @cached_property
    def serial(self) -> Serial:
        return Serial(self._machine.serial, self._machine.qemu, self._record)

    @cached_property
    def firmware(self) -> Firmware:
        return Firmware(self._machine.serial, self._machine.qemu, self._record)

    def shut_down(self) -> "ReleasedDisks":
        """Shut down and gate now instead of after the test, to read files from the disks."""
        if self._release is None:
            raise InputError("only a test can shut its machine down this way, and only an emulated one")
        return self._release()

    @property
    def _machine(self) -> Machine:
        if self._emulated is None:
            raise InputError("this test needs QEMU, and the profile is for a real Mac")
        return self._emulated

    def __repr__(self) -> str:
        return f"<VM, QEMU process {self.pid}>" if self._emulated else "<VM, a real Mac>"
