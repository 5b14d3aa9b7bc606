"""A program that runs in the guest."""

from macrig.base.categories import Category
from macrig.base.errors import GuestError, GuestTimeout, InputError
from macrig.base.request_errors import Refused
from macrig.base.steps import step
from macrig.base.toml_tables import suggestion
from macrig.now.client.files import GuestFiles
from macrig.now.client.paths import GuestPath, locate
from macrig.now.client.session import Session
from macrig.now.client.transport import Json
from macrig.now.client.views import AppView
from macrig.ui.controls import MenuItem
from macrig.ui.desktop import Desktop
from macrig.ui.dialogs import Dialog
from macrig.ui.queries import MenuItemQuery, WindowQuery
from macrig.ui.titles import Title, as_typed, checked
from macrig.ui.windows import Window

_LONGEST_TYPING = 256
_KEYS = {
    "return": (36, 13),
    "enter": (76, 3),
    "tab": (48, 9),
    "space": (49, 32),
    "delete": (51, 8),
    "escape": (53, 27),
    "home": (115, 1),
    "end": (119, 4),
    "pageup": (116, 11),
    "pagedown": (121, 12),
    "left": (123, 28),
    "right": (124, 29),
    "up": (126, 30),
    "down": (125, 31),
}
"""Each key's virtual code and character."""


class Application:
    """Whatever looks at it raises `Crashed` if it has crashed, except `is_running`."""

    def __init__(self, session: Session, name: str, creator: str, correlation: str) -> None:
        self.name = name
        self.creator = creator
        self._session = session
        self._desktop = Desktop(session, name, creator, correlation)

    @property
    @step
    def is_running(self) -> bool:
        return self._desktop.process() is not None

    def window(self, title: Title | None = None) -> Window:
        """The locator of its window with this title, or of whichever is in front. An alert's title is empty."""
        return Window(self._desktop, WindowQuery(None if title is None else checked(title)))

    def menu_item(self, menu: Title, item: Title) -> MenuItem:
        """The locator of a menu item. The first menu's title is `Apple`."""
        return MenuItem(self._desktop, MenuItemQuery(checked(menu), checked(item)))

    @step
    def menu(self, menu: Title, item: Title, *deeper: Title, timeout: float | None = None) -> None:
        """Choose a menu item, once it is enabled."""
        if deeper:
            raise InputError("NOW cannot see into a submenu. Choose that item with vm.mouse or its key.")
        self.menu_item(menu, item).choose(timeout)

    @step
    def open(self, document: GuestPath, timeout: float | None = None) -> None:
        """Have it open a document, as a double click does. A `Path` is put in the share first."""
        self._session.require("commands", "send an application a document", "Use its Open command.")
        path, _ = locate(GuestFiles(self._session), self._session, document, must_exist=True)
        before = self._in_front(f"open {path!r}", timeout)
        if (process := self._desktop.process()) is None:
            raise self._desktop.vanished(f"before it could open {path!r}")
        high, low = process["serial"]
        event = {"event": "odoc", "serialHi": high, "serialLo": low, "path": path}
        self._desktop.call("macrig_command", verb="aesend", arguments=event)
        self._desktop.keep_receipt("open-document", path=path)
        self._desktop.await_effect(before)

    @step
    def type(self, text: str, timeout: float | None = None) -> None:
        """Send it keystrokes. This reaches a document's text, which no locator can."""
        text = as_typed(text)
        parts = (text[at : at + _LONGEST_TYPING] for at in range(0, len(text), _LONGEST_TYPING))
        self._send_keys(f"type {text!r}", [{"gesture": "type", "text": part} for part in parts], timeout)

    @step
    def press_key(self, key: str, timeout: float | None = None) -> None:
        """A named key, such as `return` or `escape`. NOW cannot hold a modifier key down; `vm.keyboard` can."""
        if key not in _KEYS:
            raise InputError(f"NOW has no key {key!r}, and no modifiers. {suggestion(key, _KEYS)}")
        code, character = _KEYS[key]
        self._send_keys(f"press {key}", [{"gesture": "key", "keyCode": code, "keyChar": character}], timeout)

    @step
    def quit(self, timeout: float | None = None) -> bool:
        """Ask it to quit. Returns True once it has, and False if it puts up a question first, as about saving."""
        desktop = self._desktop
        *_, before = desktop.views(desktop.deadline(0))
        if (process := desktop.process()) is None:
            desktop.look_for_crash()
            raise desktop.vanished("before it was asked to quit")
        self._session.call("now_request_quit", {"reference": process["reference"]}, desktop.correlation)
        shown = {window.entity_id for window in before.windows}
        for view in desktop.views(deadline := desktop.deadline(timeout)):
            if not view.running:
                desktop.keep_receipt("exit")
                return True
            if not before.unread and any(w.buttons and w.entity_id not in shown for w in view.dialogs):
                return False
        message = f"{self.name} was asked to quit, and is still running after {deadline}: {_state(view)}"
        raise desktop.failure(GuestTimeout, message, Category.NO_EXIT)

    @step
    def dialog(self, timeout: float | None = None) -> Dialog:
        """Wait for it to show a dialog, and take a screenshot."""
        desktop = self._desktop
        for view in desktop.views(deadline := desktop.deadline(timeout)):
            if not view.running:
                raise GuestError(
                    f"{self.name} has quit without showing a dialog", category=Category.NO_DIALOG
                )
            if view.dialogs and not view.unread:
                self._session.context.screenshot("dialog")
                dialog = Dialog(desktop, view)
                desktop.keep_receipt("dialog", text=dialog.text)
                return dialog
        raise desktop.failure(
            GuestTimeout, f"{self.name} showed no dialog in {deadline}: {_state(view)}", Category.NO_DIALOG
        )

    @step
    def wait_for_exit(self, timeout: float | None = None) -> None:
        """Wait for its end, and look for a crash."""
        desktop, deadline = self._desktop, self._desktop.deadline(timeout)
        # A program that never yields keeps NOW from answering until it ends.
        if all(desktop.process(patience=deadline.remaining) for _ in self._session.tries(deadline.seconds)):
            state = _state(next(desktop.views(desktop.deadline(0), in_front=False)))
            raise desktop.failure(
                GuestTimeout, f"{self.name} is still running after {deadline}: {state}", Category.NO_EXIT
            )
        desktop.look_for_crash()
        desktop.keep_receipt("exit")

    def _in_front(self, purpose: str, timeout: float | None) -> AppView:
        desktop = self._desktop
        for view in desktop.views(deadline := desktop.deadline(timeout)):
            if not view.running:
                raise desktop.vanished(f"while the test waited to {purpose}")
            if not view.unread:
                return view
        message = f"could not {purpose} in {self.name} in {deadline}: {_state(view)}"
        raise desktop.failure(GuestTimeout, message, Category.NOT_READY)

    def _send_keys(self, purpose: str, gestures: list[Json], timeout: float | None) -> None:
        """Keys go to whichever application is in front, so each part waits until this one is."""
        desktop = self._desktop
        for gesture in gestures:
            before = self._in_front(purpose, timeout)
            try:
                desktop.keep_receipt("keys", **desktop.gesture(purpose, gesture, desktop.deadline(timeout)))
            except Refused as refusal:
                raise desktop.illustrated(refusal) from None
            desktop.await_effect(before)

    def __repr__(self) -> str:
        return f"<Application {self.name!r}>"


def _state(view: AppView) -> str:
    return f"it cannot be read, as {view.unread}" if view.unread else f"it shows {view.summary()}"
