"""Choosing from the menu bar, a submenu or a pop-up with the mouse. The button is let go only over the right item."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from macrig.base.categories import Category
from macrig.base.errors import GuestError, MacrigError
from macrig.base.steps import mark_target
from macrig.machine.geometry import Box, Point
from macrig.machine.screen import capture
from macrig.toolbox.hands import Hands, box_of
from macrig.toolbox.lit_item import lit_item
from macrig.toolbox.places import ItemPlace, MenuPlace
from macrig.ui.backend import Action
from macrig.ui.model import AppView, Element, MenuView
from macrig.ui.quitting import is_quit

_BAR_HEIGHT = 20
# Mac OS opens a submenu once the pointer has rested on its item for a moment.
_SUBMENU_TICKS = 16
# The highlight follows the pointer within a tick or two.
_FOLLOW_TICKS = 3
_AIMS = 4


class Sighting(NamedTuple):
    """How an item was seen to be under the pointer."""

    is_in_memory: bool
    lit: int | None
    """The number of the item that the screen showed lit, if it showed one."""


def choose(hands: Hands, action: Action) -> None:
    """Choose an item of the menu bar. It is read again with the menu open, when the program has updated it."""
    assert action.menu and action.element
    path = [action.element, *action.choices]
    planned = action.menu
    with _opened(hands, planned) as point:
        _rest_on_path(hands, lambda: _same_menu(hands, hands.front(action.app), planned), path, point)
    _wait_until_done(hands)


def bring_forward(hands: Hands, app: AppView) -> None:
    """Choose a program from the Application menu, and wait until it is in front."""

    def listed() -> tuple[MenuView, AppView]:
        snapshot = hands.desktop()
        for now in snapshot.apps:
            if now.name == app.name and (app.serial is None or now.serial in (None, app.serial)):
                return snapshot.handle, now
        raise hands.not_done(f"{app.name} is not running", Category.NOT_RUNNING)

    menu, now = listed()
    if now.front:
        return
    with _opened(hands, menu) as point:
        _rest_on_path(hands, lambda: listed()[0], [listed()[1].handle], point)
    hands.until(lambda: any(seen.front and seen.name == app.name for seen in hands.reader.snapshot(0).apps))


def quit_program(hands: Hands, app: AppView) -> None:
    """Choose Quit: by Command-Q, unless the program's Quit has no key."""
    bring_forward(hands, app)
    front = hands.front(app)
    quits = [(menu, item) for menu in front.menus for item in menu.items if is_quit(item)]
    if quits and not any(item.shortcut.upper() == "Q" for _, item in quits):
        choose(hands, Action("choose", front, element=quits[0][1], menu=quits[0][0]))
    else:
        hands.press("command-q")


def refresh(hands: Hands, action: Action) -> None:
    """Open a menu and close it again, which is when many programs bring their menus up to date."""
    menus = hands.front(action.app).menus
    # A title stays lit while its command runs, such as under a dialog. Only another title can be seen to light up.
    own = hands.until(
        lambda: (now := hands.reader.low_memory()) and now.current_program == action.app.name and now
    )
    choices = [*filter(None, [action.menu]), *menus[1:], *menus[:1]]
    if not (own and (unlit := [menu for menu in choices if menu.handle.id != own.lit_menu])):
        raise hands.not_done(f"{action.app.name} shows no menu that can be opened")
    with _opened(hands, unlit[0]):
        hands.front(action.app)  # Another program's menu can have the same ID.
        _leave(hands)
    _close_if_open(hands)


def try_item(hands: Hands, menu: Callable[[], MenuView], item: Element) -> Sighting:
    """Go to an item of the menu bar as `choose` does, and close the menu again unused."""
    with _opened(hands, menu()) as point:
        column = _column(hands, now := menu(), point)
        point = _rest_on(hands, _same_item(hands, now.items, item), now.items, column)
        is_in_memory = _held_item(hands) == (now.handle.id, item.number)
        lit = hands.until(lambda: lit_item(capture(hands.machine), now.items, column, point.y), 1)
        _leave(hands)
    _close_if_open(hands)
    return Sighting(is_in_memory, lit.number if lit else None)


def pick_from_popup(hands: Hands, action: Action) -> None:
    """Press on a pop-up, which opens with its present item under the pointer, and let go over another."""
    box = box_of(action.element)
    # A pop-up's box begins with its title, and ends with its arrow.
    point = hands.reach_inside(
        action, Box(max(box.left, box.right - 40), box.top + 4, box.right - 22, box.bottom - 4)
    )
    hands.machine.record("pointer", action="menu", point=point, reached=True, screenshot=None)
    with _holding(hands):
        hands.wait_until_taken()
        popup = hands.element(action)
        item = _same_item(hands, popup.choices, action.choices[0])
        present = next((other for other in popup.choices if other.number == popup.value), popup.choices[0])
        lowest = hands.screen.bottom - _place(popup.choices[-1]).bottom - 3
        top = max(min(box.top + 1 - _place(present).top, lowest), _BAR_HEIGHT)
        # The strip lies mostly left of the pointer, whose arrow would otherwise darken it.
        left = max(point.x - 24, box.left)
        _rest_on(hands, item, popup.choices, Box(left, top, left + 32, top))
        _same_item(hands, hands.element(action).choices, item)
    hands.wait_ticks(_FOLLOW_TICKS)


@contextlib.contextmanager
def _opened(hands: Hands, menu: MenuView) -> Iterator[Point]:
    """Hold a menu of the menu bar open. Whatever is under the pointer at the end of the block is chosen."""
    place: MenuPlace = menu.handle
    assert place.title_span
    left, right = place.title_span
    # An act that is not over keeps its title lit, which would be mistaken for this menu's opening.
    hands.until(lambda: _lit_menu(hands) != place.id, 0.5)
    point = hands.reach(Box(left + 4, 2, right - 4, _BAR_HEIGHT - 2))
    with _holding(hands):
        hands.wait_until_taken()
        if not hands.until(lambda: _lit_menu(hands) == place.id, 1):
            raise hands.not_done(
                f"the menu {menu.title!r} did not open. A dialog may be in the way", Category.NO_MENU
            )
        yield point


@contextlib.contextmanager
def _holding(hands: Hands) -> Iterator[None]:
    """Hold the button down. If the block fails, it is let go where it chooses nothing."""
    try:
        with hands.pointer.held():
            try:
                yield
            except BaseException:
                try:
                    _leave(hands)
                except MacrigError:
                    with contextlib.suppress(MacrigError):
                        hands.pointer.push_up()
                raise
    except MacrigError:
        with contextlib.suppress(MacrigError):
            _close_if_open(hands)
        raise


def _leave(hands: Hands) -> None:
    """Move to the empty stretch of the menu bar, which follows the last title."""
    snapshot = hands.reader.snapshot(1)
    spans = [menu.handle.title_span for app in snapshot.apps for menu in app.menus]
    if not spans:
        return hands.pointer.push_up()
    left = max(right for _, right in spans) + 4
    hands.reach(Box(left, 2, left + 40, _BAR_HEIGHT - 2))
    return hands.wait_ticks(2)


def _close_if_open(hands: Hands) -> None:
    """After a short press Mac OS leaves a menu open, until a click beside it."""
    if not hands.until(lambda: not _lit_menu(hands), 0.2):
        hands.pointer.click(1)
        hands.until(lambda: not _lit_menu(hands), 0.2)


def _wait_until_done(hands: Hands) -> None:
    """The pointer must stay on the item until the menu's tracking loop has seen the button go up."""
    try:
        first = hands.reader.low_memory()
        hands.until(
            lambda: (
                not (first and (now := hands.reader.low_memory()))
                or not now.lit_menu
                or now.ticks - first.ticks >= _FOLLOW_TICKS
            )
        )
    except MacrigError:
        if not hands.machine.qemu.powered_off:  # That is what Shut Down is for.
            raise


def _column(hands: Hands, menu: MenuView, point: Point) -> Box:
    """Return a strip straight down from a menu's title. A slant could pass over the next title, and open that."""
    place: MenuPlace = menu.handle
    assert place.title_span
    left = min(place.title_span[0], hands.screen.right - place.width)
    right = left + place.width if place.width else place.title_span[1]
    return Box(max(left + 4, point.x - 16), _BAR_HEIGHT, min(right - 4, point.x + 16), _BAR_HEIGHT)


def _row(column: Box, place: ItemPlace) -> Box:
    return Box(column.left, column.top + place.top, column.right, column.top + place.bottom)


def _rest_on_path(hands: Hands, read: Callable[[], MenuView], path: Sequence[Element], point: Point) -> None:
    """With a menu of the menu bar open, go down to an item, and across and down again for each submenu."""

    def items_after(parents: Sequence[Element]) -> Sequence[Element]:
        items = read().items
        for parent in parents:
            items = _same_item(hands, items, parent).choices
        return items

    menu, screen = read(), hands.screen
    item = _same_item(hands, items := menu.items, path[0])
    left = min(menu.handle.title_span[0], screen.right - menu.handle.width)
    point = _rest_on(hands, item, items, _column(hands, menu, point))
    for depth, wanted in enumerate(path[1:], 1):
        hands.wait_ticks(_SUBMENU_TICKS)
        parent, width = item, _place(item).menu.width
        # A submenu is read once it is open, since Mac OS may measure it only then.
        item = _same_item(hands, shown := items_after(path[:depth]), wanted)
        submenu = _place(item).menu
        left = left + width if left + width + submenu.width <= screen.right else left - submenu.width
        hands.reach(Box(left + 8, point.y - 2, left + 32, point.y + 3))
        row_top = point.y - (_place(parent).bottom - _place(parent).top) // 2
        top = max(min(row_top, screen.bottom - submenu.height), _BAR_HEIGHT)
        point = _rest_on(hands, item, shown, Box(left + 8, top, left + 32, top))
    # Low memory names a disabled item too, and a slow program may have updated its menus only now.
    _same_item(hands, items_after(path[:-1]), path[-1])
    mark_target(point)
    titles = [menu.title, *(item.title.strip() for item in path)]  # Mac OS has a blank after Shut Down.
    hands.machine.record("pointer", action="menu", path=titles, point=point, reached=True, screenshot=None)


def _rest_on(hands: Hands, item: Element, items: Sequence[Element], column: Box) -> Point:
    """Bring the pointer to an item of an open menu. `column` is a strip of it, with the menu's likely top."""
    place, before = _place(item), _held_item(hands)
    row = _row(column, place)
    for _ in range(_AIMS):
        if row.bottom > hands.screen.bottom or row.top < _BAR_HEIGHT:
            raise GuestError(
                f"{item} is beyond the screen's edge, and macrig does not scroll a menu. Use a larger screen.",
                category=Category.UNSUPPORTED,
            )
        point = hands.reach(row.grown(0, -3))
        under = _number_under_pointer(hands, item, items, column, point, before)
        if under is None:
            break
        if under == item.number:
            return point
        # A separator is not among the items. It begins where the item above it ends.
        above = [other for other in items if (other.number or 0) <= under] or items[:1]
        top = _place(above[-1]).top if above[-1].number == under else _place(above[-1]).bottom
        row = row.moved(0, place.top - top)
    raise hands.not_done(f"{item} did not light up under the pointer", Category.NO_MENU)


def _number_under_pointer(
    hands: Hands,
    item: Element,
    items: Sequence[Element],
    column: Box,
    point: Point,
    before: tuple[int, int] | None,
) -> int | None:
    """Return the number of the item under the pointer. Low memory may say so. If not, the screen does."""
    wanted, first = (_place(item).menu.id, item.number), hands.reader.low_memory()
    for _ in hands.tries(1):
        if not (first and (now := hands.reader.low_memory())):
            continue
        if now.held_item == wanted != before:
            return item.number
        if now.ticks - first.ticks < _FOLLOW_TICKS:
            continue
        if now.held_item != before and now.held_item[0] == wanted[0] and now.held_item[1]:
            return now.held_item[1]
        if now.held_item == before and (lit := lit_item(capture(hands.machine), items, column, point.y)):
            return lit.number
    return None


def _same_menu(hands: Hands, app: AppView, planned: MenuView) -> MenuView:
    for menu in app.menus:
        if (menu.handle.id, menu.title) == (planned.handle.id, planned.title):
            return menu
    raise hands.not_done(f"the menu {planned.title!r} has gone")


def _same_item(hands: Hands, items: Sequence[Element], planned: Element) -> Element:
    item = next(
        (item for item in items if (item.number, item.title) == (planned.number, planned.title)), None
    )
    if item is None or not item.enabled:
        raise hands.not_done(f"{planned} {'is disabled' if item else 'has changed'}")
    return item


def _place(item: Element) -> ItemPlace:
    assert isinstance(item.handle, ItemPlace)
    return item.handle


def _lit_menu(hands: Hands) -> int | None:
    return (now := hands.reader.low_memory()) and now.lit_menu


def _held_item(hands: Hands) -> tuple[int, int] | None:
    return (now := hands.reader.low_memory()) and now.held_item
