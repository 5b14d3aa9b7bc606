"""Taking and releasing a volume's allocation blocks."""

import re
from bisect import bisect_left, insort

from macrig.disk.hfs.header import Extents

_WITH_FREE_BLOCKS = re.compile(rb"\x00+|[^\xff]")


class FreeSpace:
    """A copy of a volume's bitmap, which has a set bit for each block in use.

    Only `take_last` takes the last block. Apple's fsck_hfs calls a file that reaches it corrupt.
    """

    def __init__(self, bitmap: bytes, block_count: int, free_blocks: int) -> None:
        self.bitmap, self._last_block, self.free_blocks = bytearray(bitmap), block_count - 1, free_blocks
        self._runs: list[tuple[int, int]] | None = None
        """The length and first block of each free run, shortest first. None when they must be found again."""

    @property
    def available_blocks(self) -> int:
        return self.free_blocks - (not self.is_used(self._last_block))

    @property
    def run_lengths(self) -> list[int]:
        """The number of blocks in each free run, longest first."""
        if self._runs is None:
            self._runs = self._find_runs()
        return [length for length, _ in reversed(self._runs)]

    def take(self, count: int, unit: int = 1, most_pieces: int | None = None) -> Extents | None:
        """Mark `count` blocks as used, in as few pieces as possible, and return them. Return None if they do not fit.

        `count` and each piece are a multiple of `unit` blocks.
        """
        if self._runs is None:
            self._runs = self._find_runs()
        runs, pieces = self._runs, list[tuple[int, int]]()
        while count:
            if not runs or runs[-1][0] < unit or len(pieces) == most_pieces:
                self.release(tuple(pieces))
                return None
            # The shortest run that is long enough, or else the longest.
            length, start = runs.pop(min(bisect_left(runs, (count, 0)), len(runs) - 1))
            taken = min(count, length - length % unit)
            if taken < length:
                insort(runs, (length - taken, start + taken))
            self._mark(start, taken, is_used=True)
            pieces.append((start, taken))
            count -= taken
        return tuple(pieces)

    def take_last(self) -> Extents:
        """Mark the last block as used and return it, for a volume on which a guest must find no room at all."""
        self._mark(self._last_block, 1, is_used=True)
        return ((self._last_block, 1),)

    def release(self, extents: Extents) -> None:
        for start, count in extents:
            self._mark(start, count, is_used=False)
            self._runs = None

    def is_used(self, block: int) -> bool:
        return bool(self.bitmap[block // 8] & 0x80 >> block % 8)

    def _mark(self, start: int, count: int, is_used: bool) -> None:
        end = start + count
        span = slice(start // 8, (end + 7) // 8)
        old, mask = int.from_bytes(self.bitmap[span]), (1 << count) - 1 << -end % 8
        new = old | mask if is_used else old & ~mask
        self.bitmap[span] = new.to_bytes(span.stop - span.start)
        self.free_blocks += old.bit_count() - new.bit_count()

    def _find_runs(self) -> list[tuple[int, int]]:
        spans: list[list[int]] = []
        for match in _WITH_FREE_BLOCKS.finditer(self.bitmap):
            first, end = 8 * match.start(), min(8 * match.end(), self._last_block)
            is_mixed = self.bitmap[match.start()] != 0
            found = (
                [[b, b + 1] for b in range(first, end) if not self.is_used(b)] if is_mixed else [[first, end]]
            )
            for span in found:
                if spans and spans[-1][1] == span[0]:
                    spans[-1][1] = span[1]
                else:
                    spans.append(span)
        return sorted((end - first, first) for first, end in spans if first < end)
