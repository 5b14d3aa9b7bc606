"""The locators for controls that hold one of several values: pop-up menus, lists and scroll bars."""

from macrig.base.categories import Category
from macrig.base.errors import GuestError
from macrig.base.steps import step
from macrig.ui.backend import Action, require
from macrig.ui.locators import Locator, Target
from macrig.ui.model import Element
from macrig.ui.queries import ChoiceQuery, Nth, Query
from macrig.ui.titles import Title, checked, whole_number


class _Chooser(Locator):
    @property
    @step
    def items(self) -> list[str]:
        """The titles of all the items or rows, in order. Raises `GuestError` if they cannot be read."""
        element = self._wait_for("read", self._desktop.deadline(None)).element
        if element.choices_unread:
            message = f"the items of {self._query} cannot be read: {element.choices_unread}"
            raise GuestError(message, category=Category.CANNOT_TELL)
        return [choice.title for choice in element.choices]

    @step
    def select(self, title: Title, timeout: float | None = None, *, nth: int | None = None) -> None:
        """Wait for the item or row with this title, select it, and wait until it alone is selected.

        Several with the title are a `GuestError`, unless `nth` chooses one of them, from 0.
        """
        query: Query = ChoiceQuery(self._query, checked(title))
        if nth is not None:
            query = Nth(query, whole_number(nth, "nth"))
        choice, deadline = Locator(self._program, query), self._desktop.deadline(timeout)

        def problem(target: Target) -> str | None:
            [owner] = target.found.above
            selected = _selected(owner)
            if [item.number for item in selected] == [target.element.number] and not owner.choices_unread:
                return None
            titles = ", ".join(repr(item.title) for item in selected) or "nothing"
            return owner.choices_unread or f"it was clicked, and the {owner.kind} has {titles} selected"

        choice._act("select", deadline, lambda target: target.action("pick") if problem(target) else None)
        choice._wait_for("select", deadline, problem, Category.NO_EFFECT)


def _selected(owner: Element) -> list[Element]:
    """A pop-up's marks are up to date only while it is open, so its value decides."""
    if owner.kind == "pop-up":
        return [item for item in owner.choices if item.number == owner.value]
    return [row for row in owner.choices if row.checked]


class Popup(_Chooser):
    """A locator for a pop-up menu. Its `text` is the chosen item's title, and its `value` is that item's number."""


class ListBox(_Chooser):
    """A locator for a list. Its `text` is the selected rows, one a line.

    Its `value` is the number of the first selected row, from 1, or 0 if there is none.
    """


class ScrollBar(Locator):
    """A locator for a scroll bar. The program decides whether its `value` counts lines, pixels or something else."""

    @step
    def scroll_to(self, value: int, timeout: float | None = None) -> None:
        """Wait until `value` is within the scroll bar's range, scroll there, and wait until it reads back."""
        value, deadline = whole_number(value, "a scroll bar's value"), self._desktop.deadline(timeout)
        require(self._desktop.backend.limits.no_scrolling)

        def out_of_range(target: Target) -> str | None:
            if (span := target.element.span) is None:
                return "its range cannot be read"
            return (
                None
                if span[0] <= value <= span[1]
                else f"it goes from {span[0]} to {span[1]}, not to {value}"
            )

        def plan(target: Target) -> Action:
            return target.action("scroll")._replace(numbers=(value,))

        def problem(target: Target) -> str | None:
            now = target.element.value
            return None if now == value else f"it was scrolled to {value}, and its value is {now}"

        if problem(self._wait_for("scroll", deadline, out_of_range)):
            self._act("scroll", deadline, plan)
            self._wait_for("scroll", deadline, problem, Category.NO_EFFECT)
