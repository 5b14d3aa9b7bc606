"""Where things are on the screen. The decoder puts these in the `handle` of each view, and the acts aim by them.

Every box is left, top, right and bottom on the screen. A control needs no handle, since its own box says enough.
"""

from typing import NamedTuple

from macrig.ui.model import Box, Element


class WindowPlace(NamedTuple):
    """The handle of a `WindowView`."""

    address: int
    content: Box
    frame: Box
    """The content with its border and title bar."""
    uncovered: tuple[Box, ...]
    """The parts of the content that no other window covers, whichever program that window belongs to."""
    has_close_box: bool
    is_active: bool
    needs_drawing: bool
    """True while the program has yet to draw some part of it."""


class MenuPlace(NamedTuple):
    """The handle of a `MenuView`."""

    id: int
    title_span: tuple[int, int] | None
    """The left and right of its title in the menu bar. None for a submenu or a pop-up's menu."""
    width: int
    """0 until the menu has been opened once, as Mac OS may measure it only then."""
    height: int


class ItemPlace(NamedTuple):
    """The handle of an item of a menu, a submenu or a pop-up."""

    menu: MenuPlace
    top: int
    """How far the item's top is below the top of its menu."""
    bottom: int


class FieldPlace(NamedTuple):
    """The handle of the field that has the focus."""

    selection: tuple[int, int]


class ListPlace(NamedTuple):
    """The handle of a list. A row has a `box` only while it is wholly scrolled into view."""

    first_shown: int
    """The `number` of the top row in view."""
    scroll_bar: Element | None
