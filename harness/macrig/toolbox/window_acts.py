"""Selecting, closing, moving and resizing a window with the mouse."""

from collections.abc import Iterator

from macrig.base.categories import Category
from macrig.base.errors import GuestError
from macrig.base.request_errors import Refused
from macrig.machine.geometry import Box, Point
from macrig.toolbox.hands import Hands, box_of, place_of
from macrig.ui.backend import Action
from macrig.ui.model import WindowView

# Platinum's measures. The close box is at the left of the title bar, and the zoom and collapse boxes at its right.
_CLOSE_BOX = Box(1, -16, 9, -8)
"""Its inside, from the content's top left corner."""
_LEFT_OF_BAR, _RIGHT_OF_BAR = 18, 36
_GROW_BOX = Box(-11, -11, -3, -3)
"""Its inside, from the content's bottom right corner."""
_LEAST_TITLE_BAR = 16
_SMALLEST_TARGET = 3


def select(hands: Hands, action: Action) -> None:
    """Click a window's title bar. A click in its content could also press what is there."""
    if place_of(window := hands.window(action)).is_active:
        return
    hands.click(_reach_frame(hands, action, _title_bar(window)))
    if not hands.until(lambda: place_of(hands.window(action)).is_active, 1):
        raise Refused(hands.purpose, Category.NO_EFFECT, f"a click did not bring {window} forward")


def close(hands: Hands, action: Action) -> None:
    if not (place := place_of(window := hands.window(action))).has_close_box:
        raise Refused(hands.purpose, Category.NO_EFFECT, f"{window} has no close box")
    if not place.is_active:
        raise hands.not_done(f"{window} is not the active window")
    hands.click(_reach_frame(hands, action, _CLOSE_BOX.moved(*place.content[:2])))


def move(hands: Hands, action: Action) -> None:
    """Drag a window by its title bar. It is taken hold of at a place that will still be on the screen."""
    box = box_of(window := hands.window(action))
    right, down = action.numbers[0] - box.left, action.numbers[1] - box.top
    bar = _title_bar(window).clipped(_below_menu_bar(hands).moved(-right, -down))
    if min(bar.width, bar.height) < _SMALLEST_TARGET:
        message = f"{window} cannot be dragged to {action.numbers}: its title bar must stay on the desktop"
        raise GuestError(message, category=Category.NO_EFFECT)
    start = _reach_frame(hands, action, bar)
    hands.drag(start, Point(start.x + right, start.y + down))


def resize(hands: Hands, action: Action) -> None:
    """Drag the grow box. Memory does not say whether a window has one, so anything else in that corner forbids it."""
    box = box_of(window := hands.window(action))
    corner = _GROW_BOX.moved(*place_of(window).content[2:])
    for element in window.elements:
        if element.box and element.kind not in ("label", "field") and corner.overlaps(Box(*element.box)):
            message = f"{window} has no grow box: {element} is in that corner"
            raise GuestError(message, category=Category.NO_EFFECT)
    start = _reach_frame(hands, action, corner)
    end = Point(start.x + action.numbers[0] - box.width, start.y + action.numbers[1] - box.height)
    if not _below_menu_bar(hands).holds(end):
        message = f"at that size the corner of {window} would be off the screen. Move the window first."
        raise GuestError(message, category=Category.NO_EFFECT)
    hands.drag(start, end)


def _title_bar(window: WindowView) -> Box:
    content, frame = Box(*place_of(window).content), Box(*place_of(window).frame)
    if content.top - frame.top < _LEAST_TITLE_BAR:  # A palette has a thin bar, and an alert only a border.
        return Box(content.left + _LEFT_OF_BAR, frame.top + 1, content.right - _LEFT_OF_BAR, content.top - 1)
    return Box(content.left + _LEFT_OF_BAR, frame.top + 3, content.right - _RIGHT_OF_BAR, content.top - 4)


def _below_menu_bar(hands: Hands) -> Box:
    return hands.screen._replace(top=21)


def _reach_frame(hands: Hands, action: Action, part: Box) -> Point:
    """Bring the pointer to where no window in front covers `part`, and check that this is still so."""

    def uncovered() -> list[Box]:
        window, pieces = hands.window(action), [part.clipped(_below_menu_bar(hands))]
        windows = hands.front(action.app).windows
        for ahead in windows[: [other.id for other in windows].index(window.id)]:
            pieces = [rest for piece in pieces for rest in _outside(piece, Box(*place_of(ahead).frame))]
        return [piece for piece in pieces if min(piece.width, piece.height) >= _SMALLEST_TARGET]

    if pieces := uncovered():
        point = hands.reach(max(pieces, key=lambda piece: piece.width * piece.height))
        if any(piece.holds(point) for piece in uncovered()):
            return point
    raise hands.not_done(
        f"other windows cover the place to click in {action.window}. Move or close them first"
    )


def _outside(box: Box, cover: Box) -> Iterator[Box]:
    """Yield the parts of `box` above, below, left and right of `cover`. They may overlap, or be empty."""
    yield box._replace(bottom=min(box.bottom, cover.top))
    yield box._replace(top=max(box.top, cover.bottom))
    yield box._replace(right=min(box.right, cover.left))
    yield box._replace(left=max(box.left, cover.right))
