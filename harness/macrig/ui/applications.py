"""A program that runs in the guest, as a test sees it."""

from macrig.base.categories import Category
from macrig.base.errors import GuestError, GuestTimeout, InputError
from macrig.base.key_layout import MODIFIERS, split_chord
from macrig.base.request_errors import Refused
from macrig.base.steps import step
from macrig.base.waiting import Deadline
from macrig.ui.backend import Action, Verb, require
from macrig.ui.dialogs import Dialog
from macrig.ui.files import GuestPath
from macrig.ui.menus import MenuItem
from macrig.ui.model import AppView
from macrig.ui.program import Program
from macrig.ui.queries import MenuItemQuery, WindowQuery
from macrig.ui.titles import Title, as_typed, checked
from macrig.ui.windows import Window


class Application:
    """A running program, such as `vm.launch("Applications:Notes")` returns.

    A method that waits takes `timeout` in seconds, by default the profile's `deadlines.scene`, and raises
    `GuestTimeout` after it. Everything but `is_running` raises `Crashed` if the program has crashed.
    """

    def __init__(self, program: Program) -> None:
        self.name = program.name
        self.creator = program.identity.creator
        self._program = program
        self._desktop = program.desktop

    @property
    @step
    def is_running(self) -> bool:
        """Whether the program is running at this moment."""
        return self._program.process() is not None

    def window(self, title: Title | None = None) -> Window:
        """Return a locator for the window with this title, or for the front window. An alert's title is `""`."""
        return Window(self._program, WindowQuery(None if title is None else checked(title)))

    def menu_item(self, menu: Title, item: Title, *deeper: Title) -> MenuItem:
        """Return a locator for a menu item: `app.menu_item("Edit", "Undo")`. The first menu is `"Apple"`.

        More titles lead into submenus.
        """
        if deeper:
            require(self._desktop.backend.limits.no_submenus)
        return MenuItem(self._program, MenuItemQuery(checked(menu), tuple(map(checked, (item, *deeper)))))

    @step
    def menu(self, menu: Title, item: Title, *deeper: Title, timeout: float | None = None) -> None:
        """Wait until a menu item is enabled, and choose it: `app.menu("Format", "Font", "Geneva")`."""
        self.menu_item(menu, item, *deeper).choose(timeout)

    @step
    def open(self, document: GuestPath, timeout: float | None = None) -> None:
        """Open a document in this program, as a double click does. Through NOW, a `Path` is first copied over."""
        require(self._desktop.backend.limits.no_documents)
        assert self._desktop.locate
        path, entry = self._desktop.locate(document, must_exist=True)
        if self._desktop.backend.limits.opens_by_creator and self.creator not in ("", entry.get("creator")):
            raise InputError(
                f"{path!r} has the creator {entry.get('creator')!r}, so the Finder would not open it in {self.name}. "
                f"Give it the creator {self.creator!r}, or use the program's Open command."
            )
        before = self._in_front(f"open {path!r}", timeout)
        if (process := self._program.process()) is None:
            raise self._program.vanished(f"before it could open {path!r}")
        self._program.perform(Action("open", process, text=path))
        self._desktop.confirm_open(path)
        self._program.keep_receipt("open-document", path=path)
        self._program.await_effect(before)

    @step
    def type(self, text: str, timeout: float | None = None) -> None:
        """Bring the program to the front and type `text`. Raises `InputError` if MacRoman lacks a character."""
        text = as_typed(text)
        most = self._desktop.backend.limits.longest_typing or len(text) + 1
        for at in range(0, len(text), most):
            self._send_keys("type", text[at : at + most], f"type {text!r}", timeout)

    @step
    def press_key(self, key: str, timeout: float | None = None) -> None:
        """Press one key, named as for `vm.keyboard.press`: `app.press_key("command-s")`.

        Raises `InputError` for an unknown key, or for a modifier that cannot be held down by this route.
        """
        held, name = split_chord(key)
        if held or name in MODIFIERS:
            require(self._desktop.backend.limits.no_modifiers)
        self._send_keys("key", "-".join([*held, as_typed(name)]), f"press {key}", timeout)

    @step
    def quit(self, timeout: float | None = None) -> bool:
        """Ask the program to quit. Return True once it has, or False once it asks a question, such as to save."""
        program = self._program
        *_, before = program.views(Deadline(0))
        if (process := program.process()) is None:
            program.watch.look_after_end()
            raise program.vanished("before it was asked to quit")
        program.perform_when_ready(Action("quit", process), timeout)
        shown = {window.id for window in before.windows}
        for view in program.views(deadline := self._desktop.deadline(timeout)):
            if not view.running:
                program.keep_receipt("exit")
                return True
            questions = [window for window in view.dialogs if window.buttons and window.id not in shown]
            if questions and not before.unread:
                # A mere message, such as that it could not save, is left for the test to read.
                if len(questions[0].buttons) > 1:
                    program.look_at(questions[0])
                return False
        message = f"{self.name} was asked to quit, and is still running after {deadline}: {_state(view)}"
        raise self._desktop.failure(GuestTimeout, message, Category.NO_EXIT)

    @step
    def dialog(self, timeout: float | None = None) -> Dialog:
        """Wait for a dialog, take a screenshot, and return the dialog. Raises `GuestError` if the program quits."""
        for view in self._program.views(deadline := self._desktop.deadline(timeout)):
            if not view.running:
                message = f"{self.name} has quit without showing a dialog"
                raise GuestError(message, category=Category.NO_DIALOG)
            if view.dialogs and not view.unread:
                self._desktop.screenshot("dialog")
                self._program.look_at(view.dialogs[0])
                dialog = Dialog(self._program, view)
                self._program.keep_receipt("dialog", text=dialog.text)
                return dialog
        message = f"{self.name} showed no dialog in {deadline}: {_state(view)}"
        raise self._desktop.failure(GuestTimeout, message, Category.NO_DIALOG)

    @step
    def wait_for_exit(self, timeout: float | None = None) -> None:
        """Wait until the program has ended, which also says that it is meant to. Raises `Crashed` if it crashed."""
        program, deadline = self._program, self._desktop.deadline(timeout)
        # A program that never yields can keep the guest from answering until it ends.
        if all(program.process(patience=deadline.remaining) for _ in self._desktop.tries(deadline)):
            state = _state(next(program.views(Deadline(0), in_front=False)))
            message = f"{self.name} is still running after {deadline}: {state}"
            raise self._desktop.failure(GuestTimeout, message, Category.NO_EXIT)
        self._desktop.account.unasked.discard(self.name)
        program.watch.look_after_end()
        program.keep_receipt("exit")

    def _in_front(self, purpose: str, timeout: float | None) -> AppView:
        for view in self._program.views(deadline := self._desktop.deadline(timeout)):
            if not view.running:
                raise self._program.vanished(f"while the test waited to {purpose}")
            if not view.unread:
                return view
        message = f"could not {purpose} in {self.name} in {deadline}: {_state(view)}"
        raise self._desktop.failure(GuestTimeout, message, Category.NOT_READY)

    def _send_keys(self, verb: Verb, text: str, purpose: str, timeout: float | None) -> None:
        """Keys go to whichever program is in front, so wait until this one is."""
        before = self._in_front(purpose, timeout)
        try:
            facts = self._program.perform(Action(verb, before, text=text, purpose=purpose), timeout)
        except Refused as refusal:
            raise self._desktop.illustrated(refusal) from None
        self._program.keep_receipt("keys", **facts)
        self._program.await_effect(before)

    def __repr__(self) -> str:
        return f"<Application {self.name!r}>"


def _state(view: AppView) -> str:
    return f"it cannot be read, as {view.unread}" if view.unread else f"it shows {view.summary()}"
