"""SHA-256 of large files, remembered for as long as the file is provably the same."""

import contextlib
import errno
import hashlib
import os
import re
import sys
import time
from pathlib import Path

from macrig.base.atomic import write_whole
from macrig.base.errors import RigError
from macrig.base.opened_files import accounted_for
from macrig.cache.store import Cache

# A file written twice within one tick of the file system's clock keeps its times, so a digest is
# remembered only for a file that had already been left alone for longer than the coarsest such tick.
SETTLE_SECONDS = 2.0
_BLOCK = 64 * 1024


def signature(path: Path) -> tuple[int, ...]:
    """Return numbers that change with any write to the file. They include ctime, since a program can set mtime back."""
    status = path.stat()
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def is_unchanged(path: Path, earlier: tuple[int, ...]) -> bool:
    try:
        return signature(path) == earlier
    except OSError:
        return False


def has_settled(path: Path) -> bool:
    return time.time() - path.stat().st_ctime > SETTLE_SECONDS


def file_digest(path: Path, cache: Cache, *, mostly_holes: bool = False) -> str:
    """Return the file's SHA-256. With `mostly_holes`, hash only the blocks that are not zero, and their offsets."""
    accounted_for(path.absolute())
    before = signature(path)
    note = cache.shelf("digests") / hashlib.sha256(os.fsencode(f"{path.absolute()}{before}")).hexdigest()
    with contextlib.suppress(OSError):
        if re.fullmatch(b"[0-9a-f]{64}", remembered := note.read_bytes()):
            os.utime(note)  # The cache drops the notes that go unused.
            return remembered.decode()

    settled = has_settled(path)
    with path.open("rb") as file:
        digest = (
            _sparse_digest(file.fileno()) if mostly_holes else hashlib.file_digest(file, "sha256").hexdigest()
        )
    if signature(path) != before:
        raise RigError(f"{path} changed while it was being read. Stop whatever is writing to it.")
    if settled:
        write_whole(note, digest.encode())
    return digest


def _sparse_digest(descriptor: int) -> str:
    size = os.fstat(descriptor).st_size
    digest, zeros, at = hashlib.sha256(size.to_bytes(8)), bytes(_BLOCK), 0
    while (at := _past_holes(descriptor, at, size)) < size:
        if not zeros.startswith(block := os.pread(descriptor, _BLOCK, at)):
            digest.update(at.to_bytes(8) + block)
        at += _BLOCK
    return digest.hexdigest()


def _past_holes(descriptor: int, at: int, size: int) -> int:
    """The start of the first block from `at` on that may hold data, or `size` if there is none."""
    if sys.platform != "linux":
        return at  # macOS can report a hole where a program has just written through mapped memory.
    try:
        return os.lseek(descriptor, at, os.SEEK_DATA) // _BLOCK * _BLOCK
    except OSError as error:
        if error.errno != errno.ENXIO:
            raise
        return size
