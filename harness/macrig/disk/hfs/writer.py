"""Laying out a new HFS volume: the extents file, the catalog, then each fork in one piece."""

import struct
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from macrig.classic.files import MacFile
from macrig.disk.hfs.btree_writer import build_tree, leading_bits
from macrig.disk.hfs.catalog import FILE, FOLDER, FOLDER_THREAD
from macrig.disk.hfs.header import HEADER_OFFSET, ROOT_ID, UNMOUNTED
from macrig.disk.hfs.names import sort_key
from macrig.disk.image import SECTOR

CD_SECTOR = 2048
_DATE = 3_061_152_000  # 1 January 2001, in seconds since 1904
_MOST_BLOCKS = 65535
# Not the usual 3. Linux reads this layout 2048 bytes at a time, and deadlocks when the header and the
# bitmap share a buffer.
_BITMAP_SECTOR = 4
# After the largest bitmap, and on a boundary of a CD's sectors.
_FIRST_BLOCK_SECTOR = 20
_SECTORS_AFTER_BLOCKS = 2
_CATALOG_KEY_SIZE = 37
_EXTENT_KEY_SIZE = 7


@dataclass(frozen=True)
class Entry:
    id: int
    parent_id: int
    name: str
    file: MacFile | None = None
    """The file's contents, or None for a folder."""


class Layout:
    """Where everything goes in a new volume. `entries` begins with the root folder, which has the volume's name."""

    def __init__(self, entries: list[Entry], size: int) -> None:
        self.size, self._entries = size, entries
        room = size - (_FIRST_BLOCK_SECTOR + _SECTORS_AFTER_BLOCKS) * SECTOR
        self._block_size = (room // (_MOST_BLOCKS + 1) // CD_SECTOR + 1) * CD_SECTOR
        self._block_count = room // self._block_size
        # Each tree starts with a clump to spare, as a formatter leaves it. The extents file can have only three
        # pieces, and Linux hangs under many writes when the trees start full.
        self._tree_clump = max(4, self._block_count // 128) * self._block_size
        self._extents_file = build_tree([], _EXTENT_KEY_SIZE, self._block_size, self._tree_clump)
        # The catalog's size does not depend on where the forks lie, so a trial gives it.
        self._catalog_size = len(self._catalog({}))
        self._starts: dict[tuple[int, int], int] = {}
        self._used = self._blocks(len(self._extents_file) + self._catalog_size)
        for place, fork in self._forks():
            self._starts[place] = self._used
            self._used += self._blocks(len(fork))

    @property
    def free_bytes(self) -> int:
        """Return how many bytes are left, which is negative when the files do not fit."""
        return (self._block_count - self._used) * self._block_size

    def pieces(self, blessed_id: int) -> Iterator[tuple[int, bytes]]:
        """Yield each offset in the volume with the bytes to write there. The rest of the volume is zeros."""
        header, first_block = self._header(blessed_id), _FIRST_BLOCK_SECTOR * SECTOR
        yield HEADER_OFFSET, header
        yield _BITMAP_SECTOR * SECTOR, leading_bits(self._used, self._block_count // 8 + 1)
        yield first_block, self._extents_file + self._catalog(self._starts)
        for place, fork in self._forks():
            yield first_block + self._starts[place] * self._block_size, fork
        yield self.size - _SECTORS_AFTER_BLOCKS * SECTOR, header.ljust(_SECTORS_AFTER_BLOCKS * SECTOR, b"\0")

    def _blocks(self, size: int) -> int:
        return -(-size // self._block_size)

    def _forks(self) -> Iterator[tuple[tuple[int, int], bytes]]:
        for entry in self._entries:
            forks = (entry.file.data, entry.file.resource) if entry.file else ()
            yield from (((entry.id, number), fork) for number, fork in enumerate(forks) if fork)

    def _catalog(self, starts: dict[tuple[int, int], int]) -> bytes:
        counts = Counter(entry.parent_id for entry in self._entries)
        records = []
        for entry in self._entries:
            if entry.file:
                records.append((entry.parent_id, entry.name, self._file_record(entry.id, entry.file, starts)))
                continue
            folder = struct.pack(">B3xHIII52x", FOLDER, counts[entry.id], entry.id, _DATE, _DATE)
            thread = struct.pack(">B9xI32p", FOLDER_THREAD, entry.parent_id, entry.name.encode("mac_roman"))
            records += [(entry.parent_id, entry.name, folder), (entry.id, "", thread)]
        records.sort(key=lambda record: (record[0], sort_key(record[1])))
        keyed = [(_catalog_key(folder_id, name), value) for folder_id, name, value in records]
        return build_tree(keyed, _CATALOG_KEY_SIZE, self._block_size, self._tree_clump)

    def _file_record(self, file_id: int, file: MacFile, starts: dict[tuple[int, int], int]) -> bytes:
        sizes, extents = b"", b""
        for number, fork in enumerate((file.data, file.resource)):
            blocks = self._blocks(len(fork))
            sizes += struct.pack(">2xII", len(fork), blocks * self._block_size)
            extents += struct.pack(">HH8x", starts.get((file_id, number), 0), min(blocks, _MOST_BLOCKS))
        identity = file.type.encode("mac_roman"), file.creator.encode("mac_roman"), file.flags
        return struct.pack(
            ">B3x4s4sH6xI20sII22x24s4x", FILE, *identity, file_id, sizes, _DATE, _DATE, extents
        )

    def _header(self, blessed_id: int) -> bytes:
        root, *items = self._entries
        files = Counter(entry.parent_id for entry in items if entry.file)
        folders = Counter(entry.parent_id for entry in items if not entry.file)
        block, extents_size = self._block_size, len(self._extents_file)
        next_id = max(15, *(entry.id for entry in self._entries)) + 1
        file_clump, tree_clump = 4 * block, self._tree_clump
        return b"".join(
            (
                struct.pack(">2sIIHH", b"BD", _DATE, _DATE, UNMOUNTED, files[ROOT_ID]),
                struct.pack(">HHHII", _BITMAP_SECTOR, 0, self._block_count, block, file_clump),
                struct.pack(">HIH", _FIRST_BLOCK_SECTOR, next_id, self._block_count - self._used),
                struct.pack(">28p10xII", root.name.encode("mac_roman"), tree_clump, tree_clump),
                struct.pack(">HIII34x", folders[ROOT_ID], files.total(), folders.total(), blessed_id),
                struct.pack(">IHH8x", extents_size, 0, extents_size // block),
                struct.pack(">IHH8x", self._catalog_size, extents_size // block, self._catalog_size // block),
            )
        )


def _catalog_key(folder_id: int, name: str) -> bytes:
    return struct.pack(">xIB", folder_id, len(name)) + name.encode("mac_roman")
