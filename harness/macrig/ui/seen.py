"""Describing a program's windows and menus for the report, each thing with its place and its locator."""

from collections.abc import Callable, Hashable, Iterator
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

from macrig.base.call_text import shortened
from macrig.base.readings import Part
from macrig.ui.inspection import element_call, window_call
from macrig.ui.model import AppView, Box, Element, MenuView, WindowView

MAX_THINGS = 200
"""The most things that are listed in one window or menu."""
_TEXT = 255
_MENU_BAR_HEIGHT = 20
# Only a menu title's left edge is known. The last title ends about here, in pixels for each letter and in all.
_LETTER, _MARGINS = 8, 16


class Seen(NamedTuple):
    """A view, as a `Reading`. A field's contents are left out: no locator needs them, and they may be a password."""

    view: AppView

    def facts(self) -> dict[str, Any]:
        view = self.view
        unread = (view.unread or view.menus_unread) if view.running else "it is not running"
        return {"program": view.name, "unread": unread and shortened(unread, _TEXT)}

    def parts(self) -> Iterator[tuple[Hashable, Callable[[], Part]]]:
        for window in self.view.windows:
            call = window_call(self.view, window)
            yield (window, call), partial(_window, window, call)
        for menu in self.view.menus:
            box = _title_box(menu, self.view.menus)
            yield (menu.title, menu.items, menu.unread, box), partial(_menu, menu, box)


def _window(window: WindowView, call: str) -> Part:
    notes = ["dialog", window.unread or window.text_unread] if window.is_dialog else [window.unread]
    return _thing("window", window.title, window.box, call, notes) | _inside(_elements(window))


def _elements(window: WindowView) -> Iterator[Part]:
    for element in window.elements:
        yield _element(element, call := element_call(window, element))
        for choice in element.choices:
            yield _element(choice, call and f"{call}.select({choice.title!r})", depth=1)


def _menu(menu: MenuView, box: Box | None) -> Part:
    return _thing("menu", menu.title, box, None, [menu.unread]) | _inside(_items(menu.items, (menu.title,)))


def _items(items: tuple[Element, ...], above: tuple[str, ...]) -> Iterator[Part]:
    for item in items:
        path = (*above, item.title)
        call = f"menu_item({', '.join(map(repr, path))})" if all(path) else None
        yield _element(item, call, depth=len(above) - 1)
        yield from _items(item.choices, path)


def _inside(things: Iterator[Part]) -> Part:
    return {"inside": list(islice(things, MAX_THINGS)), "has_more": next(things, None) is not None}


def _element(element: Element, call: str | None, depth: int = 0) -> Part:
    notes = [
        "disabled" * (not element.enabled and element.kind != "label"),
        "checked" * bool(element.checked),
        f"value {element.value}" * (element.kind in ("scroll bar", "pop-up") and element.value is not None),
        element.choices_unread,
    ]
    title = None if element.kind == "field" else element.title
    return _thing(element.kind, title, element.box, call, notes) | ({"depth": depth} if depth else {})


def _thing(kind: str, title: str | None, box: Box | None, call: str | None, notes: list[str | None]) -> Part:
    thing = {
        "kind": kind,
        "title": title and shortened(title, _TEXT),
        "box": box,
        "call": call if len(call or "") <= _TEXT else None,
        "notes": [shortened(note, _TEXT) for note in notes if note] or None,
    }
    return {name: value for name, value in thing.items() if value is not None}


def _title_box(menu: MenuView, menus: tuple[MenuView, ...]) -> Box | None:
    if (left := menu.left) is None:
        return None
    others = (other.left for other in menus if other.left is not None and other.left > left)
    return left, 0, min([left + _LETTER * max(len(menu.title), 1) + _MARGINS, *others]), _MENU_BAR_HEIGHT
