"""Logical addresses, translated as a 32-bit PowerPC does, from physical reads alone.

The processor's hash table is only a cache. A page that it lacks is looked up in Mac OS's own page map.
"""

import asyncio
import re
import struct
from collections.abc import Callable
from typing import NamedTuple

from macrig.base.errors import RigError
from macrig.machine.memory import PAGE, Ram, Sample, Unreadable
from macrig.machine.page_map import PageMap
from macrig.machine.qemu import Qemu

Read = Callable[[int, int], bytes]
"""Returns exactly so many bytes from an address, or raises `Unreadable`."""

NOT_IN_MEMORY = "is not in the machine's memory"
_GROUP, _ENTRY = struct.Struct(">16I"), struct.Struct(">2I")
_VALID, _FRAME = 0x80000000, 0xFFFFF000


class Mmu(NamedTuple):
    """The registers that decide a translation. QEMU does not show the block translations, so they are left out."""

    sdr1: int
    segments: tuple[int, ...]
    """The first of the sixteen, each of which covers 256 MB."""

    @property
    def table(self) -> int:
        return self.sdr1 & 0xFFFF0000

    @property
    def table_size(self) -> int:
        return ((self.sdr1 & 0x1FF) + 1) << 16

    def frame(self, read: Read, page: int) -> int | None:
        """Return the physical address of logical page number `page`, or None if the hash table lacks it."""
        if not 0 <= page >> 16 < len(self.segments):
            return None
        space, index = self.segments[page >> 16] & 0xFFFFFF, page & 0xFFFF
        for is_second, hashed in enumerate((space ^ index, ~(space ^ index))):
            group = _GROUP.unpack(read(self.table + (hashed * 64 & self.table_size - 1), _GROUP.size))
            if (key := _VALID | space << 7 | is_second << 6 | index >> 10) in group[::2]:
                return int(group[2 * group[::2].index(key) + 1] & _FRAME)
        return None

    def frames(self, ram: Ram) -> dict[int, int]:
        """Return every translation in the hash table, by logical page number."""
        segments = {
            segment & 0xFFFFFF: number for number, segment in reversed(list(enumerate(self.segments)))
        }
        [table], found = ram.read_many([(self.table, self.table_size)]), {}
        for place, (key, entry) in enumerate(_ENTRY.iter_unpack(table)):
            if key & _VALID and (space := key >> 7 & 0xFFFFFF) in segments:
                hashed = ~(place // 8) if key & 0x40 else place // 8
                found[segments[space] << 16 | (key & 0x3F) << 10 | (hashed ^ space) & 0x3FF] = entry & _FRAME
        return found


async def read_mmu(qemu: Qemu, segment_count: int = 16) -> Mmu:
    lines = ["info registers", *(f"p/x $sr{number}" for number in range(segment_count))]
    registers, *segments = await asyncio.gather(*map(qemu.human, lines))
    found = re.search(r"\bSDR1 +([0-9a-f]+)", registers)
    if found is None or not all(re.fullmatch(r"(0x)?[0-9a-f]+\s*", segment) for segment in segments):
        raise RigError(f"QEMU lists the processor's registers in an unknown way:\n{registers}{segments[0]}")
    return Mmu(int(found[1], 16), tuple(int(segment, 16) & 0xFFFFFFFF for segment in segments))


class Unmapped(Unreadable):
    """No page of RAM is known to stand behind a logical address."""


class AddressSpace:
    """The logical memory of a guest that has these registers."""

    def __init__(self, ram: Ram, mmu: Mmu, *, search_seconds: float = 0.25) -> None:
        """Until the page map has been found, one reader may spend `search_seconds` on looking for it."""
        self.mmu = mmu
        self.page_map = PageMap(ram, lambda: mmu.frames(ram), near=mmu.table)
        self._search_seconds = search_seconds

    def reader(self, sample: Sample) -> Read:
        """Return a function that reads logical memory as it is in `sample`."""
        pages: dict[int, bytes | None] = {}
        search_seconds = self._search_seconds

        def fetch(number: int) -> bytes | None:
            nonlocal search_seconds
            if (frame := self.mmu.frame(sample.read, number)) is None:
                frame, search_seconds = self.page_map.frame(sample, number, search_seconds), 0
            return None if frame is None else sample.read(frame, PAGE)

        def read(address: int, length: int) -> bytes:
            number, offset = divmod(address, PAGE)
            if number not in pages:
                pages[number] = fetch(number)
            if (page := pages[number]) is None:
                raise Unmapped(f"the address {address:#x} {NOT_IN_MEMORY}")
            part = page[offset : offset + length]
            return part if len(part) == length else part + read(address + len(part), length - len(part))

        return read
