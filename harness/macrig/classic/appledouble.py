"""AppleDouble and AppleSingle (RFC 1740): a classic file's resource fork and Finder info as a plain file."""

import struct

from macrig.base.errors import InputError
from macrig.classic.files import MacFile
from macrig.classic.names import decoded
from macrig.classic.slices import Stream

DOUBLE_MAGIC = b"\x00\x05\x16\x07"
SINGLE_MAGIC = b"\x00\x05\x16\x00"
SWAPPED_SINGLE_MAGIC = SINGLE_MAGIC[::-1]
"""The `applesingle` of Mac OS X on Intel wrote the header and its table little-endian."""
_DATA, _RESOURCE, _NAME, _FINDER_INFO = 1, 2, 3, 9
_HEADER = struct.Struct(">4sI16xH")
_ENTRY = struct.Struct(">III")
_IDENTITY = struct.Struct(">4s4sH22x")


def classic_file(data: bytes, resource: bytes, finder_info: bytes) -> MacFile:
    file_type, creator, flags = _IDENTITY.unpack_from(finder_info.ljust(_IDENTITY.size, b"\0"))
    return MacFile(data, resource, file_type.decode("mac_roman"), creator.decode("mac_roman"), flags)


def encode_double(file: MacFile) -> bytes:
    """Return the AppleDouble sidecar of `file`, which holds everything but its data fork."""
    return _encode(DOUBLE_MAGIC, file, {})


def encode_single(name: str, file: MacFile) -> bytes:
    return _encode(SINGLE_MAGIC, file, {_NAME: name.encode(), _DATA: file.data})


def _encode(magic: bytes, file: MacFile, more: dict[int, bytes]) -> bytes:
    identity = _IDENTITY.pack(file.type.encode("mac_roman"), file.creator.encode("mac_roman"), file.flags)
    parts = {_FINDER_INFO: identity, _RESOURCE: file.resource} | more
    at, table = _HEADER.size + len(parts) * _ENTRY.size, b""
    for kind, part in parts.items():
        table += _ENTRY.pack(kind, at, len(part))
        at += len(part)
    return _HEADER.pack(magic, 0x20000, len(parts)) + table + b"".join(parts.values())


def decode_double(stream: Stream, data: bytes) -> MacFile:
    parts = _parts(stream, DOUBLE_MAGIC)
    return classic_file(data, parts.get(_RESOURCE, b""), parts.get(_FINDER_INFO, b""))


def decode_single(stream: Stream) -> tuple[str, MacFile]:
    """Read an AppleSingle stream, and return the file's name, which may be empty, and the file."""
    parts = _parts(stream, SINGLE_MAGIC)
    file = classic_file(parts.get(_DATA, b""), parts.get(_RESOURCE, b""), parts.get(_FINDER_INFO, b""))
    return decoded(parts.get(_NAME, b"")), file  # UTF-8 from macOS, MacRoman from a classic Mac


def _parts(stream: Stream, magic: bytes) -> dict[int, bytes]:
    is_swapped = magic == SINGLE_MAGIC and stream[:4] == SWAPPED_SINGLE_MAGIC
    if len(stream) < _HEADER.size or not (stream[:4] == magic or is_swapped):
        raise InputError("It does not begin with an AppleDouble or AppleSingle header.")
    order = "<" if is_swapped else ">"
    table_end = _HEADER.size + struct.unpack(f"{order}24xH", stream[: _HEADER.size])[0] * _ENTRY.size
    if table_end > len(stream):
        raise InputError("It is cut short.")
    table = struct.iter_unpack(f"{order}III", stream[_HEADER.size : table_end])
    places = {kind: (at, at + size) for kind, at, size in table}
    if any(end > max(at, len(stream)) for at, end in places.values()):
        raise InputError("It is cut short.")
    return {
        kind: stream[slice(*places[kind])]
        for kind in (_DATA, _RESOURCE, _NAME, _FINDER_INFO)
        if kind in places
    }
