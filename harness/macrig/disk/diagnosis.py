"""Why a file cannot be read as a Mac disk: what it really is, and a remedy. The content tells, never the suffix."""

import shlex
import struct
from itertools import count
from pathlib import Path
from typing import NamedTuple

from macrig.classic import appledouble, binhex, macbinary
from macrig.classic.containers import HEAD_BYTES, container_of
from macrig.disk.chain import inspect_file
from macrig.disk.image import SECTOR, Region

_CONVERT = "Convert it: qemu-img convert -f {format} -O qcow2 {path} {out}.qcow2"
_UNAR = "Unpack it, and use the disk image inside: unar -k skip {path}"
_SLICE = "tail -c +{start} {path} | head -c {size} > {out}.img"
# Offset, mark, container, what it is, remedy.
_FOREIGN = (
    (0, b"KDMV", "vmdk", "a VMware disk", _CONVERT),
    (64, b"\x7f\x10\xda\xbe", "vdi", "a VirtualBox disk", _CONVERT),
    (0, b"conectix", "vpc", "a Virtual PC disk", _CONVERT),
    (0, b"vhdxfile", "vhdx", "a Hyper-V disk", _CONVERT),
    (
        0,
        b"sprs",
        "sparseimage",
        "a macOS sparse image (.sparseimage)",
        "Convert it on a Mac: hdiutil convert {path} -format UDTO -o {out}",
    ),
    (
        0,
        b"\0" + b"\xff" * 10 + b"\0",
        "bin/cue",
        "a CD with 2352-byte sectors",
        "Make an ISO of it with bchunk.",
    ),
    (0, b"\x1f\x8b\x08", "gzip", "compressed with gzip", "Unpack it: gzip -dc < {path} > {out}.img"),
    (0, b"BZh", "bzip2", "compressed with bzip2", "Unpack it: bzip2 -dc < {path} > {out}.img"),
    (0, b"\xfd7zXZ", "xz", "compressed with xz", "Unpack it: xz -dc < {path} > {out}.img"),
    (0, b"\x28\xb5\x2f\xfd", "zstd", "compressed with zstd", "Unpack it: zstd -dc < {path} > {out}.img"),
    (0, b"7z\xbc\xaf", "7z", "a 7-Zip archive", _UNAR),
    (257, b"ustar", "tar", "a tar archive", "Unpack it, and use the disk image inside: tar -xf {path}"),
    (0, appledouble.SINGLE_MAGIC, "applesingle", "an AppleSingle file", _UNAR),
    (
        1024,
        b"\xd2\xd7",
        "mfs",
        "an MFS floppy, which Mac OS 9 cannot mount",
        "Copy its files to an HFS disk.",
    ),
)
_MOST_GUID_ENTRIES = 128


class Diagnosis(NamedTuple):
    container: str
    cause: str
    """A sentence that names the file and its kind, then the remedy."""


def diagnose(path: Path, disk: Region) -> Diagnosis | None:
    """Say what a file with no volume in it really is, or return None if its kind is not recognised."""
    is_raw = inspect_file(path.absolute()).format == "raw" and not disk.start
    if is_raw and (dmg := diagnose_dmg(path, disk)):
        return dmg
    if kind := (_foreign_file(disk) if is_raw else None) or _foreign_map(disk, is_raw):
        return _filled(path, *kind)
    return None


def diagnose_dmg(path: Path, disk: Region) -> Diagnosis | None:
    """Recognise a macOS disk image by the mark at its end. Its start can look like an ordinary disk."""
    if disk.holds(disk.size - SECTOR, b"koly"):
        return _filled(path, "dmg", "a macOS disk image (.dmg)", _CONVERT)
    return None


def diagnose_diskcopy(path: Path, disk: Region) -> Diagnosis:
    remedy = f"Take out its sectors: {_slice(disk.start, disk.size)}"
    return _filled(path, "diskcopy42", "a DiskCopy 4.2 image, which QEMU cannot attach", remedy)


def _filled(path: Path, container: str, what: str, remedy: str) -> Diagnosis:
    # A remedy must not write over any file, least of all the one that it reads.
    names = ("disk" if number == 1 else f"disk-{number}" for number in count(1))
    out = next(
        n for n in names if not any(Path(n + end).exists() for end in (".img", ".qcow2", ".cdr", ".raw"))
    )
    quoted = shlex.quote(f"./{path}" if str(path).startswith("-") else str(path))
    return Diagnosis(container, f"{path} is {what}. {remedy.format(format=container, path=quoted, out=out)}")


def _slice(start: int, size: int, path: str = "{path}") -> str:
    return _SLICE.format(start=start + 1, size=size, path=path, out="{out}")


def _foreign_file(disk: Region) -> tuple[str, str, str] | None:
    head = disk.read(0, min(disk.size, HEAD_BYTES))
    if (archive := container_of(head)) and archive.format != "disk":
        return archive.format, archive.what, _UNAR
    if place := macbinary.data_fork_place(head, disk.size):
        return "macbinary", "a MacBinary file", f"Unpack it: {_slice(*place)}"
    if binhex.start_of(head):
        return "binhex", "a BinHex file", _UNAR
    return next((kind[2:] for kind in _FOREIGN if disk.holds(*kind[:2])), None)


def _foreign_map(disk: Region, is_raw: bool) -> tuple[str, str, str] | None:
    if disk.holds(SECTOR, b"EFI PART") and disk.size >= (2 + _MOST_GUID_ENTRIES) * SECTOR:
        container, what = "gpt", "a GUID partition map"
        entries = struct.iter_unpack("<32xQQ80x", disk.read(2 * SECTOR, 128 * _MOST_GUID_ENTRIES))
        places = [(first, last + 1 - first) for first, last in entries if first]
    elif disk.holds(510, b"\x55\xaa") and not disk.holds(0, b"ER"):
        container, what = "mbr", "an MBR partition map"
        entries = struct.iter_unpack("<B3xB3xII", disk.read(446, 64))
        places = [(first, size) for status, kind, first, size in entries if kind and status in (0, 0x80)]
    else:
        return None
    if not places:
        return None
    remedy = "To boot from its files, copy them to a disk that Drive Setup has initialised."
    for first, size in places:
        if any(disk.holds(first * SECTOR + 1024, mark) for mark in (b"BD", b"H+", b"HX")):
            flatten, source = (
                ("", "{path}") if is_raw else ("qemu-img convert -O raw {path} {out}.raw && ", "{out}.raw")
            )
            command = flatten + _slice(first * SECTOR, size * SECTOR, source)
            remedy += f" To read or attach its HFS volume, take that out: {command}"
            break
    return container, f"a disk with {what}, and mac99 needs an Apple Partition Map", remedy
