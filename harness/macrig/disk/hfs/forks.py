"""The bytes of a fork, wherever on the volume its pieces lie."""

import contextlib
import struct
from bisect import bisect_right
from functools import cache, cached_property
from itertools import accumulate

from macrig.classic.slices import joined
from macrig.disk.chain import UnreadableImage
from macrig.disk.hfs.btree import BTree
from macrig.disk.hfs.header import DamagedVolume, Extents, Fork, Header, hfs_extents, plus_extents
from macrig.disk.image import Region

MAX_TREE_BYTES = 256 * 1024 * 1024
_CHUNK = 256 * 1024


class Forks:
    def __init__(self, header: Header) -> None:
        self.header = header

    def extents(self, fork: Fork) -> Extents:
        """Return the runs of blocks that hold the whole fork, after checking that each is inside the volume."""
        header, runs = self.header, list(fork.extents)
        blocks = sum(count for _, count in runs)
        while blocks * header.block_size < fork.size:
            # The extents file cannot describe itself.
            more = () if fork is header.extents_file else self.overflow.get((fork.file_id, fork.kind, blocks))
            if not more:
                raise DamagedVolume(f"file number {fork.file_id} is longer than the blocks that it has")
            runs += more
            blocks += sum(count for _, count in more)
        if blocks > header.block_count or any(start + count > header.block_count for start, count in runs):
            raise DamagedVolume(f"file number {fork.file_id} has blocks outside the volume")
        return tuple(runs)

    def open(self, fork: Fork) -> Region:
        header, runs = self.header, self.extents(fork)
        starts = list(accumulate((count * header.block_size for _, count in runs), initial=0))

        def read(offset: int, length: int) -> bytes:
            pieces, end = [], offset + length
            while offset < end:
                run = bisect_right(starts, offset) - 1
                place = header.first_block_offset + runs[run][0] * header.block_size + offset - starts[run]
                size = min(end, starts[run + 1]) - offset
                pieces.append(header.region.read(place, size))
                offset += size
            return b"".join(pieces)

        return Region(read, 0, fork.size)

    def disk_offset(self, fork: Fork, offset: int) -> int:
        """Where on the disk a byte of the fork lies."""
        header = self.header
        for start, count in self.extents(fork._replace(size=offset + 1)):
            if offset < count * header.block_size:
                return header.region.start + header.first_block_offset + start * header.block_size + offset
            offset -= count * header.block_size
        raise AssertionError("the extents cover the offset")

    def read(self, fork: Fork) -> bytes:
        file, step = self.open(fork), 4 * _CHUNK
        return joined(file.read(at, min(step, fork.size - at)) for at in range(0, fork.size, step))

    def load_tree(self, name: str, fork: Fork) -> BTree:
        """Open a B-tree. It is read in large chunks, which is far quicker than a read for each node."""
        file = self.open(fork)
        if file.size > MAX_TREE_BYTES:
            raise UnreadableImage(f"its {name} is larger than the limit of {MAX_TREE_BYTES >> 20} MiB")
        return BTree(name, _read_in_chunks(file), self.header.is_plus)

    def load_whole_catalog(self) -> BTree:
        """The catalog, even where the volume's header counts only its first extents, as some writers leave it."""
        fork = self.header.catalog_file
        tree = self.load_tree("catalog", fork)
        if tree.size > fork.size:
            with contextlib.suppress(DamagedVolume):  # The nodes in use may still all be there.
                return self.load_tree("catalog", fork._replace(size=tree.size))
        return tree

    @cached_property
    def extents_tree(self) -> BTree:
        return self.load_tree("extents file", self.header.extents_file)

    @cached_property
    def overflow(self) -> dict[tuple[int, int, int], Extents]:
        """Return the overflow extents, keyed by file, fork and the block of the fork at which they begin."""
        plus = self.header.is_plus
        key_layout, value_size = (struct.Struct(">BxII"), 64) if plus else (struct.Struct(">BIH"), 12)
        found = {}
        for key, value in self.extents_tree.records():
            if len(key) != key_layout.size or len(value) < value_size:
                raise self.extents_tree.damage("has a record of the wrong size")
            kind, file_id, block = key_layout.unpack(key)
            found[file_id, kind, block] = plus_extents(value, 0) if plus else hfs_extents(value, 0)
        return found


def _read_in_chunks(file: Region) -> Region:
    """Read each chunk once, when it is first needed. On a large disk most of a tree is unused, and is never read."""
    chunk = cache(lambda number: file.read(number * _CHUNK, min(_CHUNK, file.size - number * _CHUNK)))

    def read(offset: int, length: int) -> bytes:
        # A node's size is a power of two below a chunk's, so no node lies in two chunks.
        number, at = divmod(offset, _CHUNK)
        return chunk(number)[at : at + length]

    return Region(read, 0, file.size)
