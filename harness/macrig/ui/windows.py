"""The locator for a window, which leads to locators for what the window holds."""

from macrig.base.categories import Category
from macrig.base.errors import GuestTimeout
from macrig.base.steps import step
from macrig.ui.controls import Control, Field
from macrig.ui.locators import Locator
from macrig.ui.model import BUTTONS, Kind
from macrig.ui.queries import ElementQuery
from macrig.ui.titles import Title, checked


class Window(Locator):
    """A locator for a window, such as `app.window("Save")` returns.

    A title is the whole title, or a compiled pattern that is searched for in it. Leave the title out if the
    window has only one thing of that kind.
    """

    def button(self, title: Title | None = None) -> Control:
        """Return a locator for a push button: `window.button("OK").press()`."""
        return Control(self._program, self._inside(title, "button", "button of unknown kind"))

    def checkbox(self, title: Title | None = None) -> Control:
        """Return a locator for a check box: `window.checkbox("Wrap").check()`."""
        return Control(self._program, self._inside(title, "check box", "button of unknown kind"))

    def radio(self, title: Title | None = None) -> Control:
        """Return a locator for a radio button: `window.radio("Unix").check()`."""
        return Control(self._program, self._inside(title, "radio button", "button of unknown kind"))

    def control(self, title: Title) -> Control:
        """Return a locator for any control with this title, even one whose kind cannot be read."""
        return Control(self._program, self._inside(title, "control", *BUTTONS))

    def field(self, label: Title | None = None) -> Field:
        """Return a locator for editable text, by the label to its left or above it: `window.field("Name")`."""
        return Field(self._program, self._inside(label, "field"))

    def label(self, text: Title | None = None) -> Locator:
        """Return a locator for static text."""
        return Locator(self._program, self._inside(text, "label"))

    @step
    def close(self, timeout: float | None = None) -> None:
        """Click the close box. Return once the window has gone, or another has come up, such as to ask about saving."""
        program, deadline = self._program, self._desktop.deadline(timeout)
        target = self._act("close", deadline, lambda target: target.action("close"))
        assert target.window
        before = {window.id for window in target.view.windows}
        for view in program.views(deadline, in_front=False):
            now = {window.id for window in view.windows}
            if not view.unread and (target.window.id not in now or now - before):
                return
        message = f"{self._query} of {program.name} is still open after {deadline}. Does it have a close box?"
        raise self._desktop.failure(GuestTimeout, message, Category.NO_EFFECT)

    def _inside(self, title: Title | None, *kinds: Kind) -> ElementQuery:
        return ElementQuery(self._query, kinds, None if title is None else checked(title))
