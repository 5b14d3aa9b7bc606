"""Mac OS's own page map: an array in physical memory, with a word for each logical page.

Nothing that can be read points to it, so it is found by searching for translations that are already known.
"""

import time
from collections import deque
from collections.abc import Callable, Iterator

from macrig.base.waiting import Deadline
from macrig.machine.memory import PAGE, Ram, Sample

_FRAME, _RESIDENT = 0xFFFFF000, 1
_MOST_PAGES = 0x40000  # Mac OS has at most a gigabyte of virtual memory.
_SEARCHED_AT_ONCE = 1 << 20
_FEWEST_WITNESSES, _MOST_WITNESSES = 4, 32
_FIRST_REST_SECONDS = 2.0

_found_before: deque[int] = deque(maxlen=4)
"""Machines from one image have the map in one place, so each search tries these first."""


class PageMap:
    def __init__(self, ram: Ram, translations: Callable[[], dict[int, int]], *, near: int) -> None:
        """`translations` gives the frames that are known, by logical page number."""
        self.address: int | None = None
        self._ram = ram
        self._translations = translations
        self._near = near
        self._search: Iterator[None] | None = None
        self._rest_ends, self._rest_seconds = 0.0, _FIRST_REST_SECONDS

    def frame(self, sample: Sample, page: int, search_seconds: float) -> int | None:
        """Return a logical page's physical address, or None if it is not in RAM or the map is not yet found."""
        if not 0 <= page < _MOST_PAGES:
            return None
        if self.address is None and search_seconds and time.monotonic() >= self._rest_ends:
            deadline = Deadline(search_seconds)
            self._search = self._search or self._steps()
            any(deadline.expired for _ in self._search)
        return None if self.address is None else _resident(sample.read(self.address + 4 * page, 4))

    def _steps(self) -> Iterator[None]:
        """Search all of RAM, and yield wherever the search may be put off. A vain search is followed by a rest."""
        witnesses = self._witnesses()
        if len(witnesses) >= _FEWEST_WITNESSES:
            for places in self._places(*min(witnesses.items())):
                self.address = next((place for place in places if self._is_at(place, witnesses)), None)
                if self.address is not None:
                    if self.address not in _found_before:
                        _found_before.append(self.address)
                    return
                yield
            self._rest_seconds *= 2
        self._search, self._rest_ends = None, time.monotonic() + self._rest_seconds

    def _places(self, page: int, frame: int) -> Iterator[list[int]]:
        """Yield, part by part, the page-aligned places that would give this one translation."""
        yield list(_found_before)
        size, offset = self._ram.size, 4 * page
        # A kernel keeps its tables together, or else at the bottom of memory.
        for start in sorted(range(0, size, _SEARCHED_AT_ONCE), key=lambda at: min(at, abs(at - self._near))):
            [part] = self._ram.read_many([(start, min(_SEARCHED_AT_ONCE, size - start))])
            words = range(offset % PAGE, len(part), PAGE)
            yield [start + at - offset for at in words if _resident(part[at : at + 4]) == frame]

    def _witnesses(self) -> dict[int, int]:
        """Choose translations that move their pages by different amounts, or a mere list of frames could match."""
        translations = sorted(self._translations().items())
        known = [
            (page, frame) for page, frame in translations if page < _MOST_PAGES and frame < self._ram.size
        ]
        unlike = list({frame - page * PAGE: (page, frame) for page, frame in known}.values())
        chosen = dict([*known[:1], *unlike[:: len(unlike) // _MOST_WITNESSES + 1]])
        others = [(page, frame) for page, frame in known if page not in chosen]
        return chosen | dict(others[-_FEWEST_WITNESSES:] if len(chosen) < _FEWEST_WITNESSES else [])

    def _is_at(self, place: int, witnesses: dict[int, int]) -> bool:
        """Most witnesses must agree. Not all will: pages come and go, and some lie beyond the map's end."""
        pages = [page for page in witnesses if 0 <= place <= self._ram.size - 4 * page - 4]
        sample = Sample(self._ram)
        agreeing = sum(_resident(sample.read(place + 4 * page, 4)) == witnesses[page] for page in pages)
        return agreeing >= _FEWEST_WITNESSES and 3 * agreeing > 2 * len(witnesses)


def _resident(word: bytes) -> int | None:
    entry = int.from_bytes(word)
    return entry & _FRAME if entry & _RESIDENT else None
