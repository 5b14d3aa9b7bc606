"""What a back end saw at one moment: the running programs, their windows and their menus.

A field named `unread` or `..._unread` holds the back end's reason why that part could not be read. Whatever is
missing from such a part may still be on the screen. A `handle` means something only to the back end.
"""

from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

FINDER = "Finder"

Box = tuple[int, int, int, int]
Kind = Literal[
    "window",
    "menu item",
    "button",
    "check box",
    "radio button",
    "button of unknown kind",
    "field",
    "label",
    "pop-up",
    "list",
    "row",
    "scroll bar",
    "control",
]
BUTTONS: tuple[Kind, ...] = ("button", "check box", "radio button", "button of unknown kind")
_TO_FILL_IN: set[Kind] = {"field", "radio button", "pop-up", "list", "scroll bar"}


def overlap(one: Box, other: Box) -> bool:
    return one[0] < other[2] and other[0] < one[2] and one[1] < other[3] and other[1] < one[3]


@dataclass(frozen=True)
class Element:
    """Something that a locator can find. Two elements are equal when they look the same."""

    kind: Kind
    title: str
    enabled: bool = True
    checked: bool | None = None
    text: str = ""
    box: Box | None = None
    longest: int | None = None
    """The length at which the back end cuts the title, if it does."""
    text_doubt: str | None = None
    """Why `text` may not be all that the screen shows."""
    text_is_cut: bool = False
    text_may_be_missing: bool = False
    """True if a whole item's text may have been read as empty."""
    focused: bool = False
    number: int | None = None
    """The element's place in its dialog's item list, in its menu, or in its list. The first is 1."""
    value: int | None = None
    """A control's value. For a pop-up or a list it is the `number` of the chosen item, or 0 if there is none."""
    span: tuple[int, int] | None = None
    """The least and the greatest value of a control."""
    choices: tuple["Element", ...] = ()
    """The items of a pop-up or of a menu item's submenu, or the rows of a list. A selected row is `checked`."""
    choices_unread: str | None = None
    shortcut: str = ""
    """The character that chooses a menu item when it is typed with the Command key."""
    handle: Any = field(default=None, compare=False)

    def __str__(self) -> str:
        return f"{self.kind} {self.title!r}" if self.kind != "field" else f"field holding {self.text!r}"


@dataclass(frozen=True)
class WindowView(Element):
    """A visible window and the visible elements in it. `id` stays the same for as long as the window is open."""

    id: str = ""
    is_dialog: bool = False
    elements: tuple[Element, ...] = ()
    unread: str | None = None
    text_unread: str | None = None

    @property
    def buttons(self) -> list[Element]:
        """The buttons that can be pressed now."""
        return [item for item in self.elements if item.kind in BUTTONS and item.enabled and item.title]

    @property
    def is_alert(self) -> bool:
        """Whether it is a message or a question: a dialog with no title, a push button, and nothing to fill in."""
        kinds = {element.kind for element in self.elements}
        return self.is_dialog and not self.title and "button" in kinds and not kinds & _TO_FILL_IN

    def summary(self) -> str:
        said = f" saying {self.text[:80]!r}" if self.text else ""
        buttons = ", ".join(repr(button.title) for button in self.buttons)
        return f"{self}{said}" + (f" with {buttons}" if buttons else "")


class MenuView(NamedTuple):
    """A menu of the menu bar, without its separators."""

    title: str
    items: tuple[Element, ...] = ()
    unread: str | None = None
    longest: int | None = None
    handle: Any = None
    left: int | None = None
    """Where its title begins in the menu bar."""


@dataclass(frozen=True)
class AppView:
    """One program. Its windows are listed from the front, and only the front program has menus."""

    name: str
    running: bool = True
    front: bool = False
    unread: str | None = None
    windows: tuple[WindowView, ...] = ()
    menus: tuple[MenuView, ...] = ()
    menus_unread: str | None = None
    creator: str | None = None
    serial: tuple[int, int] | None = None
    """The process serial number, which tells two programs of one name apart."""
    handle: Any = field(default=None, compare=False)
    seen: "Snapshot | None" = field(default=None, compare=False, repr=False)
    """The snapshot that this view is from. A back end leaves it unset."""

    @property
    def dialogs(self) -> list[WindowView]:
        return [window for window in self.windows if window.is_dialog]

    @property
    def alerts(self) -> list[WindowView]:
        return [window for window in self.windows if window.is_alert]

    def summary(self) -> str:
        return "; ".join(window.summary() for window in self.windows) or "no window"


class Snapshot(NamedTuple):
    """The whole desktop."""

    apps: tuple[AppView, ...] = ()
    unread: str | None = None
    handle: Any = None

    @property
    def finder(self) -> AppView:
        """The Finder, which counts as unread if this snapshot lacks it."""
        missing = AppView(FINDER, unread=self.unread or "the Finder was not seen")
        return next((app for app in self.apps if app.name == FINDER), missing)
