"""The deep check: do a volume's catalog, extents and bitmap agree with each other?"""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise

from macrig.disk.chain import UnreadableImage
from macrig.disk.hfs.catalog import File, Folder, Record, Thread, read_records
from macrig.disk.hfs.forks import Forks
from macrig.disk.hfs.header import ROOT_ID, ROOT_PARENT_ID, DamagedVolume, Fork, Header

MAX_BLOCKS = 2**28
# Sorting any other character would need Apple's tables.
_PLAIN_NAME = re.compile(r"[ -_a-~]*")


def audit(header: Header) -> None:
    """Check a volume's structures, and raise `DamagedVolume` for the first thing that is wrong."""
    if header.block_count > MAX_BLOCKS:
        raise UnreadableImage(f"it has more than {MAX_BLOCKS} blocks, the limit of the deep check")
    forks = Forks(header)
    catalog = forks.load_tree("catalog", header.catalog_file)
    for tree in (forks.extents_tree, catalog):
        tree.check_structure()
    for _ in forks.extents_tree.records():
        pass
    records = list(read_records(catalog, header.is_plus))
    items = [record for record in records if not isinstance(record, Thread)]
    _check_order(records, header, catalog.keys_keep_case)
    _check_hierarchy(items)
    _check_threads(items, [record for record in records if isinstance(record, Thread)])
    _check_counts(items, header)
    _check_blocks([item for item in items if isinstance(item, File)], forks)


def _check_order(records: list[Record], header: Header, keeps_case: bool) -> None:
    fold = str if keeps_case and header.format == "hfsx" else str.lower if header.is_plus else str.upper
    keys = [(r.id, "") if isinstance(r, Thread) else (r.parent_id, r.name) for r in records]
    for (folder, name), (next_folder, next_name) in pairwise(keys):
        comparable = folder == next_folder and _PLAIN_NAME.fullmatch(name + next_name)
        if folder > next_folder or (comparable and fold(name) >= fold(next_name)):
            raise DamagedVolume(f"its catalog is out of order at {next_name or next_folder!r}")


def _check_hierarchy(items: list[Folder | File]) -> None:
    if len({item.id for item in items}) != len(items):
        raise DamagedVolume("two items in its catalog have the same ID")
    inside: dict[int, list[Folder | File]] = {}
    for item in items:
        inside.setdefault(item.parent_id, []).append(item)
    waiting = inside.pop(ROOT_PARENT_ID, [])
    if [(type(item), item.id) for item in waiting] != [(Folder, ROOT_ID)]:
        raise DamagedVolume("its catalog has no root folder")
    while waiting:
        if isinstance(item := waiting.pop(), Folder):
            children = inside.pop(item.id, [])
            if len(children) != item.item_count:
                raise DamagedVolume(
                    f"the folder {item.name!r} holds {len(children)} items and should hold {item.item_count}"
                )
            waiting += children
    for strays in inside.values():
        raise DamagedVolume(f"{strays[0].name!r} is in no folder that can be reached")


def _check_threads(items: list[Folder | File], threads: list[Thread]) -> None:
    by_id = {thread.id: thread for thread in threads}
    for item in items:
        thread = by_id.pop(item.id, None)
        if thread is None and isinstance(item, File) and not item.has_thread:
            continue
        # Mac OS 9.2.2 can leave a name that is slightly off, and Apple's fsck_hfs accepts any.
        if thread:
            thread = thread._replace(name=item.name)
        if thread != Thread(item.parent_id, item.name, item.id, isinstance(item, Folder)):
            raise DamagedVolume(f"the thread record of {item.name!r} is missing or wrong")
    for thread in by_id.values():
        raise DamagedVolume(f"its catalog has a thread record for {thread.name!r}, which is gone")


def _check_counts(items: list[Folder | File], header: Header) -> None:
    kinds = Counter(map(type, items))
    files, folders = kinds[File], kinds[Folder] - 1
    if (files, folders) != (header.file_count, header.folder_count):
        raise DamagedVolume(
            f"it holds {files} files and {folders} folders, "
            f"and its header counts {header.file_count} and {header.folder_count}"
        )
    if max(item.id for item in items) >= header.next_id and not header.reuses_ids:
        raise DamagedVolume("the ID that it would give to its next item is taken")


def _check_blocks(files: list[File], forks: Forks) -> None:
    header, bitmap = forks.header, read_bitmap(forks)
    runs = sorted((*run, owner) for owner, fork in _owners(files, header) for run in forks.extents(fork))
    for (start, count, owner), (next_start, _, next_owner) in pairwise(runs):
        if start + count > next_start:
            raise DamagedVolume(f"{owner} and {next_owner} share block {next_start}")
    for start, count, owner in runs:
        if _marked(bitmap, start, count) != count:
            raise DamagedVolume(f"its bitmap marks blocks of {owner} as free")
    free = header.block_count - _marked(bitmap, 0, header.block_count)
    if free != header.free_blocks:
        raise DamagedVolume(f"its bitmap has {free} free blocks, and its header counts {header.free_blocks}")


def _owners(files: list[File], header: Header) -> Iterator[tuple[str, Fork]]:
    yield "the extents file", header.extents_file
    yield "the catalog", header.catalog_file
    for fork in (header.bitmap, *header.other_files):
        if isinstance(fork, Fork):
            yield f"file number {fork.file_id}", fork
    for file in files:
        yield repr(file.name), file.data
        yield repr(file.name), file.resource


def read_bitmap(forks: Forks) -> bytes:
    header = forks.header
    size = (header.block_count + 7) // 8
    if isinstance(header.bitmap, Fork):
        place = forks.open(header.bitmap)
    else:
        place = header.region.part(header.bitmap, header.first_block_offset - header.bitmap)
    if place.size < size:
        raise DamagedVolume("its bitmap is too small for the volume")
    return place.read(0, size)


def _marked(bitmap: bytes, start: int, count: int) -> int:
    end = start + count
    bits = int.from_bytes(bitmap[start // 8 : (end + 7) // 8]) >> -end % 8
    return (bits & (1 << count) - 1).bit_count()
