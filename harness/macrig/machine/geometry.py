"""Points and boxes on the screen, in pixels from its top left corner."""

import math
from collections.abc import Iterable
from typing import NamedTuple

from macrig.base.errors import InputError

Edges = tuple[int, int, int, int]
"""A box as a test may write it: left, top, right, bottom."""
Target = tuple[int, int] | Edges


class Point(NamedTuple):
    """A pixel on the screen, counted from the top left corner."""

    x: int
    y: int

    def __str__(self) -> str:
        return f"({self.x}, {self.y})"

    def distance(self, other: "Point") -> int:
        """Return the distance to `other` along the axis on which the points are further apart."""
        return max(abs(self.x - other.x), abs(self.y - other.y))


class Box(NamedTuple):
    """A rectangle on the screen. `right` and `bottom` are the first column and row outside it."""

    left: int
    top: int
    right: int
    bottom: int

    @property
    def center(self) -> Point:
        """The middle of the box, which is where the mouse clicks it."""
        return Point((self.left + self.right) // 2, (self.top + self.bottom) // 2)

    @property
    def width(self) -> int:
        """The width in pixels."""
        return self.right - self.left

    @property
    def height(self) -> int:
        """The height in pixels."""
        return self.bottom - self.top

    def moved(self, x: int, y: int) -> "Box":
        """Return a copy moved `x` pixels right and `y` pixels down."""
        return Box(self.left + x, self.top + y, self.right + x, self.bottom + y)

    def grown(self, x: int, y: int) -> "Box":
        """Return a copy with `x` pixels added at the left and right, and `y` at the top and bottom."""
        return Box(self.left - x, self.top - y, self.right + x, self.bottom + y)

    def clipped(self, to: "Box") -> "Box":
        """Return the part of this box that is inside the box `to`."""
        return Box(
            max(self.left, to.left),
            max(self.top, to.top),
            min(self.right, to.right),
            min(self.bottom, to.bottom),
        )

    def overlaps(self, other: "Box") -> bool:
        """Return whether the two boxes share a pixel."""
        shared = self.clipped(other)
        return shared.width > 0 and shared.height > 0

    def holds(self, point: Point) -> bool:
        """Return whether `point` is inside this box."""
        return self.left <= point.x < self.right and self.top <= point.y < self.bottom


def as_box(edges: Edges) -> Box:
    if not _are_numbers(edges, 4) or edges[0] >= edges[2] or edges[1] >= edges[3]:
        raise InputError(f"a box is (left, top, right, bottom), with some width and height, not {edges!r}")
    return Box(*map(round, edges))


def as_point(target: Target) -> Point:
    """Return a point unchanged, or the middle of a box."""
    if _are_numbers(target, 2):
        return Point(*map(round, target))
    if _are_numbers(target, 4):
        return as_box(target).center  # type: ignore[arg-type]
    hint = " For text, pass what vm.screen.wait_for_text returns." if isinstance(target, str) else ""
    raise InputError(f"a target is a point (x, y) or a box (left, top, right, bottom), not {target!r}.{hint}")


def _are_numbers(given: object, count: int) -> bool:
    getattr(given, "left", None)  # A `SeveralPlaces` raises its own error here.
    return (
        isinstance(given, tuple | list)
        and len(given) == count
        and all(isinstance(number, int | float) and math.isfinite(number) for number in given)
    )


def around(boxes: Iterable[Box]) -> Box:
    """The smallest box that holds all of `boxes`."""
    lefts, tops, rights, bottoms = zip(*boxes, strict=True)
    return Box(min(lefts), min(tops), max(rights), max(bottoms))
