"""Saving a qualified machine at a moment when it has no connection, since none survives a restore."""

import asyncio
import shutil
from pathlib import Path

from macrig.base.errors import RigError
from macrig.base.waiting import pauses
from macrig.cache.store import Entry
from macrig.disk.overlay import create_overlay
from macrig.machine.machine import Machine
from macrig.machine.states import save_state
from macrig.profiles.settings import Settings, Wire
from macrig.rig.disks import warm
from macrig.switchboard.switchboard import Switchboard

# How long before the guest's next dial it is stopped. A busy computer can miss the first margins.
_DIAL_MARGINS = (0.025, 0.05, 0.1, 0.2, 0.4, 0.8)
_CLOSING_TRIES = 20


def save(
    machine: Machine, switchboard: Switchboard, overlays: dict[int, Path], settings: Settings, entry: Entry
) -> int:
    """Save the machine into `entry`, which is the end of it. Returns its decrementer."""

    async def stop_and_save() -> int:
        if settings.wire:
            await _stop_before_redial(machine, switchboard, settings.wire)
        else:
            await _stop_between_connections(machine)
        return await save_state(machine, entry.path / warm.STATE)

    try:
        ticks = machine.qemu.wait(stop_and_save(), settings.deadlines.redial + settings.deadlines.restore)
    except TimeoutError:
        raise RigError("the machine's state was not saved in time", category="state") from None
    machine.qemu.quit()
    machine.close()
    if machine.serial.overflowed:  # Each restored machine would begin with its log full.
        raise RigError("the guest flooded its serial port while it booted", category="state")
    (entry.path / warm.SERIAL).write_bytes(machine.serial.output)
    for number, overlay in overlays.items():
        shutil.move(overlay, warm.saved_overlay(entry, number))
        create_overlay(warm.blank_overlay(entry, number), warm.saved_overlay(entry, number))
    return ticks


async def _stop_between_connections(machine: Machine) -> None:
    """The probe's last connections may still be closing. One that the guest keeps open is saved as it is."""
    await machine.qemu.execute("stop")
    for _, pause in zip(range(_CLOSING_TRIES), pauses(0.02), strict=False):
        if not await machine.has_open_connections():
            return
        await machine.qemu.execute("cont")
        await asyncio.sleep(pause)
        await machine.qemu.execute("stop")


async def _stop_before_redial(machine: Machine, switchboard: Switchboard, wire: Wire) -> None:
    """Each restored guest sits out what is left of its wait."""
    for margin in _DIAL_MARGINS:
        await switchboard.wait_for_line()
        # The NOW Extension dials on a 5 s tick. One tick can spoil a try, and the next falls after the next try.
        await asyncio.sleep(4 * margin)
        dials = switchboard.dials
        await switchboard.hang_up()
        await asyncio.sleep(wire.redial_seconds - margin)
        await machine.qemu.execute("stop")
        if switchboard.dials == dials and not await machine.has_open_connections():
            return
        await machine.qemu.execute("cont")
    raise RigError(
        f"the guest was never without a connection {wire.redial_seconds:g} s after a hang-up. "
        "Is wire.redial_seconds right?",
        category="state",
    )
