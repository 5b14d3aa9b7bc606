"""Choosing from a menu as a person does: press on its title, read it, drag to the item, and let go."""

from collections.abc import Callable, Sequence

from PIL import Image, ImageChops

from macrig.base.categories import Category
from macrig.base.errors import GuestError, GuestTimeout, InputError
from macrig.base.waiting import Deadline
from macrig.machine.ambiguity import ambiguous, check_nth, chosen
from macrig.machine.arrow import pointer_boxes
from macrig.machine.geometry import Box, Point
from macrig.machine.pointer.pointer import Pointer
from macrig.machine.screen import camera_of, capture, changing_screens
from macrig.machine.text.phrases import Line, find_phrase, folded, labels, what_was_read
from macrig.machine.title_bars import BAR_HEIGHT, without_titles

# The two menus whose title is an icon, with its distance from the left edge, or from the right if negative.
_ICON_MENUS = {"Apple": 22, "Application": -18}
_LIGHT_SECONDS = 3


class Menus:
    def __init__(self, pointer: Pointer, deadline: Deadline) -> None:
        self._pointer = pointer
        self._machine = pointer.machine
        self._reader = camera_of(pointer.machine).reader
        self._deadline = deadline

    def choose(self, path: Sequence[str], nth: int | None, about_to_choose: Callable[[Point], None]) -> None:
        """Choose an item. `path` is the title, the item and any submenu item. `nth` applies to the last name."""
        check_nth(nth)
        if len(path) < 2 or not all(isinstance(name, str) and name.strip() for name in path):
            raise InputError(f'give a menu\'s title and its item, as in vm.menu("File", "Quit"), not {path}')
        self._pointer.bring_to(point := self._title(path[0]), self._deadline)
        before = capture(self._machine)
        with self._pointer.held():
            try:
                for depth in range(1, len(path)):
                    item, before = self._item(
                        path[: depth + 1], nth if depth == len(path) - 1 else None, before
                    )
                    # Down a menu, or across into a submenu. A slant would open whatever it passed over.
                    corner = Point(point.x, item.center.y) if depth == 1 else Point(item.center.x, point.y)
                    self._pointer.bring_to(corner, self._deadline)
                    self._pointer.bring_to(point := item.center, self._deadline)
                    self._wait_until_lit(item, before, path[: depth + 1])
            except GuestError:
                self._pointer.push_up()  # Off every item, so that letting go chooses none.
                raise
            about_to_choose(point)

    def _title(self, title: str) -> Point:
        """Return a point high in the menu's title, where the arrow covers none of the first item."""
        for screen in changing_screens(self._machine, self._deadline):
            bar = Box(0, 0, screen.width, BAR_HEIGHT)
            if boxes := find_phrase(lines := self._reader.read(screen, bar), title):
                if len(titles := without_titles(screen, boxes)) > 1:
                    raise ambiguous(f"the menu title {title!r}", titles, "Point at one with vm.mouse.")
                return Point(titles[0].center.x, titles[0].top)
            if title in _ICON_MENUS and lines:
                return Point(_ICON_MENUS[title] % screen.width, 5)
            if any(bar.overlaps(box) for box in pointer_boxes(screen)):
                self._pointer.bring_to(Point(screen.width // 2, 2 * BAR_HEIGHT), self._deadline)
        raise GuestTimeout(
            f"the menu bar had no {title!r} after {self._deadline}. {what_was_read(lines, title)}",
            category=Category.NO_MENU,
        )

    def _item(self, path: Sequence[str], nth: int | None, before: Image.Image) -> tuple[Box, Image.Image]:
        """Return the item's box and the screen that shows it. Only text that has appeared since `before` counts."""
        items: list[Line] = []
        for screen in changing_screens(self._machine, self._deadline):
            if opened := _changed(before, screen, Box(0, BAR_HEIGHT, *screen.size)):
                lines = labels(self._reader.read(screen, opened))
                items = [line for line in lines if _changed(before, screen, line.box)]
                places = _named(items, path[-1])
                if nth is None and len(places) > 1:
                    raise ambiguous(" > ".join(path), places, "Choose one with nth=.")
                if item := chosen(path[-1], places, nth):
                    return item, screen
        menu = " > ".join(path[:-1])
        problem = (
            f"had no {path[-1]!r}{'' if nth is None else f' with nth={nth}'}" if items else "had not opened"
        )
        detail = what_was_read(items, path[-1]) if items else "An alert may be in the way."
        raise GuestTimeout(
            f"the menu {menu} {problem} after {self._deadline}. {detail}", category=Category.NO_MENU
        )

    def _wait_until_lit(self, item: Box, unlit: Image.Image, path: Sequence[str]) -> None:
        """Wait until the item is highlighted under the pointer, which shows that it is enabled."""
        margin = Box(item.left - 3, item.top, item.left - 1, item.bottom)

        def is_lit(screen: Image.Image) -> bool:
            return bool(_changed(unlit, screen, margin)) and _reads_alike(unlit, screen, item)

        for screen in changing_screens(self._machine, Deadline(_LIGHT_SECONDS)):
            # Twice, since a screen that is caught while it is being drawn differs too.
            if is_lit(screen) and is_lit(capture(self._machine)):
                return
        if not _reads_alike(unlit, screen, item):
            raise GuestError(f"{' > '.join(path)} went from under the pointer", category=Category.NO_MENU)
        raise GuestError(
            f"{' > '.join(path)} is disabled: it did not light up under the pointer",
            category=Category.MENU_DISABLED,
        )


def _named(items: list[Line], name: str) -> list[Box]:
    """Return the boxes of the items called `name`, ignoring an ellipsis and a check mark (read as one character)."""

    def spellings(item: Line) -> tuple[str, str]:
        unmarked = Line(item.words[1:] if len(item.words[0].text) == 1 else item.words)
        return folded(item.text), folded(unmarked.text)

    whole = [item.box for item in items if folded(name) in spellings(item)]
    return whole or [item.box for item in items if f"{folded(name)}..." in spellings(item)]


def _reads_alike(before: Image.Image, after: Image.Image, item: Box) -> bool:
    """Whether the same letters are in that place, in whatever colours."""
    inks = []
    for screen in (before, after):
        margin = screen.crop((item.left - 2, item.top, item.left - 1, item.bottom))
        paper = margin.resize((item.width, item.height))
        ink = (
            ImageChops.difference(screen.crop(item), paper).convert("L").point(lambda step: 255 * (step > 40))
        )
        for pointer in (*pointer_boxes(before), *pointer_boxes(after)):
            ink.paste(0, pointer.moved(-item.left, -item.top))
        inks.append(ink)
    return 3 * ImageChops.difference(*inks).histogram()[255] <= inks[0].histogram()[255]


def _changed(before: Image.Image, after: Image.Image, within: Box) -> Box | None:
    """The part of `within` in which the screens differ, other than by the pointer."""
    difference = ImageChops.difference(before, after)
    if not difference.crop(within).getbbox():
        return None
    for pointer in (*pointer_boxes(before), *pointer_boxes(after)):
        difference.paste(0, pointer)
    edges = difference.crop(within).getbbox()
    return Box(*edges).moved(within.left, within.top) if edges else None
