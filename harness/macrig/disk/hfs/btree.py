"""Reading the B-trees that hold a volume's catalog and its overflow extents."""

import struct
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from macrig.disk.hfs.header import DamagedVolume
from macrig.disk.image import SECTOR, Region

INDEX, HEADER, MAP, LEAF = 0, 1, 2, 255
DESCRIPTOR = struct.Struct(">IIBBH2x")
HEADER_RECORD = struct.Struct(">HIIIIHHII")
_BINARY_KEYS = b"\xbc"
_DEEPEST = 16


class Node(NamedTuple):
    next: int
    previous: int
    kind: int
    height: int
    records: list[bytes]


class BTree:
    def __init__(self, name: str, file: Region, is_plus: bool) -> None:
        self._name, self._file, self._key_length_size = name, file, 2 if is_plus else 1
        if file.size < SECTOR:
            raise self.damage("is missing")
        self.head = start = file.read(0, SECTOR)
        fields = HEADER_RECORD.unpack_from(start, DESCRIPTOR.size)
        self._depth, self._root, self._record_count, self._first_leaf, self._last_leaf = fields[:5]
        self._node_size, _, self._node_count, _ = fields[5:]
        self.keys_keep_case = start[51:52] == _BINARY_KEYS
        if start[8] != HEADER or self._node_size < SECTOR or self._node_size.bit_count() != 1:
            raise self.damage("has a damaged header")

    @property
    def size(self) -> int:
        """Return the tree's size in bytes, according to its own header."""
        return int(self._node_count * self._node_size)

    def damage(self, what: str) -> DamagedVolume:
        return DamagedVolume(f"its {self._name} {what}")

    def records(self) -> Iterator[tuple[bytes, bytes]]:
        """Each key and value, in order. A tree that gives fewer than it should hold raises at the end."""
        count = 0
        for _, node in self._linked(self._first_leaf, LEAF):
            for record in node.records:
                count += 1
                yield self._split(record)
        if count != self._record_count:
            raise self.damage(f"holds {count} records and should hold {self._record_count}")

    def check_structure(self) -> None:
        """Check that the index leads to exactly the leaves that were read, since the Mac finds records through it."""
        if self._depth > _DEEPEST:
            raise self.damage("has a damaged header")
        level, used = [self._root] if self._depth else [], {0}
        for height in range(self._depth, 0, -1):
            if len(set(level) - used) != len(level):
                raise self.damage("has an index that leads to one node twice")
            used.update(level)
            nodes = [self._node(number, LEAF if height == 1 else INDEX) for number in level]
            links = [(node.previous, node.next, node.height) for node in nodes]
            if links != list(zip([0, *level], [*level[1:], 0], [height] * len(level), strict=False)):
                raise self.damage("has nodes that are linked otherwise than its index says")
            if height > 1:
                level = [self._child(record) for node in nodes for record in node.records]
        if (self._first_leaf, self._last_leaf) != ((level[0], level[-1]) if level else (0, 0)):
            raise self.damage("has leaves that its index does not lead to")
        self._check_map(used)

    def _child(self, index_record: bytes) -> int:
        key, value = self._split(index_record)
        number = int.from_bytes(value[:4])
        first_key = self._split(self._node(number).records[0])[0]
        # Index keys may be padded, and HFS leaves rubbish in the padding of its catalog's.
        length = min(len(first_key), 6 + first_key[5]) if len(key) == 37 and first_key[5:] else len(first_key)
        if key[:length] != first_key[:length]:
            raise self.damage(f"has an index key that does not match node {number}")
        return number

    def end_of_used_nodes(self) -> int:
        """Return an offset in the tree's file from which all nodes are free."""
        return 8 * len(self._map()[0].rstrip(b"\0")) * int(self._node_size)

    def _map(self) -> tuple[bytes, dict[int, Node]]:
        """Return a bit for each node, set if it is in use, and the map nodes that hold the later bits."""
        head = self._node(0, HEADER)
        maps = dict(self._linked(head.next, MAP))
        return b"".join(node.records[-1] for node in (head, *maps.values())), maps

    def _check_map(self, used: set[int]) -> None:
        bits, maps = self._map()
        for number in used | set(maps):
            if number // 8 >= len(bits) or not bits[number // 8] & 0x80 >> number % 8:
                raise self.damage(f"marks node {number} as free, though it is in use")

    def _linked(self, number: int, kind: int) -> Iterator[tuple[int, Node]]:
        seen = set()
        while number:
            if number in seen:
                raise self.damage("has nodes that are linked in a loop")
            seen.add(number)
            node = self._node(number, kind)
            yield number, node
            number = node.next

    def _node(self, number: int, wanted: int | None = None) -> Node:
        size = self._node_size
        if number >= min(self._node_count, self._file.size // size):
            raise self.damage(f"has no node {number}")
        data = self._file.read(number * size, size)
        following, previous, kind, height, count = DESCRIPTOR.unpack_from(data)
        table = size - 2 * (count + 1)
        if wanted not in (None, kind) or not count or table < DESCRIPTOR.size:
            raise self.damage(f"has a damaged node, number {number}")
        offsets = struct.unpack_from(f">{count + 1}H", data, table)[::-1]
        records = [data[start:end] for start, end in pairwise(offsets)]
        if offsets[0] != DESCRIPTOR.size or offsets[-1] > table or not all(records):
            raise self.damage(f"has a damaged node, number {number}")
        return Node(following, previous, kind, height, records)

    def _split(self, record: bytes) -> tuple[bytes, bytes]:
        start = self._key_length_size
        end = start + int.from_bytes(record[:start])
        if end >= len(record):
            raise self.damage("has a key that is longer than its record")
        return record[start:end], record[end + end % 2 :]
