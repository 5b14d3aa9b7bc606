"""A machine's disks after any number of its logged writes, worked out from the disks as they were before the first."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cache, partial

from macrig.disk.cut_volume import Catalog, CutVolume
from macrig.disk.hfs.forks import Forks
from macrig.disk.image import SECTOR, Region
from macrig.disk.owners import Span, overlaps, owners, spans_of
from macrig.machine.write_log import WriteLog
from macrig.rig.disks.cut_disks import volumes_after_cut

_CHUNK = 32 * 1024


class DiskHistory:
    """Going through the counts in order applies each write once, so the time grows in step with their number."""

    def __init__(self, log: WriteLog, disk_before: Callable[[int], Region]) -> None:
        """`disk_before(number)` opens a disk as it was before the first write."""
        self._log = log
        self._disk_before = disk_before
        self._size = cache(lambda disk: disk_before(disk).size)
        self._chunk_before = cache(self._read_chunk)
        self._writes_to: dict[tuple[int, int], list[int]] = defaultdict(list)
        """The indexes of the writes to each chunk of each disk."""
        for index, write in enumerate(log.writes):
            for chunk in _chunks((write.offset, write.offset + write.length)):
                self._writes_to[write.disk, chunk].append(index)
        self._chunks: dict[tuple[int, int], tuple[int, bytearray]] = {}
        """Each chunk as it was last read, with how many of its writes that includes."""
        self._catalogs: dict[tuple[int, int], tuple[int, list[Span], Catalog]] = {}
        """Each volume's catalog as it was last read, with the count of writes then, and where its trees lay."""

    def disk(self, number: int, count: int) -> Region:
        """Return a disk as it was after the first `count` writes to all of the disks."""
        return Region(partial(self._read, number, count), 0, self._size(number))

    def volumes(self, disk: int, count: int) -> tuple[list[CutVolume], list[str]]:
        """Return a disk's volumes after `count` writes, and why any other cannot be opened."""
        return volumes_after_cut(self.disk(disk, count), partial(self._catalog, disk, count))

    def _read_chunk(self, disk: int, chunk: int) -> bytes:
        return self._disk_before(disk).read(chunk * _CHUNK, min(_CHUNK, self._size(disk) - chunk * _CHUNK))

    def _read(self, disk: int, count: int, offset: int, length: int) -> bytes:
        pieces = []
        for chunk in _chunks((offset, offset + length)):
            start = offset - chunk * _CHUNK
            pieces.append(self._chunk(disk, chunk, count)[max(start, 0) : start + length])
        return b"".join(pieces)

    def _chunk(self, disk: int, chunk: int, count: int) -> bytes | bytearray:
        indexes = self._writes_to.get((disk, chunk), [])
        if not (wanted := bisect_left(indexes, count)):
            return self._chunk_before(disk, chunk)
        applied, data = self._chunks.get((disk, chunk), (0, bytearray()))
        if not 0 < applied <= wanted:
            applied, data = 0, bytearray(self._chunk_before(disk, chunk))
        for write in (self._log.writes[index] for index in indexes[applied:wanted]):
            at = write.offset - chunk * _CHUNK
            start, end = max(at, 0), min(at + write.length, len(data))
            data[start:end] = self._log.data(write, start - at, end - start)
        self._chunks[disk, chunk] = wanted, data
        return data

    def _catalog(self, disk: int, count: int, forks: Forks) -> Catalog:
        """A catalog takes far longer to read than a document, so it is read again only once a write has touched it."""
        header = forks.header
        key, spans = (disk, header.region.start), spans_of(forks, header.extents_file)
        spans += spans_of(forks, header.catalog_file)
        earlier, earlier_spans, catalog = self._catalogs.get(key, (count, [], None))
        between = (
            each for each in self._log.writes[min(earlier, count) : max(earlier, count)] if each.disk == disk
        )
        touched = (overlaps((w.offset, w.offset + w.length), span) for w in between for span in spans)
        if catalog is None or not catalog.lies_where_header_says or spans != earlier_spans or any(touched):
            catalog = Catalog.read(forks)
        self._catalogs[key] = count, spans, catalog
        return catalog

    def describe(self, count: int) -> str:
        """Say what the write with this number, counting from 1, touched."""
        write = self._log.writes[count - 1]
        span, (volumes, _) = (write.offset, write.offset + write.length), self.volumes(write.disk, count - 1)
        size = f"{write.length:,} bytes at sector {write.offset // SECTOR:,} of disk {write.disk + 1}"
        for when in (count, count - 1, *self._later(count, span)):
            # A fork's data is often written before the catalog says that the blocks are that fork's.
            if names := [name for each in self.volumes(write.disk, when)[0] for name in owners(each, span)]:
                later = "blocks that later became " if when > count else ""
                return f"{later}{' and '.join(names)} ({size})"
        for volume in volumes:
            if overlaps(span, (start := volume.header.region.start, start + volume.header.region.size)):
                return f'blocks of "{volume.name}" that no file was seen to have ({size})'
        return f"no volume that can be read ({size})"

    def _later(self, count: int, span: Span) -> Iterator[int]:
        """Yield counts at doubling distances after `count`, up to the last one before `span` is written again."""
        writes = self._log.writes
        indexes = self._writes_to[writes[count - 1].disk, span[0] // _CHUNK]
        after = (indexes[place] for place in range(bisect_left(indexes, count), len(indexes)))
        again = (i for i in after if writes[i].offset <= span[0] < writes[i].offset + writes[i].length)
        last, step = next(again, len(writes)), 1
        while count + step < last:
            yield count + step
            step *= 2
        yield last


def _chunks(span: Span) -> range:
    return range(span[0] // _CHUNK, -(-span[1] // _CHUNK))
