"""Recognising the files that hold other files: zip and StuffIt archives, and HFS disk images."""

import struct
from typing import Literal, NamedTuple

from macrig.classic.slices import Stream

HEAD_BYTES = 2048
"""How many bytes from a file's start are enough to recognise a container."""
_ZIP_END = b"PK\5\6"
_LONGEST_ZIP_END = 22 + 65535


class Container(NamedTuple):
    format: Literal["zip", "stuffit", "disk"]
    what: str
    type: str
    creator: str
    size: int = 0
    """The least size of a whole file, where its header says."""

    def is_cut(self, data: Stream) -> bool:
        return len(data) < self.size or (self.format == "zip" and _ZIP_END not in data[-_LONGEST_ZIP_END:])


def container_of(data: bytes) -> Container | None:
    """What kind of container begins with `data`, if any."""
    head = data[:HEAD_BYTES].ljust(HEAD_BYTES, b"\0")
    if head.startswith((b"PK\3\4", _ZIP_END)):
        return Container("zip", "a zip archive", "ZIP ", "SITx")
    if head.startswith(b"S") and head[10:14] == b"rLau":
        return Container("stuffit", "a StuffIt archive", "SIT!", "SIT!", int.from_bytes(head[6:10]))
    if head.startswith(b"StuffIt (c)1997-") and head[80] == 0x1A:
        return Container("stuffit", "a StuffIt archive", "SIT5", "SIT!", int.from_bytes(head[84:88]))
    if head.startswith((b"StuffIt!", b"StuffIt?")) and not head[:32].isascii():
        return Container("stuffit", "a StuffIt X archive", "SITX", "SIT!")
    if head[82:84] == b"\1\0" and _volume_size(head[84:]):
        return Container("disk", "a DiskCopy image", "dImg", "dCpy", 84 + int.from_bytes(head[64:68]))
    is_partitioned = head.startswith(b"ER") and (head[512:516] == b"PM\0\0" or head[2:4] == b"\x08\0")
    if is_partitioned or _volume_size(head):
        return Container("disk", "a disk image", "DDim", "ddsk", 0 if is_partitioned else _volume_size(head))
    return None


def _volume_size(head: bytes) -> int:
    """Return the size of the HFS or HFS+ volume that `head` begins, or 0 if it begins none."""
    header = head[1024:]
    if header.startswith(b"BD") and 1 <= header[36] <= 27:
        count, block, first_sector = struct.unpack_from(">HI4xH", header, 18)
    elif header.startswith((b"H+\0\4", b"HX\0\5")):
        (block, count), first_sector = struct.unpack_from(">II", header, 40), 0
    else:
        return 0
    return int(first_sector * 512 + count * block) if block and count and block % 512 == 0 else 0
