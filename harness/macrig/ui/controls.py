"""The locators that can be acted on: buttons and fields."""

from macrig.base.categories import Category
from macrig.base.errors import GuestError, GuestTimeout, InputError
from macrig.base.request_errors import Refused
from macrig.base.steps import step
from macrig.base.waiting import Deadline
from macrig.ui.backend import Action
from macrig.ui.locators import Locator, Target
from macrig.ui.titles import as_typed


class Control(Locator):
    """A locator for a button, a check box or a radio button. Each act waits until the control is enabled."""

    @step
    def press(self, timeout: float | None = None) -> None:
        """Press the control. Return once the program has changed or ended, or after a second with no change."""
        target = self._act("press", self._desktop.deadline(timeout), lambda target: target.action("press"))
        self._program.await_effect(target.view)

    @step
    def check(self, timeout: float | None = None) -> None:
        """Press the control unless it is checked, and wait until it is. Raises `InputError` for a push button."""
        self._set(True, timeout)

    @step
    def uncheck(self, timeout: float | None = None) -> None:
        """Press the check box if it is checked, and wait until it is not."""
        self._set(False, timeout)

    def _set(self, wanted: bool, timeout: float | None) -> None:
        verb, deadline = "check" if wanted else "uncheck", self._desktop.deadline(timeout)

        def plan(target: Target) -> Action | None:
            element = target.element
            if element.checked is None:
                raise InputError(f"cannot {verb} {self._query}: it has no checked state. Use press().")
            if element.kind == "radio button" and element.checked and not wanted:
                raise InputError(f"cannot uncheck {self._query}. Check another radio button of its group.")
            return None if element.checked == wanted else target.action("toggle")

        self._act(verb, deadline, plan)
        problem = f"it was pressed, and is still {'not ' * wanted}checked"
        self._wait_for(verb, deadline, lambda target: None if target.element.checked == wanted else problem)


class Field(Locator):
    """A locator for editable text."""

    @step
    def fill(self, text: str, timeout: float | None = None) -> None:
        """Replace the field's text, and wait until it reads back. To be sure of keystrokes, use `app.type`.

        Raises `InputError` if the text is too long, or if MacRoman lacks one of its characters.
        """
        text, most = as_typed(text), self._desktop.backend.limits.longest_fill
        if most and len(text) > most:
            raise InputError(
                f"a field can be filled with at most {most} characters, and this text has {len(text)}. "
                "Add the rest with app.type()."
            )
        deadline = self._desktop.deadline(timeout)
        if self._desktop.backend.limits.fills_any_field:
            self._act("fill", deadline, lambda target: target.action("fill", text))
            self._wait_for(
                "fill", deadline, lambda now: _not_holding(now, text), Category.NO_EFFECT, for_text=True
            )
            return
        self._focus(deadline)
        target = self._act("fill", deadline, lambda target: target.action("fill", text))
        for _ in self._desktop.tries(deadline):
            try:
                if (held := self._program.perform(target.action("read back"))["text"]) == text:
                    return
            except Refused as refusal:
                raise self._explained("fill", refusal) from None
        message = f"{self._query} was filled with {text!r}, and holds {held!r} after {deadline}"
        raise self._desktop.failure(GuestTimeout, message, Category.NO_EFFECT)

    def _focus(self, deadline: Deadline) -> None:
        """Press Tab until the field has the focus. That is the one way to move the focus in any dialog."""

        def focus_of(target: Target) -> list[int | None]:
            return [item.number for item in (target.window.elements if target.window else ()) if item.focused]

        def tab(target: Target) -> Action | None:
            return None if target.element.focused else target.action("key", "tab")

        visited, problem = [], "the Tab key did not move the focus"
        while not (target := self._act("focus", deadline, tab)).element.focused:
            if (focus := focus_of(target)) in visited:
                message = f"the Tab key does not reach {self._query}"
                raise self._desktop.failure(GuestError, message, Category.NO_EFFECT)
            visited.append(focus)
            self._wait_for("focus", deadline, lambda now: problem if focus_of(now) == visited[-1] else None)


def _not_holding(target: Target, text: str) -> str | None:
    """Return why a field that was filled with `text` is not known to hold it, or None."""
    field = target.element
    is_same = field.text.replace("\n", "\r") == text
    if field.text_doubt and not (target.is_by_ocr and text and is_same):
        remedy = "" if target.is_by_ocr else ". Install macrig's extra `ocr`, or send the keys with app.type"
        return f"it was filled with {text!r}, and cannot be read back: {field.text_doubt}{remedy}"
    return None if is_same else f"it was filled with {text!r}, and holds {field.text!r}"
