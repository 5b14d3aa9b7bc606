"""The files behind a disk image: their formats, their backing chain, and who holds them."""

import fcntl
import os
import stat
import struct
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, Literal

from macrig.base.categories import Category
from macrig.base.errors import InputError

MAX_CHAIN_LENGTH = 32

_QCOW2_MAGIC = b"QFI\xfb"
_QCOW2_HEADER = struct.Struct(">4sIQIIQIIQ")
_QCOW2_V3_FEATURES = 72
_EXTERNAL_DATA_FILE = 1 << 2
TABLE_OFFSET_MASK = 0x00FFFFFFFFFFFE00
_LARGEST_L1_ENTRIES = 4 * 1024 * 1024
# QEMU says that it writes to a file by locking this byte of it.
_QEMU_WRITE_LOCK_BYTE = 101


class UnreadableImage(InputError):
    category = Category.UNREADABLE_IMAGE


@dataclass(frozen=True)
class ImageFile:
    path: Path
    format: Literal["raw", "qcow2"]
    backing: Path | None = None
    holds_data: bool = True
    """False for a qcow2 file to which nothing was ever written."""


def image_chain(path: Path) -> list[ImageFile]:
    """Return the image and each backing file below it. A format is read from the content, never from the suffix."""
    chain = [inspect_file(path.absolute())]
    while chain[-1].backing is not None:
        if len(chain) == MAX_CHAIN_LENGTH:
            raise UnreadableImage(
                f"{path} has a backing chain of more than {MAX_CHAIN_LENGTH} files, or one that loops. "
                "Flatten it with qemu-img convert."
            )
        chain.append(inspect_file(chain[-1].backing))
    return chain


def inspect_file(path: Path) -> ImageFile:
    try:
        if not stat.S_ISREG(path.stat().st_mode):
            raise UnreadableImage(f"{path} is not a regular file")
        with path.open("rb") as file:
            if file.read(4) != _QCOW2_MAGIC:
                return ImageFile(path, "raw")
            return _inspect_qcow2(path, file)
    except OSError as error:
        raise UnreadableImage(f"cannot open {path}: {error.strerror}") from None


def _inspect_qcow2(path: Path, file: BinaryIO) -> ImageFile:
    file_size = os.fstat(file.fileno()).st_size
    cut_short = UnreadableImage(f"{path} is cut short or damaged: its qcow2 tables lie past its end")

    def read(offset: int, length: int) -> bytes:
        if offset + length > file_size:
            raise cut_short
        return os.pread(file.fileno(), length, offset)

    header = _QCOW2_HEADER.unpack(read(0, _QCOW2_HEADER.size))
    _, version, name_offset, name_length, cluster_bits, _, _, l1_entries, l1_offset = header
    if not 9 <= cluster_bits <= 21 or name_length > 1023 or l1_entries > _LARGEST_L1_ENTRIES:
        raise UnreadableImage(f"{path} has a damaged qcow2 header")
    if version >= 3 and int.from_bytes(read(_QCOW2_V3_FEATURES, 8)) & _EXTERNAL_DATA_FILE:
        raise UnreadableImage(f"{path} keeps its data in another file. Flatten it with qemu-img convert.")

    # QEMU reads a table past the end as zeros, which would show the clean disk below a dirty overlay.
    l1_table = struct.unpack(f">{l1_entries}Q", read(l1_offset, l1_entries * 8))
    last_table = max((entry & TABLE_OFFSET_MASK for entry in l1_table), default=0)
    if last_table and last_table + (1 << cluster_bits) > file_size:
        raise cut_short

    name = read(name_offset, name_length) if name_offset else b""
    if b"\0" in name:
        raise UnreadableImage(f"{path} has a damaged qcow2 header")
    if b":" in name.split(b"/")[0]:
        # QEMU would take this for a protocol, and read something that we have not looked at.
        raise UnreadableImage(
            f"{path} rests on something that is not a file. Flatten it with qemu-img convert."
        )
    backing = path.parent / os.fsdecode(name) if name else None
    return ImageFile(path, "qcow2", backing, holds_data=last_table != 0)


def refuse_if_held(chain: list[ImageFile]) -> None:
    """Raise if a process is writing any of these files.

    An image can read as clean while it is mounted, and QEMU's own tools refuse only a qcow2 that is in use.
    """
    for image in chain:
        if _is_held_for_writing(image.path):
            raise UnreadableImage(
                f"a running process holds {image.path} for writing. Shut that machine down first.",
                category=Category.IMAGE_HELD,
            )


def _is_held_for_writing(path: Path) -> bool:
    if sys.platform == "darwin":
        # QEMU takes no locks on macOS. lsof prints each holder's access mode: r, w, or u for both.
        modes = subprocess.run(["/usr/sbin/lsof", "-Fa", "--", path], capture_output=True).stdout.split()
        return b"aw" in modes or b"au" in modes
    with path.open("rb") as file:
        query = struct.pack("hhqqi4x", fcntl.F_WRLCK, os.SEEK_SET, _QEMU_WRITE_LOCK_BYTE, 1, 0)
        lock_type: int = struct.unpack_from("h", fcntl.fcntl(file, fcntl.F_GETLK, query))[0]
        return lock_type != fcntl.F_UNLCK
