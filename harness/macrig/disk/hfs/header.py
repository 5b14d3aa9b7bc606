"""The header of an HFS or HFS+ volume, in one shape for both."""

import struct
from dataclasses import dataclass
from typing import NamedTuple

from macrig.base.categories import Category
from macrig.disk.chain import UnreadableImage
from macrig.disk.image import SECTOR, Region

HEADER_OFFSET = 1024
ROOT_PARENT_ID = 1
ROOT_ID = 2
FIRST_ITEM_ID = 16
DATA, RESOURCE = 0x00, 0xFF
UNMOUNTED = 1 << 8
_BOOT_VOLUME_INCONSISTENT = 1 << 11
_IDS_REUSED = 1 << 12
_LOCKED = 1 << 15 | 1 << 7
_PLUS_FORMATS = {b"H+": "hfs+", b"HX": "hfsx"}

Extents = tuple[tuple[int, int], ...]
"""Runs of allocation blocks: the first block, and how many."""


class DamagedVolume(UnreadableImage):
    """The sectors were read, and what they hold is wrong."""

    category = Category.VOLUME_DAMAGED


class NoVolume(UnreadableImage):
    """There is no header where a volume should begin."""


class VolumeCut(UnreadableImage):
    """The volume is longer than the disk or partition that holds it."""


class Fork(NamedTuple):
    file_id: int
    kind: int
    size: int
    extents: Extents
    """The fork's first few runs of blocks. The rest are in the extents file."""


@dataclass(frozen=True)
class Header:
    format: str
    region: Region
    attributes: int
    first_block_offset: int
    block_size: int
    block_count: int
    free_blocks: int
    file_count: int
    folder_count: int
    next_id: int
    blessed_id: int
    extents_file: Fork
    catalog_file: Fork
    bitmap: Fork | int
    """The allocation bitmap, which is a file on HFS+ and an offset on HFS."""
    other_files: tuple[Fork, ...] = ()
    name: str | None = None
    """The volume's name. It is None on HFS+, which keeps the name only in the catalog."""

    @property
    def is_plus(self) -> bool:
        return self.format != "hfs"

    @property
    def reuses_ids(self) -> bool:
        return bool(self.attributes & _IDS_REUSED)

    @property
    def is_clean(self) -> bool:
        return bool(self.attributes & UNMOUNTED) and not self.attributes & _BOOT_VOLUME_INCONSISTENT


def read_header(region: Region, *, on_whole_cd: bool = False) -> Header:
    """Read a volume's header. `on_whole_cd` says that the volume is on a CD which is already known not to be cut."""
    sector = region.read(HEADER_OFFSET, SECTOR)
    if sector[:2] in _PLUS_FORMATS:
        return _plus_header(region, sector, _PLUS_FORMATS[sector[:2]])
    if sector[:2] != b"BD":
        raise NoVolume("it has no HFS or HFS+ header")
    header = _hfs_header(region, sector, on_whole_cd)
    if sector[124:126] != b"H+":
        return header

    # A wrapper's own attributes say nothing about the volume inside it.
    start, count = struct.unpack_from(">HH", sector, 126)
    inner = region.part(header.first_block_offset + start * header.block_size, count * header.block_size)
    inner_sector = inner.read(HEADER_OFFSET, SECTOR)
    if inner_sector[:2] != b"H+":
        raise UnreadableImage("its HFS wrapper holds no HFS+ header")
    return _plus_header(inner, inner_sector, "hfs+ (wrapped)")


def hfs_extents(data: bytes, at: int) -> Extents:
    return tuple(run for run in struct.iter_unpack(">HH", data[at : at + 12]) if run[1])


def plus_extents(data: bytes, at: int) -> Extents:
    return tuple(run for run in struct.iter_unpack(">II", data[at : at + 64]) if run[1])


def plus_fork(data: bytes, at: int, file_id: int, kind: int = DATA) -> Fork:
    return Fork(file_id, kind, int.from_bytes(data[at : at + 8]), plus_extents(data, at + 16))


def _hfs_header(region: Region, sector: bytes, on_whole_cd: bool) -> Header:
    attributes, bitmap, block_count, block_size, first_sector, next_id, free, name = struct.unpack_from(
        ">10xH2xH2xHI4xHIH28p", sector
    )
    files, folders, blessed, extents_size, catalog_size = struct.unpack_from(">84xIII34xI12xI", sector)
    # The spare header and one empty sector follow the last block. mkisofs leaves no room for them.
    spare = 0 if on_whole_cd and attributes & _LOCKED else 2
    _require_whole(region, (first_sector + spare) * SECTOR, block_count, block_size)
    return Header(
        format="hfs",
        region=region,
        attributes=attributes,
        first_block_offset=first_sector * SECTOR,
        block_size=block_size,
        block_count=block_count,
        free_blocks=free,
        file_count=files,
        folder_count=folders,
        next_id=next_id,
        blessed_id=blessed,
        extents_file=Fork(3, DATA, extents_size, hfs_extents(sector, 134)),
        catalog_file=Fork(4, DATA, catalog_size, hfs_extents(sector, 150)),
        bitmap=bitmap * SECTOR,
        name=name.decode("mac_roman"),
    )


def _plus_header(region: Region, sector: bytes, format: str) -> Header:
    attributes, files, folders, block_size, block_count, free, next_id, blessed, os9_blessed = (
        struct.unpack_from(">4xI24x5I12xI12xI8xI", sector)
    )
    _require_whole(region, 0, block_count, block_size)
    return Header(
        format=format,
        region=region,
        attributes=attributes,
        first_block_offset=0,
        block_size=block_size,
        block_count=block_count,
        free_blocks=free,
        file_count=files,
        folder_count=folders,
        next_id=next_id,
        # The first is the system that boots. It is Mac OS X's folder on a disk that holds both.
        blessed_id=os9_blessed or blessed,
        extents_file=plus_fork(sector, 192, 3),
        catalog_file=plus_fork(sector, 272, 4),
        bitmap=plus_fork(sector, 112, 6),
        other_files=(plus_fork(sector, 352, 8), plus_fork(sector, 432, 7)),
    )


def _require_whole(region: Region, overhead: int, block_count: int, block_size: int) -> None:
    if not block_count or not block_size or block_size % SECTOR:
        raise UnreadableImage("its volume header is damaged")
    missing = overhead + block_count * block_size - region.size
    if missing > 0:
        raise VolumeCut(f"its last {missing} bytes are missing")
