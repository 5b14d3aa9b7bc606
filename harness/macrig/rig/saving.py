"""Saving a machine at a moment when it has no network connection, since no connection survives a restore."""

import asyncio
import time
from pathlib import Path

from macrig.base.categories import Category
from macrig.base.errors import GuestError, RigError
from macrig.base.waiting import pauses
from macrig.machine.machine import Machine
from macrig.machine.states import StateFacts, save_state
from macrig.now.switchboard.redial import stop_before_redial
from macrig.now.switchboard.switchboard import Switchboard
from macrig.profiles.settings import Settings
from macrig.rig.disks.saved_state import SERIAL

_CLOSING_TRIES = 20
_LONG_AGO_SECONDS = 60.0


def save(machine: Machine, switchboard: Switchboard, settings: Settings, folder: Path) -> StateFacts:
    """Save everything but the disks into `folder`. The machine cannot run afterwards."""
    seconds = settings.deadlines.redial + settings.deadlines.restore
    if pointer := machine.inputs.pointer:  # A restored machine knows nothing of the last click.
        pointer.button.end_double_click_time()
    since_typing = min(time.monotonic() - machine.inputs.typed_at, _LONG_AGO_SECONDS)
    try:
        if settings.wire:
            machine.qemu.wait(stop_before_redial(machine, switchboard, settings.wire), seconds)
        else:
            machine.qemu.wait(_stop_between_connections(machine), seconds)
        facts = save_state(machine, folder, seconds)
    except TimeoutError:
        raise RigError("the machine's state was not saved in time", category=Category.STATE) from None
    if machine.serial.overflowed:  # Each restored machine would begin with its log full.
        raise GuestError(
            "the guest flooded its serial port before it was saved", category=Category.SERIAL_FLOOD
        )
    (folder / SERIAL).write_bytes(machine.serial.output)
    return facts | {"serial_matched": machine.serial.matched, "seconds_since_typing": since_typing}


async def _stop_between_connections(machine: Machine) -> None:
    """Stop the machine once the probe's connections have closed. A connection that stays open is saved as it is."""
    await machine.qemu.execute("stop")
    for _, pause in zip(range(_CLOSING_TRIES), pauses(0.02), strict=False):
        if not await machine.has_open_connections():
            return
        await machine.qemu.execute("cont")
        await asyncio.sleep(pause)
        await machine.qemu.execute("stop")
