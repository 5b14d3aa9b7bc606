"""Listing the locators for everything on the desktop, for `macrig shell`."""

from collections.abc import Iterator

from macrig.ui.model import AppView, Element, Kind, Snapshot, WindowView
from macrig.ui.queries import LABELLED, ElementQuery, WindowQuery

_FINDERS: dict[Kind, tuple[str, tuple[Kind, ...]]] = {
    "button": ("button", ("button", "button of unknown kind")),
    "button of unknown kind": ("button", ("button", "button of unknown kind")),
    "check box": ("checkbox", ("check box", "button of unknown kind")),
    "radio button": ("radio", ("radio button", "button of unknown kind")),
    "label": ("label", ("label",)),
    "field": ("field", ("field",)),
    "pop-up": ("popup", ("pop-up",)),
    "list": ("list", ("list",)),
    "scroll bar": ("scroll_bar", ("scroll bar",)),
}
"""For each kind of element, the `Window` method that finds it and the kinds that this finds."""


def locator_lines(snapshot: Snapshot, fixture: str) -> list[str]:
    """Return Python source for a locator of each window, element and menu item. Each line begins with `fixture`."""
    views = sorted((view for view in snapshot.apps if not view.unread), key=lambda view: not view.front)
    return [line for view in views for line in _lines_of(view, f"{fixture}.application({view.name!r})")]


def _lines_of(view: AppView, app: str) -> Iterator[str]:
    for window in view.windows:
        rivals = WindowQuery(window.title).search(view).matches
        yield (source := f"{app}.window({window.title!r}){_nth(window, rivals)}")
        yield from (f"{source}.{call}" for call in _calls(window))
    for menu in view.menus:
        titled = menu.items if menu.title and menu.title.isprintable() else ()
        yield from (f"{app}.menu_item({menu.title!r}, {path})" for path in _paths(titled))


def _paths(items: tuple[Element, ...]) -> Iterator[str]:
    """Yield the arguments that name each item, and each item of its submenus."""
    for item in (item for item in items if item.title):
        yield repr(item.title)
        yield from (f"{item.title!r}, {path}" for path in _paths(item.choices))


def _calls(window: WindowView) -> Iterator[str]:
    alone = AppView("", windows=(window,))
    for element in window.elements:
        if element.kind in _FINDERS and (element.title or element.kind in LABELLED):
            method, kinds = _FINDERS[element.kind]
            title = None if element.kind == "field" else element.title or None
            rivals = ElementQuery(WindowQuery(None), kinds, title).search(alone).matches
            if element in rivals:  # A list's own scroll bar has no locator.
                yield f"{method}({'' if title is None else repr(title)}){_nth(element, rivals)}"


def _nth(element: Element, matches: tuple[Element, ...]) -> str:
    return f".nth({matches.index(element)})" if len(matches) > 1 else ""
