"""BinHex 4.0 (RFC 1741): one classic file as lines of text."""

import base64
import binascii
import re
import struct

from macrig.base.errors import InputError
from macrig.classic.files import MacFile

MAX_BYTES = 256 * 1024 * 1024
_DIGITS = b"!\"#$%&'()*+,-012345689@ABCDEFGHIJKLMNPQRSTUVXYZ[`abcdefhijklmpqr"
_BASE64 = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"
_START = re.compile(rb"(?:\A(?:\xef\xbb\xbf)?|[\r\n])[ \t]*\(This file must be converted[^\r\n]{0,80}\s+:")
_LONGEST_PREAMBLE = 65536
_RUN = b"\x90"
# After the name: version, type, creator, flags, fork lengths.
_HEADER = struct.Struct(">x4s4sHII")


def start_of(stream: bytes) -> re.Match[bytes] | None:
    """Find BinHex's opening line, which may follow the headers of a mail or a news article."""
    return _START.search(stream, 0, _LONGEST_PREAMBLE)


def encode(name: str, file: MacFile) -> bytes:
    own_name, file_type, creator = (text.encode("mac_roman") for text in (name, file.type, file.creator))
    fields = _HEADER.pack(file_type, creator, file.flags, len(file.data), len(file.resource))
    parts = bytes([len(own_name)]) + own_name + fields, file.data, file.resource
    packed = b"".join(part + _crc(part) for part in parts).replace(_RUN, _RUN + b"\0")
    text = b":" + base64.b64encode(packed).translate(bytes.maketrans(_BASE64, _DIGITS), b"=") + b":"
    lines = (text[at : at + 64] for at in range(0, len(text), 64))
    return b"\n".join([b"(This file must be converted with BinHex 4.0)", *lines, b""])


def decode(stream: bytes) -> tuple[str, MacFile]:
    """Read a BinHex stream, and return the file's name and the file."""
    start = start_of(stream)
    text, end, _ = stream[start.end() if start else stream.find(b":") + 1 :].partition(b":")
    text = text.translate(None, b" \t\r\n")
    if not end:
        raise InputError("The BinHex text is cut short: it has no closing colon.")
    if text.translate(None, _DIGITS):
        raise InputError("The BinHex text is damaged: it has characters that BinHex does not use.")
    digits = text.translate(bytes.maketrans(_DIGITS, _BASE64))
    packed = base64.b64decode(digits + b"A" * (-len(digits) % 4))

    head = _expanded(packed[:600], 300).ljust(300, b"\0")
    at = 1 + head[0] + _HEADER.size
    _checked(head, 0, at)
    file_type, creator, flags, data_size, resource_size = _HEADER.unpack_from(head, 1 + head[0])
    if data_size + resource_size > MAX_BYTES:
        raise InputError(f"The BinHex text holds more than the limit of {MAX_BYTES >> 20} MiB.")
    whole = _expanded(packed, at + data_size + resource_size + 6)
    data = _checked(whole, at + 2, data_size)
    resource = _checked(whole, at + data_size + 4, resource_size)
    codes = file_type.decode("mac_roman"), creator.decode("mac_roman")
    return head[1 : 1 + head[0]].decode("mac_roman"), MacFile(data, resource, *codes, flags)


def _expanded(packed: bytes, wanted: int) -> bytes:
    """Undo the run-length encoding, and return the first `wanted` bytes."""
    plain, at = bytearray(), 0
    while len(plain) < wanted and 0 <= (mark := packed.find(_RUN, at)) < len(packed) - 1:
        plain += packed[at:mark]
        count, at = packed[mark + 1], mark + 2
        plain += plain[-1:] * (count - 1) if count else _RUN
    return bytes(plain + packed[at:])[:wanted]


def _checked(stream: bytes, at: int, size: int) -> bytes:
    part = stream[at : at + size]
    if stream[at + size : at + size + 2] != _crc(part):
        raise InputError("The BinHex text is damaged or cut short: its CRC does not match.")
    return part


def _crc(part: bytes) -> bytes:
    return binascii.crc_hqx(part, 0).to_bytes(2)
