"""Locators: descriptions of a window, a control or a menu item, found afresh at each use."""

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NoReturn, Self

from macrig.base.categories import Category
from macrig.base.errors import GuestError, GuestTimeout, InputError
from macrig.base.request_errors import Refused
from macrig.base.steps import mark_target, step
from macrig.base.waiting import Deadline
from macrig.now.client.transport import Json
from macrig.now.client.views import AppView, Box, Element, WindowView
from macrig.ui.desktop import READ_AGAIN, Desktop
from macrig.ui.queries import Found, Nth, Query, find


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
            raise GuestError(
                f"the text of {self._query} cannot be read: {problem}", category=Category.CANNOT_TELL
            )
        return element.text

    @property
    @step
    def box(self) -> Box:
        """Left, top, right and bottom on the screen. A window's has 20 pixels at the top for its title bar."""
        box = self._wait_for("measure", self._desktop.deadline(None)).element.box
        if box is None:
            raise GuestError(f"NOW does not say where {self._query} is", category=Category.CANNOT_TELL)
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
            GuestTimeout, message, Category.NOT_READY if target.found.matches else Category.NOT_FOUND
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
                self._desktop.await_effect(target.view)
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
            raise GuestError(message, category=Category.CANNOT_TELL)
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
