"""One program's view, and the list of programs that the Application menu gives."""

from dataclasses import replace
from typing import NamedTuple

from macrig.machine.memory import Unreadable
from macrig.machine.translation import Read
from macrig.toolbox.records.heap import Heap
from macrig.toolbox.records.low_memory import Roots
from macrig.toolbox.records.menus import MenuBar
from macrig.toolbox.records.regions import Region
from macrig.toolbox.records.windows import WindowViews, read_windows
from macrig.ui.model import AppView, Element, MenuView

_IN_BACKGROUND = "only the front program's menus are in the menu bar"


class Programs(NamedTuple):
    menu: MenuView
    items: list[Element]
    """The menu's item for each program."""
    front: Element
    handle: int
    """The menu's handle in the guest."""


def read_programs(read: Read, roots: Roots) -> Programs:
    """Return the programs as this process's Application menu lists them. Only the front process's is up to date."""
    handle, menu, items = MenuBar(Heap(read), roots.menu_list).application_menu()
    if len(ticked := [item for item in items if item.checked]) != 1:
        raise Unreadable(f"the Application menu ticks {len(ticked)} programs")
    return Programs(menu, items, ticked[0], handle)


def is_active(read: Read, roots: Roots) -> bool | None:
    """Return whether one of a process's visible windows is the active one, or None if its windows cannot tell."""
    heap = Heap(read)
    shown = [window for window in read_windows(heap, roots) if window.is_visible]
    if any(window.is_active for window in shown):
        return True
    if not shown:
        return None
    # The Finder's last window is the desktop, which has no frame. It may be active without being marked so.
    is_desktop = Region(heap, shown[-1].frame_region).box == Region(heap, shown[-1].content_region).box
    return None if is_desktop else False


def read_program(read: Read, roots: Roots, *, front: bool) -> tuple[AppView, set[str] | None]:
    """Return a program's view, and the keys of all its open windows if those can be read. This never raises."""
    app, keys = AppView(roots.name, front=front, menus_unread=_IN_BACKGROUND), None
    if front:
        menus, unread = read_menus(read, roots.menu_list)
        app = replace(app, menus=menus, menus_unread=unread)
    try:
        records, views = read_windows(Heap(read), roots), WindowViews(lambda: Heap(read), roots)
        app = replace(app, windows=tuple(views.view(window) for window in records if window.is_visible))
        keys = {window.key for window in records}
    except Unreadable as error:
        app = replace(app, unread=f"its windows cannot be read: {error}")
    return app, keys


def read_menus(read: Read, menu_list: int) -> tuple[tuple[MenuView, ...], str | None]:
    """Return a program's menus, and why some are missing, if any are. This never raises."""
    try:
        return MenuBar(Heap(read), menu_list).menus()
    except Unreadable as error:
        return (), f"its menu bar cannot be read: {error}"
