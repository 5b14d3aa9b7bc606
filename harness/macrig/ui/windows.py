"""A window's locator, which leads to those of what it holds."""

from macrig.base.categories import Category
from macrig.base.errors import GuestTimeout
from macrig.base.steps import step
from macrig.now.client.views import BUTTONS, Kind
from macrig.ui.controls import Control, Field
from macrig.ui.locators import Locator
from macrig.ui.queries import ElementQuery
from macrig.ui.titles import Title, checked


class Window(Locator):
    """Each method that takes a title finds the only one of its kind if it is given none."""

    def button(self, title: Title | None = None) -> Control:
        return Control(self._desktop, self._inside(title, "button", "button of unknown kind"))

    def checkbox(self, title: Title | None = None) -> Control:
        return Control(self._desktop, self._inside(title, "check box", "button of unknown kind"))

    def radio(self, title: Title | None = None) -> Control:
        return Control(self._desktop, self._inside(title, "radio button", "button of unknown kind"))

    def control(self, title: Title) -> Control:
        """Any control with this title, even one whose kind NOW cannot tell."""
        return Control(self._desktop, self._inside(title, "control", *BUTTONS))

    def field(self, label: Title | None = None) -> Field:
        """A field has no title, so it goes by the static text to its left or above it."""
        return Field(self._desktop, self._inside(label, "field"))

    def label(self, text: Title | None = None) -> Locator:
        """Static text."""
        return Locator(self._desktop, self._inside(text, "label"))

    @step
    def close(self, timeout: float | None = None) -> None:
        """Click its close box. Returns once it has gone, or the application has put up a window, as to save."""
        desktop, deadline = self._desktop, self._desktop.deadline(timeout)
        target = self._act(
            "close",
            deadline,
            lambda t: desktop.call("now_window_act", window=self._reference(t.element), action="close"),
        )
        assert target.window
        before = {window.entity_id for window in target.view.windows}
        for view in desktop.views(deadline, in_front=False):
            now = {window.entity_id for window in view.windows}
            if not view.unread and (target.window.entity_id not in now or now - before):
                return
        message = f"{self._query} of {desktop.name} is still open after {deadline}. Does it have a close box?"
        raise desktop.failure(GuestTimeout, message, Category.NO_EFFECT)

    def _inside(self, title: Title | None, *kinds: Kind) -> ElementQuery:
        return ElementQuery(self._query, kinds, None if title is None else checked(title))
