"""Logical addresses, translated as a 32-bit PowerPC does, from physical reads alone.

The processor's hash table is only a cache. A page that it lacks is looked up in Mac OS's own page map, which has a
word for each logical page. Nothing points to that map, so it is found by searching for translations already known.
"""

import asyncio
import re
import struct
import time
from collections.abc import Callable, Iterator
from typing import NamedTuple

from macrig.base.errors import RigError
from macrig.machine.memory import PAGE, Ram, Sample, Unreadable
from macrig.machine.qemu import Qemu

Read = Callable[[int, int], bytes]
"""Returns exactly so many bytes from an address, or raises `Unreadable`."""

_GROUP, _ENTRY = struct.Struct(">16I"), struct.Struct(">2I")
_VALID, _FRAME, _RESIDENT = 0x80000000, 0xFFFFF000, 1
_MOST_MAPPED_PAGES = 0x40000  # Mac OS gives programs at most a gigabyte.
_SEARCHED_AT_ONCE, _STEPS_FOR_A_MISS, _SECONDS_BETWEEN_SEARCHES = 1 << 20, 32, 10.0
_FEWEST_WITNESSES, _MOST_WITNESSES = 4, 32


class Mmu(NamedTuple):
    """The registers that decide a translation. QEMU does not show the block translations, so they are left out."""

    sdr1: int
    segments: tuple[int, ...]

    @property
    def table(self) -> int:
        return self.sdr1 & 0xFFFF0000

    @property
    def table_size(self) -> int:
        return ((self.sdr1 & 0x1FF) + 1) << 16

    def frame(self, read: Read, page: int) -> int | None:
        """Return the physical address of logical page number `page`, or None if the hash table lacks it."""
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


async def read_mmu(qemu: Qemu) -> Mmu:
    lines = ["info registers", *(f"p/x $sr{number}" for number in range(16))]
    registers, *segments = await asyncio.gather(*map(qemu.human, lines))
    found = re.search(r"\bSDR1 +([0-9a-f]+)", registers)
    if found is None or not all(re.fullmatch(r"(0x)?[0-9a-f]+\s*", segment) for segment in segments):
        raise RigError(f"QEMU lists the processor's registers in an unknown way:\n{registers}{segments[0]}")
    return Mmu(int(found[1], 16), tuple(int(segment, 16) & 0xFFFFFFFF for segment in segments))


class Unmapped(Unreadable):
    """No page of RAM is known to stand behind a logical address."""


class AddressSpace:
    """The logical memory of a guest that has these registers."""

    def __init__(self, ram: Ram, mmu: Mmu, *, may_take_long: bool = False) -> None:
        """Unless it `may_take_long`, each miss takes the search for the page map only a little further."""
        self.mmu = mmu
        self.page_map: int | None = None
        self._ram = ram
        self._steps = ram.size // _SEARCHED_AT_ONCE + 1 if may_take_long else _STEPS_FOR_A_MISS
        self._search: Iterator[int | None] = iter(())
        self._next_search = 0.0

    def reader(self, sample: Sample) -> Read:
        """Return a function that reads logical memory as it is in `sample`."""
        pages: dict[int, bytes | None] = {}
        may_search = True

        def read(address: int, length: int) -> bytes:
            nonlocal may_search
            number, offset = divmod(address, PAGE)
            if number not in pages:
                frame = self._frame(sample, number, may_search)
                may_search = may_search and frame is not None
                pages[number] = None if frame is None else sample.read(frame, PAGE)
            if (page := pages[number]) is None:
                raise Unmapped(f"the address {address:#x} is not in the machine's memory")
            part = page[offset : offset + length]
            return part if len(part) == length else part + read(address + len(part), length - len(part))

        return read

    def _frame(self, sample: Sample, page: int, may_search: bool) -> int | None:
        if not 0 <= page < 1 << 20:
            return None
        if (frame := self.mmu.frame(sample.read, page)) is not None or page >= _MOST_MAPPED_PAGES:
            return frame
        if self.page_map is None and may_search:
            self._search_on()
        return None if self.page_map is None else _resident(sample.read(self.page_map + 4 * page, 4))

    def _search_on(self) -> None:
        if time.monotonic() >= self._next_search:
            self._search, self._next_search = self._candidates(), float("inf")
        for _, found in zip(range(self._steps), self._search, strict=False):
            if found is not None:
                self.page_map = found
                return

    def _candidates(self) -> Iterator[int | None]:
        """Search RAM, nearest to the hash table first. Yields None after each part that does not hold the map."""
        size, witnesses = self._ram.size, self._witnesses()
        parts = range(0, size if len(witnesses) >= _FEWEST_WITNESSES else 0, _SEARCHED_AT_ONCE)
        for start in sorted(parts, key=lambda start: abs(start - self.mmu.table)):
            [part] = self._ram.read_many([(start, min(_SEARCHED_AT_ONCE, size - start))])
            first_page = min(witnesses)
            for at in range(4 * first_page % PAGE, len(part), PAGE):
                is_possible = _resident(part[at : at + 4]) == witnesses[first_page]
                if is_possible and self._is_map(base := start + at - 4 * first_page, witnesses):
                    yield base
            yield None
        self._next_search = time.monotonic() + _SECONDS_BETWEEN_SEARCHES

    def _witnesses(self) -> dict[int, int]:
        """Choose known translations that differ in kind, since a mere list of all frames would match a plain run."""
        known = sorted(self.mmu.frames(self._ram).items())
        known = [
            (page, frame) for page, frame in known if page < _MOST_MAPPED_PAGES and frame < self._ram.size
        ]
        unlike = list({frame - page * PAGE: (page, frame) for page, frame in known}.values())
        chosen = dict([*known[:1], *unlike[:: len(unlike) // _MOST_WITNESSES + 1]])
        others = [(page, frame) for page, frame in known if page not in chosen]
        return chosen | dict(others[: max(0, _FEWEST_WITNESSES - len(chosen))])

    def _is_map(self, base: int, witnesses: dict[int, int]) -> bool:
        """Most witnesses must agree. Not all will: pages come and go, and some lie beyond the map's end."""
        pages = [page for page in witnesses if 0 <= base <= self._ram.size - 4 * page - 4]
        words = self._ram.read_many([(base + 4 * page, 4) for page in pages])
        agreeing = sum(_resident(word) == witnesses[page] for page, word in zip(pages, words, strict=True))
        return agreeing >= _FEWEST_WITNESSES and 3 * agreeing > 2 * len(witnesses)


def _resident(word: bytes) -> int | None:
    entry = int.from_bytes(word)
    return entry & _FRAME if entry & _RESIDENT else None
