"""The pointer of one QEMU. It is moved, observed and corrected, and clicked only once it is seen at its target."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import cached_property
from itertools import cycle
from typing import cast

from macrig.base.categories import Category
from macrig.base.errors import GuestTimeout, InputError
from macrig.base.waiting import Deadline, pauses
from macrig.machine.geometry import Box, Point, around
from macrig.machine.machine import Machine
from macrig.machine.pointer import tablet
from macrig.machine.pointer.button import BLIND_SECONDS, LOOK_SECONDS, Button, wait_a_tick
from macrig.machine.pointer.position import Sight
from macrig.machine.pointer.steering import Steering
from macrig.machine.screen import camera_of, capture
from macrig.machine.title_bars import BAR_HEIGHT

NEAR = 1
"""The pointer is at its target when it is within this many pixels on each axis."""
# A box is reached this far inside its edges, or a quarter of its size if that is less. It is aimed at further in.
_WELL_INSIDE, _AIMED_INSIDE = 6, 24
# Clicks count as a double click up to 5 pixels apart.
_SAME_PLACE = 3
# How long a move may take to show. A move that is too small for the guest never shows.
_ANSWER_SECONDS = 0.3
_TICK_SECONDS = 0.02
# The speed that is left from earlier moves raises the gain, and dies away in a few ticks.
_SLOWING_SECONDS = 0.04
# A pointer that cannot be seen is shaken, since typing hides it, and then sent up towards the menu bar, where
# it is always an arrow.
_SEARCH = (Point(-4, -4), Point(4, 4), *[Point(-10, -80)] * 10, Point(30, 0))
_TABLET_SECONDS = 3


def pointer_of(machine: Machine) -> "Pointer":
    """Return the machine's one pointer, which keeps what it has learnt of the guest's mouse."""
    if machine.inputs.pointer is None:
        machine.inputs.pointer = Pointer(machine)
    return cast(Pointer, machine.inputs.pointer)


class Pointer:
    def __init__(self, machine: Machine) -> None:
        self.machine = machine
        self._sight = Sight(machine)
        self._steering = Steering()
        self._followed_to: Point | None = None
        """Where the pointer went after the last move. Following the mouse proves that it is not a picture of
        an arrow."""
        self._is_tablet_ignored = False
        self.button = Button(machine)
        self._place: Box | None = None
        """What the pointer was last brought to. Two clicks there could make a double click."""

    @property
    def low_memory(self) -> int | None:
        """The address of Mac OS's low memory, or None until it is found."""
        return self.machine.inputs.low_memory

    @property
    def known_by(self) -> str:
        if self._has_tablet():
            return "a tablet"
        return "the arrow on the screen" if self.low_memory is None else "low memory"

    def seen(self) -> Point | None:
        """Return the pointer's position if that can be told without moving it, or else None."""
        return self._sight.look() or (self._followed_to if self._has_tablet() else None)

    def reveal(self, deadline: Deadline) -> Point:
        """Move a hidden pointer until it can be seen, and return its position."""
        if self._has_tablet():
            self.bring_to(self.require_on_screen().center, deadline)
        return self.seen() or self._search(deadline)

    def require_on_screen(self, *targets: Point) -> Box:
        """Return the screen's box. A screenshot is taken only if the latest one does not hold the targets."""
        screen = Box(0, 0, *camera_of(self.machine).size or (0, 0))
        if not targets or not all(map(screen.holds, targets)) or self._has_tablet():
            screen = Box(0, 0, *capture(self.machine).size)
        for target in targets:
            if not screen.holds(target):
                raise InputError(
                    f"the screen is {screen.width}x{screen.height}, which does not hold {target}"
                )
        return screen

    def bring_to(self, target: Point | Box, deadline: Deadline) -> Point:
        """Move the pointer to a point, or to anywhere well inside a box. Return where it is seen at rest."""
        box = target if isinstance(target, Box) else Box(*target, target.x + 1, target.y + 1)
        if box.width <= 0 or box.height <= 0:
            raise InputError(f"the box {tuple(box)} is empty, so the pointer cannot be brought into it")
        screen = self.require_on_screen(box.center)
        box = box.clipped(screen)
        goal = _inset(box, _WELL_INSIDE, 4) if isinstance(target, Box) else box.grown(NEAR, NEAR)
        if self._has_tablet() and self._place_by_tablet(box.center, screen):
            here = box.center
        else:
            here = self._steer(goal, _inset(box, _AIMED_INSIDE, 2), screen, deadline)
        near = Box(*here, here.x + 1, here.y + 1).grown(_SAME_PLACE, _SAME_PLACE)
        self._place = None if here.y < BAR_HEIGHT else around([box, near])  # Menus have no double click.
        return here

    def get_ready(self) -> None:
        """Do now any waiting that the next click here would begin with."""
        self.button.keep_apart(self._place)

    def click(self, times: int = 1) -> None:
        """Click where `bring_to` left the pointer. Only the clicks of one call make a double click."""
        self.button.click(times, self._place)

    def held(self) -> AbstractContextManager[None]:
        """Hold the button down in this block, and let it go however the block ends."""
        return self.button.held(self._place)

    def push_up(self) -> None:
        """Push the pointer blindly to the top of the screen, slowly enough that a menu does not stay open
        afterwards."""
        for _ in range(16):
            self._send("rel", Point(0, -100))
            self.machine.qemu.pause(BLIND_SECONDS)

    def _search(self, deadline: Deadline) -> Point:
        here = self._when(lambda point: point is not None, 3 * _TICK_SECONDS)
        for move in cycle(_SEARCH):
            if here:
                return here
            if deadline.expired:
                break
            self._send("rel", move)
            here = self._when(lambda point: point is not None, _ANSWER_SECONDS)
        raise GuestTimeout(
            f"the pointer could not be seen in {deadline}, so no button was pressed. The screen does not show Mac OS's "
            "arrow, low memory does not hold its place, and the guest takes no tablet.",
            category=Category.POINTER_UNSEEN,
        )

    def _steer(self, goal: Box, aim: Box, screen: Box, deadline: Deadline) -> Point:
        here, rest = self._search(deadline), 0.0
        self._steering.start()
        while True:
            if goal.holds(here) and here == self._followed_to:
                wait_a_tick(self.machine)
                if (after := self._after(here, rest, deadline)) == here:
                    return here
            elif deadline.expired:
                break
            else:
                target = Point(
                    min(max(here.x, aim.left), aim.right - 1), min(max(here.y, aim.top), aim.bottom - 1)
                )
                aside = Point(4 if here.x < screen.center.x else -4, 0)
                self._send("rel", move := aside if goal.holds(here) else self._steering.move(here, target))
                if (after := self._after(here, _ANSWER_SECONDS, deadline)) in (here, None):
                    rest = _ANSWER_SECONDS  # That move may only be late, and must not arrive after the press.
                if after:
                    self._steering.learn(move, here, after)
                if after and move.distance(Point(0, 0)) == 1 < here.distance(after) and not goal.holds(after):
                    self.machine.qemu.pause(_SLOWING_SECONDS)  # The smallest move went too far.
            if after not in (here, None):
                self._followed_to = after
            try:
                here = after or self._search(deadline)
            except GuestTimeout:
                break
        raise GuestTimeout(
            f"the pointer could not be brought to {aim.center} in {deadline}, so no button was pressed. "
            f"It was last seen at {here}. {self._why_not()}",
            category=Category.POINTER_STUCK,
        )

    def _after(self, here: Point, seconds: float, deadline: Deadline) -> Point | None:
        """Where the pointer is once it has left `here`, or after `seconds`."""
        after = self._when(lambda point: point not in (here, None), seconds)
        if after is None and self.low_memory is not None:
            # Low memory gives no position only while a move waits to be drawn. A search would undo that move.
            return self._when(lambda point: point is not None, deadline.remaining)
        return after

    def _why_not(self) -> str:
        if self._followed_to is None:
            hint = ' If the guest is Mac OS 9.0, set type = "mac99,via=cuda" under [machine] in its profile.'
            return f"It never followed the mouse.{hint if 'via=pmu' in self.machine.hardware.type else ''}"
        if self.low_memory is None:
            return "Without low memory, it is seen only where it is an arrow, and clear of the right and bottom edges."
        return "The guest may be too busy to move it, or may keep it elsewhere."

    def _when(self, accept: Callable[[Point | None], bool], seconds: float) -> Point | None:
        """Poll the pointer's position until `accept` passes or `seconds` are up, and return the last position."""
        deadline = Deadline(seconds)
        for pause in pauses(LOOK_SECONDS if self.low_memory is not None else 0.003):
            is_last = deadline.expired
            if accept(point := self._sight.look()) or is_last:
                break
            self.machine.qemu.pause(pause)
        return point

    @cached_property
    def _tablet(self) -> int | None:
        """The tablet's number, if the guest takes it. A guest that has just come up may still be finding it."""
        if (number := tablet.find_tablet(self.machine)) is not None:
            deadline = Deadline(_TABLET_SECONDS)
            while not tablet.is_polled(self.machine):
                if deadline.expired:
                    return None
                self.machine.qemu.pause(0.05)
        return number

    def _has_tablet(self) -> bool:
        return self._tablet is not None and not self._is_tablet_ignored

    def _place_by_tablet(self, target: Point, screen: Box) -> bool:
        """Place the pointer with the tablet, which is exact. Return False only if the pointer is then seen
        elsewhere."""
        x, y = (
            (2 * at + 1) * tablet.RANGE // (2 * size) for at, size in zip(target, screen[2:], strict=True)
        )
        # The button goes to QEMU's current mouse. On another device, it could overtake the move.
        self.machine.qemu.wait(self.machine.qemu.human(f"mouse_set {self._tablet}"))
        self._send("abs", Point(x, y))
        self.machine.qemu.pause(BLIND_SECONDS)
        seen = self._when(lambda point: point is None or point.distance(target) <= NEAR, 2)
        self._is_tablet_ignored = seen is not None and seen.distance(target) > NEAR
        self._followed_to = None if self._is_tablet_ignored else target
        return not self._is_tablet_ignored

    def _send(self, kind: str, by: Point) -> None:
        events = [
            {"type": kind, "data": {"axis": axis, "value": value}} for axis, value in by._asdict().items()
        ]
        self.machine.qemu.wait(self.machine.qemu.execute("input-send-event", {"events": events}))


def _inset(box: Box, pixels: int, share: int) -> Box:
    """Shrink `box` by `pixels` on each side, or by that share of its size if that is less. It never becomes empty."""
    return box.grown(-min(pixels, (box.width - 1) // share), -min(pixels, (box.height - 1) // share))
