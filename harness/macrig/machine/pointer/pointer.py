"""The pointer of one QEMU. It is moved, observed and corrected, and clicked only once it is seen at its target."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from itertools import cycle
from typing import Any

from macrig.base.categories import Category
from macrig.base.errors import GuestTimeout, InputError, RigError
from macrig.base.waiting import Deadline, pauses
from macrig.machine.geometry import Box, Point
from macrig.machine.machine import Machine
from macrig.machine.pointer import low_memory, tablet
from macrig.machine.pointer.position import Sight
from macrig.machine.pointer.steering import Steering
from macrig.machine.screen import capture

NEAR = 1
"""The pointer is at its target when it is within this many pixels on each axis."""
# QEMU queues 16 changes of the button and drops the rest, and Mac OS looks at it once a tick.
_BUTTON_SECONDS = 0.05
# How long a move may take to show. A move that is too small for the guest never shows.
_ANSWER_SECONDS = 0.3
_TICK_SECONDS = 0.02
# A pointer that cannot be seen is shaken, since typing hides it, and then sent up towards the menu bar, where
# it is always an arrow.
_SEARCH = (Point(-4, -4), Point(4, 4), *[Point(-10, -80)] * 10, Point(30, 0))
_TABLET_SECONDS = 3


class Pointer:
    def __init__(self, machine: Machine) -> None:
        self.machine = machine
        self._sight = Sight(machine)
        self._steering = Steering()
        self._followed_to: Point | None = None
        """Where the pointer went after the last move. Following the mouse proves that it is not a picture of
        an arrow."""
        self._is_tablet_ignored = False
        self._shows_button = True

    @property
    def low_memory(self) -> int | None:
        """The address of Mac OS's low memory, or None until it is found."""
        return self._sight.page

    @property
    def known_by(self) -> str:
        if self._has_tablet():
            return "a tablet"
        return "the arrow on the screen" if self._sight.page is None else "low memory"

    def seen(self) -> Point | None:
        """Return the pointer's position if that can be told without moving it, or else None."""
        return self._sight.look() or (self._followed_to if self._has_tablet() else None)

    def reveal(self, deadline: Deadline) -> Point:
        """Move a hidden pointer until it can be seen, and return its position."""
        if self._has_tablet():
            self.bring_to(self.require_on_screen().center, deadline)
        return self.seen() or self._search(deadline)

    def require_on_screen(self, *targets: Point) -> Box:
        screen = Box(0, 0, *capture(self.machine).size)
        for target in targets:
            if not screen.holds(target):
                raise InputError(
                    f"the screen is {screen.width}x{screen.height}, which does not hold {target}"
                )
        return screen

    def bring_to(self, target: Point, deadline: Deadline) -> None:
        """Move the pointer to `target`, and wait until it is seen at rest there."""
        screen = self.require_on_screen(target)
        if not (self._has_tablet() and self._place_by_tablet(target, screen)):
            self._steer(target, screen, deadline)

    def click(self, times: int) -> None:
        for _ in range(times):
            with self.held():
                pass

    @contextmanager
    def held(self) -> Iterator[None]:
        """Hold the button down in this block, and let it go however the block ends."""
        try:
            self._set_button(down=True)
            yield
        finally:
            try:
                self._set_button(down=False)
            except RigError:
                if not self.machine.qemu.powered_off:  # That is what a click on Shut Down is for.
                    raise

    def push_up(self) -> None:
        """Push the pointer blindly to the top of the screen, slowly enough that a menu does not stay open
        afterwards."""
        for _ in range(16):
            self._send("rel", Point(0, -100))
            self.machine.qemu.pause(_BUTTON_SECONDS)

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

    def _steer(self, target: Point, screen: Box, deadline: Deadline) -> None:
        here, rest = self._search(deadline), _TICK_SECONDS
        while True:
            if here.distance(target) <= NEAR and here == self._followed_to:
                if (after := self._after(here, rest, deadline)) == here:
                    return
            elif deadline.expired:
                break
            else:
                is_far, aside = here.distance(target) > NEAR, Point(4 if here.x < screen.center.x else -4, 0)
                self._send("rel", move := self._steering.move(here, target) if is_far else aside)
                if (after := self._after(here, _ANSWER_SECONDS, deadline)) in (here, None):
                    rest = _ANSWER_SECONDS  # That move may only be late, and must not arrive after the press.
                if after:
                    self._steering.learn(move, here, after)
            if after not in (here, None):
                self._followed_to = after
            try:
                here = after or self._search(deadline)
            except GuestTimeout:
                break
        raise GuestTimeout(
            f"the pointer could not be brought to {target} in {deadline}, so no button was pressed. "
            f"It was last seen at {here}. {self._why_not()}",
            category=Category.POINTER_STUCK,
        )

    def _after(self, here: Point, seconds: float, deadline: Deadline) -> Point | None:
        """Where the pointer is once it has left `here`, or after `seconds`."""
        after = self._when(lambda point: point not in (here, None), seconds)
        if after is None and self._sight.page is not None:
            # Low memory gives no position only while a move waits to be drawn. A search would undo that move.
            return self._when(lambda point: point is not None, deadline.remaining)
        return after

    def _why_not(self) -> str:
        if self._followed_to is None:
            hint = ' If the guest is Mac OS 9.0, set type = "mac99,via=cuda" under [machine] in its profile.'
            return f"It never followed the mouse.{hint if 'via=pmu' in self.machine.hardware.type else ''}"
        if self._sight.page is None:
            return "Without low memory, it is seen only where it is an arrow, and clear of the right and bottom edges."
        return "The guest may be too busy to move it, or may keep it elsewhere."

    def _when(self, accept: Callable[[Point | None], bool], seconds: float) -> Point | None:
        """Poll the pointer's position until `accept` passes or `seconds` are up, and return the last position."""
        deadline = Deadline(seconds)
        for pause in pauses(0.003):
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
        self.machine.qemu.pause(_BUTTON_SECONDS)
        seen = self._when(lambda point: point is None or point.distance(target) <= NEAR, 2)
        self._is_tablet_ignored = seen is not None and seen.distance(target) > NEAR
        self._followed_to = None if self._is_tablet_ignored else target
        return not self._is_tablet_ignored

    def _set_button(self, *, down: bool) -> None:
        """Press or release the button. If low memory shows the button, wait until the guest has seen the change."""
        self._input({"type": "btn", "data": {"button": "left", "down": down}})
        self.machine.qemu.pause(_BUTTON_SECONDS)
        if self._shows_button and (page := self._sight.page) is not None:
            deadline = Deadline(2)
            while self._shows_button and low_memory.is_button_down(self.machine, page) != down:
                self._shows_button = not deadline.expired
                self.machine.qemu.pause(0.005)

    def _send(self, kind: str, by: Point) -> None:
        self._input(
            *({"type": kind, "data": {"axis": axis, "value": value}} for axis, value in by._asdict().items())
        )

    def _input(self, *events: dict[str, Any]) -> None:
        self.machine.qemu.wait(self.machine.qemu.execute("input-send-event", {"events": list(events)}))
