"""Building a whole HFS or HFS+ B-tree from its records."""

import struct
from itertools import accumulate

from macrig.disk.hfs.btree import DESCRIPTOR, HEADER, HEADER_RECORD, INDEX, LEAF, MAP

NODE = 512
# In a header node: where the record for the tree's user begins, and where the map of nodes in use begins.
_USER_RECORD, _MAP_RECORD = 120, 248
_ATTRIBUTES_LOW_BYTE, _VARIABLE_INDEX_KEYS = 55, 4

Records = list[tuple[bytes, bytes]]
"""Keys and values, in order."""


class PackedTree:
    """Records packed into as few nodes as will hold them.

    `head` is the start of a header node. The tree takes its node size, key size and other settings from it.
    """

    def __init__(self, records: Records, head: bytes, is_plus: bool) -> None:
        self._head, self._key_length_size = head, 2 if is_plus else 1
        node_size, key_size = HEADER_RECORD.unpack_from(head, DESCRIPTOR.size)[5:7]
        self.node_size: int = node_size
        padded_size = 0 if is_plus and head[_ATTRIBUTES_LOW_BYTE] & _VARIABLE_INDEX_KEYS else key_size
        self._header_map_size: int = node_size - 256
        self._map_size: int = node_size - 20

        self._nodes: list[bytes] = []  # Node 0 is the header, so the first of these is node 1.
        level, height, last_leaf = records, 0, 0
        while len(level) > 1 or (level and not height):
            height += 1
            groups, first = self._fill_nodes(level), len(self._nodes) + 1
            last, level = first + len(groups) - 1, []
            for number, (key, group) in enumerate(groups, first):
                links = (number + 1 if number < last else 0, number - 1 if number > first else 0)
                self._nodes.append(self._node(*links, LEAF if height == 1 else INDEX, height, group))
                level.append((key.ljust(padded_size, b"\0"), number.to_bytes(4)))
            last_leaf = last_leaf or last
        root = len(self._nodes)
        self._fields = (height, root, len(records), min(1, last_leaf), last_leaf, self.node_size, key_size)

    def used_nodes(self, total: int) -> int:
        """Return how many nodes are in use when the tree's file has `total` nodes. A longer file needs more maps."""
        beyond_header = max(0, total - 8 * self._header_map_size)
        return 1 + len(self._nodes) + -(-beyond_header // (8 * self._map_size))

    def size_with(self, spare: int, block_size: int) -> int:
        """Return the size of a file of whole blocks that holds the tree, with `spare` more bytes after them."""
        size = 0
        while True:
            used = self.used_nodes(size // self.node_size) * self.node_size
            if size >= (needed := used + -used % block_size + spare):
                return size
            size = needed

    def encode(self, size: int) -> bytes:
        """Return the nodes in use, for a file of `size` bytes. They come first, and the rest must be zeros."""
        total = size // self.node_size
        used, first_map = self.used_nodes(total), len(self._nodes) + 1
        in_use = leading_bits(used, self._header_map_size + (used - first_map) * self._map_size)
        maps = [
            self._node(number + 1 if number + 1 < used else 0, 0, MAP, 0, [in_use[at : at + self._map_size]])
            for number, at in enumerate(range(self._header_map_size, len(in_use), self._map_size), first_map)
        ]
        counts = HEADER_RECORD.pack(*self._fields, total, total - used)
        header = counts + self._head[DESCRIPTOR.size + len(counts) : _USER_RECORD]
        records = [header, self._head[_USER_RECORD:_MAP_RECORD], in_use[: self._header_map_size]]
        return b"".join([self._node(first_map if maps else 0, 0, HEADER, 0, records), *self._nodes, *maps])

    def _fill_nodes(self, records: Records) -> list[tuple[bytes, list[bytes]]]:
        """Return the first key and the encoded records of each node of one level."""
        groups: list[tuple[bytes, list[bytes]]] = []
        room, length_size = 0, self._key_length_size
        for key, value in records:
            record = len(key).to_bytes(length_size) + key + bytes((length_size + len(key)) % 2) + value
            if len(record) + 2 > room:
                groups.append((key, []))
                room = self.node_size - DESCRIPTOR.size - 2
            groups[-1][1].append(record)
            room -= len(record) + 2
        return groups

    def _node(self, following: int, previous: int, kind: int, height: int, records: list[bytes]) -> bytes:
        offsets = list(accumulate(map(len, records), initial=DESCRIPTOR.size))
        table = struct.pack(f">{len(offsets)}H", *reversed(offsets))
        body = DESCRIPTOR.pack(following, previous, kind, height, len(records)) + b"".join(records)
        return body.ljust(self.node_size - len(table), b"\0") + table


def build_tree(records: Records, key_size: int, block_size: int, spare: int) -> bytes:
    """Return a tree for a new HFS volume. It fills whole blocks, with `spare` bytes of free nodes."""
    head = bytes(DESCRIPTOR.size) + HEADER_RECORD.pack(0, 0, 0, 0, 0, NODE, key_size, 0, 0)
    tree = PackedTree(records, head.ljust(NODE, b"\0"), is_plus=False)
    size = tree.size_with(spare, block_size)
    return tree.encode(size).ljust(size, b"\0")


def leading_bits(count: int, size: int) -> bytes:
    """A bitmap of `size` bytes whose first `count` bits are set."""
    return ((1 << count) - 1 << 8 * size - count).to_bytes(size)
