"""What a locator looks for, and what it finds in one view of a program."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol

from macrig.base.categories import Category
from macrig.base.errors import GuestError
from macrig.base.text import one_line
from macrig.ui.model import AppView, Element, Kind, MenuView, WindowView
from macrig.ui.titles import Title, matches, nearest, quoted

_LISTED = 12
_CHOOSERS: tuple[Kind, ...] = ("pop-up", "list", "scroll bar")
LABELLED: tuple[Kind, ...] = ("field", *_CHOOSERS)
"""The kinds that are found by the label beside or above them."""


class Route(NamedTuple):
    """What leads to a match: its menu and the items whose submenus hold it, or else its pop-up or list."""

    menu: MenuView | None
    above: tuple[Element, ...]


@dataclass(frozen=True)
class Found:
    """The result of a search, with the window or menu that holds the matches."""

    matches: tuple[Element, ...] = ()
    window: WindowView | None = None
    routes: tuple[Route, ...] = ()
    """For items and rows, one for each match. With no match: one for each menu that was searched."""
    instead: str = ""
    """With no match: what was there."""
    doubt: str | None = None
    """With no match: why it may be on the screen all the same."""
    is_for_label: bool = False

    @property
    def menu(self) -> MenuView | None:
        return self.routes[0].menu if self.routes else None

    @property
    def above(self) -> tuple[Element, ...]:
        return self.routes[0].above if self.routes else ()

    @property
    def absence(self) -> str:
        return self.instead + (f". {self.doubt}" if self.doubt else "")


class Query(Protocol):
    def search(self, view: AppView) -> Found: ...


def find(query: Query, view: AppView) -> Found:
    """Search a view for at most one match. Raises `GuestError` if there are several."""
    if not view.running:
        return Found(instead=f"{view.name} is not running")
    if view.unread:
        return Found(instead=f"{view.name} cannot be read", doubt=view.unread)
    found = query.search(view)
    if len(found.matches) > 1:
        each = "; ".join(f"{match} at {match.box}" if match.box else str(match) for match in found.matches)
        remedy = "select(..., nth=0)" if isinstance(query, ChoiceQuery) else "nth()"
        message = f"{query} matches {len(found.matches)} things in {view.name}: {each}. Choose with {remedy}."
        raise GuestError(one_line(message), category=Category.AMBIGUOUS)
    return found


def listed(things: list[str]) -> str:
    more = f" and {len(things) - _LISTED} more" if len(things) > _LISTED else ""
    return f"{', '.join(things[:_LISTED]) or 'none'}{more}"


def _instead(owner: str, things: list[str], wanted: Title | None, titles: list[str]) -> str:
    close = None if wanted is None else nearest(wanted, titles)
    hint = "" if close is None else f". The nearest title is {close!r}"
    return f"{owner} has {listed(things)}{hint}"


@dataclass(frozen=True)
class WindowQuery:
    title: Title | None

    def search(self, view: AppView) -> Found:
        if self.title is None:
            windows = view.windows[:1]
        else:
            windows = tuple(w for w in view.windows if matches(self.title, w.title, w.longest))
        titles = [window.title for window in view.windows]
        return Found(windows, instead=_instead(view.name, [view.summary()], self.title, titles))

    def __str__(self) -> str:
        return "the front window" if self.title is None else f"window {quoted(self.title)}"


@dataclass(frozen=True)
class ElementQuery:
    window: Query
    kinds: tuple[Kind, ...]
    """The kinds that match. Messages name only the first."""
    title: Title | None

    def search(self, view: AppView) -> Found:
        outer = find(self.window, view)
        if not outer.matches:
            return outer
        [window] = outer.matches
        assert isinstance(window, WindowView)
        shown = [element for element in window.elements if element.title or element.kind in LABELLED]
        instead = _instead(str(window), list(map(str, shown)), self.title, [e.title for e in shown])
        doubt, is_for_label = window.unread or self._doubt(window), self.kinds == ("label",)
        return Found(self.matches_in(window), window, instead=instead, doubt=doubt, is_for_label=is_for_label)

    def matches_in(self, window: WindowView) -> tuple[Element, ...]:
        candidates = [e for e in window.elements if e.kind in self.kinds and not _scrolls_a_list(e, window)]
        if self.title is not None and self.kinds[0] in LABELLED:
            # A field's title is its contents, which must not find it.
            titled = [e for e in candidates if e.kind != "field" and e.title and self._labels(self.title, e)]
            labels = [e for e in window.elements if e.kind == "label" and self._labels(self.title, e)]
            candidates = titled or [e for label in labels for e in _labelled_by(label, candidates)]
        elif self.title is not None:
            candidates = [e for e in candidates if matches(self.title, e.title, e.longest)]
        return tuple(candidates)

    @staticmethod
    def _labels(title: Title, label: Element) -> bool:
        return any(matches(title, text) for text in (label.title, label.title.strip().removesuffix(":")))

    def _doubt(self, window: WindowView) -> str | None:
        if self.kinds[0] in ("field", "label") and window.text_unread:
            return window.text_unread
        if self.kinds[0] in _CHOOSERS:
            kinds = {element.kind for element in window.elements}
            if "control" in kinds:
                return "The window has a control whose kind cannot be read"
            if self.kinds[0] in kinds and (doubt := window.text_unread or window.text_doubt):
                return f"Its label may be among the text that cannot be read: {doubt}"
        if self.title is None:
            return None
        for element in window.elements:
            if element.kind == "control" and element.title and matches(self.title, element.title):
                return f"macrig cannot tell what kind of control {element.title!r} is. Use window.control()"
            if self.kinds == ("label",) and element.kind in ("label", "control") and element.text_doubt:
                return element.text_doubt
        return None

    def __str__(self) -> str:
        titled = "" if self.title is None else f" {quoted(self.title)}"
        return f"{self.kinds[0]}{titled} in {self.window}"


def _scrolls_a_list(bar: Element, window: WindowView) -> bool:
    """The List Manager puts a list's scroll bars along its right and bottom edges, a pixel longer at each end."""
    boxes = (item.box for item in window.elements if item.kind == "list" and item.box)
    return bar.kind == "scroll bar" and any(
        bar.box and bar.box[:2] in ((right, top - 1), (left - 1, bottom))
        for left, top, right, bottom in boxes
    )


def _labelled_by(label: Element, fields: list[Element]) -> list[Element]:
    """Return the nearest of `fields` to the label's right or, if there is none there, below it."""
    if label.box is None:
        return []
    left, top, right, bottom = label.box
    boxes = [(field.box, field) for field in fields if field.box]
    beside = [(box[0], field) for box, field in boxes if box[1] < bottom and top < box[3] and box[0] > left]
    below = [(box[1], field) for box, field in boxes if box[0] < right and left < box[2] and box[1] > top]
    placed = beside or below
    return [field for distance, field in placed if distance == min(distance for distance, _ in placed)]


@dataclass(frozen=True)
class MenuItemQuery:
    menu: Title
    path: tuple[Title, ...]
    """The item of that menu, and then the item of each submenu."""

    def search(self, view: AppView) -> Found:
        if not view.menus:
            return Found(instead=f"{view.name} shows no menus", doubt=view.menus_unread)
        menus = [menu for menu in view.menus if matches(self.menu, menu.title, menu.longest)]
        if not menus:
            titles = [menu.title for menu in view.menus if menu.title.isprintable() and menu.title]
            instead = _instead("the menu bar", list(map(repr, titles)), self.menu, titles)
            return Found(instead=instead, doubt=view.menus_unread)
        routes = [Route(menu, ()) for menu in menus]
        for depth, title in enumerate(self.path):
            owner = "menu " + " > ".join(map(quoted, (self.menu, *self.path[:depth])))
            if not (found := _among(routes, title, owner)).matches:
                break
            routes = [
                Route(r.menu, (*r.above, item)) for r, item in zip(found.routes, found.matches, strict=True)
            ]
        return found

    def __str__(self) -> str:
        return "menu item " + " > ".join(map(quoted, (self.menu, *self.path)))


@dataclass(frozen=True)
class ChoiceQuery:
    """An item of a pop-up, or a row of a list."""

    owner: Query
    title: Title

    def search(self, view: AppView) -> Found:
        if not (outer := find(self.owner, view)).matches:
            return outer
        found = _among([Route(None, outer.matches)], self.title, f"the {outer.matches[0].kind}")
        return replace(found, window=outer.window)

    def __str__(self) -> str:
        return f"{quoted(self.title)} in {self.owner}"


def _among(routes: list[Route], title: Title, owner: str) -> Found:
    """Search the items at the end of each route. A match is enabled only if all that leads to it is."""
    hits, titles, doubt = [], [], None
    for route in routes:
        if route.above:
            items, unread = route.above[-1].choices, route.above[-1].choices_unread
        else:
            assert route.menu
            items, unread = route.menu.items, route.menu.unread
        titles += [item.title for item in items]
        hits += [(route, item) for item in items if matches(title, item.title, item.longest)]
        doubt = doubt or unread
    return Found(
        tuple(item if all(e.enabled for e in r.above) else replace(item, enabled=False) for r, item in hits),
        routes=tuple([route for route, _ in hits] or routes),
        instead=_instead(owner, list(map(repr, titles)), None if hits else title, titles),
        doubt=doubt,
    )


@dataclass(frozen=True)
class DialogButtonQuery:
    """An enabled button of one particular dialog, for as long as that dialog looks the same."""

    dialog: WindowView
    title: str

    def search(self, view: AppView) -> Found:
        buttons = self.dialog.buttons if self.dialog in view.windows else []
        titles = ", ".join(repr(button.title) for button in buttons) or "none"
        found = tuple(button for button in buttons if matches(self.title, button.title, button.longest))
        return Found(found, self.dialog, instead=f"the dialog has no enabled {self}. It has: {titles}")

    def __str__(self) -> str:
        return f"button {self.title!r}"


@dataclass(frozen=True)
class Nth:
    query: Query
    index: int

    def search(self, view: AppView) -> Found:
        found = self.query.search(view)
        if not -len(found.matches) <= self.index < len(found.matches):
            return replace(found, matches=())
        routes = (found.routes[self.index],) if found.routes else ()
        return replace(found, matches=(found.matches[self.index],), routes=routes)

    def __str__(self) -> str:
        return f"match {self.index} of {self.query}"
