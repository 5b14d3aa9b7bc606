"""Pack classic files into a disk image: an Apple Partition Map with one HFS volume.

The same files give the same bytes, whatever their order and whenever they are packed. Everything lies on
2048-byte boundaries, so that the image also serves as a CD-ROM.
"""

import struct
from collections.abc import Iterable, Mapping
from pathlib import Path

from macrig.base.errors import InputError
from macrig.classic.files import MAX_ITEMS, MacFile
from macrig.disk.hfs.header import FIRST_ITEM_ID, ROOT_ID, ROOT_PARENT_ID
from macrig.disk.hfs.names import check_name, sort_key
from macrig.disk.hfs.writer import CD_SECTOR, Entry, Layout
from macrig.disk.image import SECTOR

LONGEST_VOLUME_NAME = 27
LARGEST_VOLUME = 2**31 - CD_SECTOR
_SMALLEST_VOLUME = 800 * 1024
_VOLUME_START = 64


def pack_disk(
    path: Path,
    name: str,
    files: Mapping[str, MacFile],
    *,
    folders: Iterable[str] = (),
    size: int | None = None,
    free: int = 0,
    blessed: str | None = None,
) -> None:
    """Write a sparse raw image whose volume is called `name` and is cleanly unmounted.

    Paths are relative to the volume and joined with `:`. `folders` is needed only for empty ones. `size` is
    the volume's, by default enough for the files and `free` more bytes. `blessed` names the System Folder.
    """
    check_name(name, name, LONGEST_VOLUME_NAME)
    by_path = _entries(name, files, [*folders, *([blessed] if blessed else [])])
    entries = list(by_path.values())
    if size is None:
        layout = _roomy_layout(entries, free)
    elif size % SECTOR or not _SMALLEST_VOLUME <= size <= LARGEST_VOLUME:
        raise InputError(f"An HFS volume is 800 KB to 2 GB, in whole 512-byte sectors; {size} bytes is not.")
    elif (layout := Layout(entries, size)).free_bytes < free:
        raise InputError(f"The files do not fit in a volume of {size} bytes. Give a larger size.")

    with path.open("wb") as image:
        image.write(_partition_map(layout.size // SECTOR))
        for offset, piece in layout.pieces(by_path[tuple(blessed.split(":"))].id if blessed else 0):
            image.seek(_VOLUME_START * SECTOR + offset)
            image.write(piece)


def _entries(name: str, files: Mapping[str, MacFile], folders: list[str]) -> dict[tuple[str, ...], Entry]:
    wanted = {tuple(path.split(":")) for path in (*files, *folders)}
    needed_as_folders = {names[:n] for names in wanted for n in range(1, len(names))}
    needed_as_folders |= {tuple(path.split(":")) for path in folders}
    if len(wanted | needed_as_folders) > MAX_ITEMS:
        raise InputError(f"A packed disk holds at most {MAX_ITEMS} files and folders. Split them up.")

    entries: dict[tuple[str, ...], Entry] = {(): Entry(ROOT_ID, ROOT_PARENT_ID, name)}
    taken = set()
    for item_id, names in enumerate(sorted(wanted | needed_as_folders), FIRST_ITEM_ID):
        path, parent = ":".join(names), entries[names[:-1]]
        check_name(names[-1], path)
        place = parent.id, sort_key(names[-1])
        if place in taken or (path in files and names in needed_as_folders):
            raise InputError(
                f"{path!r} clashes with another item; HFS ignores case in names. Rename one of them."
            )
        taken.add(place)
        entries[names] = Entry(item_id, parent.id, names[-1], files.get(path))
    return entries


def _roomy_layout(entries: list[Entry], free: int) -> Layout:
    """The smallest layout with `free` bytes to spare, and at least room for the Finder's desktop database."""
    content = sum(len(e.file.data) + len(e.file.resource) for e in entries if e.file)
    spare = max(free, _SMALLEST_VOLUME // 2 + content // 50)
    size = max(_SMALLEST_VOLUME, content + spare + -(content + spare) % CD_SECTOR)
    while True:
        layout = Layout(entries, min(size, LARGEST_VOLUME))
        if (lacking := spare - layout.free_bytes) <= 0:
            return layout
        if size >= LARGEST_VOLUME:
            remedy = "Ask for less free space, or split them up." if free else "Split them up."
            raise InputError(f"The files and the free space do not fit in an HFS volume of 2 GB. {remedy}")
        size += lacking + -lacking % CD_SECTOR + size // 100 // CD_SECTOR * CD_SECTOR


def _partition_map(volume_sectors: int) -> bytes:
    def entry(start: int, sectors: int, name: bytes, kind: bytes) -> bytes:
        valid_allocated_readable_writable = 0x37
        fields = (b"PM", 2, start, sectors, name, kind, 0, sectors, valid_allocated_readable_writable)
        return struct.pack(">2s2xIII32s32sIII", *fields).ljust(SECTOR, b"\0")

    descriptor = struct.pack(">2sHI", b"ER", SECTOR, _VOLUME_START + volume_sectors).ljust(SECTOR, b"\0")
    return (
        descriptor
        + entry(1, _VOLUME_START - 1, b"Apple", b"Apple_partition_map")
        + entry(_VOLUME_START, volume_sectors, b"MacOS", b"Apple_HFS")
    )
