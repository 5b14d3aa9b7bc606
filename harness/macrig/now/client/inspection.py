"""Looking at the whole desktop, for the rig and the shell."""

import uuid
from collections.abc import Iterator

from macrig.now.client.session import Session
from macrig.now.client.views import AppView, Element, Kind, WindowView, view_of
from macrig.ui.crashes import FINDER
from macrig.ui.desktop import Desktop
from macrig.ui.queries import ElementQuery, WindowQuery

_FINDERS: dict[Kind, tuple[str, tuple[Kind, ...]]] = {
    "button": ("button", ("button", "button of unknown kind")),
    "button of unknown kind": ("button", ("button", "button of unknown kind")),
    "check box": ("checkbox", ("check box", "button of unknown kind")),
    "radio button": ("radio", ("radio button", "button of unknown kind")),
    "label": ("label", ("label",)),
    "field": ("field", ("field",)),
}
"""For each kind of element, the `Window` method that finds it and the kinds that this finds."""


def check_for_crash(session: Session) -> None:
    """Raise `Crashed` if an application that the test launched has crashed unnoticed. The front one stays so."""
    processes = session.query("now_list_processes")["snapshot"]["processes"]
    gone = sorted(session.launched - {process["name"] for process in processes})
    if not gone:
        return
    _desktop(session, " or ".join(gone)).look_for_crash()
    front = next((process["name"] for process in processes if process["front"]), FINDER)
    desktop = _desktop(session, front)
    list(desktop.views(desktop.deadline(0)))


def locator_lines(session: Session) -> list[str]:
    """Python source for a locator of each window, element and menu item that NOW can see. It changes nothing."""
    session.arm_scene()
    snapshot = session.query("now_semantic_ui_snapshot")["value"]["snapshot"]
    names = dict.fromkeys(e["name"] for e in snapshot["entities"] if e["kind"] == "process")
    views = [view for name in names if (view := view_of(snapshot, name)) and not view.unread]
    return [line for view in sorted(views, key=lambda view: not view.front) for line in lines_of(view)]


def lines_of(view: AppView) -> Iterator[str]:
    app = f"now.application({view.name!r})"
    for window in view.windows:
        rivals = WindowQuery(window.title).search(view).matches
        yield (source := f"{app}.window({window.title!r}){_nth(window, rivals)}")
        yield from (f"{source}.{call}" for call in _calls(window))
    for menu in view.menus:
        titled = menu.items if menu.title and menu.title.isprintable() else ()
        yield from (f"{app}.menu_item({menu.title!r}, {item.title!r})" for item in titled if item.title)


def _calls(window: WindowView) -> Iterator[str]:
    alone = AppView("", windows=(window,))
    for element in window.elements:
        if element.kind in _FINDERS and (element.title or element.kind == "field"):
            method, kinds = _FINDERS[element.kind]
            title = None if element.kind == "field" else element.title
            rivals = ElementQuery(WindowQuery(None), kinds, title).search(alone).matches
            yield f"{method}({'' if title is None else repr(title)}){_nth(element, rivals)}"


def _nth(element: Element, matches: tuple[Element, ...]) -> str:
    return f".nth({matches.index(element)})" if len(matches) > 1 else ""


def _desktop(session: Session, name: str) -> Desktop:
    return Desktop(session, name, "", str(uuid.uuid4()))
