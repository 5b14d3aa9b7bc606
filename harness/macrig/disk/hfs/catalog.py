"""The records of a catalog, in one shape for HFS and HFS+."""

import stat
import struct
import unicodedata
from collections.abc import Iterator
from typing import Literal, NamedTuple

from macrig.disk.hfs.btree import BTree
from macrig.disk.hfs.header import DATA, RESOURCE, Fork, hfs_extents, plus_fork

FOLDER, FILE, FOLDER_THREAD, FILE_THREAD = 1, 2, 3, 4
_HAS_THREAD = 2
# Number of items, ID.
_HFS_FOLDER = struct.Struct(">4xHI60x")
_PLUS_FOLDER = struct.Struct(">4xII76x")
# Record flags, type, creator, Finder flags, ID, the sizes of the forks.
_HFS_FILE = struct.Struct(">2xBx4s4sH6xI2xI6xI62x")
# Record flags, ID, owner's flags, mode, link number, type, creator, Finder flags.
_PLUS_FILE = struct.Struct(">2xH4xI29xBHI4s4sH190x")
_IN_A_LINK_CHAIN = 0x20

Special = Literal["hard link", "folder link", "symbolic link", "compressed file", "device or pipe"]
"""The kinds of HFS+ file whose forks are not their contents."""


class Folder(NamedTuple):
    parent_id: int
    name: str
    id: int
    item_count: int


class File(NamedTuple):
    parent_id: int
    name: str
    id: int
    type: bytes
    creator: bytes
    flags: int
    data: Fork
    resource: Fork
    has_thread: bool
    special: Special | None = None
    link_number: int = 0


class Thread(NamedTuple):
    """A catalog record that gives an item's parent and name from its ID."""

    parent_id: int
    name: str
    id: int
    of_folder: bool


Record = Folder | File | Thread


def read_records(tree: BTree, is_plus: bool) -> Iterator[Record]:
    for key, value in tree.records():
        try:
            record = read_record(key, value, is_plus)
        except (struct.error, IndexError):
            record = None
        if record is None:
            raise tree.damage("has a damaged record")
        yield record


def read_record(key: bytes, value: bytes, is_plus: bool) -> Record | None:
    return _plus_record(key, value) if is_plus else _hfs_record(key, value)


def _hfs_place(data: bytes, at: int) -> tuple[int, str]:
    parent_id, length = struct.unpack_from(">IB", data, at)
    return parent_id, struct.unpack_from(f"{length}s", data, at + 5)[0].decode("mac_roman")


def _plus_place(data: bytes, at: int) -> tuple[int, str]:
    parent_id, length = struct.unpack_from(">IH", data, at)
    name = struct.unpack_from(f"{2 * length}s", data, at + 6)[0].decode("utf-16-be", "replace")
    return parent_id, unicodedata.normalize("NFC", name)


def _hfs_record(key: bytes, value: bytes) -> Record | None:
    (parent_id, name), kind = _hfs_place(key, 1), value[0]
    if kind == FOLDER and name:
        count, folder_id = _HFS_FOLDER.unpack_from(value)
        return Folder(parent_id, name, folder_id, count)
    if kind == FILE and name:
        bits, file_type, creator, flags, file_id, data_size, resource_size = _HFS_FILE.unpack_from(value)
        data = Fork(file_id, DATA, data_size, hfs_extents(value, 74))
        resource = Fork(file_id, RESOURCE, resource_size, hfs_extents(value, 86))
        return File(
            parent_id, name, file_id, file_type, creator, flags, data, resource, bool(bits & _HAS_THREAD)
        )
    if kind in (FOLDER_THREAD, FILE_THREAD) and not name:
        return Thread(*_hfs_place(value, 10), parent_id, kind == FOLDER_THREAD)
    return None


def _plus_record(key: bytes, value: bytes) -> Record | None:
    (parent_id, name), kind = _plus_place(key, 0), int.from_bytes(value[:2])
    if kind == FOLDER and name:
        count, folder_id = _PLUS_FOLDER.unpack_from(value)
        return Folder(parent_id, name, folder_id, count)
    if kind == FILE and name:
        bits, file_id, owner_flags, mode, link, file_type, creator, flags = _PLUS_FILE.unpack_from(value)
        data, resource = plus_fork(value, 88, file_id), plus_fork(value, 168, file_id, RESOURCE)
        special = _special(file_type + creator, bits, owner_flags, mode)
        return File(parent_id, name, file_id, file_type, creator, flags, data, resource, True, special, link)
    if kind in (FOLDER_THREAD, FILE_THREAD) and not name:
        return Thread(*_plus_place(value, 4), parent_id, kind == FOLDER_THREAD)
    return None


def _special(codes: bytes, bits: int, owner_flags: int, mode: int) -> Special | None:
    if codes == b"hlnkhfs+":
        return "hard link"
    # The Finder's alias of a folder has the same codes, and is an ordinary file.
    if codes == b"fdrpMACS" and bits & _IN_A_LINK_CHAIN:
        return "folder link"
    if codes == b"slnkrhap" or stat.S_ISLNK(mode):
        return "symbolic link"
    # Mac OS 9 leaves the mode at zero, and the other Unix fields then mean nothing.
    if stat.S_IFMT(mode) and not stat.S_ISREG(mode):
        return "device or pipe"
    return "compressed file" if mode and owner_flags & stat.UF_COMPRESSED else None
