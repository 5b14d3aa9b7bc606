"""Pausing a running machine, and afterwards giving its guest back the time that it lost.

QEMU stops every clock of a paused machine. Mac OS's `Time` is moved on in memory. Any other system's clock stays
behind, as after a restore: moving the processor's time base on would hang Linux at its next restore. The clock chip
cannot be set either, and is right again after the next rewind or restart.
"""

import contextlib
import time
from collections.abc import Iterator

from macrig.base.errors import InputError
from macrig.machine.clock import find_time
from macrig.machine.dates import date_now
from macrig.machine.debugger import debugging
from macrig.machine.low_memory import SEARCHED, read_memory
from macrig.machine.machine import Machine

_WORD = 2**32


@contextlib.contextmanager
def paused(machine: Machine) -> Iterator[int | None]:
    """Pause the machine for the block. Yields the physical address of Mac OS's `Time`, if the guest has it."""
    qemu = machine.qemu
    if not qemu.wait(qemu.execute("query-status"))["running"]:
        raise InputError('the machine is paused. Send vm.qmp.execute("cont") first.')
    qemu.wait(qemu.execute("stop"))
    began, address = time.monotonic(), None
    try:
        yield (address := _time_address(machine))
    finally:
        if qemu.running:
            qemu.wait(_go_on(machine, began, address))


async def add_to_time(machine: Machine, address: int, seconds: int) -> int:
    """Move Mac OS's `Time` on in a stopped machine, and return its new reading."""
    async with debugging(machine.qemu, machine.places.sockets) as debugger:
        await debugger.ask("Qqemu.PhyMemMode:1")
        reading = (int(await debugger.ask(f"m{address:x},4"), 16) + seconds) % _WORD
        await debugger.swap_word(address, reading)
        await debugger.ask("Qqemu.PhyMemMode:0")
    return reading


def _time_address(machine: Machine) -> int | None:
    restored = machine.restored_clock
    if restored and restored.time_given is None:
        return None
    return find_time(read_memory(machine, 0, SEARCHED), date_now(machine))


async def _go_on(machine: Machine, began: float, address: int | None) -> None:
    # Time counts whole seconds, so the fractions add up from one pause to the next.
    owed = round(machine.paused_seconds + time.monotonic() - began) - machine.seconds_given_back
    if address is not None and owed:
        await add_to_time(machine, address, owed)
        machine.seconds_given_back += owed
    await machine.qemu.execute("cont")
    machine.paused_seconds += time.monotonic() - began
