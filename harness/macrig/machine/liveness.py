"""Waits that need no help from the guest: until it has settled, and until it shows that it runs."""

import asyncio

from macrig.base.errors import GuestTimeout
from macrig.base.waiting import Deadline, pauses
from macrig.machine.diagnosis import BLINK_FRAMES, TIGHT_LOOP_BYTES
from macrig.machine.machine import Machine
from macrig.machine.processor import read_registers

_LOOKS = 5
_VECTORS_END = 0x4000


def wait_until_settled(machine: Machine, seconds: float, deadline: Deadline, *, past_firmware: bool) -> None:
    """Wait until nothing has changed for `seconds` on the screen, the serial port or the disks. A caret may blink."""
    qemu, frames, earlier, quiet = machine.qemu, set[bytes](), None, Deadline(seconds)
    while not quiet.expired:
        if deadline.expired:
            raise GuestTimeout(f"the guest had not settled for {seconds:g} s after {deadline}")
        qemu.pause(min(seconds / 5, 0.3))
        frame = qemu.wait(machine.camera.frame()) if machine.camera else b""
        drives = [drive["stats"] for drive in qemu.wait(qemu.execute("query-blockstats"))]
        traffic = len(machine.serial.output), sum(drive["rd_bytes"] + drive["wr_bytes"] for drive in drives)
        too_early = past_firmware and qemu.wait(read_registers(qemu)).is_in_firmware
        frames.add(frame)
        if too_early or traffic != earlier or len(frames) > BLINK_FRAMES:
            frames, earlier, quiet = {frame}, traffic, Deadline(seconds)


def wait_for_life(machine: Machine, seconds: float) -> None:
    """Wait until the guest prints something new, sets its timer again, or runs more than a tight loop."""

    async def watch() -> None:
        printed, last = len(machine.serial.output), await read_registers(machine.qemu)
        for pause in pauses(0.001, 0.1):
            await asyncio.sleep(pause)
            now = await read_registers(machine.qemu)
            has_moved = abs(now.program_counter - last.program_counter) > TIGHT_LOOP_BYTES
            # A greater rise is the count wrapping round.
            has_set_timer = 0 < now.decrementer - last.decrementer < 2**31
            if has_moved or has_set_timer or len(machine.serial.output) > printed:
                return
            last = now

    try:
        machine.qemu.wait(watch(), seconds)
    except TimeoutError:
        raise GuestTimeout(f"the restored guest showed no sign of life in {seconds:g} s") from None


def has_left_firmware(machine: Machine) -> bool:
    """Return whether an operating system runs. One sample could catch a firmware call or exception, so take several."""
    looks = (machine.qemu.wait(read_registers(machine.qemu)) for _ in range(_LOOKS))
    return any(not look.is_in_firmware and look.program_counter >= _VECTORS_END for look in looks)
