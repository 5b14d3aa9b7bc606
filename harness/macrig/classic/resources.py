"""Reading one resource from a resource fork, and making a fork."""

import struct
from collections.abc import Mapping

_DATA_AT, _MAP_HEADER_SIZE, _NO_NAME = 256, 28, -1


def find_resource(fork: bytes, kind: bytes, number: int) -> bytes | None:
    """Return the data of the resource with this type and ID, or None if it is absent or the fork is damaged."""
    try:
        data_at, map_at = struct.unpack_from(">II", fork)
        types_at = map_at + struct.unpack_from(">H", fork, map_at + 24)[0]
        # Both kinds of count are stored as one less than they are.
        for index in range(struct.unpack_from(">h", fork, types_at)[0] + 1):
            found, last, offset = struct.unpack_from(">4sHH", fork, types_at + 2 + 8 * index)
            for entry in range(last + 1 if found == kind else 0):
                its_number, place = struct.unpack_from(">h2xI", fork, types_at + offset + 12 * entry)
                if its_number == number:
                    start = data_at + (place & 0xFFFFFF)  # The top byte holds the attributes.
                    (size,) = struct.unpack_from(">I", fork, start)
                    return fork[start + 4 : start + 4 + size] if start + 4 + size <= len(fork) else None
            if found == kind:
                break
    except struct.error:
        pass
    return None


def resource_fork(resources: Mapping[bytes, Mapping[int, bytes]]) -> bytes:
    """Return a fork that holds these resources, which are given by type and then by ID. They have no names."""
    data = references = b""
    types = struct.pack(">h", len(resources) - 1)
    for kind, numbered in resources.items():
        types += struct.pack(">4sHH", kind, len(numbered) - 1, 2 + 8 * len(resources) + len(references))
        for number, content in numbered.items():
            references += struct.pack(">hhI4x", number, _NO_NAME, len(data))
            data += struct.pack(">I", len(content)) + content
    map_size = _MAP_HEADER_SIZE + len(types) + len(references)
    header = struct.pack(">4I", _DATA_AT, _DATA_AT + len(data), len(data), map_size)
    map_header = header + struct.pack(">8xHH", _MAP_HEADER_SIZE, map_size)
    return header.ljust(_DATA_AT, b"\0") + data + map_header + types + references
