"""Mac OS's global variables, in the first page of memory. Many belong to whichever process is running."""

import struct
from typing import NamedTuple

from macrig.machine.memory import Unreadable
from macrig.machine.translation import Read
from macrig.toolbox.records.heap import Heap, as_text

SIZE = 0xBAC
_EVENT_QUEUE, _TICKS, _ZONES, _VOLUME_QUEUE, _FILE_QUEUE = 0x14A, 0x16A, 0x2A6, 0x356, 0x360
_STACK_BASE, _PROGRAM_NAME, _SCRAP, _WINDOW_LIST, _MENU_LIST = 0x908, 0x910, 0x960, 0x9D6, 0xA1C
_THE_MENU, _TOP_MAP, _PARAM_TEXT, _SYSTEM_ERROR, _MENU_DISABLE = 0xA26, 0xA50, 0xAA0, 0xAF0, 0xB54
_MENU_BAR_HEIGHT = 0xBAA
_QUEUE_HEAD = 2
_VOLUME = struct.Struct(">44x28ph")


class LowMemory(NamedTuple):
    """What Mac OS is doing at one instant."""

    ticks: int
    current_program: str
    """The process that is running, which is often not the front one."""
    lit_menu: int
    """The ID of the menu whose title is lit, or 0."""
    held_item: tuple[int, int]
    """The menu ID and item number that were last under the pointer in an open menu."""
    system_error: int
    has_events: bool
    has_file_work: bool
    menu_bar_height: int


class Roots(NamedTuple):
    """Where one process's records begin."""

    name: str
    zone: int
    stack: int
    first_window: int
    menu_list: int
    resource_map: int
    param_text: tuple[int, ...]


def is_low_memory(page: bytes) -> bool:
    """Return whether a page looks like the low memory of a Mac OS that has begun to run programs."""
    system_zone, program_zone = struct.unpack_from(">2I", page, _ZONES)
    has_zones = 0x1000 <= system_zone <= min(program_zone, 0x1000000) and not (system_zone | program_zone) & 3
    return has_zones and 0 < page[_PROGRAM_NAME] < 32 and 0 <= _word(page, _MENU_BAR_HEIGHT) < 128


def low_memory_of(page: bytes) -> LowMemory:
    return LowMemory(
        ticks=_long(page, _TICKS),
        current_program=_program_name(page),
        lit_menu=_word(page, _THE_MENU),
        held_item=(_word(page, _MENU_DISABLE), _word(page, _MENU_DISABLE + 2)),
        system_error=_word(page, _SYSTEM_ERROR),
        has_events=bool(_long(page, _EVENT_QUEUE + _QUEUE_HEAD)),
        has_file_work=bool(_long(page, _FILE_QUEUE + _QUEUE_HEAD)),
        menu_bar_height=_word(page, _MENU_BAR_HEIGHT),
    )


def roots_of(page: bytes) -> Roots:
    places = (_ZONES + 4, _STACK_BASE, _WINDOW_LIST, _MENU_LIST, _TOP_MAP)
    zone, stack, window, menus, resources = (_long(page, place) for place in places)
    strings = struct.unpack_from(">4I", page, _PARAM_TEXT)
    return Roots(_program_name(page), zone, stack, window, menus, resources, strings)


def volume_names(page: bytes, read: Read) -> list[str]:
    """Return the mounted volumes. One that has been ejected is still in the queue, with no drive."""
    heap = Heap(read)
    queue = heap.chain(_long(page, _VOLUME_QUEUE + _QUEUE_HEAD), "volumes")
    volumes = [_VOLUME.unpack(heap.read(address, _VOLUME.size)) for _, address in queue]
    return [as_text(name) for name, drive in volumes if drive]


def scrap_text(page: bytes, read: Read) -> str:
    """Return the text on the clipboard, with LF line ends, or "" if it holds none."""
    size, handle, _, state = struct.unpack_from(">iIhh", page, _SCRAP)
    if state < 0 or size == 0:
        return ""
    if state == 0:
        raise Unreadable("Mac OS has moved it to the disk")
    heap = Heap(read)
    start, offset = heap.block(handle), 0
    while offset < size:
        kind, length = struct.unpack(">4sI", heap.read(start + offset, 8))
        if offset + 8 + length > size:
            break
        if kind == b"TEXT":
            return as_text(heap.read(start + offset + 8, length)).replace("\r", "\n")
        offset += 8 + length + length % 2
    if not 0 <= offset - size <= 1 or size < 0:
        raise Unreadable("its parts do not add up to its size")
    return ""


def _program_name(page: bytes) -> str:
    return as_text(page[_PROGRAM_NAME + 1 : _PROGRAM_NAME + 1 + page[_PROGRAM_NAME]])


def _word(page: bytes, address: int) -> int:
    return int.from_bytes(page[address : address + 2], signed=True)


def _long(page: bytes, address: int) -> int:
    return int.from_bytes(page[address : address + 4])
