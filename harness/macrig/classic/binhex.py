"""BinHex 4.0 (RFC 1741): one classic file as lines of text."""

import base64
import binascii
import re
import struct
from collections.abc import Iterable, Iterator

from macrig.base.errors import InputError
from macrig.classic.files import MacFile
from macrig.classic.slices import Stream, chunks_of, joined

MAX_BYTES = 256 * 1024 * 1024
_DIGITS = b"!\"#$%&'()*+,-012345689@ABCDEFGHIJKLMNPQRSTUVXYZ[`abcdefhijklmpqr"
_BASE64 = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"
_START = re.compile(rb"(?:\A(?:\xef\xbb\xbf)?|[\r\n])[ \t]*\(This file must be converted[^\r\n]{0,80}\s+:")
_LONGEST_PREAMBLE = 65536
_RUN = b"\x90"
# After the name: version, type, creator, flags, fork lengths.
_HEADER = struct.Struct(">x4s4sHII")


class NotSupported(InputError):
    """The text is not damaged, so another copy of it would be refused too."""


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


def decode(stream: Stream) -> tuple[str, MacFile]:
    """Read a BinHex stream, and return the file's name and the file. Only the forks are ever whole in memory."""
    packed = _packed(stream)
    plain, rest = _expanded(packed), b""

    def pieces(size: int) -> Iterator[bytes]:
        nonlocal rest
        while size:
            if not rest and not (rest := next(plain, b"")):
                raise InputError("The BinHex text is cut short: it ends before its forks do.")
            piece, rest = rest[:size], rest[size:]
            size -= len(piece)
            yield piece

    def checked(part: bytes) -> bytes:
        if joined(pieces(2)) != _crc(part):
            raise InputError("The BinHex text is damaged or cut short: its CRC does not match.")
        return part

    name_size = joined(pieces(1))
    head = checked(name_size + joined(pieces(name_size[0] + _HEADER.size)))
    file_type, creator, flags, data_size, resource_size = _HEADER.unpack_from(head, 1 + head[0])
    if data_size + resource_size > MAX_BYTES:
        raise NotSupported(f"The BinHex text holds more than the limit of {MAX_BYTES >> 20} MiB.")
    data, resource = (checked(joined(pieces(size))) for size in (data_size, resource_size))
    for _ in packed:  # The end of the text is checked too.
        pass
    codes = file_type.decode("mac_roman"), creator.decode("mac_roman")
    return head[1 : 1 + head[0]].decode("mac_roman"), MacFile(data, resource, *codes, flags)


def _packed(stream: Stream) -> Iterator[bytes]:
    """Yield the bytes that the digits between the two colons stand for."""
    start = start_of(head := stream[:_LONGEST_PREAMBLE])
    at, digits = start.end() if start else head.find(b":") + 1, b""
    for chunk in chunks_of(stream, at):
        text, end, _ = chunk.partition(b":")
        at += len(text)
        digits += text.translate(None, b" \t\r\n")
        if digits.translate(None, _DIGITS):
            raise InputError("The BinHex text is damaged: it has characters that BinHex does not use.")
        if end:
            digits += _DIGITS[:1] * (-len(digits) % 4)
        whole = len(digits) // 4 * 4
        yield base64.b64decode(digits[:whole].translate(bytes.maketrans(_DIGITS, _BASE64)))
        digits = digits[whole:]
        if end:
            if start_of(stream[at : at + _LONGEST_PREAMBLE]):
                raise NotSupported("The BinHex text holds several files. Save each in a file of its own.")
            return
    raise InputError("The BinHex text is cut short: it has no closing colon.")


def _expanded(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Undo the run-length encoding. A run may begin in one chunk and end in the next. No result is empty."""
    last, unfinished = b"", b""
    for chunk in chunks:
        packed, plain, at = unfinished + chunk, bytearray(last), 0
        while 0 <= (mark := packed.find(_RUN, at)) < len(packed) - 1:
            plain += packed[at:mark]
            count, at = packed[mark + 1], mark + 2
            plain += plain[-1:] * (count - 1) if count else _RUN
        unfinished = _RUN if mark >= 0 else b""
        plain += packed[at : len(packed) - len(unfinished)]
        if new := bytes(plain[len(last) :]):
            yield new
            last = new[-1:]


def _crc(part: bytes) -> bytes:
    return binascii.crc_hqx(part, 0).to_bytes(2)
