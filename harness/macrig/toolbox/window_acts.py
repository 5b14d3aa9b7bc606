"""Selecting, closing, moving and resizing a window with the mouse."""

import contextlib
import itertools
from collections.abc import Iterator, Sequence

from macrig.base.categories import Category
from macrig.base.errors import GuestError
from macrig.base.request_errors import Refused
from macrig.machine.geometry import Box, Point
from macrig.machine.keyboard import holding
from macrig.toolbox.hands import Hands, box_of, place_of
from macrig.ui.backend import Action
from macrig.ui.model import AppView, WindowView

# Platinum's measures. The close box is at the left of the title bar, and the zoom and collapse boxes at its right.
_CLOSE_BOX = Box(1, -16, 9, -8)
"""Its inside, from the content's top left corner."""
_LEFT_OF_BAR, _RIGHT_OF_BAR = 18, 36
_GROW_BOX = Box(-11, -11, -3, -3)
"""Its inside, from the content's bottom right corner."""
_LEAST_TITLE_BAR = 16
_SMALLEST_TARGET = 3
_THICKEST_BORDER, _WIDEST_LETTER, _TITLE_ICON = 8, 10, 24


def select(hands: Hands, action: Action) -> None:
    """Click a window's title bar. A click in its content could also press what is there."""
    if place_of(window := hands.window(action)).is_active:
        return
    if _uncovered(hands, _title_bar(window), _ahead(hands, action)):
        _click_title_bar(hands, action)
        return
    # The windows that hide the title bar are dragged aside and back. With Command held, a drag selects nothing.
    covers, below = _covers(hands, action)
    with contextlib.ExitStack() as later, contextlib.ExitStack() as first:
        for cover, down in covers:
            first.enter_context(_lowered(hands, action.app, cover, down))
        _click_title_bar(hands, action)
        # Now in front, it may hide their title bars in turn.
        if not all(_can_be_dragged(hands, action.app, cover) for cover, _ in covers):
            later.enter_context(_lowered(hands, action.app, window, below - place_of(window).frame[1]))


def _click_title_bar(hands: Hands, action: Action) -> None:
    hands.click(_reach_frame(hands, action, _title_bar(window := hands.window(action))))
    if not hands.until(lambda: place_of(hands.window(action)).is_active, 1):
        raise Refused(hands.purpose, Category.NO_EFFECT, f"a click did not bring {window} forward")


def _covers(hands: Hands, action: Action) -> tuple[list[tuple[WindowView, int]], int]:
    """Return, from the front, the windows to move so that a title bar shows, and how far down to move each.

    They are fanned out so that each one's title bar shows too. The number is a free row below all those bars.
    """
    window, others = hands.window(action), list[WindowView]()
    involved = [window]
    for other in reversed(_ahead(hands, action)):
        is_in_the_way = any(Box(*place_of(other).frame).overlaps(_title_bar(each)) for each in involved)
        (involved if is_in_the_way else others).append(other)
    row, covers = max(place_of(each).content[1] for each in involved), list[tuple[WindowView, int]]()
    for cover in involved[1:]:
        frame, content = Box(*place_of(cover).frame), Box(*place_of(cover).content)
        while row < hands.screen.bottom and not _uncovered(
            hands, _title_bar(cover).moved(0, row - frame.top), others
        ):
            row += _LEAST_TITLE_BAR
        covers.insert(0, (cover, row - frame.top))
        row += content.top - frame.top
        if content.top - frame.top <= _THICKEST_BORDER or row + 2 * _LEAST_TITLE_BAR > hands.screen.bottom:
            raise hands.not_done(f"{cover} covers the title bar of {window}, and cannot be dragged aside")
    return covers, row


@contextlib.contextmanager
def _lowered(hands: Hands, app: AppView, window: WindowView, down: int) -> Iterator[None]:
    """Keep a window this much further down in the block."""

    def bring_to(box: Box) -> None:
        if (now := _now(hands, app, window)).box != box:
            with holding(lambda: hands.machine, ["command"]):
                move(hands, Action("move", app, now, numbers=box[:2]))
        if not hands.until(lambda: _now(hands, app, window).box == box, 1):
            raise Refused(hands.purpose, Category.NO_EFFECT, f"{window} could not be dragged to {box[:2]}")

    try:
        bring_to(box_of(window).moved(0, down))
        yield
    finally:
        bring_to(box_of(window))


def _now(hands: Hands, app: AppView, window: WindowView) -> WindowView:
    for now in hands.front(app).windows:
        if now.id == window.id:
            return now
    raise hands.not_done(f"{window} has gone")


def _can_be_dragged(hands: Hands, app: AppView, window: WindowView) -> bool:
    now = _now(hands, app, window)
    return bool(_uncovered(hands, _title_bar(now), _ahead(hands, Action("move", app, now))))


def close(hands: Hands, action: Action) -> None:
    if not (place := place_of(window := hands.window(action))).has_close_box:
        raise Refused(hands.purpose, Category.NO_EFFECT, f"{window} has no close box")
    point = _reach_frame(hands, action, _CLOSE_BOX.moved(*place.content[:2]))
    hands.require_active(hands.window(action))
    hands.click(point)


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


def _ahead(hands: Hands, action: Action) -> Sequence[WindowView]:
    """Return the windows that are in front of the action's."""
    window, windows = hands.window(action), hands.front(action.app).windows
    return list(itertools.takewhile(lambda other: other.id != window.id, windows))


def _uncovered(hands: Hands, part: Box, ahead: Sequence[WindowView]) -> list[Box]:
    return _without([part.clipped(_below_menu_bar(hands))], [Box(*place_of(other).frame) for other in ahead])


def _without(pieces: list[Box], covers: Sequence[Box]) -> list[Box]:
    for cover in covers:
        rests = (rest for piece in pieces for rest in _outside(piece, cover))
        pieces = [rest for rest in dict.fromkeys(rests) if min(rest.width, rest.height) >= _SMALLEST_TARGET]
    return [piece for piece in pieces if min(piece.width, piece.height) >= _SMALLEST_TARGET]


def _reach_frame(hands: Hands, action: Action, part: Box) -> Point:
    """Bring the pointer to where no window in front covers `part`, and check that this is still so."""
    content = Box(*place_of(window := hands.window(action)).content)
    # A title can have an icon beside it that drags the window's file, and opens a menu at a Command-click.
    half = len(window.title) * _WIDEST_LETTER // 2 + _TITLE_ICON
    title = Box(content.center.x - half, place_of(window).frame[1], content.center.x + half, content.top)
    if pieces := _uncovered(hands, part, _ahead(hands, action)):
        pieces = _without(pieces, [title]) or pieces
        point = hands.reach(max(pieces, key=lambda piece: piece.width * piece.height))
        if any(piece.holds(point) for piece in _uncovered(hands, part, _ahead(hands, action))):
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
