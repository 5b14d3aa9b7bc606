"""Mac OS's low memory, read from outside the guest. It holds the state of the pointer and the keys."""

import struct

from macrig.machine.geometry import Point
from macrig.machine.machine import Machine

# MTemp, RawMouse and Mouse follow each other. Each is the point as v, then h.
_POINTS, _THREE_POINTS = 0x828, struct.Struct(">6h")
_BUTTON, _BUTTON_UP = 0x172, 0x80
_KEY_MAP = 0x174
_EVENT_QUEUE_TAIL = 0x150
# Mac OS 9.1 had its low memory at physical 0x4000. Any page up to here may hold it.
SEARCHED, _PAGE = 0x200000, 0x1000


def candidates(machine: Machine) -> dict[int, Point]:
    """Return the pages that could be low memory, with the pointer's position in each, by address."""
    return pages_with_point(read_memory(machine, 0, SEARCHED))


def pages_with_point(memory: bytes) -> dict[int, Point]:
    """Return each page of `memory` that has three copies of one point where low memory has them, with the point."""
    points = {page: _point(memory, page + _POINTS) for page in range(0, len(memory), _PAGE)}
    return {page: point for page, point in points.items() if point}


def read_point(machine: Machine, page: int) -> Point | None:
    """Return the pointer's position, or None while its three copies differ, as they do until it is next drawn."""
    return _point(read_memory(machine, page + _POINTS, _THREE_POINTS.size), 0)


def is_button_down(machine: Machine, page: int) -> bool:
    return not read_memory(machine, page + _BUTTON, 1)[0] & _BUTTON_UP


def is_key_down(machine: Machine, page: int, code: int) -> bool:
    """Return whether Mac OS's KeyMap shows the key with this virtual key code."""
    return bool(read_memory(machine, page + _KEY_MAP + code // 8, 1)[0] >> code % 8 & 1)


def last_event(machine: Machine, page: int) -> int:
    """Return the address of the newest event that no program has taken, or 0 if there is none."""
    return int.from_bytes(read_memory(machine, page + _EVENT_QUEUE_TAIL, 4))


def _point(memory: bytes, at: int) -> Point | None:
    v, h, *copies = _THREE_POINTS.unpack_from(memory, at)
    return Point(h, v) if copies == [v, h, v, h] else None


def read_memory(machine: Machine, address: int, size: int) -> bytes:
    return machine.memory.read(address, size)
