"""Locators: descriptions of a window, a control or a menu item, which are looked for afresh at each use."""

import contextlib
from collections.abc import Callable, Iterator
from typing import NamedTuple, NoReturn, Self

from macrig.base.categories import Category
from macrig.base.errors import GuestError, GuestTimeout, InputError
from macrig.base.request_errors import Refused
from macrig.base.steps import mark_target, step
from macrig.base.waiting import Deadline
from macrig.ui.backend import Action, TryAgain, Verb
from macrig.ui.model import AppView, Box, Element, WindowView
from macrig.ui.program import Program
from macrig.ui.queries import Found, Nth, Query, find


class Target(NamedTuple):
    """What a locator found, and the view in which it was found."""

    view: AppView
    found: Found

    @property
    def element(self) -> Element:
        return self.found.matches[0]

    @property
    def window(self) -> WindowView | None:
        return self.element if isinstance(self.element, WindowView) else self.found.window

    def action(self, verb: Verb, text: str = "") -> Action:
        return Action(verb, self.view, self.window, self.element, self.found.menu, text)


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

        Raises `GuestError` if some of the text cannot be read.
        """
        element = self._wait_for("read", self._desktop.deadline(None)).element
        if problem := text_problem(element) or element.text_doubt:
            message = f"the text of {self._query} cannot be read: {problem}"
            raise GuestError(message, category=Category.CANNOT_TELL)
        return element.text

    @property
    @step
    def box(self) -> Box:
        """Left, top, right and bottom on the screen. A window's box has 20 pixels at the top for its title bar."""
        if (box := self._wait_for("measure", self._desktop.deadline(None)).element.box) is None:
            raise GuestError(f"the place of {self._query} cannot be read", category=Category.CANNOT_TELL)
        return box

    def _findings(self, deadline: Deadline) -> Iterator[Target]:
        return (Target(view, find(self._query, view)) for view in self._program.views(deadline))

    def _wait_for(
        self, verb: str, deadline: Deadline, obstacle: Callable[[Target], str | None] = lambda _: None
    ) -> Target:
        for target in self._findings(deadline):
            if not target.view.running:
                raise self._program.vanished(f"while the test waited to {verb} {self._query}")
            problem = obstacle(target) if target.found.matches else target.found.absence
            if problem is None:
                return target
        message = f"could not {verb} {self._query} of {self._program.name} in {deadline}: {problem}"
        category = Category.NOT_READY if target.found.matches else Category.NOT_FOUND
        raise self._desktop.failure(GuestTimeout, message, category)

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
            return None if target.element.enabled else "it is disabled"

        return self._wait_for(verb, deadline, obstacle)

    def _act(self, verb: str, deadline: Deadline, plan: Callable[[Target], Action | None]) -> Target:
        """Carry out the action that `plan` makes for the match. It is planned again only if nothing was done."""
        last: TryAgain | None = None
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
    """Return why a window's text is not known at all, or None."""
    return (element.text_unread or element.unread) if isinstance(element, WindowView) else None
