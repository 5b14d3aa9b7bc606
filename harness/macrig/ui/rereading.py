"""The readings that cost more than a look at memory: menus after a click in the menu bar, and text by OCR."""

from dataclasses import replace

from macrig.base.waiting import Deadline
from macrig.ui.backend import Action, TryAgain
from macrig.ui.model import AppView, Element, WindowView
from macrig.ui.program import Program

_FIRST_INTERVAL_SECONDS = 0.5
_LONGEST_INTERVAL_SECONDS = 4.0
# A program stands still during a click in its menu bar, so one that keeps changing needs time between clicks.
_REST_SECONDS = 0.2
_READ_BY_OCR = "That was read by OCR, which can show only that some text is there"


class Pace:
    """Says when a wait should repeat a costly reading.

    It is due at first, after the program has changed, and at the deadline. It is also due at growing intervals,
    since what it reads can change while the program looks the same.
    """

    def __init__(self, deadline: Deadline) -> None:
        self._deadline = deadline
        self._last: AppView | None = None
        self._rest = self._interval = Deadline(0)

    def is_due(self, view: AppView) -> bool:
        has_changed = view != self._last and self._rest.expired
        return has_changed or self._interval.expired or self._deadline.expired

    def note_reading(self, view: AppView) -> None:
        seconds = min(max(self._interval.seconds * 2, _FIRST_INTERVAL_SECONDS), _LONGEST_INTERVAL_SECONDS)
        self._last, self._rest, self._interval = view, Deadline(_REST_SECONDS), Deadline(seconds)


def with_screen_text(program: Program, view: AppView, window: WindowView) -> AppView | None:
    """Return `view` with the text of one window read by OCR, or None if that cannot be done now."""
    try:
        read: WindowView | None = program.perform(Action("read screen", view, window)).get("window")
    except TryAgain:
        return None
    if read is None or read == window:
        return None
    elements = [
        replace(item, text_may_be_missing=True) if item.text_doubt else item for item in read.elements
    ]
    # A line that belongs to no element was drawn by the program itself, and counts as a label.
    known = {line for item in elements for line in (item.title, *item.text.splitlines())}
    drawn = [Element("label", line, text=line) for line in read.text.splitlines() if line not in known]
    read = replace(
        read,
        elements=(*elements, *drawn),
        unread=None,
        text_unread=None,
        text_doubt=read.text_doubt or _READ_BY_OCR,
        text_may_be_missing=True,
    )
    return replace(view, windows=tuple(read if other is window else other for other in view.windows))
