"""A disk image as a run of bytes, whatever file holds it."""

import struct
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from macrig.disk.chain import UnreadableImage, image_chain, refuse_if_held
from macrig.disk.nbd import open_through_qemu
from macrig.disk.pinning import refuse_if_base_changed
from macrig.disk.qcow2 import refuse_if_cut

SECTOR = 512
_DISKCOPY_HEADER = 84


@dataclass(frozen=True)
class Region:
    """Part of a disk. Reading past its end is an error, never zeros."""

    source: Callable[[int, int], bytes]
    start: int
    size: int

    @classmethod
    def of(cls, data: bytes) -> "Region":
        return cls(lambda offset, length: data[offset : offset + length], 0, len(data))

    def read(self, offset: int, length: int) -> bytes:
        if offset + length > self.size:
            raise UnreadableImage(f"it ends {offset + length - self.size} bytes too early")
        return self.source(self.start + offset, length)

    def holds(self, offset: int, mark: bytes) -> bool:
        return 0 <= offset <= self.size - len(mark) and self.read(offset, len(mark)) == mark

    def part(self, offset: int, size: int) -> "Region":
        """Return a part of this region. It is shorter than `size` if the image is cut short."""
        return Region(self.source, self.start + offset, max(0, min(size, self.size - offset)))


@contextmanager
def open_image(path: Path) -> Iterator[Region]:
    """The sectors of a raw, qcow2 or DiskCopy 4.2 image that no process is writing."""
    chain = image_chain(path)
    refuse_if_held(chain)
    refuse_if_base_changed(chain)
    for file in chain:
        if file.format == "qcow2":
            refuse_if_cut(file.path)
    with open_through_qemu(chain[0]) as disk:
        # QEMU pads a raw file to a whole sector, which would hide a cut.
        size = path.stat().st_size if chain[0].format == "raw" else disk.size
        yield without_container(Region(disk.read, 0, size))


def without_container(file: Region) -> Region:
    if file.size < _DISKCOPY_HEADER:
        return file
    header = file.read(0, _DISKCOPY_HEADER)
    data_size, tag_size = struct.unpack_from(">II", header, 64)
    if not (header[0] < 64 and header[82:] == b"\x01\x00" and data_size and data_size % SECTOR == 0):
        return file
    if (missing := _DISKCOPY_HEADER + data_size + tag_size - file.size) > 0:
        raise UnreadableImage(f"the last {missing} bytes of the DiskCopy image are missing")
    return file.part(_DISKCOPY_HEADER, data_size)
