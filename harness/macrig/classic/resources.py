"""Reading one resource from a resource fork."""

import struct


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
