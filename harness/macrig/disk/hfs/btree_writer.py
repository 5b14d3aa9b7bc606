"""Building a whole HFS B-tree from its records."""

import struct
from itertools import accumulate

from macrig.disk.hfs.btree import DESCRIPTOR, HEADER, HEADER_RECORD, INDEX, LEAF, MAP

NODE = 512
_HEADER_MAP_BYTES = 256
_MAP_NODE_BYTES = 492


def build_tree(records: list[tuple[bytes, bytes]], key_size: int, block_size: int, spare: int) -> bytes:
    """Build a B-tree from sorted keys and values. It fills whole blocks, and has `spare` bytes of free nodes."""
    nodes: list[bytes] = []  # Node 0 is the header, so the first of these is node 1.
    level, height, last_leaf = records, 0, 0
    while len(level) > 1 or (level and not height):
        height += 1
        groups, first = _fill_nodes(level), len(nodes) + 1
        last = first + len(groups) - 1
        for number, group in enumerate(groups, first):
            links = (number + 1 if number < last else 0, number - 1 if number > first else 0)
            nodes.append(_node(*links, LEAF if height == 1 else INDEX, height, [_record(*r) for r in group]))
        last_leaf = last_leaf or last
        level = [(group[0][0].ljust(key_size, b"\0"), n.to_bytes(4)) for n, group in enumerate(groups, first)]
    root = len(nodes)

    def total(used: int) -> int:
        return used + -used % (block_size // NODE) + spare // NODE

    used = root + 1
    while total(used) > 8 * (_HEADER_MAP_BYTES + (used - root - 1) * _MAP_NODE_BYTES):
        used += 1
    in_use = leading_bits(used, _HEADER_MAP_BYTES + (used - root - 1) * _MAP_NODE_BYTES)
    for number, at in enumerate(range(_HEADER_MAP_BYTES, len(in_use), _MAP_NODE_BYTES), root + 1):
        nodes.append(
            _node(number + 1 if number + 1 < used else 0, 0, MAP, 0, [in_use[at : at + _MAP_NODE_BYTES]])
        )

    fields = (height, root, len(records), min(1, last_leaf), last_leaf, NODE, key_size)
    header = HEADER_RECORD.pack(*fields, total(used), total(used) - used).ljust(106, b"\0")
    first_map = root + 1 if used > root + 1 else 0
    head = _node(first_map, 0, HEADER, 0, [header, bytes(128), in_use[:_HEADER_MAP_BYTES]])
    return b"".join([head, *nodes]).ljust(total(used) * NODE, b"\0")


def leading_bits(count: int, size: int) -> bytes:
    """A bitmap of `size` bytes whose first `count` bits are set."""
    return ((1 << count) - 1 << 8 * size - count).to_bytes(size)


def _record(key: bytes, value: bytes) -> bytes:
    return bytes([len(key)]) + key + bytes(1 - len(key) % 2) + value


def _fill_nodes(records: list[tuple[bytes, bytes]]) -> list[list[tuple[bytes, bytes]]]:
    groups: list[list[tuple[bytes, bytes]]] = []
    room = 0
    for record in records:
        size = len(_record(*record)) + 2
        if size > room:
            groups.append([])
            room = NODE - DESCRIPTOR.size - 2
        groups[-1].append(record)
        room -= size
    return groups


def _node(following: int, previous: int, kind: int, height: int, records: list[bytes]) -> bytes:
    offsets = list(accumulate(map(len, records), initial=DESCRIPTOR.size))
    table = struct.pack(f">{len(offsets)}H", *reversed(offsets))
    body = DESCRIPTOR.pack(following, previous, kind, height, len(records)) + b"".join(records)
    return body.ljust(NODE - len(table), b"\0") + table
