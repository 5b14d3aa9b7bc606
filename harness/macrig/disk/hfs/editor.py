"""Working out, in memory, which bytes of an existing volume must change to add files to it.

Both B-trees are packed afresh from their records. The audit reads all of them anyway, and no code has to split a node.
"""

import itertools
import struct
from collections.abc import Iterator
from contextlib import contextmanager

from macrig.base.errors import InputError
from macrig.classic import macbinary
from macrig.classic.files import MacFile
from macrig.disk.hfs.audit import read_bitmap
from macrig.disk.hfs.btree import BTree
from macrig.disk.hfs.btree_writer import PackedTree, Records
from macrig.disk.hfs.catalog import File, Folder
from macrig.disk.hfs.catalog_editor import CatalogEditor
from macrig.disk.hfs.forks import Forks
from macrig.disk.hfs.formats import Format, Hfs, HfsPlus, blocks_in
from macrig.disk.hfs.free_space import FreeSpace
from macrig.disk.hfs.header import DATA, HEADER_OFFSET, RESOURCE, DamagedVolume, Extents, Fork, Header
from macrig.disk.hfs.writability import require_writable
from macrig.disk.image import SECTOR, Region

Write = tuple[int, bytes | memoryview]
"""An offset on the disk, and what belongs there."""

# A fork's last block is filled with zeros, but only this far, since an HFS block can be a megabyte.
_MOST_PADDING = 4096
_INVISIBLE = 0x4000
_MOST_SMALL_FILLERS = 8


class VolumeFull(InputError):
    """The files, with the records that describe them, do not fit on the volume."""


class VolumeEditor:
    """Collects changes to one volume, and writes nothing itself.

    Paths are from the top of the volume, with `:` between names. As on the Mac, case does not matter.
    """

    def __init__(self, header: Header, name: str) -> None:
        self.name, self._header, self._forks = name, header, Forks(header)
        self._format: Format = HfsPlus() if header.is_plus else Hfs()
        self._sector = bytearray(header.region.read(HEADER_OFFSET, SECTOR))
        # One second after the volume's last change: newer than what is there, and the same on every run.
        date = min(struct.unpack_from(">I", self._sector, self._format.modified_at)[0] + 1, 2**32 - 1)
        struct.pack_into(">I", self._sector, self._format.modified_at, date)
        with self._naming_damage():
            require_writable(header, name)
            self._old_catalog = self._forks.load_tree("catalog", header.catalog_file)
            self._catalog = CatalogEditor(self._old_catalog, header, self._format, date)
            self._overflow = dict(self._forks.overflow)
            self._old_bitmap = read_bitmap(self._forks)
            self._space = FreeSpace(self._old_bitmap, header.block_count, header.free_blocks)
            self._require_headers_in_use()
        self._files: dict[int, tuple[bytearray, MacFile]] = {}
        self._fillers: list[int] = []
        self._blocks_to_leave = 0

    def find(self, path: str) -> File | Folder | None:
        """Return the item at `path`. A file that was just put there does not have its new forks yet."""
        with self._naming_damage():
            return self._catalog.find(path)

    def make_folder(self, path: str) -> int:
        """Make a folder, and those above it, unless it is there. Return its ID."""
        with self._naming_damage():
            return self._catalog.make_folder(path).id

    def put(self, path: str, file: MacFile) -> int:
        """Add a file or replace the one at `path`, making any folders above it. Return its ID."""
        macbinary.check("-", file)
        block_size = self._header.block_size
        if max(len(file.data), len(file.resource)) > self._format.largest_fork // block_size * block_size:
            raise InputError(f"{path!r} is too large for HFS, where a fork is under 2 GB.")
        with self._naming_damage():
            old, record = self._catalog.put_file(path, file)
            for fork in () if old.id in self._files else (old.data, old.resource):
                extents = self._remove_extents(fork)
                if blocks_in(extents) * block_size != self._format.bytes_held(record, fork.kind, block_size):
                    raise DamagedVolume(f"the extents of {path!r} do not add up to its size")
                self._space.release(extents)
        self._files[old.id] = record, file
        return old.id

    def fill(self, name: str, free: int) -> None:
        """Add invisible files that leave `free` bytes, rounded down to whole blocks. Their contents are not written."""
        block_size, runs = self._header.block_size, self._space.run_lengths
        if free // block_size > self._space.free_blocks:
            has = self._space.free_blocks * block_size // 1024
            raise InputError(f'"{self.name}" has only {has:,} KB free. Ask for less, or use a larger disk.')
        self._blocks_to_leave = free // block_size
        # A few more files than their size needs spare most volumes from records in the extents file.
        count = -(-sum(runs) // self._largest_filler) + min(len(runs) // 3, _MOST_SMALL_FILLERS)
        count += self._must_fill_last_block
        names = (f"{name} {number}" if number > 1 else name for number in itertools.count(1))
        for path in itertools.islice((path for path in names if not self.find(path)), count):
            self._fillers.append(self.put(path, MacFile(b"", b"", "BINA", "MRig", _INVISIBLE)))

    @property
    def _largest_filler(self) -> int:
        """In blocks. Much of Mac OS 9 cannot describe a fork of 2 GB, even on HFS+."""
        return Hfs.largest_fork // self._header.block_size

    @property
    def _must_fill_last_block(self) -> bool:
        return not self._blocks_to_leave and self._space.free_blocks > self._space.available_blocks

    def _place_fillers(self) -> Iterator[tuple[Fork, bytes]]:
        space, block_size, fillers = self._space, self._header.block_size, [*self._fillers]

        def placed(file_id: int, count: int, extents: Extents) -> tuple[Fork, bytes]:
            fork = Fork(file_id, DATA, count * block_size, extents)
            self._format.set_fork(self._files[file_id][0], fork, block_size)
            return fork, b""

        if self._must_fill_last_block:
            yield placed(fillers.pop(), 1, space.take_last())
        # The room that is left is set aside first, so that it is in as few pieces as can be.
        uncounted = space.free_blocks - space.available_blocks
        kept = space.take(min(max(self._blocks_to_leave - uncounted, 0), space.available_blocks))
        for later, file_id in reversed(list(enumerate(fillers))):
            least = space.available_blocks - later * self._largest_filler
            count = min(max(sum(space.run_lengths[:3]), least), self._largest_filler)
            yield placed(file_id, count, space.take(count) or ())
        space.release(kept or ())

    def finish(self) -> list[Write]:
        """Find room for everything, and return what to write. Raise `VolumeFull` if it does not fit. Call it once."""
        header, format = self._header, self._format
        with self._naming_damage():
            totals = self._catalog.totals()
            catalog_file = self._whole(header.catalog_file, self._remove_extents(header.catalog_file))
        # The catalog's size does not depend on where the forks lie, so it can take its room first.
        catalog_file = self._with_room(catalog_file, self._packed(self._old_catalog, self._catalog.records()))
        extents_file = self._whole(header.extents_file, header.extents_file.extents)
        while True:
            placed = [*self._place_forks(), *(self._place_fillers() if self._fillers else ())]
            forks = [catalog_file, *(fork for fork, _ in placed)]
            extents_tree = self._packed(self._forks.extents_tree, self._overflow_records(forks))
            if _fits(extents_tree, extents_file):
                break
            # The extents file cannot describe itself, so it needs the longest free runs more than the forks do.
            for fork, _ in placed:
                self._space.release(fork.extents)
            extents_file = self._with_room(extents_file, extents_tree, format.extents_per_record)

        catalog = self._packed(self._old_catalog, self._catalog.records())
        format.update_header(self._sector, totals, self._space.free_blocks, extents_file, catalog_file)
        return [
            *(write for fork, content in placed for write in self._fork_writes(fork, content)),
            *self._tree_writes(extents_file, extents_tree, header.extents_file, self._forks.extents_tree),
            *self._tree_writes(catalog_file, catalog, header.catalog_file, self._old_catalog),
            *self._bitmap_writes(),
            *(
                (header.region.start + at, bytes(self._sector))
                for at in (self._alternate_offset(), HEADER_OFFSET)
            ),
        ]

    def _remove_extents(self, fork: Fork) -> Extents:
        """Drop a fork's records from the extents file, and return all of its runs, even those past its end."""
        extents = list(fork.extents)
        blocks = blocks_in(fork.extents)
        while more := self._overflow.pop((fork.file_id, fork.kind, blocks), None):
            extents += more
            blocks += blocks_in(more)
        self._forks.extents(fork._replace(extents=tuple(extents)))  # Raises if any lies outside the volume.
        return tuple(extents)

    def _place_forks(self) -> Iterator[tuple[Fork, bytes]]:
        """Give each new fork its blocks, the largest first, and note them in its file's record."""
        block_size = self._header.block_size
        wanted = [
            (file_id, kind, content, record)
            for file_id, (record, file) in self._files.items()
            for kind, content in ((DATA, file.data), (RESOURCE, file.resource))
        ]
        wanted.sort(key=lambda fork: -len(fork[2]))
        if (left := self._bytes_left_after_forks()) < 0:
            raise self._full(f"it needs {-(left // 1024):,} KB more")
        for file_id, kind, content, record in wanted:
            fork = Fork(file_id, kind, len(content), self._space.take(-(-len(content) // block_size)) or ())
            self._format.set_fork(record, fork, block_size)
            yield fork, content

    def _bytes_left_after_forks(self) -> int:
        block_size = self._header.block_size
        sizes = (len(fork) for _, file in self._files.values() for fork in (file.data, file.resource))
        return self._space.available_blocks * block_size - sum(size + -size % block_size for size in sizes)

    def _overflow_records(self, new_forks: list[Fork]) -> Records:
        format, overflow = self._format, dict(self._overflow)
        step = format.extents_per_record
        for fork in new_forks:
            block = 0
            for at in range(step, len(fork.extents), step):
                block += blocks_in(fork.extents[at - step : at])
                overflow[fork.file_id, fork.kind, block] = fork.extents[at : at + step]
        return [
            (format.extent_key(*key), format.extent_record(runs)) for key, runs in sorted(overflow.items())
        ]

    def _packed(self, old: BTree, records: Records) -> PackedTree:
        return PackedTree(records, old.head, self._header.is_plus)

    def _whole(self, tree_file: Fork, extents: Extents) -> Fork:
        return tree_file._replace(size=blocks_in(extents) * self._header.block_size, extents=extents)

    def _with_room(self, file: Fork, tree: PackedTree, most_pieces: int | None = None) -> Fork:
        """Return a tree's file as it is if the tree fits. Otherwise move it to a larger place."""
        if _fits(tree, file):
            return file
        self._space.release(file.extents)
        block_size = self._header.block_size
        unit = max(block_size, tree.node_size)  # No node may be split between two pieces.
        # Nodes to spare let the Mac add files for a while before it has to extend the tree.
        least = tree.size_with(0, unit)
        roomy = tree.size_with((least // unit // 4 + 1) * unit, unit)
        for size in (roomy, least) if 2 * roomy - least <= self._bytes_left_after_forks() else (least,):
            if extents := self._space.take(size // block_size, unit // block_size, most_pieces):
                return self._whole(file, extents)
        if most_pieces:
            raise self._full("its free space is in pieces too small for its extents file to grow")
        raise self._full("its catalog has no room to grow")

    def _tree_writes(self, file: Fork, tree: PackedTree, old_file: Fork, old: BTree) -> Iterator[Write]:
        # Free nodes must be zeros. In a file that has not moved, those past the last one used already are.
        has_moved = file.size != old_file.size
        end = file.size if has_moved else min(file.size, old.end_of_used_nodes())
        return self._run_writes(file.extents, tree.encode(file.size).ljust(end, b"\0"))

    def _fork_writes(self, fork: Fork, content: bytes) -> Iterator[Write]:
        offset = 0
        for offset, piece in self._run_writes(fork.extents, content):
            yield offset, piece
            offset += len(piece)
        if padding := min(-len(content) % self._header.block_size, _MOST_PADDING):
            yield offset, bytes(padding)

    def _run_writes(self, extents: Extents, content: bytes) -> Iterator[Write]:
        header, rest = self._header, memoryview(content)
        for start, count in extents:
            piece, rest = rest[: count * header.block_size], rest[count * header.block_size :]
            if piece:
                yield header.region.start + header.first_block_offset + start * header.block_size, piece

    def _bitmap_writes(self) -> Iterator[Write]:
        place, start = self._header.bitmap, self._header.region.start
        for at in range(0, len(self._old_bitmap), SECTOR):
            if (new := bytes(self._space.bitmap[at : at + SECTOR])) != self._old_bitmap[at : at + SECTOR]:
                yield (
                    self._forks.disk_offset(place, at) if isinstance(place, Fork) else start + place + at,
                    new,
                )

    def _alternate_offset(self) -> int:
        """The spare header is 1024 bytes from the partition's end, or from the end of HFS+ that is shorter."""
        header = self._header
        usual = header.region.size // SECTOR * SECTOR - 1024
        inner = header.block_count * header.block_size - 1024
        is_shorter = header.is_plus and not _is_plus_header(header.region, usual)
        return inner if is_shorter and _is_plus_header(header.region, inner) else usual

    def _require_headers_in_use(self) -> None:
        """On HFS+ both headers lie in allocation blocks, which a new file must never be given."""
        header = self._header
        for offset in (0, HEADER_OFFSET, self._alternate_offset()) if header.is_plus else ():
            block = offset // header.block_size
            if block < header.block_count and not self._space.is_used(block):
                raise DamagedVolume("its bitmap marks the blocks of its header as free")

    def _full(self, why: str) -> VolumeFull:
        return VolumeFull(
            f'"{self.name}" is too full for these files: {why}. Make room on it, or use a larger disk.'
        )

    @contextmanager
    def _naming_damage(self) -> Iterator[None]:
        try:
            yield
        except DamagedVolume as damage:
            raise DamagedVolume(
                f'"{self.name}" is damaged: {damage}. Repair it with Disk First Aid.'
            ) from None


def _fits(tree: PackedTree, file: Fork) -> bool:
    total = file.size // tree.node_size
    return tree.used_nodes(total) <= total


def _is_plus_header(region: Region, offset: int) -> bool:
    return region.holds(offset, b"H+\0\4")
