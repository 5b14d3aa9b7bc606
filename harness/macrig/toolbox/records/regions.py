"""QuickDraw's rectangles and regions, as boxes."""

import struct

from macrig.machine.geometry import Box
from macrig.machine.memory import Unreadable
from macrig.toolbox.records.heap import Heap

_HEAD = struct.Struct(">H8s")
_END = 0x7FFF


def box_of(rect: bytes) -> Box:
    top, left, bottom, right = struct.unpack(">4h", rect)
    return Box(left, top, right, bottom)


def is_empty(box: Box) -> bool:
    return box.width <= 0 or box.height <= 0


def is_inside(inner: Box, outer: Box) -> bool:
    return inner.clipped(outer) == inner


class Region:
    def __init__(self, heap: Heap, handle: int) -> None:
        self._heap = heap
        self.block = heap.block(handle)
        size, rect = _HEAD.unpack(heap.read(self.block, _HEAD.size))
        self.size: int = size
        self.box = box_of(rect)
        if size < _HEAD.size or size % 2:
            raise Unreadable(f"a region is said to have {size} bytes")

    def boxes(self) -> list[Box]:
        """Return boxes that make up the region and do not overlap."""
        if self.size == _HEAD.size:
            return [] if is_empty(self.box) else [self.box]
        # Each row is a height, and then the places from which that row differs from the one above it.
        data = self._heap.read(self.block + _HEAD.size, self.size - _HEAD.size)
        words = iter(struct.unpack(f">{len(data) // 2}h", data))
        edges, tops, boxes = set[int](), dict[tuple[int, int], int](), []
        while (y := next(words, _END)) != _END:
            while (x := next(words, _END)) != _END:
                edges ^= {x}
            self._heap.spend(1 + len(edges))
            ordered = sorted(edges)
            below = {span: tops.get(span, y) for span in zip(ordered[::2], ordered[1::2], strict=False)}
            boxes += [Box(span[0], top, span[1], y) for span, top in tops.items() if span not in below]
            tops = below
        if edges:
            raise Unreadable("a region has no end")
        return [box for box in boxes if not is_empty(box)]
