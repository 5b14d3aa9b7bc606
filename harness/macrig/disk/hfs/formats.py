"""Encoding the records and header fields that a writer changes, with the same methods for HFS and HFS+."""

import struct
from typing import NamedTuple

from macrig.classic.files import MacFile
from macrig.disk.hfs import names, plus_names
from macrig.disk.hfs.catalog import FILE, FOLDER
from macrig.disk.hfs.header import DATA, Extents, Fork, hfs_extents, plus_extents

_HAS_THREAD = 2
_MAC_ROMAN_IN_USE = 1


class Totals(NamedTuple):
    """What a volume's header says about the catalog."""

    files: int
    folders: int
    files_in_root: int
    folders_in_root: int
    next_id: int


class Hfs:
    extents_per_record = 3
    largest_fork = 2**31 - 1
    files_have_threads = False
    modified_at = 6
    """Where the volume's header has the date of its last change."""
    read_extents = staticmethod(hfs_extents)

    def key(self, parent_id: int, name: str) -> bytes:
        return b"\0" + self._place(parent_id, name)

    def parent_id(self, key: bytes) -> int:
        return int.from_bytes(key[1:5])

    def name_order(self, key: bytes) -> bytes:
        return names.sort_key(key[6 : 6 + key[5]].decode("mac_roman"))

    def thread(self, kind: int, parent_id: int, name: str) -> bytearray:
        return bytearray(struct.pack(">B9x36s", kind, self._place(parent_id, name)))

    def new_folder(self, folder_id: int, date: int) -> bytearray:
        return bytearray(struct.pack(">B5xIII52x", FOLDER, folder_id, date, date))

    def new_file(self, file_id: int, date: int) -> bytearray:
        return bytearray(struct.pack(">B19xI20xI54x", FILE, file_id, date))

    def update_folder(self, record: bytearray, item_count: int, date: int) -> None:
        struct.pack_into(">H", record, 4, item_count)
        struct.pack_into(">I", record, 14, date)

    def update_file(self, record: bytearray, file: MacFile, date: int) -> None:
        record[4:14] = _finder_info(file)
        struct.pack_into(">I", record, 48, date)

    def bytes_held(self, record: bytearray, kind: int, block_size: int) -> int:
        """Return the size of a fork's blocks, which can be far more than the fork needs."""
        return int.from_bytes(record[30:34] if kind == DATA else record[40:44])

    def set_fork(self, record: bytearray, fork: Fork, block_size: int) -> None:
        sizes_at, extents_at = (24, 74) if fork.kind == DATA else (34, 86)
        struct.pack_into(">2xII", record, sizes_at, fork.size, blocks_in(fork.extents) * block_size)
        record[extents_at : extents_at + 12] = self.extent_record(fork.extents)

    def extent_record(self, extents: Extents) -> bytes:
        return b"".join(struct.pack(">HH", *run) for run in extents[:3]).ljust(12, b"\0")

    def extent_key(self, file_id: int, kind: int, block: int) -> bytes:
        return struct.pack(">BIH", kind, file_id, block)

    def update_header(
        self, header: bytearray, totals: Totals, free_blocks: int, extents_file: Fork, catalog: Fork
    ) -> None:
        struct.pack_into(">H", header, 12, totals.files_in_root)
        struct.pack_into(">IH", header, 30, totals.next_id, free_blocks)
        _count_a_write(header, 70)
        struct.pack_into(">HII", header, 82, totals.folders_in_root, totals.files, totals.folders)
        for at, tree in ((130, extents_file), (146, catalog)):
            struct.pack_into(">I12s", header, at, tree.size, self.extent_record(tree.extents))

    def _place(self, parent_id: int, name: str) -> bytes:
        return struct.pack(">IB", parent_id, len(name)) + name.encode("mac_roman")


class HfsPlus:
    """New names are MacRoman. That is text encoding 0, so a new record's field for it stays zero."""

    extents_per_record = 8
    largest_fork = 2**63 - 1
    files_have_threads = True
    modified_at = 20
    read_extents = staticmethod(plus_extents)

    def key(self, parent_id: int, name: str) -> bytes:
        stored = plus_names.stored_name(name)
        return struct.pack(">IH", parent_id, len(stored) // 2) + stored

    def parent_id(self, key: bytes) -> int:
        return int.from_bytes(key[:4])

    def name_order(self, key: bytes) -> bytes:
        return plus_names.sort_key(key[6 : 6 + 2 * int.from_bytes(key[4:6])])

    def thread(self, kind: int, parent_id: int, name: str) -> bytearray:
        return bytearray(struct.pack(">H2x", kind) + self.key(parent_id, name))

    def new_folder(self, folder_id: int, date: int) -> bytearray:
        return bytearray(struct.pack(">H6xIII68x", FOLDER, folder_id, date, date))

    def new_file(self, file_id: int, date: int) -> bytearray:
        return bytearray(struct.pack(">HH4xII232x", FILE, _HAS_THREAD, file_id, date))

    def update_folder(self, record: bytearray, item_count: int, date: int) -> None:
        struct.pack_into(">I", record, 4, item_count)
        struct.pack_into(">I", record, 16, date)

    def update_file(self, record: bytearray, file: MacFile, date: int) -> None:
        record[48:58] = _finder_info(file)
        struct.pack_into(">I", record, 16, date)

    def bytes_held(self, record: bytearray, kind: int, block_size: int) -> int:
        return int.from_bytes(record[100:104] if kind == DATA else record[180:184]) * block_size

    def set_fork(self, record: bytearray, fork: Fork, block_size: int) -> None:
        self._set_fork_at(record, 88 if fork.kind == DATA else 168, fork)

    def extent_record(self, extents: Extents) -> bytes:
        return b"".join(struct.pack(">II", *run) for run in extents[:8]).ljust(64, b"\0")

    def extent_key(self, file_id: int, kind: int, block: int) -> bytes:
        return struct.pack(">BxII", kind, file_id, block)

    def update_header(
        self, header: bytearray, totals: Totals, free_blocks: int, extents_file: Fork, catalog: Fork
    ) -> None:
        # Each writer signs here. From that, Mac OS X knows that the volume has changed without its journal.
        header[8:12] = b"MRig"
        struct.pack_into(">II", header, 32, totals.files, totals.folders)
        struct.pack_into(">I", header, 48, free_blocks)
        struct.pack_into(">I", header, 64, totals.next_id)
        _count_a_write(header, 68)
        header[79] |= _MAC_ROMAN_IN_USE
        self._set_fork_at(header, 192, extents_file)
        self._set_fork_at(header, 272, catalog)

    def _set_fork_at(self, record: bytearray, at: int, fork: Fork) -> None:
        struct.pack_into(">Q", record, at, fork.size)
        struct.pack_into(">I64s", record, at + 12, blocks_in(fork.extents), self.extent_record(fork.extents))


Format = Hfs | HfsPlus


def blocks_in(extents: Extents) -> int:
    return sum(count for _, count in extents)


def _finder_info(file: MacFile) -> bytes:
    return struct.pack(">4s4sH", file.type.encode("mac_roman"), file.creator.encode("mac_roman"), file.flags)


def _count_a_write(header: bytearray, at: int) -> None:
    struct.pack_into(">I", header, at, (int.from_bytes(header[at : at + 4]) + 1) % 2**32)
