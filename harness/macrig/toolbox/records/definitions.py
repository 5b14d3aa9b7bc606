"""Which resource draws a control or a list. A record holds only its handle, so the resource maps give the ID."""

import struct

from macrig.machine.memory import Unreadable
from macrig.toolbox.records.heap import Heap

_NEXT_MAP, _TYPE_LIST = 16, 24
_TYPE, _REFERENCE = struct.Struct(">4sHH"), struct.Struct(">h6xI")


class Definitions:
    """The loaded resources of one process."""

    def __init__(self, heap: Heap, first_map: int) -> None:
        self._heap = heap
        self._first_map = first_map
        self._known: dict[bytes, tuple[dict[int, int], str | None]] = {}

    def id_of(self, kind: bytes, handle: int) -> int | None:
        """Return the ID of the resource of this type that has this handle, or None if no map lists it."""
        if kind not in self._known:
            self._known[kind] = self._load(kind)
        ids, problem = self._known[kind]
        if handle not in ids and problem:
            raise Unreadable(problem)
        return ids.get(handle)

    def _load(self, kind: bytes) -> tuple[dict[int, int], str | None]:
        heap, ids = self._heap, dict[int, int]()
        try:
            for _, block in heap.chain(self._first_map, "resource maps", link=_NEXT_MAP, of_handles=True):
                types = block + (heap.word(block + _TYPE_LIST) & 0xFFFF)
                count = (heap.word(types) + 1) & 0xFFFF
                for name, last, offset in _TYPE.iter_unpack(heap.read(types + 2, count * _TYPE.size)):
                    if name == kind:
                        references = heap.read(types + offset, ((last + 1) & 0xFFFF) * _REFERENCE.size)
                        ids |= {
                            handle: number for number, handle in _REFERENCE.iter_unpack(references) if handle
                        }
        except Unreadable as error:
            return ids, str(error)
        return ids, None
