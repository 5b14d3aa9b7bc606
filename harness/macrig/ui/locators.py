"""Locators: descriptions of a window, a control or a menu item, which are looked for afresh at each use."""

import contextlib
from collections.abc import Callable, Iterator
from typing import NamedTuple, NoReturn, Self

from macrig.base.categories import Category
from macrig.base.errors import GuestError, GuestTimeout, InputError
from macrig.base.request_errors import Refused
from macrig.base.steps import mark_target, step
from macrig.base.waiting import Deadline, pauses
from macrig.ui.backend import Action, TryAgain, Verb
from macrig.ui.model import AppView, Box, Element, WindowView
from macrig.ui.program import Program
from macrig.ui.queries import Found, Nth, Query, find
from macrig.ui.rereading import Pace, with_screen_text


class Target(NamedTuple):
    """What a locator found, and the view in which it was found."""

    view: AppView
    found: Found
    is_by_ocr: bool = False

    @property
    def element(self) -> Element:
        return self.found.matches[0]

    @property
    def window(self) -> WindowView | None:
        return self.element if isinstance(self.element, WindowView) else self.found.window

    def action(self, verb: Verb, text: str = "") -> Action:
        element, *choices = *self.found.above, self.element
        return Action(verb, self.view, self.window, element, self.found.menu, text, choices=tuple(choices))


class Locator:
    """A description of one thing on the screen, such as `app.window("Save").button("OK")`.

    Making a locator reads nothing. Using one brings its program to the front and waits for a match. That raises
    `GuestTimeout` if none comes, `GuestError` if there are several, and `Crashed` if the program crashes.
    """

    def __init__(self, program: Program, query: Query) -> None:
        self._program = program
        self._desktop = program.desktop
        self._query = query

    def nth(self, index: int) -> Self:
        """Choose one of several matches, from 0: windows from the front, and the rest in their window's order."""
        return type(self)(self._program, Nth(self._query, index))

    @property
    @step
    def title(self) -> str:
        """The title of the match."""
        return self._wait_for("read", self._desktop.deadline(None)).element.title

    @property
    @step
    def text(self) -> str:
        """A field's contents, a window's static and editable text with one item a line, or else the title.

        Text that memory does not hold is read by OCR, where that can be done. Otherwise this raises `GuestError`
        if some of the text cannot be read.
        """
        target = self._wait_for("read", self._desktop.deadline(None))
        if not (problem := text_problem(target.element) or target.element.text_doubt):
            return target.element.text
        read = target if target.is_by_ocr else self._by_ocr(target)
        text = read.element.text if read and read.found.matches else ""
        if text and (target.is_by_ocr or text != target.element.text):  # Otherwise OCR has added nothing.
            return text
        raise GuestError(
            f"the text of {self._query} cannot be read: {problem}", category=Category.CANNOT_TELL
        )

    @property
    @step
    def value(self) -> int:
        """A control's value. Raises `GuestError` if it has none, or if it cannot be read."""
        element = self._wait_for("read", self._desktop.deadline(None)).element
        if element.value is None or element.choices_unread:
            message = f"the value of {self._query} cannot be read: {element.choices_unread or 'it has none'}"
            raise GuestError(message, category=Category.CANNOT_TELL)
        return element.value

    @property
    @step
    def box(self) -> Box:
        """Left, top, right and bottom on the screen. A window's box has 20 pixels at the top for its title bar."""
        if (box := self._wait_for("measure", self._desktop.deadline(None)).element.box) is None:
            raise GuestError(f"the place of {self._query} cannot be read", category=Category.CANNOT_TELL)
        return box

    def _findings(self, deadline: Deadline, *, to_act: bool = False) -> Iterator[Target]:
        """Yield what each new view holds. `to_act` says that the back end will check the match again as it acts."""
        for view in self._program.views(deadline):
            target = Target(view, find(self._query, view))
            if target.found.matches:
                self._program.look_at(target.window)
            yield target

    def _with_ocr(
        self, findings: Iterator[Target], deadline: Deadline, *, for_text: bool
    ) -> Iterator[Target]:
        """Follow a finding with one by OCR if it lacks a label that may be there or, with `for_text`, some text."""
        pace = Pace(deadline)
        for target in findings:
            yield target
            if target.found.matches:
                is_lacking = for_text and (text_problem(target.element) or target.element.text_doubt)
            else:
                is_lacking = target.found.is_for_label and target.found.doubt
            if is_lacking and pace.is_due(target.view):
                read = self._by_ocr(target)
                pace.note_reading(target.view)
                if read:
                    yield read

    def _by_ocr(self, target: Target) -> Target | None:
        window = target.window if target.found.matches else target.found.window
        if not (window and self._desktop.backend.limits.reads_screen):
            return None
        view = with_screen_text(self._program, target.view, window)
        return Target(view, find(self._query, view), is_by_ocr=True) if view else None

    def _wait_for(
        self,
        verb: str,
        deadline: Deadline,
        obstacle: Callable[[Target], str | None] = lambda _: None,
        category: Category = Category.NOT_READY,
        *,
        to_act: bool = False,
        for_text: bool = False,
    ) -> Target:
        """Wait for a match that has no obstacle. `category` is that of a timeout at which the obstacle remains."""
        for target in self._with_ocr(self._findings(deadline, to_act=to_act), deadline, for_text=for_text):
            if not target.view.running:
                raise self._program.vanished(f"while the test waited to {verb} {self._query}")
            problem = obstacle(target) if target.found.matches else target.found.absence
            if problem is None:
                return target
        message = f"could not {verb} {self._query} of {self._program.name} in {deadline}: {problem}"
        raise self._desktop.failure(
            GuestTimeout, message, category if target.found.matches else Category.NOT_FOUND
        )

    def _ready(self, verb: str, deadline: Deadline, refusal: TryAgain | None) -> Target:
        """Wait until the match is enabled and its window is selected. `refusal` is why an earlier try failed."""
        selected: list[AppView] = []

        def obstacle(target: Target) -> str | None:
            window, windows = target.window, target.view.windows
            ahead = windows[: windows.index(window)] if window else ()
            if window and window.handle and ahead and target.view not in selected:
                selected.append(target.view)
                with contextlib.suppress(Refused):  # A modal dialog refuses it, and the wait names that.
                    self._program.perform(target.action("select"))
                self._program.await_effect(target.view)
                return f"{ahead[0]} is in front of it"
            # A floating palette stays in front of the selected window.
            if dialogs := [other for other in ahead if other.is_dialog]:
                return f"{dialogs[0].summary()} is in front of it"
            if disabled := [owner for owner in target.found.above if not owner.enabled]:
                return f"{disabled[0]} is disabled"
            return None if target.element.enabled else "it is disabled"

        return self._wait_for(verb, deadline, obstacle, to_act=True)

    def _act(self, verb: str, deadline: Deadline, plan: Callable[[Target], Action | None]) -> Target:
        """Carry out the action that `plan` makes for the match. It is planned again only if nothing was done."""
        last: TryAgain | None = None
        waits = pauses()
        while True:
            target = self._ready(verb, deadline, last)
            mark_target(target.element.box)
            try:
                if action := plan(target):
                    facts = self._program.perform(action._replace(purpose=f"the act to {verb} {self._query}"))
                    self._program.keep_receipt(verb, **self._in_receipt(), **facts)
                return target
            except Refused as refusal:
                if not isinstance(refusal, TryAgain) or deadline.expired:
                    raise self._explained(verb, refusal) from None
                last = refusal
            self._desktop.pause(min(next(waits), deadline.remaining))

    def _in_receipt(self) -> dict[str, object]:
        return {"locator": str(self._query)}

    def _explained(self, verb: str, refusal: Refused) -> GuestError:
        view = next(self._program.views(Deadline(0), in_front=False))
        if not view.running:
            return self._program.vanished(f"as the test went to {verb} {self._query}")
        refusal.add_note(f"  {view.name} shows {view.summary()}")
        return self._desktop.illustrated(refusal)

    def __bool__(self) -> NoReturn:
        raise InputError("a locator is neither true nor false. Write expect(locator).to_be_visible().")

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self._query} of {self._program.name}>"


def text_problem(element: Element) -> str | None:
    """Return why the text of a window, a pop-up or a list is not known at all, or None."""
    if isinstance(element, WindowView):
        return element.text_unread or element.unread
    return None if element.kind == "menu item" else element.choices_unread
