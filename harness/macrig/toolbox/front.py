"""Telling whether the process that owns low memory is the front one."""

import time
from collections import Counter
from collections.abc import Iterable

from macrig.machine.memory import Unreadable
from macrig.machine.translation import Read
from macrig.toolbox.records.low_memory import Roots
from macrig.toolbox.records.programs import Programs, is_active, read_programs

_SLOT_SECONDS, _SLOTS_KEPT, _SLOTS_NEEDED = 0.01, 60, 20


def programs_if_front(read: Read, roots: Roots, others: Iterable[Roots]) -> tuple[Programs, bool]:
    """Return a process's list of programs, and whether it is sure to be in front. Raises `Unreadable` if it is not.

    The Application menu must tick it. That is not enough: a namesake is ticked too, and a background process may
    have a copy of the menu that is out of date.
    """
    try:
        programs = read_programs(read, roots)
    except Unreadable as error:
        raise Unreadable(
            f"the front program was not seen running. While {roots.name!r} ran, {error}"
        ) from None
    if programs.front.title != roots.name:
        raise Unreadable(f"the front program, {programs.front.title!r}, was not seen running")
    if active := _is_active(read, roots):
        return programs, True
    listed = {item.title for item in programs.items if item is not programs.front}
    if active is False or any(_is_active(read, other) for other in others if other.name in listed):
        raise Unreadable(
            f"the front program was not seen running. {roots.name!r} ran, but has no active window"
        )
    is_shared = not roots.zone <= programs.handle < roots.stack
    return programs, is_shared and roots.name not in listed


def _is_active(read: Read, roots: Roots) -> bool | None:
    try:
        return is_active(read, roots)
    except Unreadable:
        return None


class Turns:
    """Which programs have run lately. Where nothing in memory tells, the front one is the one that runs most."""

    def __init__(self) -> None:
        self._zones: dict[int, int] = {}

    def note(self, roots: Roots) -> None:
        slot = int(time.monotonic() / _SLOT_SECONDS)
        if slot not in self._zones:
            self._zones = {old: zone for old, zone in self._zones.items() if slot - old < _SLOTS_KEPT}
            self._zones[slot] = roots.zone if roots.menu_list else 0

    def forget_all_but(self, roots: Roots) -> None:
        """Drop the turns of other programs, which they may have had while they were in front."""
        self._zones = {slot: zone for slot, zone in self._zones.items() if zone in (0, roots.zone)}

    def has_most(self, roots: Roots) -> bool:
        turns = Counter(zone for zone in self._zones.values() if zone)
        own = turns.pop(roots.zone, 0)
        return len(self._zones) >= _SLOTS_NEEDED and own > 1.5 * max(turns.values(), default=0)
