"""The locator for a window, which leads to locators for what the window holds."""

from collections.abc import Callable

from macrig.base.categories import Category
from macrig.base.errors import GuestTimeout, InputError
from macrig.base.steps import step
from macrig.ui.backend import Action, Verb, require
from macrig.ui.choosers import ListBox, Popup, ScrollBar
from macrig.ui.controls import Control, Field
from macrig.ui.locators import Locator, Target
from macrig.ui.model import BUTTONS, Box, Kind
from macrig.ui.queries import ElementQuery
from macrig.ui.titles import Title, checked, whole_number

_LARGEST_COORDINATE = 32767
_TITLE_BAR = 20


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
        return Control(self._program, self._inside(title, "control", "pop-up", "scroll bar", *BUTTONS))

    def field(self, label: Title | None = None) -> Field:
        """Return a locator for editable text, by the label to its left or above it: `window.field("Name")`."""
        return Field(self._program, self._inside(label, "field"))

    def label(self, text: Title | None = None) -> Locator:
        """Return a locator for static text."""
        return Locator(self._program, self._inside(text, "label"))

    def popup(self, label: Title | None = None) -> Popup:
        """Return a locator for a pop-up menu, by its title or its label: `window.popup("Font").select("Geneva")`."""
        require(self._desktop.backend.limits.no_choices)
        return Popup(self._program, self._inside(label, "pop-up"))

    def list(self, label: Title | None = None) -> ListBox:
        """Return a locator for a list, by its title or its label: `window.list().select("Pears")`."""
        require(self._desktop.backend.limits.no_choices)
        return ListBox(self._program, self._inside(label, "list"))

    def scroll_bar(self, label: Title | None = None) -> ScrollBar:
        """Return a locator for a scroll bar that is not part of a list: `window.scroll_bar().scroll_to(0)`."""
        return ScrollBar(self._program, self._inside(label, "scroll bar"))

    @step
    def move_to(self, point: tuple[int, int], timeout: float | None = None) -> None:
        """Drag the window so that the top left corner of its `box` is at `point`, and wait until it is."""
        if not (isinstance(point, tuple | list) and len(point) == 2):
            raise InputError(f"a window is moved to a point (x, y), not to {point!r}")
        x, y = (_pixels(number, "a coordinate", -_LARGEST_COORDINATE) for number in point)
        self._place("move", (x, y), lambda box: box[:2], "its top left corner is at ({}, {})", timeout)

    @step
    def resize(self, width: int, height: int, timeout: float | None = None) -> None:
        """Drag the size box so that the window's `box` has this size, and wait until it has.

        The height includes 20 pixels for the title bar. If the program limits the size, the error gives the result.
        """
        size = _pixels(width, "a window's width", 1), _pixels(height, "a window's height", _TITLE_BAR + 1)
        self._place("resize", size, lambda box: (box[2] - box[0], box[3] - box[1]), "it is {} by {}", timeout)

    def _place(
        self,
        verb: Verb,
        wanted: tuple[int, int],
        measure: Callable[[Box], tuple[int, int]],
        wording: str,
        timeout: float | None,
    ) -> None:
        def problem(target: Target) -> str | None:
            if (box := target.element.box) is None:
                return "its place cannot be read"
            return (
                None
                if measure(box) == wanted
                else f"the test asked for {wanted}, and {wording.format(*measure(box))}"
            )

        def plan(target: Target) -> Action | None:
            return target.action(verb)._replace(numbers=wanted) if problem(target) else None

        self._act(verb, deadline := self._desktop.deadline(timeout), plan)
        self._wait_for(verb, deadline, problem, Category.NO_EFFECT)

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


def _pixels(number: object, what: str, least: int) -> int:
    if not least <= (pixels := whole_number(number, what)) <= _LARGEST_COORDINATE:
        raise InputError(f"{what} is from {least} to {_LARGEST_COORDINATE} pixels, not {pixels}")
    return pixels
