"""Pinning a qcow2 overlay to its base, since over any other base it reads as a mix of two disks.

The pin is a header extension, which QEMU keeps and ignores, so it goes with any copy of the file.
"""

import hashlib
import json
import os
import struct
from pathlib import Path
from typing import NamedTuple

from macrig.base.categories import Category
from macrig.disk.chain import ImageFile, UnreadableImage

_PIN = b"MRig"
_BACKING_NAME = struct.Struct(">QI")
_BACKING_NAME_AT, _HEADER_LENGTH_AT = 8, 100
_FIRST_CLUSTER = 65536


class Pin(NamedTuple):
    path: str
    sha256: str
    signature: list[int]
    """The file's device, inode, size and times. While they are unchanged, it need not be hashed again."""


def pin_to_base(overlay: Path, pins: list[Pin]) -> None:
    """Record in a new `overlay` which files it rests on. `pins` has an item for each of its backing files.

    The overlay must be as qemu-img makes it with its usual settings.
    """
    record = json.dumps(pins).encode()
    extension = _PIN + len(record).to_bytes(4) + record + bytes(-len(record) % 8)
    with overlay.open("r+b") as file:
        head = bytearray(file.read(_FIRST_CLUSTER))
        name_at, name_length = _BACKING_NAME.unpack_from(head, _BACKING_NAME_AT)
        # The other extensions, and after them the backing file's name, move up.
        del head[name_at + name_length :]
        _BACKING_NAME.pack_into(head, _BACKING_NAME_AT, name_at + len(extension), name_length)
        first = int.from_bytes(head[_HEADER_LENGTH_AT : _HEADER_LENGTH_AT + 4])
        head[first:first] = extension
        if name_at and len(head) <= _FIRST_CLUSTER:
            file.seek(0)
            file.write(head)


def refuse_if_base_changed(chain: list[ImageFile]) -> None:
    for number, overlay in enumerate(chain[:-1]):
        # One that was rebased on purpose rests on other paths, and its pins no longer apply.
        below = {str(file.path): file.path for file in chain[number + 1 :]}
        for pin in _pins(overlay.path):
            if pin.path in below and (digest := _changed_digest(below[pin.path], pin)):
                raise UnreadableImage(
                    f"{overlay.path} was made over {pin.path} when that had SHA-256 {pin.sha256}, and it now has "
                    f"{digest}. Put the earlier file back, or run the test again.",
                    category=Category.BASE_CHANGED,
                )


def _pins(overlay: Path) -> list[Pin]:
    with overlay.open("rb") as file:
        head = file.read(_FIRST_CLUSTER)
    at = int.from_bytes(head[_HEADER_LENGTH_AT : _HEADER_LENGTH_AT + 4]) if head[7] >= 3 else 72
    while any(kind := head[at : at + 4]):
        length = int.from_bytes(head[at + 4 : at + 8])
        if kind == _PIN:
            try:
                return [Pin(str(path), *rest) for path, *rest in json.loads(head[at + 8 : at + 8 + length])]
            except (ValueError, TypeError):
                raise UnreadableImage(f"{overlay} has a damaged qcow2 header") from None
        at += 8 + length + -length % 8
    return []


def _changed_digest(path: Path, pin: Pin) -> str | None:
    with path.open("rb") as file:
        now = os.fstat(file.fileno())
        if [now.st_dev, now.st_ino, now.st_size, now.st_mtime_ns, now.st_ctime_ns] == pin.signature:
            return None
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    return None if digest == pin.sha256 else digest
