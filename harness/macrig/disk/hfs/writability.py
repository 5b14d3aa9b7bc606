"""Deciding whether it is safe to write to a volume."""

import struct

from macrig.base.categories import Category
from macrig.base.errors import InputError
from macrig.disk.hfs.audit import audit
from macrig.disk.hfs.header import HEADER_OFFSET, Header

_SOFTWARE_LOCK, _JOURNALED = 1 << 15, 1 << 13
_JOURNAL_IS_ON_THE_VOLUME, _JOURNAL_IS_UNUSED = 1, 4


def require_writable(header: Header, name: str) -> None:
    """Raise `InputError` for a volume that must not be written to, or `DamagedVolume` with what is wrong in it."""
    if header.format == "hfsx":
        raise InputError(f'"{name}" is HFSX, which Mac OS 9 cannot mount. Use an HFS or HFS+ volume.')
    if not header.is_clean:
        raise InputError(
            f'"{name}" was not unmounted, so it is not safe to write to. '
            "Start a Mac with the disk, and choose Special > Shut Down.",
            category=Category.VOLUME_DIRTY,
        )
    if header.attributes & _SOFTWARE_LOCK:
        raise InputError(f'"{name}" is locked, as a CD is. Use a volume that a Mac could write to.')
    if header.is_plus and header.attributes & _JOURNALED and not _journal_is_empty(header):
        raise InputError(
            f'"{name}" has a journal that may hold unfinished changes. Mount and eject it on macOS.',
            category=Category.VOLUME_DIRTY,
        )
    audit(header)


def _journal_is_empty(header: Header) -> bool:
    """With nothing in the journal to replay, a writer may ignore it, as Mac OS 9 does."""
    info_block = int.from_bytes(header.region.read(HEADER_OFFSET + 12, 4))
    flags, offset = struct.unpack(">I32xQ", header.region.read(info_block * header.block_size, 44))
    if flags & _JOURNAL_IS_UNUSED or not flags & _JOURNAL_IS_ON_THE_VOLUME:
        return bool(flags & _JOURNAL_IS_UNUSED)
    magic, start, end = struct.unpack(">4s4x8s8s", header.region.read(offset, 24))
    return magic in (b"JNLx", b"xLNJ") and start == end
