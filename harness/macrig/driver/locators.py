"""Locators: descriptions of a window, a control or a menu item, found afresh at each use."""

import contextlib
import unicodedata
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NoReturn, Self

from macrig.base.errors import GuestError, GuestTimeout, InputError
from macrig.base.steps import mark_target, step
from macrig.base.waiting import Deadline
from macrig.driver.desktop import READ_AGAIN, Desktop
from macrig.driver.errors import Refused
from macrig.driver.queries import ElementQuery, Found, Nth, Query, find
from macrig.driver.titles import Title, checked
from macrig.driver.transport import Json
from macrig.driver.views import BUTTONS, AppView, Box, Element, Kind, WindowView

EFFECT_SECONDS = 1.0
"""How long an act that has settled is watched for an effect, which it need not have."""
_AFTERMATH_SECONDS = 0.05
LONGEST_FILL = 255
TAB = {"gesture": "key", "keyCode": 48, "keyChar": 9}
_BUTTON_PART, _CHECK_BOX_PART = 10, 11


@dataclass(frozen=True)
class Target:
    """A locator's one match, in the view that an act on it is bound to."""

    view: AppView
    found: Found

    @property
    def element(self) -> Element:
        return self.found.matches[0]

    @property
    def window(self) -> WindowView | None:
        return self.element if isinstance(self.element, WindowView) else self.found.window


def absence(found: Found) -> str:
    return found.instead + (f". {found.doubt}" if found.doubt else "")


def await_effect(desktop: Desktop, before: AppView) -> None:
    """Return once the application has changed or ended, or has had a moment to."""
    for view in desktop.views(Deadline(EFFECT_SECONDS), in_front=False):
        if not view.unread and view != before:
            # That may be the late end of the step before, with this act's own effect just behind it.
            if view.running:
                list(desktop.views(Deadline(_AFTERMATH_SECONDS), in_front=False))
            return


def mac_text(text: str) -> str:
    """`text` as a Mac holds it: MacRoman's characters, with CR line ends."""
    if not isinstance(text, str):
        raise InputError(f"text is given as a str, not as {type(text).__name__}")
    text = unicodedata.normalize("NFC", text).replace("\r\n", "\r").replace("\n", "\r")
    try:
        text.encode("mac_roman")
    except UnicodeEncodeError as error:
        raise InputError(f"MacRoman has no {text[error.start]!r}, so it cannot be typed") from None
    return text


class Locator:
    """Making one reads nothing. Using it brings its application to the front."""

    def __init__(self, desktop: Desktop, query: Query) -> None:
        self._desktop = desktop
        self._query = query

    def nth(self, index: int) -> Self:
        """One of several matches, counted from 0: windows from the front, the rest in their window's order."""
        return type(self)(self._desktop, Nth(self._query, index))

    @property
    @step
    def title(self) -> str:
        return self._wait_for("read", self._desktop.deadline(None)).element.title

    @property
    @step
    def text(self) -> str:
        """A field's contents, a window's static and editable text with one item a line, or else the title."""
        element = self._wait_for("read", self._desktop.deadline(None)).element
        if problem := text_problem(element) or element.text_doubt:
            raise GuestError(f"the text of {self._query} cannot be read: {problem}", category="cannot-tell")
        return element.text

    @property
    @step
    def box(self) -> Box:
        """Left, top, right and bottom on the screen. A window's has 20 pixels at the top for its title bar."""
        box = self._wait_for("measure", self._desktop.deadline(None)).element.box
        if box is None:
            raise GuestError(f"NOW does not say where {self._query} is", category="cannot-tell")
        return box

    def _findings(self, deadline: Deadline) -> Iterator[Target]:
        return (Target(view, find(self._query, view)) for view in self._desktop.views(deadline))

    def _wait_for(
        self, verb: str, deadline: Deadline, obstacle: Callable[[Target], str | None] = lambda _: None
    ) -> Target:
        for target in self._findings(deadline):
            if not target.view.running:
                raise self._desktop.vanished(f"while the test waited to {verb} {self._query}")
            problem = obstacle(target) if target.found.matches else absence(target.found)
            if problem is None:
                return target
        message = f"could not {verb} {self._query} of {self._desktop.name} in {deadline}: {problem}"
        raise self._desktop.failure(
            GuestTimeout, message, "not-ready" if target.found.matches else "not-found"
        )

    def _ready(self, verb: str, deadline: Deadline) -> Target:
        """Wait until it is there and enabled. Its window is selected, as a click elsewhere would only do that."""
        selected: list[AppView] = []

        def obstacle(target: Target) -> str | None:
            window, windows = target.window, target.view.windows
            ahead = windows[: windows.index(window)] if window else ()
            if window and window.ref and ahead and target.view not in selected:
                selected.append(target.view)
                with contextlib.suppress(Refused):  # A modal dialog refuses it, and the wait names that.
                    self._desktop.call("now_window_act", window=window.ref, action="select")
                await_effect(self._desktop, target.view)
                return f"{ahead[0]} is in front of it"
            # A floating palette stays in front of the selected window.
            if dialogs := [other for other in ahead if other.is_dialog]:
                return f"{dialogs[0].summary()} is in front of it"
            return None if target.element.enabled else "it is disabled"

        return self._wait_for(verb, deadline, obstacle)

    def _act(self, verb: str, deadline: Deadline, send: Callable[[Target], Json | None]) -> Target:
        """`send` acts on one generation's references. It is called again only if nothing reached the guest."""
        desktop = self._desktop
        while True:
            target = self._ready(verb, deadline)
            try:
                mark_target(target.element.box)
                receipt = send(target)
            except Refused as refusal:
                if refusal.code in READ_AGAIN and not deadline.expired:
                    continue
                raise self._explained(verb, refusal) from None
            if receipt is not None:
                desktop.keep_receipt(verb, locator=str(self._query), **receipt)
            return target

    def _explained(self, verb: str, refusal: Refused) -> GuestError:
        view = next(self._desktop.views(Deadline(0), in_front=False))
        if not view.running:
            return self._desktop.vanished(f"as the test went to {verb} {self._query}")
        refusal.add_note(f"  {view.name} shows {view.summary()}")
        return self._desktop.illustrated(refusal)

    def _gesture(self, verb: str, target: Target, arguments: Json) -> Json:
        bound = arguments | self._desktop.binding(target.view.snapshot_id)
        return self._desktop.gesture(f"the act to {verb} {self._query}", bound, self._desktop.deadline(None))

    def _reference(self, element: Element) -> str:
        if element.ref is None:
            message = f"NOW gave no reference for {self._query}. It holds 96, so close some windows."
            raise GuestError(message, category="cannot-tell")
        return element.ref

    def __bool__(self) -> NoReturn:
        raise InputError("a locator is neither true nor false. Write expect(locator).to_be_visible().")

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self._query} of {self._desktop.name}>"


def text_problem(element: Element) -> str | None:
    """Why a window's text is not known at all."""
    if not isinstance(element, WindowView):
        return None
    return element.unread if element.is_dialog else "NOW sees text only in dialogs. Use vm.screen"


class Control(Locator):
    """A button, a check box or a radio button."""

    @step
    def press(self, timeout: float | None = None) -> None:
        """Returns once the application has changed or ended, or a second after the press has settled."""
        target = self._act("press", self._desktop.deadline(timeout), lambda t: self._press(t, _BUTTON_PART))
        await_effect(self._desktop, target.view)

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
        if len(text := mac_text(text)) > LONGEST_FILL:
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
        raise desktop.failure(GuestTimeout, message, "no-effect")

    def _focus(self, deadline: Deadline) -> None:
        """NOW writes only to the focused field, and the Tab key is the one way to move the focus in any dialog."""

        def focus_of(target: Target) -> list[int | None]:
            return (
                [element.number for element in target.window.elements if element.focused]
                if target.window
                else []
            )

        def tab(target: Target) -> Json | None:
            return None if target.element.focused else self._gesture("focus", target, TAB)

        visited, problem = [], "the Tab key did not move the focus"
        while not (target := self._act("focus", deadline, tab)).element.focused:
            if (focus := focus_of(target)) in visited:
                raise self._desktop.failure(
                    GuestError, f"the Tab key does not reach {self._query}", "no-effect"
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
            raise self._desktop.failure(GuestError, message, "cannot-tell")
        return str(front["text"]["ref"])


class MenuItem(Locator):
    @step
    def choose(self, timeout: float | None = None) -> None:
        """Returns once the application has changed or ended, or a second after the choice has settled."""

        def send(target: Target) -> Json:
            assert target.found.menu
            item = {"gesture": "menuItem", "menuID": target.found.menu.id, "itemIndex": target.element.number}
            return self._gesture("choose", target, item)

        await_effect(self._desktop, self._act("choose", self._desktop.deadline(timeout), send).view)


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
        raise desktop.failure(GuestTimeout, message, "no-effect")

    def _inside(self, title: Title | None, *kinds: Kind) -> ElementQuery:
        return ElementQuery(self._query, kinds, None if title is None else checked(title))
