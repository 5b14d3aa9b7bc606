"""`expect`: assertions on a locator that wait until they hold."""

import re
from collections.abc import Callable
from typing import Literal

from macrig.base.categories import Category
from macrig.base.errors import GuestTimeout, InputError
from macrig.base.steps import mark_target, step
from macrig.classic.names import composed_pattern
from macrig.ui.locators import Locator, Target, text_problem
from macrig.ui.model import Element
from macrig.ui.titles import Title, checked, plain, quoted, whole_number

Reading = tuple[bool | None, str]
"""Whether a statement is true, or None if that cannot be read; and what was seen."""


class Unmet(GuestTimeout, AssertionError):
    """An expectation did not come true in time."""


def expect(locator: Locator) -> "Expectation":
    """Begin an assertion that waits until it holds: `expect(app.window("Note")).to_be_visible()`."""
    if not isinstance(locator, Locator):
        raise InputError(f"expect takes a locator, such as app.window('Note'), not {locator!r}")
    return Expectation(locator)


class Expectation:
    """The assertions that can be made about a locator. `expect` returns one of these.

    Each waits for `timeout` seconds, by default the profile's `deadlines.scene`, and then raises an error that is
    both an `AssertionError` and a `GuestTimeout`. What cannot be read meets neither an assertion nor its negation.
    What is not there is hidden, and meets no other assertion.
    """

    def __init__(self, locator: Locator) -> None:
        self._locator = locator

    def __repr__(self) -> str:
        return f"expect({self._locator!r})"

    @step
    def to_be_visible(self, timeout: float | None = None) -> None:
        """Wait until the locator has a match on the screen."""
        self._wait("be visible", True, _visible, timeout, ocr="labels")

    @step
    def to_be_hidden(self, timeout: float | None = None) -> None:
        """Wait until the locator is known to have no match on the screen."""
        self._wait("be visible", False, _visible, timeout)

    @step
    def to_be_enabled(self, timeout: float | None = None) -> None:
        """Wait until the control or menu item is enabled."""
        self._wait("be enabled", True, _present(_enabled), timeout)

    @step
    def to_be_disabled(self, timeout: float | None = None) -> None:
        """Wait until the control or menu item is there and is disabled."""
        self._wait("be enabled", False, _present(_enabled), timeout)

    not_to_be_visible = to_be_hidden
    not_to_be_enabled = to_be_disabled

    @step
    def to_be_checked(self, timeout: float | None = None) -> None:
        """Wait until the check box or radio button is on, or the menu item has a mark."""
        self._wait("be checked", True, _present(_checked), timeout)

    @step
    def not_to_be_checked(self, timeout: float | None = None) -> None:
        """Wait until the check box or radio button is off, or the menu item has no mark."""
        self._wait("be checked", False, _present(_checked), timeout)

    @step
    def to_have_text(self, text: Title, timeout: float | None = None) -> None:
        """Wait until the whole text equals `text`. A compiled pattern is searched for instead."""
        self._wait_for_text(text, True, timeout, whole=True)

    @step
    def not_to_have_text(self, text: Title, timeout: float | None = None) -> None:
        """Wait until the whole text is known to differ from `text`, or to have no match for a pattern."""
        self._wait_for_text(text, False, timeout, whole=True)

    @step
    def to_contain_text(self, text: Title, timeout: float | None = None) -> None:
        """Wait until `text`, which may be a compiled pattern, occurs somewhere in the text."""
        self._wait_for_text(text, True, timeout, whole=False)

    @step
    def not_to_contain_text(self, text: Title, timeout: float | None = None) -> None:
        """Wait until all of the text has been read, and `text` occurs nowhere in it."""
        self._wait_for_text(text, False, timeout, whole=False)

    @step
    def to_have_value(self, value: int, timeout: float | None = None) -> None:
        """Wait until a control has this value. That of a pop-up or a list is the chosen item's number, from 1."""
        self._wait_for_value(value, True, timeout)

    @step
    def not_to_have_value(self, value: int, timeout: float | None = None) -> None:
        """Wait until a control is known to have some other value."""
        self._wait_for_value(value, False, timeout)

    def _wait_for_value(self, value: int, wanted: bool, timeout: float | None) -> None:
        statement = "have the value " + str(whole_number(value, "a control's value"))
        self._wait(statement, wanted, _present(lambda element: _value(element, value)), timeout)

    def _wait_for_text(self, text: Title, wanted: bool, timeout: float | None, *, whole: bool) -> None:
        statement = f"{'have' if whole else 'contain'} the text {quoted(checked(text))}"
        self._wait(
            statement, wanted, _present(lambda element: _text(element, text, whole)), timeout, ocr="text"
        )

    def _wait(
        self,
        statement: str,
        wanted: bool,
        read: Callable[[Target], Reading],
        timeout: float | None,
        ocr: Literal["labels", "text"] | None = None,
    ) -> None:
        program, query, desktop = self._locator._program, self._locator._query, self._locator._desktop
        expected = f"{query} of {program.name} {'to' if wanted else 'not to'} {statement}"
        findings = self._locator._findings(deadline := desktop.deadline(timeout))
        if ocr and wanted:  # OCR can miss text, so it never shows that something is absent.
            findings = self._locator._with_ocr(findings, deadline, for_text=ocr == "text")
        for target in findings:
            truth, seen = read(target)
            if truth is wanted:
                mark_target(target.element.box if target.found.matches else None)
                program.keep_receipt("expect", expected=expected)
                return
            if not target.view.running:
                raise program.vanished(f"while the test expected {expected}")
        raise desktop.failure(Unmet, f"expected {expected}, and after {deadline} {seen}", Category.UNMET)


def _visible(target: Target) -> Reading:
    if target.found.matches:
        return True, "it is visible"
    return None if target.found.doubt else False, f"it is not found: {target.found.absence}"


def _present(read: Callable[[Element], Reading]) -> Callable[[Target], Reading]:
    """Wrap a check so that an element that is not there meets neither it nor its negation."""
    return lambda target: read(target.element) if target.found.matches else (None, _visible(target)[1])


def _enabled(element: Element) -> Reading:
    if element.kind == "window":
        raise InputError("a window is neither enabled nor disabled. Expect that of one of its controls.")
    return element.enabled, f"it is {'enabled' if element.enabled else 'disabled'}"


def _checked(element: Element) -> Reading:
    states = {True: "it is checked", False: "it is not checked", None: f"{element} has no checked state"}
    return element.checked, states[element.checked]


def _value(element: Element, wanted: int) -> Reading:
    if element.value is None or element.choices_unread:
        return None, f"its value is unknown: {element.choices_unread or f'{element} has none'}"
    return element.value == wanted, f"its value is {element.value}"


def _text(element: Element, wanted: Title, whole: bool) -> Reading:
    if problem := text_problem(element):
        return None, f"its text is unknown: {problem}"
    seen = f"its text is {element.text!r}"
    if isinstance(wanted, re.Pattern):
        found = any(
            composed_pattern(wanted).search(spelling) for spelling in (element.text, plain(element.text))
        )
    elif whole:
        found = plain(wanted) == plain(element.text) and not element.text_is_cut
    else:
        found = plain(wanted) in plain(element.text)
    # With some of the text missing, all that can be shown is that the rest holds something.
    is_unproved = element.text_may_be_missing and (not element.text or (whole and isinstance(wanted, str)))
    if (is_unproved or not found) and element.text_doubt:
        return None, f"{seen}. {element.text_doubt}"
    return found, seen
