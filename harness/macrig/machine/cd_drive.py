"""Changing the disc in one of a running machine's CD-ROM drives."""

from pathlib import Path
from typing import Any

from macrig.machine.ide import INTERRUPTS, STATUS, channel_addresses, read_register
from macrig.machine.machine import Machine
from macrig.machine.pausing import paused

_DRIVE_INTERRUPT = 0x40
"""In `INTERRUPTS`, as the monitor shows that little-endian register."""


class CdDrive:
    def __init__(self, machine: Machine, index: int) -> None:
        """`index` is the drive's place on the IDE channels, from 0 to 3."""
        self._machine = machine
        self._channel = index // 2
        self._name = f"ide{index // 2}-cd{index % 2}"

    @property
    def is_locked(self) -> bool:
        """Whether the guest keeps the tray shut, as it does while it has the disc mounted."""
        return bool(self._state()["locked"]) and not self.is_open

    @property
    def is_open(self) -> bool:
        return bool(self._state()["tray_open"])

    def _state(self) -> Any:
        return next(each for each in self._ask("query-block") if each["device"] == self._name)

    def insert(self, image: Path, image_format: str) -> None:
        """Put a disc into the empty drive."""
        medium = {"filename": str(image.absolute()), "format": image_format, "read-only-mode": "read-only"}
        # Only an empty tray can be locked here, so forcing it takes nothing from the guest.
        self._change("blockdev-change-medium", medium | {"force": True})

    def eject(self) -> None:
        self._change("eject", {})

    def _change(self, command: str, arguments: dict[str, Any]) -> None:
        """QEMU raises an interrupt at a change, which no real drive does. Linux then turns the whole channel off.

        Reading the channel's status withdraws it. An interrupt that was already raised is the guest's to take.
        """
        qemu = self._machine.qemu
        channel = qemu.wait(channel_addresses(qemu))[self._channel]
        with paused(self._machine):
            was_raised = qemu.wait(read_register(qemu, channel + INTERRUPTS, "w")) & _DRIVE_INTERRUPT
            self._ask(command, {"device": self._name, **arguments})
            if not was_raised:
                qemu.wait(read_register(qemu, channel + STATUS))

    def _ask(self, command: str, arguments: dict[str, Any] | None = None) -> Any:
        return self._machine.qemu.wait(self._machine.qemu.execute(command, arguments))
