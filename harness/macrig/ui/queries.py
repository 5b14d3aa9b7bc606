"""What a locator looks for, and what it finds in one view of a program."""

from dataclasses import dataclass, replace
from typing import Protocol

from macrig.base.categories import Category
from macrig.base.errors import GuestError
from macrig.base.text import one_line
from macrig.ui.model import AppView, Element, Kind, MenuView, WindowView
from macrig.ui.titles import Title, matches, nearest, quoted

_LISTED = 12


@dataclass(frozen=True)
class Found:
    """The result of a search, with the window or menu that holds the matches."""

    matches: tuple[Element, ...] = ()
    window: WindowView | None = None
    menu: MenuView | None = None
    instead: str = ""
    """With no match: what was there."""
    doubt: str | None = None
    """With no match: why it may be on the screen all the same."""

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
        listed = "; ".join(f"{match} at {match.box}" if match.box else str(match) for match in found.matches)
        message = f"{query} matches {len(found.matches)} things in {view.name}: {listed}. Choose with nth()."
        raise GuestError(one_line(message), category=Category.AMBIGUOUS)
    return found


def _instead(owner: str, things: list[str], wanted: Title | None, titles: list[str]) -> str:
    more = f" and {len(things) - _LISTED} more" if len(things) > _LISTED else ""
    close = None if wanted is None else nearest(wanted, titles)
    hint = "" if close is None else f". The nearest title is {close!r}"
    return f"{owner} has {', '.join(things[:_LISTED]) or 'none'}{more}{hint}"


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
        candidates = [element for element in window.elements if element.kind in self.kinds]
        if self.title is not None and self.kinds == ("field",):
            labels = [e for e in window.elements if e.kind == "label" and self._labels(self.title, e)]
            candidates = [field for label in labels for field in _labelled_by(label, candidates)]
        elif self.title is not None:
            candidates = [e for e in candidates if matches(self.title, e.title, e.longest)]
        shown = [element for element in window.elements if element.title or element.kind == "field"]
        instead = _instead(str(window), list(map(str, shown)), self.title, [e.title for e in shown])
        return Found(tuple(candidates), window, instead=instead, doubt=window.unread or self._doubt(window))

    @staticmethod
    def _labels(title: Title, label: Element) -> bool:
        return any(matches(title, text) for text in (label.title, label.title.strip().removesuffix(":")))

    def _doubt(self, window: WindowView) -> str | None:
        if self.kinds[0] in ("field", "label") and window.text_unread:
            return window.text_unread
        if self.title is None:
            return None
        for element in window.elements:
            if element.kind == "control" and element.title and matches(self.title, element.title):
                return f"macrig cannot tell what kind of control {element.title!r} is. Use window.control()"
            if self.kinds == ("label",) and element.kind == "label" and element.text_doubt:
                return element.text_doubt
        return None

    def __str__(self) -> str:
        titled = "" if self.title is None else f" {quoted(self.title)}"
        return f"{self.kinds[0]}{titled} in {self.window}"


def _labelled_by(label: Element, fields: list[Element]) -> list[Element]:
    """Return the nearest field to the label's right or, if there is none there, below it."""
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
    item: Title

    def search(self, view: AppView) -> Found:
        if not view.menus:
            return Found(instead=f"{view.name} shows no menus", doubt=view.menus_unread)
        menus = [menu for menu in view.menus if matches(self.menu, menu.title, menu.longest)]
        if not menus:
            titles = [menu.title for menu in view.menus if menu.title.isprintable() and menu.title]
            return Found(instead=_instead("the menu bar", list(map(repr, titles)), self.menu, titles))
        hits = [(m, item) for m in menus for item in m.items if matches(self.item, item.title, item.longest)]
        titles = [item.title for menu in menus for item in menu.items]
        return Found(
            tuple(item for _, item in hits),
            menu=hits[0][0] if hits else None,
            instead=_instead(f"menu {quoted(self.menu)}", list(map(repr, titles)), self.item, titles),
            doubt=next((menu.unread for menu in menus if menu.unread), None),
        )

    def __str__(self) -> str:
        return f"menu item {quoted(self.menu)} > {quoted(self.item)}"


@dataclass(frozen=True)
class DialogButtonQuery:
    """An enabled button of one particular dialog, for as long as that dialog looks the same."""

    dialog: WindowView
    title: str

    def search(self, view: AppView) -> Found:
        buttons = self.dialog.buttons if self.dialog in view.windows else []
        listed = ", ".join(repr(button.title) for button in buttons) or "none"
        found = tuple(button for button in buttons if matches(self.title, button.title, button.longest))
        return Found(found, self.dialog, instead=f"the dialog has no enabled {self}. It has: {listed}")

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
        chosen = found.matches[self.index]
        menu = next((m for m in view.menus if any(item is chosen for item in m.items)), None)
        return replace(found, matches=(chosen,), menu=menu)

    def __str__(self) -> str:
        return f"match {self.index} of {self.query}"
