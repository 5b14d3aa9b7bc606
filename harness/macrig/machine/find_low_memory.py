"""Finding Mac OS's low memory with no input, by the pointer's three positions and the date that it holds."""

import time

from macrig.machine.clock import find_time
from macrig.machine.dates import date_now
from macrig.machine.low_memory import SEARCHED, read_memory
from macrig.machine.machine import Machine

_PAGE = 0x1000
_SEARCH_EVERY_SECONDS = 2


def find_low_memory(machine: Machine) -> int | None:
    """Return the physical address of low memory, or None if it is not known without doubt.

    This misses a guest whose date is not its clock chip's. The pointer finds that one's low memory as it moves.
    """
    state = machine.inputs
    if state.low_memory is None and time.monotonic() - state.searched_at > _SEARCH_EVERY_SECONDS:
        address = find_time(read_memory(machine, 0, SEARCHED), date_now(machine))
        state.low_memory = None if address is None else address - address % _PAGE
        state.searched_at = time.monotonic()
    return state.low_memory
