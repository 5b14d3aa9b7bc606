"""MacBinary: one classic file as one stream of bytes. I to III are read, and II is written."""

import binascii
import re
import struct

from macrig.base.errors import InputError
from macrig.classic.files import MacFile
from macrig.classic.slices import Stream

BLOCK = 128
MACBINARY_II, MACBINARY_III = 129, 130
# Old version, name, type, creator, high flags, fork lengths, low flags, secondary header, two versions.
_HEADER = struct.Struct(">B64p4s4sB9xII10xB18xHBB")


def encode(name: str, file: MacFile) -> bytes:
    """Return `file` as MacBinary II. The dates are left at zero, so that equal files give equal bytes."""
    header = _HEADER.pack(
        0,
        _mac_roman(name, "A MacBinary name", range(1, 64)),
        _mac_roman(file.type, "A file type", range(4, 5)),
        _mac_roman(file.creator, "A creator", range(4, 5)),
        file.flags >> 8,
        len(file.data),
        len(file.resource),
        file.flags & 0xFF,
        0,
        MACBINARY_II,
        MACBINARY_II,
    )
    parts = (header + _crc(header), file.data, file.resource)
    return b"".join(part.ljust(_padded(len(part)), b"\0") for part in parts)


def check(name: str, file: MacFile) -> None:
    """Raise `InputError` for a name, a type or a creator that a classic Mac file cannot have."""
    encode(name, MacFile(b"", b"", file.type, file.creator))


def decode(stream: bytes) -> tuple[str, MacFile]:
    """Read a MacBinary stream into a name and a file. Like the NOW guest, this needs the last fork padded too."""
    return _decode(stream, len(stream))


def _decode(stream: Stream, length: int) -> tuple[str, MacFile]:
    """Decode the stream as if it were cut or padded to `length` bytes."""
    header = stream[:BLOCK]
    if len(header) < BLOCK or header[0] or header[74] or not 1 <= header[1] <= 63:
        raise InputError("This is not MacBinary: it does not begin with a 128-byte MacBinary header.")
    _, name, kind, creator, high, data_size, resource_size, low, extra, version, _ = _HEADER.unpack_from(
        header
    )
    if version < MACBINARY_II:
        low = extra = 0  # MacBinary I has neither these fields nor a CRC.
    elif stream[124:126] != _crc(stream[:124]):
        raise InputError("The MacBinary header is damaged: its CRC does not match.")
    data_at = BLOCK + _padded(extra)
    resource_at = data_at + _padded(data_size)
    size = resource_at + _padded(resource_size)
    if length != size:
        raise InputError(
            f"The MacBinary stream has {length} bytes, but its header calls for {size} "
            "(each fork is padded to 128 bytes)."
        )
    return name.decode("mac_roman"), MacFile(
        data=stream[data_at : data_at + data_size],
        resource=stream[resource_at : resource_at + resource_size],
        type=kind.decode("mac_roman"),
        creator=creator.decode("mac_roman"),
        flags=high << 8 | low,
    )


def is_macbinary(stream: bytes, named_so: bool) -> bool:
    """Whether a user's file is MacBinary, whole or not. `named_so` says that its suffix claims it."""
    header = stream[:BLOCK].ljust(BLOCK, b"\0")
    if header[0] or header[74] or header[82] or not 1 <= header[1] <= 63 or len(stream) <= 2 + header[1]:
        return False
    # Retro68 writes a right CRC and versions of 0.
    if header[124:126] == _crc(header[:124]) or {*header[122:124]} <= {MACBINARY_II, MACBINARY_III}:
        return True
    # MacBinary I has no mark of its own. Its name and codes are text, and its lengths fit the file.
    if (any(header[101:126]) and not named_so) or b"\0" in header[2 : 2 + header[1]]:
        return False
    has_codes = not re.search(rb"[\0-\x1f]", header[65:73])
    fits = _size(header) - BLOCK < len(stream) <= _size(header)
    return (named_so and has_codes) or (fits and (named_so or has_codes))


def unwrap(stream: Stream) -> tuple[str, MacFile]:
    """Read a user's MacBinary file as `decode` does, but allow missing padding and a trailing comment."""
    if len(stream) < BLOCK:
        raise InputError("The MacBinary file is cut short inside its header.")
    size, (data_size, resource_size) = _size(stream[:BLOCK]), struct.unpack(">II", stream[83:91])
    # Many encoders do not pad the last fork.
    if len(stream) < size - -(resource_size or data_size) % BLOCK:
        raise InputError(
            f"The MacBinary file is cut short: it has {len(stream)} bytes, and its header calls for {size}."
        )
    # A Get Info comment may follow, and then the padding of XMODEM. Other bytes mean a transfer as text.
    has_only_padding = not stream[size + _padded(int.from_bytes(stream[99:101])) :].strip(b"\0\x1a")
    return _decode(stream, size if has_only_padding else len(stream))


def data_fork_place(head: bytes, file_size: int) -> tuple[int, int] | None:
    """The offset and size of the data fork, if a file of this size that begins with `head` is MacBinary."""
    if len(head) < BLOCK or not is_macbinary(head, named_so=abs(_size(head) - file_size) < BLOCK):
        return None
    return _data_offset(head), int.from_bytes(head[83:87])


def _data_offset(header: bytes) -> int:
    return BLOCK + (_padded(int.from_bytes(header[120:122])) if header[122] >= MACBINARY_II else 0)


def _size(header: bytes) -> int:
    return _data_offset(header) + sum(map(_padded, struct.unpack_from(">II", header, 83)))


def _padded(size: int) -> int:
    return size + -size % BLOCK


def _crc(header: bytes) -> bytes:
    return binascii.crc_hqx(header, 0).to_bytes(2)


def _mac_roman(text: str, what: str, lengths: range) -> bytes:
    try:
        encoded = text.encode("mac_roman")
    except UnicodeEncodeError:
        raise InputError(f"{what} must be MacRoman text, and {text!r} is not.") from None
    if len(encoded) not in lengths:
        allowed = str(lengths[0]) if len(lengths) == 1 else f"{lengths[0]} to {lengths[-1]}"
        raise InputError(f"{what} must have {allowed} characters, and {text!r} has {len(encoded)}.")
    return encoded
