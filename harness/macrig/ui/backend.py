"""The two calls by which `ui` sees and drives a desktop. A back end makes them, and decides nothing."""

import re
from typing import Any, Literal, NamedTuple, Protocol

from macrig.base.categories import Category
from macrig.base.errors import InputError
from macrig.base.request_errors import Refused
from macrig.ui.model import AppView, Element, MenuView, Snapshot, WindowView

Facts = dict[str, Any]
Verb = Literal[
    "launch",  # The file at the path `text`. The facts have `copies` if several files could have been meant.
    "activate",
    "quit",
    "open",  # The document at the path `text`.
    "type",
    "key",  # The chord `text`.
    "select",
    "close",
    "move",  # The window, so that the top left corner of its box is at `numbers`.
    "resize",  # The window, so that its box has the width and height `numbers`.
    "refresh menus",  # Let the program update its menus, as it does at a click in the menu bar. Nothing is chosen.
    "choose",  # The item `element` of `menu`. If it has a submenu, `choices` are the items to follow from there.
    "pick",  # The one of `choices` in a pop-up or a list.
    "scroll",  # The scroll bar, to the value in `numbers`.
    "press",
    "toggle",  # A check box or a radio button.
    "answer",  # A button of a dialog.
    "fill",  # The field that has the focus.
    "read back",  # The facts have the whole `text` of the field that was filled last.
    "read screen",  # Nothing is sent. The facts have `window`, with its text read by OCR, if that can be done.
    "describe",  # Nothing is sent. The facts have, by item number, the request that would answer the dialog.
]


class Action(NamedTuple):
    """One thing to do to a program. `purpose` names it in error messages."""

    verb: Verb
    app: AppView
    window: WindowView | None = None
    element: Element | None = None
    menu: MenuView | None = None
    text: str = ""
    purpose: str = ""
    choices: tuple[Element, ...] = ()
    numbers: tuple[int, ...] = ()


class TryAgain(Refused):
    """The action was not carried out, and may succeed after the desktop has been read again."""

    @classmethod
    def of(cls, refusal: Refused) -> "TryAgain":
        """Return the same refusal, marked as one that may be tried again."""
        marked = cls("", refusal.code, refusal.reason, refusal.rows)
        marked.args = refusal.args
        return marked


class Limits(NamedTuple):
    """What a back end cannot do. Each text is the error message for a test that tries it."""

    no_submenus: str | None = None
    no_choices: str | None = None
    """Is set if pop-ups and lists cannot be read."""
    no_scrolling: str | None = None
    reads_screen: bool = False
    """True if the back end has the action "read screen"."""
    has_stale_menus: bool = False
    """True if a menu's items are known to be up to date only just after the action "refresh menus"."""
    fills_any_field: bool = False
    """True if the action "fill" gives the field the focus itself."""
    opens_by_creator: bool = False
    """True if the action "open" reaches only the program that has the document's creator code."""
    no_modifiers: str | None = None
    no_documents: str | None = None
    longest_fill: int | None = None
    longest_typing: int | None = None
    """Longer text is sent as several actions."""
    placeholder: re.Pattern[str] = re.compile("(?!)")
    """Matches what the back end reports in place of text that it cannot read."""
    own_programs: tuple[str, ...] = ()
    """The programs that the back end works through, which must never be ended."""


def require(limit: str | None) -> None:
    """Raise an `InputError` with the text of one of the `Limits`, if it is set."""
    if limit:
        raise InputError(limit, category=Category.UNSUPPORTED)


class Backend(Protocol):
    """A way to see and drive a desktop."""

    @property
    def limits(self) -> Limits: ...

    def read(self, newer_than: Snapshot | None, timeout: float, *, programs_only: bool = False) -> Snapshot:
        """Return the desktop as it is now. Given `newer_than`, first wait at most `timeout` for a change.

        With `programs_only`, windows and menus may be left unread, but the list of programs must be up to date.
        `timeout` is then how long a busy guest may take to answer.
        """

    def perform(self, action: Action, seen: Snapshot | None, timeout: float) -> Facts:
        """Carry out, once, an action that was planned on the snapshot `seen`. Return facts for its receipt.

        Raises `Refused`, or `TryAgain` if nothing was done.
        """
