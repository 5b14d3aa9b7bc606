"""MacBinary II: one classic file as one stream of bytes."""

import binascii
import struct

from macrig.base.errors import InputError
from macrig.classic.files import ClassicFile

BLOCK = 128
MACBINARY_II = 129
# Old version, name, type, creator, high flags, fork lengths, low flags, secondary header, two versions.
_HEADER = struct.Struct(">B64p4s4sB9xII10xB18xHBB")


def encode(name: str, file: ClassicFile) -> bytes:
    """The dates are left at zero, so equal files give equal bytes."""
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


def decode(stream: bytes) -> tuple[str, ClassicFile]:
    """The name and the file. Like the NOW guest, this needs the last fork padded too."""
    if len(stream) < BLOCK or stream[0] or stream[74] or not 1 <= stream[1] <= 63:
        raise InputError("This is not MacBinary: it does not begin with a 128-byte MacBinary header.")
    _, name, kind, creator, high, data_size, resource_size, low, extra, version, _ = _HEADER.unpack_from(
        stream
    )
    if version < MACBINARY_II:
        low = extra = 0  # MacBinary I has neither these fields nor a CRC.
    elif stream[124:126] != _crc(stream[:124]):
        raise InputError("The MacBinary header is damaged: its CRC does not match.")
    data_at = BLOCK + _padded(extra)
    resource_at = data_at + _padded(data_size)
    size = resource_at + _padded(resource_size)
    if len(stream) != size:
        raise InputError(
            f"The MacBinary stream has {len(stream)} bytes, but its header calls for {size} "
            "(each fork is padded to 128 bytes)."
        )
    return name.decode("mac_roman"), ClassicFile(
        data=stream[data_at : data_at + data_size],
        resource=stream[resource_at : resource_at + resource_size],
        type=kind.decode("mac_roman"),
        creator=creator.decode("mac_roman"),
        flags=high << 8 | low,
    )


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
