"""The Apple Partition Map."""

import re
import struct
from dataclasses import dataclass

from macrig.disk.chain import UnreadableImage
from macrig.disk.image import SECTOR, Region

MAX_PARTITIONS = 256
_VOLUME_TYPES = ("apple_hfs", "apple_hfsx")
# The map itself, free space, and what only firmware and drivers read.
_WITHOUT_FILES = re.compile("apple_(partition_map|free|void|extra|scratch|patches|driver.*|fwdriver)")


@dataclass(frozen=True)
class Partition:
    number: int
    type: str
    region: Region
    missing: int
    """How many of its bytes lie past the end of the disk."""

    @property
    def holds_a_volume(self) -> bool:
        return self.type.lower() in _VOLUME_TYPES

    @property
    def holds_other_data(self) -> bool:
        return not self.holds_a_volume and not _WITHOUT_FILES.fullmatch(self.type.lower())


def read_partition_map(disk: Region) -> list[Partition] | None:
    """The map's entries in order, or None for a disk with no map."""
    if disk.size < 2 * SECTOR:
        return None
    start = disk.read(0, 2 * SECTOR)
    if start[SECTOR : SECTOR + 2] == b"PM":
        # CDs declare 2048-byte blocks and still space and count their entries by 512.
        block = SECTOR
    elif start[:2] == b"ER":
        block = int.from_bytes(start[2:4])
    else:
        return None
    if block < SECTOR or block % SECTOR:
        raise UnreadableImage(f"the partition map has an impossible block size, {block}")

    count = int.from_bytes(_entry(disk, block, 1)[4:8])
    if not 1 <= count <= MAX_PARTITIONS:
        raise UnreadableImage(f"the partition map claims {count} entries; the limit is {MAX_PARTITIONS}")
    partitions = []
    for number in range(1, count + 1):
        entry = _entry(disk, block, number)
        first, length = struct.unpack_from(">II", entry, 8)
        kind = entry[48:80].split(b"\0")[0].decode("mac_roman")
        region = disk.part(first * block, length * block)
        partitions.append(Partition(number, kind, region, length * block - region.size))
    return partitions


def _entry(disk: Region, block: int, number: int) -> bytes:
    entry = disk.read(number * block, 80) if number * block + 80 <= disk.size else b""
    if entry[:2] != b"PM":
        raise UnreadableImage(f"entry {number} of the partition map is missing or damaged")
    return entry
