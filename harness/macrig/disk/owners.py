"""Naming what a range of a disk belongs to: a fork of a file, or one of a volume's own structures."""

import contextlib
from collections.abc import Iterator

from macrig.disk.cut_volume import CutVolume
from macrig.disk.files import MAX_DEPTH
from macrig.disk.hfs.catalog import File
from macrig.disk.hfs.forks import Forks
from macrig.disk.hfs.header import HEADER_OFFSET, ROOT_ID, DamagedVolume, Fork
from macrig.disk.image import SECTOR

Span = tuple[int, int]
"""Where some bytes of a disk begin, and where they end."""
_OTHER_FILES = ("the attributes file", "the startup file")


def overlaps(one: Span, other: Span) -> bool:
    return one[0] < other[1] and other[0] < one[1]


def spans_of(forks: Forks, fork: Fork) -> list[Span]:
    """Return the places on the disk that a fork has been given, including any past its end."""
    header, runs = forks.header, fork.extents
    with contextlib.suppress(DamagedVolume):  # Its first runs are known even so.
        runs = forks.extents(fork)
    first, size = header.region.start + header.first_block_offset, header.block_size
    return [(first + start * size, first + (start + count) * size) for start, count in runs]


def owners(volume: CutVolume, span: Span) -> list[str]:
    """Name each thing on the volume that has some of `span`, such as `the data fork of "Macintosh HD:Note"`."""
    forks = Forks(volume.header)

    def has_some(place: Fork | Span) -> bool:
        spans = spans_of(forks, place) if isinstance(place, Fork) else [place]
        return any(overlaps(each, span) for each in spans)

    names = [f'{name} of "{volume.name}"' for name, place in _structures(volume) if has_some(place)]
    for file in (item for held in volume.catalog.inside.values() for item in held if isinstance(item, File)):
        for kind, fork in (("data", file.data), ("resource", file.resource)):
            if has_some(fork):
                names.append(f'the {kind} fork of "{_path(volume, file)}"')
    return names


def _structures(volume: CutVolume) -> Iterator[tuple[str, Fork | Span]]:
    header = volume.header
    start, end = header.region.start, header.region.start + header.region.size
    yield "the boot blocks", (start, start + HEADER_OFFSET)
    yield "the volume header", (start + HEADER_OFFSET, start + HEADER_OFFSET + SECTOR)
    yield "the spare volume header", (end - HEADER_OFFSET, end - SECTOR)
    if isinstance(bitmap := header.bitmap, Fork):
        yield "the bitmap", bitmap
    else:
        yield "the bitmap", (start + bitmap, start + header.first_block_offset)
    yield "the extents file", header.extents_file
    yield "the catalog", header.catalog_file
    yield from zip(_OTHER_FILES, header.other_files, strict=False)


def _path(volume: CutVolume, file: File) -> str:
    items = {item.id: item for held in volume.catalog.inside.values() for item in held}
    names, parent = [file.name], file.parent_id
    while parent != ROOT_ID and parent in items and len(names) < MAX_DEPTH:
        names.append(items[parent].name)
        parent = items[parent].parent_id
    return ":".join([volume.name if parent == ROOT_ID else "...", *reversed(names)])
