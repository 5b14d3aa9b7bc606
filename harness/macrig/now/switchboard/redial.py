"""Stopping a NOW guest just before it dials again, which is the best moment to save its state."""

import asyncio

from macrig.base.categories import Category
from macrig.base.errors import RigError
from macrig.machine.machine import Machine
from macrig.now.switchboard.switchboard import Switchboard
from macrig.profiles.settings import Wire

# How long before the guest's next dial it is stopped. A busy computer can miss the first margins.
_DIAL_MARGINS = (0.025, 0.05, 0.1, 0.2, 0.4, 0.8)


async def stop_before_redial(machine: Machine, switchboard: Switchboard, wire: Wire) -> None:
    """Hang up, and stop the machine late in its wait to redial, since each restored guest waits out the rest."""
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
        category=Category.STATE,
    )
