"""The memory of a running Mac OS: its low memory, and readings of its heaps that are known not to be torn."""

import time
from collections.abc import Callable, Hashable
from typing import Any, Generic, TypeVar

from macrig.machine.machine import Machine
from macrig.machine.memory import PAGE, Sample, Span, Unreadable
from macrig.machine.translation import AddressSpace, Read, Unmapped, read_mmu
from macrig.toolbox.records import low_memory

T = TypeVar("T")

NOT_MAC_OS = "the guest's memory shows no running Mac OS. It may still be starting, or be another system"
_TURNED_OFF = "its profile has read_desktop = false under [machine]"
USUAL_PLACE = 0x4000
_SEARCHED = 0x40000
_MOST_PARTS = 64
_FEWEST_SEGMENTS = 4  # Virtual memory fills at most these, and each costs a monitor command.
_SECONDS_BETWEEN_SEARCHES = 1.0
# A wild pointer looks like a change of registers, so once some have worked they are seldom asked for again.
_SECONDS_TO_FIRST_REGISTERS, _SECONDS_TO_OTHER_REGISTERS = 0.02, 3.0


class Reading(Generic[T]):
    """What was made of some bytes, and those bytes. It stays true for as long as they read the same."""

    def __init__(self, work: Callable[[Read], T], read: Read) -> None:
        self.used: dict[Span, bytes | None] = {}
        self.pieces: list[int] = []
        self.has_unmapped = False

        def noting(address: int, length: int) -> bytes:
            try:
                self.used[address, length] = data = read(address, length)
            except Unreadable as error:
                self.used[address, length] = None
                self.has_unmapped |= isinstance(error, Unmapped)
                raise
            return data

        self._outcome: T | Unreadable
        try:
            self._outcome = work(noting)
        except Unreadable as error:
            self._outcome = error

    def result(self) -> T:
        if isinstance(self._outcome, Unreadable):
            raise Unreadable(str(self._outcome))
        return self._outcome

    def is_confirmed_by(self, later: "Reading[T]") -> bool:
        """Return whether a later reading found the same, if perhaps from blocks that have moved since."""
        return later is self or later._outcome == self._outcome

    def agrees_with(self, read: Read) -> bool:
        for (address, length), data in self.used.items():
            try:
                if read(address, length) != data:
                    return False
            except Unreadable:
                if data is not None:
                    return False
        return True


class Parts:
    """Keeps the readings of a desktop's parts, so that a change in one part leaves the others to be only compared."""

    def __init__(self) -> None:
        self._readings: dict[Hashable, Reading[Any]] = {}

    def get(self, key: Hashable, work: Callable[[Read], T], read: Read) -> T:
        """`key` must stand for all that the work depends on, apart from what it reads."""
        reading: Reading[T] | None = self._readings.get(key)
        if not (reading and reading.agrees_with(read)):
            if len(self._readings) > _MOST_PARTS:
                self._readings.clear()
            self._readings[key] = reading = Reading(work, read)
        return reading.result()


class GuestMemory:
    def __init__(self, machine: Machine) -> None:
        self._qemu, self._ram = machine.qemu, machine.memory
        self._is_wanted = machine.hardware.read_desktop
        self.why_none = NOT_MAC_OS if self._is_wanted else _TURNED_OFF
        """Why `low_memory` gives None, when it does."""
        self.low_page = USUAL_PLACE
        self._space: AddressSpace | None = None
        self._next_search = self._next_registers = 0.0
        self._pieces: list[int] = []

    def low_memory(self) -> bytes | None:
        """Return a fresh copy of low memory, or None if the guest has none or its profile says not to look."""
        if not self._is_wanted:
            return None
        if low_memory.is_low_memory(page := self._ram.read(self.low_page, low_memory.SIZE)):
            return page
        self.low_page = USUAL_PLACE
        if time.monotonic() >= self._next_search:
            self._next_search = time.monotonic() + _SECONDS_BETWEEN_SEARCHES
            start = self._ram.read(0, _SEARCHED)
            for place in range(0, _SEARCHED, PAGE):
                if low_memory.is_low_memory(page := start[place : place + low_memory.SIZE]):
                    self.low_page = place
                    return page
        return None

    def read(self, work: Callable[[Read], T], earlier: Reading[T] | None = None) -> Reading[T]:
        """Return the `earlier` reading of this work if its bytes read the same now, and else a new one.

        The guest runs on, so a new reading may be torn until a second one has confirmed it.
        """
        space = self.space()
        # Through the monitor, fetching all the likely pieces at once is much quicker than one by one.
        sample = Sample(self._ram, earlier.pieces if earlier else self._pieces)
        read = space.reader(sample)
        if earlier and earlier.agrees_with(read):
            return earlier
        reading = Reading(work, read)
        reading.pieces = sample.pieces_used
        self._pieces = max(self._pieces, reading.pieces, key=len)
        if reading.has_unmapped:
            self._take_registers()
        return reading

    def space(self) -> AddressSpace:
        if self._space is None:
            self._take_registers()
        if self._space is None:
            raise Unreadable(
                "Mac OS's addresses cannot be translated, since its page table does not lead to them"
            )
        return self._space

    def _take_registers(self) -> None:
        """All programs share one address space. The kernel has others, so take only registers that map low memory."""
        if time.monotonic() < self._next_registers:
            return
        segment_count = max(_FEWEST_SEGMENTS, (self._ram.size >> 28) + 2)
        mmu = self._qemu.wait(read_mmu(self._qemu, segment_count))
        if self._space is None or self._space.mmu != mmu:
            is_in_ram = mmu.table + mmu.table_size <= self._ram.size
            maps_low_memory = is_in_ram and mmu.frame(self._ram.read, 0) == self.low_page
            # The processor runs on between one register and the next, so they count only if they read the same again.
            if maps_low_memory and self._qemu.wait(read_mmu(self._qemu, segment_count)) == mmu:
                self._space = AddressSpace(self._ram, mmu)
        pause = _SECONDS_TO_OTHER_REGISTERS if self._space else _SECONDS_TO_FIRST_REGISTERS
        self._next_registers = time.monotonic() + pause
