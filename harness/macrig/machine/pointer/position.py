"""Seeing where the pointer is: in low memory once that is known without doubt, and otherwise on the screen."""

from macrig.machine import low_memory
from macrig.machine.arrow import find_arrows
from macrig.machine.find_low_memory import find_low_memory
from macrig.machine.geometry import Box, Point
from macrig.machine.machine import Machine
from macrig.machine.screen import capture


class Sight:
    def __init__(self, machine: Machine) -> None:
        self._machine = machine
        self._candidates: dict[int, Point] = {}
        self._changing: set[int] = set()
        self._arrows: set[Point] = set()
        self._pictures: set[Point] = set()

    def look(self) -> Point | None:
        if (page := find_low_memory(self._machine)) is not None:
            return low_memory.read_point(self._machine, page)
        screen = capture(self._machine)
        arrows = self._live_arrows(set(find_arrows(screen)))
        if point := self._find_low_memory(Box(0, 0, *screen.size), arrows):
            return point
        return next(iter(arrows)) if len(arrows) == 1 else None

    def _live_arrows(self, arrows: set[Point]) -> set[Point]:
        """Drop each arrow that stayed still while another appeared, since it is only a picture of an arrow."""
        if arrows - self._arrows:
            self._pictures |= arrows & self._arrows
        self._pictures &= arrows
        self._arrows = arrows
        return arrows - self._pictures

    def _find_low_memory(self, screen: Box, arrows: set[Point]) -> Point | None:
        """Take the only page whose point has changed as low memory, if the point is on screen and no arrow
        disagrees."""
        found = low_memory.candidates(self._machine)
        self._changing |= {
            page for page, point in found.items() if self._candidates.get(page, point) != point
        }
        self._candidates |= found
        page = next(iter(self._changing)) if len(self._changing) == 1 else None
        point = None if page is None else found.get(page)
        if point and screen.holds(point) and (not arrows or point in arrows):
            self._machine.inputs.low_memory = page
            return point
        return None
