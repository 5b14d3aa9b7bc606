"""A dialog as it was at one moment, which `Application.dialog` returns."""

from typing import Any

from macrig.base.categories import Category
from macrig.base.errors import GuestError, GuestTimeout
from macrig.base.request_errors import Refused
from macrig.base.steps import step
from macrig.base.text import printable
from macrig.base.waiting import Deadline
from macrig.ui.backend import Action, TryAgain
from macrig.ui.locators import Locator, Target
from macrig.ui.model import AppView
from macrig.ui.program import Program
from macrig.ui.queries import DialogButtonQuery


class Dialog:
    """A program's front dialog as it was when it was read. Unlike a locator, it never stands for a later dialog."""

    def __init__(self, program: Program, view: AppView) -> None:
        self._program = program
        self._view = view
        self._window = view.dialogs[0]
        self._requests = program.perform(Action("describe", view, self._window))

    @property
    def text(self) -> str:
        """The dialog's static and editable text, one item a line."""
        return self._window.text

    @property
    def buttons(self) -> list[str]:
        """The titles of the enabled buttons, check boxes and radio buttons."""
        return [button.title for button in self._window.buttons]

    def act_arguments(self, title: str) -> dict[str, Any]:
        """Return the request that `press(title)` would send, for a test that sends it itself."""
        return dict(self._requests[str(self._button(title).as_read.element.number)])

    @step
    def press(self, title: str) -> None:
        """Press a button, and wait until the dialog has gone or changed: `app.dialog().press("OK")`.

        Raises `GuestError` unless exactly one enabled button has this title, and `Refused` if the dialog has gone.
        """
        program, deadline = self._program, self._program.desktop.deadline(None)
        self._button(title)._act("press", deadline, lambda target: target.action("answer"))
        views = program.views(deadline, in_front=False)
        if all(view.unread or self._window in view.windows for view in views):
            message = f"{title} was pressed, and {program.name}'s dialog is unchanged after {deadline}"
            raise program.desktop.failure(GuestTimeout, message, Category.NO_EFFECT)

    def _button(self, title: str) -> "_Button":
        query = DialogButtonQuery(self._window, title)
        if not (found := query.search(self._view)).matches:
            raise GuestError(found.instead, category=Category.NO_BUTTON)
        if (count := len(found.matches)) > 1:
            places = " and ".join(str(button.box) for button in found.matches)
            message = f"the dialog has {count} buttons {title!r}, at {places}. Use a locator's nth()."
            raise GuestError(printable(message), category=Category.AMBIGUOUS)
        return _Button(self._program, query, Target(self._view, found))

    def __repr__(self) -> str:
        return f"<Dialog {self.text!r} {self.buttons}>"


class _Button(Locator):
    """A locator for a `Dialog`'s button. It does not wait, since a dialog that has gone does not come back."""

    def __init__(self, program: Program, query: DialogButtonQuery, as_read: Target) -> None:
        super().__init__(program, query)
        self.as_read = as_read
        self._title = query.title

    def _ready(self, verb: str, deadline: Deadline, refusal: TryAgain | None) -> Target:
        if refusal is None:
            return self.as_read
        target = next((target for target in self._findings(deadline) if not target.view.unread), None)
        if target is None or not target.found.matches:
            raise refusal
        return target

    def _in_receipt(self) -> dict[str, object]:
        return {"button": self._title}

    def _explained(self, verb: str, refusal: Refused) -> GuestError:
        return refusal
