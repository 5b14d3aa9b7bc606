"""Noticing a qcow2 file that was cut short. QEMU reads what is missing as zeros, with no error."""

import os
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from macrig.disk.chain import TABLE_OFFSET_MASK, UnreadableImage

_HEADER = struct.Struct(">4xI12xIQ4xIQQI12xQ")
_MARKED_CORRUPT = 1 << 1
_SUBCLUSTERS = 1 << 4
_COMPRESSED = 1 << 62
_READS_AS_ZEROS = 1
_SECTOR = 512


def refuse_if_cut(path: Path) -> None:
    """Raise if the qcow2 file is cut short. `image_chain` must already have accepted its header and first table."""
    try:
        with path.open("rb") as file:
            size = os.fstat(file.fileno()).st_size
            whole = all(end <= size for end in _ends(path, file, size))
    except OSError as error:
        raise UnreadableImage(f"cannot read {path}: {error.strerror}") from None
    if not whole:
        raise UnreadableImage(f"{path} is cut short or damaged: some of its data lies past its end")


def _ends(path: Path, file: BinaryIO, size: int) -> Iterator[int]:
    """Yield the end of each part that might lie past `size`. A table's own end is yielded before the table is read."""

    def table(offset: int, entries: int) -> tuple[int, ...]:
        """Read a table without the unused pairs of entries at its end, which are nearly all of a small overlay's."""
        data = os.pread(file.fileno(), entries * 8, offset)
        used = min(entries, (len(data.rstrip(b"\0")) + 15) // 16 * 2) if len(data) == entries * 8 else entries
        return struct.unpack_from(f">{used}Q", data)

    yield _HEADER.size
    version, bits, disk_size, l1_entries, l1_offset, counts_offset, counts_clusters, features = (
        _HEADER.unpack(os.pread(file.fileno(), _HEADER.size, 0))
    )
    features, cluster = features if version >= 3 else 0, 1 << bits
    if features & _MARKED_CORRUPT:
        raise UnreadableImage(f"QEMU has marked {path} as corrupt. Try qemu-img check -r all on a copy.")

    yield counts_offset + max(1, counts_clusters) * cluster
    yield from (
        (entry & TABLE_OFFSET_MASK) + cluster for entry in table(counts_offset, cluster // 8) if entry
    )

    step = 2 if features & _SUBCLUSTERS else 1
    per_table, seen = cluster // 8 // step, set()
    for number, l1_entry in enumerate(table(l1_offset, l1_entries)):
        if not (offset := l1_entry & TABLE_OFFSET_MASK):
            continue
        if offset in seen:
            raise UnreadableImage(f"{path} has a damaged qcow2 table")
        seen.add(offset)
        entries = table(offset, cluster // 8)
        last = size - cluster
        for index, entry in [
            (index, entry)
            for index, entry in enumerate(entries[::step])
            if entry and (entry & TABLE_OFFSET_MASK > last or entry & _COMPRESSED)
        ]:
            if entry & _COMPRESSED:
                yield _compressed_end(entry, bits)
            elif entry & TABLE_OFFSET_MASK and not entry & _READS_AS_ZEROS:
                written = (
                    cluster if step == 1 else (entries[2 * index + 1] % 2**32).bit_length() * cluster // 32
                )
                if written := min(written, disk_size - (number * per_table + index) * cluster):
                    yield (entry & TABLE_OFFSET_MASK) + written


def _compressed_end(entry: int, cluster_bits: int) -> int:
    """Return the earliest end of a compressed cluster, which may be anywhere in the last sector that it counts."""
    more_sectors, offset = divmod(entry % _COMPRESSED, 1 << 70 - cluster_bits)
    return max(offset, (offset // _SECTOR + more_sectors) * _SECTOR) + 1
