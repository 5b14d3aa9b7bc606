"""Working a scroll bar, and picking a row of a list, with the mouse."""

from collections.abc import Callable

from macrig.base.categories import Category
from macrig.base.errors import GuestError
from macrig.base.request_errors import Refused
from macrig.machine.geometry import Box, Point
from macrig.toolbox.hands import Hands, box_of
from macrig.toolbox.places import ListPlace
from macrig.ui.backend import Action
from macrig.ui.model import Element

_ARROW = 16
"""The length of an arrow, and the least length of the thumb."""
_DRAGS = 3
_FEW_CLICKS = 2
_EFFECT_SECONDS = 0.3


def scroll(hands: Hands, action: Action) -> None:
    bar = _ScrollBar(hands, action, lambda: hands.element(action))
    bar.go_towards(action.numbers[0], lambda: bar.value == action.numbers[0])


def pick_row(hands: Hands, action: Action) -> None:
    """Scroll a list until a row is in view, and click that row."""
    planned = action.choices[0]

    def row() -> Element:
        for now in hands.element(action).choices:
            if (now.number, now.title) == (planned.number, planned.title):
                return now
        raise hands.not_done(f"{planned} has changed")

    def scroll_bar() -> Element:
        place: ListPlace = hands.element(action).handle
        if place.scroll_bar is None:
            message = f"{planned} is out of view, and its list has no scroll bar"
            raise GuestError(message, category=Category.NO_EFFECT)
        return place.scroll_bar

    if row().box is None:
        assert planned.number
        bar, in_view = (
            _ScrollBar(hands, action, scroll_bar),
            [r for r in hands.element(action).choices if r.box],
        )
        centred = bar.least + planned.number - 1 - len(in_view) // 2
        bar.go_towards(min(max(centred, bar.least), bar.most), lambda: row().box is not None)
    point = hands.reach_inside(action, (box := box_of(row())).grown(-4, -2))
    if row().box != box:
        raise hands.not_done(f"{planned} has moved")
    hands.click(point)


class _ScrollBar:
    """Memory holds neither the thumb's length nor the arrows' places, so each step is corrected by its effect."""

    def __init__(self, hands: Hands, action: Action, read: Callable[[], Element]) -> None:
        self._hands, self._action, self._read = hands, action, read
        self._box = box_of(bar := read())
        self.least, self.most = bar.span or (0, 0)
        self._length = max(self._box.width, self._box.height)

    @property
    def value(self) -> int:
        return self._read().value or 0

    def go_towards(self, wanted: int, is_there: Callable[[], bool]) -> None:
        """Drag the thumb near to `wanted`, and then click the arrows, whose step each program sets for itself."""
        if is_there():
            return
        if self.most <= self.least:
            raise Refused(self._hands.purpose, Category.NO_EFFECT, "the scroll bar has nothing to scroll")
        is_plain = 0 < wanted - self.value <= _FEW_CLICKS  # The forward arrow is always at the end.
        are_together = is_plain or self._has_arrows_together()
        travel = self._length - 3 * _ARROW
        pixels_per_value = travel / (self.most - self.least)
        for _ in range(_DRAGS):
            if is_there() or abs(wanted - (before := self.value)) <= _FEW_CLICKS:
                break
            # However long the thumb is, it covers the place where the shortest one would be.
            thumb = round(travel * (before - self.least) / (self.most - self.least)) + _ARROW * (
                not are_together
            )
            if not (by := round((wanted - before) * pixels_per_value)):
                break
            start = self._reach(thumb)
            self._hands.drag(start, self._along(start, by))
            if self._moved_from(before) and self.least < self.value < self.most:
                pixels_per_value = abs(by / (self.value - before))
        visited: set[int] = set()
        while not is_there():
            if (before := self.value) in visited or self._hands.deadline.expired:
                reason = (
                    f"the scroll bar is at {before}, and its thumb and arrows do not bring it to {wanted}"
                )
                raise Refused(self._hands.purpose, Category.NO_EFFECT, reason)
            visited.add(before)
            back_arrow = self._length - 2 * _ARROW if are_together else 0
            self._hands.click(self._reach(self._length - _ARROW if wanted > before else back_arrow))
            self._moved_from(before)

    def _has_arrows_together(self) -> bool:
        """Click next to the forward arrow. That is the back arrow, or else the track or thumb, which never go back."""
        before = self.value
        self._hands.click(self._reach(self._length - 2 * _ARROW))
        return self.value < before if self._moved_from(before) else before == self.least

    def _moved_from(self, before: int) -> bool:
        return bool(self._hands.until(lambda: self.value != before, _EFFECT_SECONDS))

    def _reach(self, offset: int) -> Point:
        left, top = self._along(Point(self._box.left, self._box.top), offset)
        return self._hands.reach_inside(
            self._action, Box(left, top, left + _ARROW, top + _ARROW).grown(-4, -4)
        )

    def _along(self, point: Point, by: int) -> Point:
        is_upright = self._box.height >= self._box.width
        return Point(point.x, point.y + by) if is_upright else Point(point.x + by, point.y)
