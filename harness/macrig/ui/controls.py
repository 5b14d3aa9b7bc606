"""The locators that can be acted on: buttons, fields and menu items."""

from macrig.base.categories import Category
from macrig.base.errors import GuestError, GuestTimeout, InputError
from macrig.base.request_errors import Refused
from macrig.base.steps import step
from macrig.base.waiting import Deadline
from macrig.now.client.transport import Json
from macrig.ui.locators import Locator, Target
from macrig.ui.titles import as_typed

LONGEST_FILL = 255
_TAB = {"gesture": "key", "keyCode": 48, "keyChar": 9}
_BUTTON_PART, _CHECK_BOX_PART = 10, 11


class Control(Locator):
    """A button, a check box or a radio button."""

    @step
    def press(self, timeout: float | None = None) -> None:
        """Returns once the application has changed or ended, or a second after the press has settled."""
        target = self._act("press", self._desktop.deadline(timeout), lambda t: self._press(t, _BUTTON_PART))
        self._desktop.await_effect(target.view)

    @step
    def check(self, timeout: float | None = None) -> None:
        """Press it unless it is checked, and wait until it is."""
        self._set(True, timeout)

    @step
    def uncheck(self, timeout: float | None = None) -> None:
        self._set(False, timeout)

    def _set(self, wanted: bool, timeout: float | None) -> None:
        verb, deadline = "check" if wanted else "uncheck", self._desktop.deadline(timeout)

        def send(target: Target) -> Json | None:
            element = target.element
            if element.checked is None:
                raise InputError(f"cannot {verb} {self._query}: it has no checked state. Use press().")
            if element.kind == "radio button" and element.checked and not wanted:
                raise InputError(f"cannot uncheck {self._query}. Check another radio button of its group.")
            return None if element.checked == wanted else self._press(target, _CHECK_BOX_PART)

        self._act(verb, deadline, send)
        problem = f"it was pressed, and is still {'not ' * wanted}checked"
        self._wait_for(verb, deadline, lambda target: None if target.element.checked == wanted else problem)

    def _press(self, target: Target, part: int) -> Json:
        element, reference = target.element, self._reference(target.element)
        if target.window and element.kind in ("button", "check box", "radio button"):
            item = {"gesture": "dialogItem", "entityID": target.window.entity_id, "itemIndex": element.number}
            return self._gesture("press", target, item)
        return self._desktop.call("now_control_act", element=reference, part=part)


class Field(Locator):
    """An editable text item of a dialog."""

    @step
    def fill(self, text: str, timeout: float | None = None) -> None:
        """Replace its text, and read it back. The application sees no keystrokes; `app.type` sends those."""
        if len(text := as_typed(text)) > LONGEST_FILL:
            raise InputError(
                f"NOW fills a field with at most {LONGEST_FILL} characters, and this text has {len(text)}. "
                "Add the rest with app.type()."
            )
        desktop, deadline = self._desktop, self._desktop.deadline(timeout)
        self._focus(deadline)
        reference = ""

        def send(target: Target) -> Json:
            nonlocal reference
            reference = self._text_reference(target)
            return desktop.call("now_text_set", element=reference, text=text)

        self._act("fill", deadline, send)
        for _ in desktop.session.tries(deadline.remaining):
            try:
                if (held := desktop.call("now_text_get", element=reference)["text"]) == text:
                    return
            except Refused as refusal:
                raise self._explained("fill", refusal) from None
        message = f"{self._query} was filled with {text!r}, and holds {held!r} after {deadline}"
        raise desktop.failure(GuestTimeout, message, Category.NO_EFFECT)

    def _focus(self, deadline: Deadline) -> None:
        """NOW writes only to the focused field, and the Tab key is the one way to move the focus in any dialog."""

        def focus_of(target: Target) -> list[int | None]:
            return (
                [element.number for element in target.window.elements if element.focused]
                if target.window
                else []
            )

        def tab(target: Target) -> Json | None:
            return None if target.element.focused else self._gesture("focus", target, _TAB)

        visited, problem = [], "the Tab key did not move the focus"
        while not (target := self._act("focus", deadline, tab)).element.focused:
            if (focus := focus_of(target)) in visited:
                raise self._desktop.failure(
                    GuestError, f"the Tab key does not reach {self._query}", Category.NO_EFFECT
                )
            visited.append(focus)
            self._wait_for("focus", deadline, lambda now: problem if focus_of(now) == visited[-1] else None)

    def _text_reference(self, target: Target) -> str:
        assert target.window
        tree = self._desktop.call("now_observe_elements")
        windows = [
            window
            for process in tree["processes"]
            if process["name"] == self._desktop.name
            for window in process["windows"]
            if window["visible"] and window["kind"] == 2
        ]
        front: Json = min(windows, key=lambda window: window["z"], default={})
        if not (
            target.element.focused and "text" in front and front["title"].startswith(target.window.title)
        ):
            message = f"NOW gave no reference for the text of {self._query}. Use app.type()."
            raise self._desktop.failure(GuestError, message, Category.CANNOT_TELL)
        return str(front["text"]["ref"])


class MenuItem(Locator):
    @step
    def choose(self, timeout: float | None = None) -> None:
        """Returns once the application has changed or ended, or a second after the choice has settled."""

        def send(target: Target) -> Json:
            assert target.found.menu
            item = {"gesture": "menuItem", "menuID": target.found.menu.id, "itemIndex": target.element.number}
            return self._gesture("choose", target, item)

        self._desktop.await_effect(self._act("choose", self._desktop.deadline(timeout), send).view)
