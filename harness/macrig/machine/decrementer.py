"""Keeping the processor's timer through a saved state. QEMU 7.2 loses it, and a guest can then sleep for 42 s."""

from pathlib import Path

from macrig.base.categories import Category
from macrig.base.errors import RigError
from macrig.machine.debugger import MACHINE_STATE, PROGRAM_COUNTER, debugging
from macrig.machine.processor import read_registers
from macrig.machine.qemu import Qemu

_MTDEC_R3 = 0x7C7603A6
_SUPERVISOR_REAL_MODE = 0
_ROUNDING_TICKS = 1000
# QEMU cannot be made to count on from below zero, so a timer that had run out runs out again at once.
_FEWEST_TICKS = 100
# The clock runs for the one instruction. A busy computer can stretch that, but not to these five seconds.
_STEP_TICKS = 500_000_000


async def read_for_saving(qemu: Qemu, sockets: Path) -> int:
    """Return the decrementer of a stopped machine. A sleeping processor is first run to its next interrupt.

    Only an instruction can set the register, and a processor that was saved asleep would execute none.
    """
    if (await read_registers(qemu)).is_asleep:
        async with debugging(qemu, sockets) as debugger:
            await debugger.step(interruptible=True)
            await debugger.leave_paused()
    return (await read_registers(qemu)).decrementer


async def put_right(qemu: Qemu, sockets: Path, saved: int) -> bool:
    """Set the decrementer of a restored, stopped machine if QEMU lost it. Return whether it was lost."""
    if abs((await read_registers(qemu)).decrementer - saved) <= _ROUNDING_TICKS:
        return False
    wanted = max(saved, _FEWEST_TICKS)
    async with debugging(qemu, sockets) as debugger:
        borrowed = {MACHINE_STATE: _SUPERVISOR_REAL_MODE, PROGRAM_COUNTER: 0, 3: wanted}
        held = {number: await debugger.swap_register(number, value) for number, value in borrowed.items()}
        word = await debugger.swap_word(0, _MTDEC_R3)
        await debugger.step(interruptible=False)
        await debugger.swap_word(0, word)
        for number, value in held.items():
            await debugger.swap_register(number, value)
    if not 0 <= wanted - (await read_registers(qemu)).decrementer < _STEP_TICKS:
        raise RigError(
            f"QEMU {qemu.version} loses the processor's timer in a saved state, and it could not be set again. "
            "Warm starts on it are unsafe: use QEMU 10, or --cold.",
            category=Category.STATE,
        )
    return True
