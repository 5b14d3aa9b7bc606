"""Writing the locators for what is on the desktop, for `macrig shell` and the report."""

from collections.abc import Iterator

from macrig.ui.model import BUTTONS, AppView, Element, Kind, Snapshot, WindowView
from macrig.ui.queries import LABELLED, ElementQuery, WindowQuery
from macrig.ui.titles import matches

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
    "control": ("control", ("control", "pop-up", "scroll bar", *BUTTONS)),
}
"""For each kind of element, the `Window` method that finds it and the kinds that this finds."""


def locator_lines(snapshot: Snapshot, fixture: str) -> list[str]:
    """Return Python source for a locator of each window, element and menu item. Each line begins with `fixture`."""
    views = sorted((view for view in snapshot.apps if not view.unread), key=lambda view: not view.front)
    return [line for view in views for line in _lines_of(view, f"{fixture}.application({view.name!r})")]


def _lines_of(view: AppView, app: str) -> Iterator[str]:
    for window in view.windows:
        yield (source := f"{app}.{window_call(view, window)}")
        yield from (f"{source}.{call}" for item in window.elements if (call := element_call(window, item)))
    for menu in view.menus:
        titled = menu.items if menu.title and menu.title.isprintable() else ()
        yield from (f"{app}.menu_item({menu.title!r}, {path})" for path in _paths(titled))


def _paths(items: tuple[Element, ...]) -> Iterator[str]:
    """Yield the arguments that name each item, and each item of its submenus."""
    for item in (item for item in items if item.title):
        yield repr(item.title)
        yield from (f"{item.title!r}, {path}" for path in _paths(item.choices))


def window_call(view: AppView, window: WindowView) -> str:
    """Return the call of `Application` that finds this window and no other."""
    rivals = tuple(other for other in view.windows if matches(window.title, other.title, other.longest))
    return f"window({window.title!r}){_nth(window, rivals)}"


def element_call(window: WindowView, element: Element) -> str | None:
    """Return the call of `Window` that finds this element and no other, or None if there is none."""
    if element.kind not in _FINDERS or not (element.title or element.kind in LABELLED):
        return None
    method, kinds = _FINDERS[element.kind]
    title = None if element.kind == "field" else element.title or None
    rivals = ElementQuery(WindowQuery(None), kinds, title).matches_in(window)
    if element not in rivals:  # A list's own scroll bar has no locator.
        return None
    return f"{method}({'' if title is None else repr(title)}){_nth(element, rivals)}"


def _nth(element: Element, rivals: tuple[Element, ...]) -> str:
    return f".nth({rivals.index(element)})" if len(rivals) > 1 else ""
