"""The keyboard and the mouse of one QEMU, with the reading of memory that aims them and sees them taken."""

from collections.abc import Callable, Iterator
from typing import TypeVar

from macrig.base.categories import Category
from macrig.base.steps import mark_target
from macrig.base.waiting import Deadline
from macrig.machine.geometry import Box, Point
from macrig.machine.keyboard import press_chord, type_text
from macrig.machine.machine import Machine
from macrig.machine.pointer.pointer import pointer_of
from macrig.toolbox.places import WindowPlace
from macrig.toolbox.reader import reader_of
from macrig.ui.backend import Action, TryAgain
from macrig.ui.model import AppView, Element, Snapshot, WindowView

T = TypeVar("T")

ANSWER_SECONDS = 3.0
"""How long Mac OS gets to answer one click or key, before the act is planned again or given up."""
_FIRST_PAUSE = 0.001


class Hands:
    """Input for one act. `deadline` bounds all of it."""

    def __init__(self, machine: Machine, purpose: str, deadline: Deadline) -> None:
        self.machine = machine
        self.reader = reader_of(machine)
        self.pointer = pointer_of(machine)
        self.purpose = purpose
        self.deadline = deadline

    @property
    def screen(self) -> Box:
        return self.pointer.require_on_screen(Point(0, 0))

    def not_done(self, reason: str, category: Category = Category.NOT_READY) -> TryAgain:
        """Make the error for an act that has changed nothing."""
        return TryAgain(self.purpose, category, reason)

    def tries(self, seconds: float = ANSWER_SECONDS) -> Iterator[None]:
        return Deadline(seconds).tries(self.machine.qemu.pause, _FIRST_PAUSE)

    def until(self, look: Callable[[], T | None], seconds: float = ANSWER_SECONDS) -> T | None:
        """Return the first true answer of `look`, or None if there is none in time."""
        return next(filter(None, (look() for _ in self.tries(seconds))), None)

    def wait_ticks(self, count: int) -> None:
        """Let the guest run for this many sixtieths of a second by its own clock."""
        if first := self.reader.low_memory():
            self.until(lambda: (now := self.reader.low_memory()) and now.ticks - first.ticks >= count)

    def wait_until_taken(self) -> None:
        """Wait until the program has taken its events. It looks where the pointer is only when it takes a click."""
        seconds = max(self.deadline.remaining, ANSWER_SECONDS)
        self.until(lambda: (now := self.reader.low_memory()) and not now.has_events, seconds)

    # Reading a target afresh

    def desktop(self) -> Snapshot:
        if (snapshot := self.reader.snapshot(ANSWER_SECONDS)).unread:
            raise self.not_done(snapshot.unread, Category.CANNOT_TELL)
        return snapshot

    def front(self, app: AppView) -> AppView:
        """Return a program as it is now. Raises `TryAgain` unless it is in front."""
        for now in self.desktop().apps:
            if now.front and now.name == app.name and not now.unread:
                return now
        raise self.not_done(f"{app.name} is no longer in front")

    def window(self, action: Action) -> WindowView:
        """Return the action's window as it is now. Raises `TryAgain` if it has gone or moved."""
        assert action.window
        for now in self.front(action.app).windows:
            if (now.id, now.box) == (action.window.id, action.window.box):
                return now
        raise self.not_done(f"{action.window} has gone or moved")

    def element(self, action: Action) -> Element:
        """Return the action's element as it is now. Raises `TryAgain` if it has gone, or is no longer enabled."""
        planned = action.element
        assert planned
        for now in self.window(action).elements:
            is_it = (now.kind, now.box, now.number) == (planned.kind, planned.box, planned.number)
            # A click on a check box that has changed since it was read would undo that change.
            is_as_planned = action.verb != "toggle" or now.checked == planned.checked
            if (
                is_it
                and is_as_planned
                and now.enabled
                and (now.title == planned.title or now.kind == "field")
            ):
                return now
        raise self.not_done(f"{planned} has changed")

    # Input

    def reach(self, target: Box | Point) -> Point:
        """Bring the pointer to rest on a target, and return where it is. A click can then follow at once."""
        point = self.pointer.bring_to(target, Deadline(max(self.deadline.remaining, ANSWER_SECONDS)))
        self.pointer.get_ready()
        return point

    def reach_inside(self, action: Action, part: Box) -> Point:
        """Bring the pointer to a part of the action's element that nothing covers, and read that element again."""
        if (target := _largest_uncovered(self.window(action), part)) is None:
            raise self.not_done(f"another window covers {action.element}")
        point = self.reach(target)
        window = self.window(action)
        self.element(action)
        if not any(Box(*box).holds(point) for box in place_of(window).uncovered):
            raise self.not_done(f"another window covers {action.element}")
        self.require_active(window)
        return point

    def require_active(self, window: WindowView) -> None:
        if not place_of(window).is_active:
            raise self.not_done(f"{window} is not the active window")

    def click(self, point: Point) -> None:
        """Click where the pointer has been brought to, and wait until the program has taken the click."""
        mark_target(point)
        self.machine.record("pointer", action="click", point=point, reached=True, screenshot=None)
        self.pointer.click(1)
        self.wait_until_taken()

    def drag(self, start: Point, end: Point) -> None:
        """Drag from `start`, where the pointer has been brought to."""
        self.machine.record("pointer", action="drag", point=start, to=end, reached=True, screenshot=None)
        with self.pointer.held():
            self.wait_until_taken()
            self.reach(Box(*end, end.x + 1, end.y + 1))
            self.wait_ticks(2)  # A tracking loop looks at the pointer once a tick.
        self.wait_ticks(2)

    def type(self, text: str) -> None:
        type_text(self.machine, text)
        self.wait_until_taken()

    def press(self, chord: str) -> None:
        press_chord(self.machine, chord)
        self.wait_until_taken()


def box_of(element: Element | None) -> Box:
    assert element and element.box
    return Box(*element.box)


def place_of(window: WindowView) -> WindowPlace:
    assert isinstance(window.handle, WindowPlace)
    return window.handle


def _largest_uncovered(window: WindowView, part: Box) -> Box | None:
    pieces = [part.clipped(Box(*box)) for box in place_of(window).uncovered if part.overlaps(Box(*box))]
    return max(
        pieces,
        key=lambda piece: (min(piece.width, piece.height, 8), piece.width * piece.height),
        default=None,
    )
