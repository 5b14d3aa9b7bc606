"""A classic file as each tool leaves it on this computer, laid out apart from macrig's own encoders."""

import binascii
import io
import struct
import zipfile

from macrig import ClassicFile
from macrig.classic import binhex

APP = ClassicFile(b"data\x90\n\r" * 40, bytes(range(256)) * 2 + b"end", "APPL", "Demo", 0x2000)
_EMPTY_MAP = struct.pack(">IIII", 256, 256, 0, 30)
BLANK_FORK = (_EMPTY_MAP + b"This resource fork intentionally left blank").ljust(
    256, b"\0"
) + _EMPTY_MAP.ljust(30, b"\0")


def codes(file):
    return (file.type + file.creator).encode("mac_roman")


def finder_info(file):
    return (codes(file) + file.flags.to_bytes(2)).ljust(32, b"\0")


def apple_file(magic, parts, order=">"):
    """Laid out from RFC 1740, apart from macrig's encoder."""
    at, table = 26 + 12 * len(parts), b""
    for kind, content in parts.items():
        table += struct.pack(f"{order}III", kind, at, len(content))
        at += len(content)
    return (
        struct.pack(f"{order}II16sH", magic, 0x20000, b"Mac OS X", len(parts))
        + table
        + b"".join(parts.values())
    )


def double(file):
    return apple_file(0x51607, {9: finder_info(file) + b"ATTR and more", 2: file.resource})


def single(name, file):
    return apple_file(0x51600, {3: name, 9: finder_info(file), 2: file.resource, 1: file.data})


def macbinary(name, file, versions=b"\x81\x81", crc=True, mark=b"", comment=b""):
    header = struct.pack(
        ">x64p8sB9xII8x",
        name.encode("mac_roman"),
        codes(file),
        file.flags >> 8,
        len(file.data),
        len(file.resource),
    )
    header += struct.pack(
        ">HB4s16x2s", len(comment), file.flags & 0xFF if any(versions) else 0, mark, versions
    )
    header += binascii.crc_hqx(header, 0).to_bytes(2) if crc else b""
    return b"".join(part + bytes(-len(part) % 128) for part in (header, file.data, file.resource, comment))


def zipped(files):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return stream.getvalue()


def stuffed(files):
    """A StuffIt 1.5 archive with no compression. A dictionary is a folder."""

    def crc(data):
        value = 0
        for byte in data:
            value ^= byte
            for _ in range(8):
                value = value >> 1 ^ 0xA001 * (value & 1)
        return value

    def entry(name, file, method=0):
        sizes = 2 * (len(file.resource), len(file.data))
        fields = (
            name.encode("mac_roman"),
            codes(file),
            file.flags,
            *sizes,
            crc(file.resource),
            crc(file.data),
        )
        header = struct.pack(">BB64p8sH8x4IHH6x", method, method, *fields)
        return header + crc(header).to_bytes(2) + file.resource + file.data

    def entries(folder):
        for name, item in folder.items():
            if isinstance(item, dict):
                yield from (
                    entry(name, ClassicFile(b""), 32),
                    *entries(item),
                    entry(name, ClassicFile(b""), 33),
                )
            else:
                yield entry(name, item)

    body = b"".join(entries(files))
    return struct.pack(">4sHI4sB7x", b"SIT!", len(files), 22 + len(body), b"rLau", 1) + body


# Each gives the plain files that hold a classic one. The first is the one that a user would name.
FORMS = {
    "MacBinary I": lambda name, file: {"a.bin": macbinary(name, file, b"\0\0", crc=False)},
    "MacBinary II": lambda name, file: {"download": macbinary(name, file) + b"\x1a" * 128},
    "MacBinary III": lambda name, file: {
        "a.bin": macbinary(name, file, b"\x82\x81", mark=b"mBIN", comment=b"Hi")
    },
    "Retro68": lambda name, file: {"a.macbinary": macbinary(name, file, b"\0\0")},
    "AppleSingle": lambda name, file: {"a.as": single(name.encode("mac_roman"), file)},
    "AppleSingle from macOS": lambda name, file: {"a.as": single(name.encode(), file)},
    "AppleSingle from Intel": lambda name, file: {
        "a.as": apple_file(
            0x51600, {3: name.encode(), 9: finder_info(file), 2: file.resource, 1: file.data}, "<"
        )
    },
    "BinHex": lambda name, file: {
        "a.hqx": b"From: me\r\n\r\n" + binhex.encode(name, file).replace(b"\n", b"\r\n")
    },
    "downloaded": lambda name, file: {
        "a.bin": macbinary(name, file),
        "._a.bin": apple_file(0x51607, {9: bytes(32), 2: BLANK_FORK}),
    },
    "._X": lambda name, file: {name: file.data, f"._{name}": double(file)},
    "%X": lambda name, file: {name: file.data, f"%{name}": double(file)},
    "X.rsrc": lambda name, file: {f"{name}.rsrc": double(file), name: file.data},
    ".AppleDouble": lambda name, file: {name: file.data, f".AppleDouble/{name}": double(file)},
    "__MACOSX": lambda name, file: {name: file.data, f"__MACOSX/._{name}": double(file)},
    "CAP": lambda name, file: {
        name: file.data,
        f".resource/{name}": file.resource,
        f".finderinfo/{name}": finder_info(file),
    },
    "DAVE": lambda name, file: {name: file.data, f"resource.frk/{name}": double(file)},
    ".finf": lambda name, file: {
        name: file.data,
        f".rsrc/{name}": file.resource,
        f".finf/{name}": finder_info(file),
    },
}


def folder_of(folder, files):
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)
    return folder
