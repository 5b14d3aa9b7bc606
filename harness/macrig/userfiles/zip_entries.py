"""The name and the Finder info of a zip entry, which each classic Mac zip program stores in its own way.

The layouts are those of Info-ZIP's `extrafld.txt`.
"""

import struct
import zipfile
import zlib
from typing import NamedTuple

from macrig.classic.names import decoded
from macrig.classic.slices import Stream

_OLD_INFO_ZIP, _MACZIP, _SMARTZIP, _ZIPIT_MACBINARY, _ZIPIT = 0x07C8, 0x334D, 0x4D63, 0x2605, 0x2705
_MAC_FIELDS = {_OLD_INFO_ZIP, _MACZIP, _SMARTZIP, _ZIPIT_MACBINARY, _ZIPIT, 0x2805}
_SIGNATURES = {_OLD_INFO_ZIP: b"JLEE", _SMARTZIP: b"dZip", _ZIPIT: b"ZPIT"}
_UNICODE_PATH = 0x7075
_UTF8_NAME = 1 << 11
# FAT, OS/2, NTFS by PKWARE's number and by Info-ZIP's, and VFAT.
_DOS_SYSTEMS = (0, 6, 10, 11, 14)
_MACZIP_FORKS = "XtraStuf.mac/"
_IS_DATA_FORK, _IS_UNCOMPRESSED = 1, 4
_LOCAL_HEADER = struct.Struct("<26xHH")


class EntryFacts(NamedTuple):
    path: str
    """The path of the file that the entry is a fork of. A folder's ends in a slash."""
    is_resource_fork: bool = False
    finder_info: bytes = b""


def facts_of(entry: zipfile.ZipInfo, archive: Stream) -> EntryFacts:
    """Describe an entry of an archive that was opened as Latin-1. Damage raises `struct.error` or `zlib.error`."""
    # The directory may have only a short form of a field, or none.
    name_size, extra_size = _LOCAL_HEADER.unpack(archive[entry.header_offset : entry.header_offset + 30])
    at = entry.header_offset + _LOCAL_HEADER.size + name_size
    fields = _fields(entry.extra) | _fields(archive[at : at + extra_size])
    path = _path(entry, fields)
    if path.endswith("/"):
        return EntryFacts(path.removeprefix(_MACZIP_FORKS) or "/")
    if field := fields.get(_MACZIP):
        bits, codes = struct.unpack_from("<4xH8s", field)
        is_resource_fork = not bits & _IS_DATA_FORK
        path = path.removeprefix(_MACZIP_FORKS) if is_resource_fork else path
        return EntryFacts(path, is_resource_fork, codes + _maczip_flags(field[14:], bits))
    for tag, signature in _SIGNATURES.items():
        if not (field := fields.get(tag, b"")).startswith(signature):
            continue
        if tag != _OLD_INFO_ZIP:
            return EntryFacts(path, False, field[4:14])
        is_resource_fork = not struct.unpack_from(">I", field, 28)[0] & _IS_DATA_FORK
        return EntryFacts(path.removesuffix("r" if is_resource_fork else "d"), is_resource_fork, field[4:14])
    return EntryFacts(path)


def _fields(extra: bytes) -> dict[int, bytes]:
    fields, at = {}, 0
    while at + 4 <= len(extra):
        tag, size = struct.unpack_from("<HH", extra, at)
        fields[tag], at = extra[at + 4 : at + 4 + size], at + 4 + size
    return fields


def _path(entry: zipfile.ZipInfo, fields: dict[int, bytes]) -> str:
    name = entry.orig_filename.encode("utf-8" if entry.flag_bits & _UTF8_NAME else "latin-1")
    # The field's checksum no longer matches if a program that does not know it has renamed the entry.
    if (field := fields.get(_UNICODE_PATH, b"")).startswith(struct.pack("<BI", 1, zlib.crc32(name))):
        name = field[5:] or name
    # Many programs write UTF-8 without saying so. Otherwise the encoding is that of the entry's system.
    if entry.create_system not in _DOS_SYSTEMS or _MAC_FIELDS & fields.keys():
        return decoded(name)
    try:
        name.decode()
    except UnicodeDecodeError:
        name = name.decode("cp437").encode()
    return decoded(name).replace("\\", "/")


def _maczip_flags(attributes: bytes, bits: int) -> bytes:
    """Return the Finder flags, which begin MacZip's little-endian attributes."""
    if attributes and not bits & _IS_UNCOMPRESSED:
        method, attributes = struct.unpack_from("<H", attributes)[0], attributes[6:]
        if method != zipfile.ZIP_STORED:
            attributes = zlib.decompressobj(-zlib.MAX_WBITS).decompress(attributes, 2)
    return attributes[:2][::-1]
