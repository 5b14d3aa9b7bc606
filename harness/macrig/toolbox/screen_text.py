"""Text that memory does not hold, read from the screen. It can show that something is there, but not that it is not."""

from collections.abc import Callable
from dataclasses import replace

from macrig.machine.geometry import Box
from macrig.machine.text.phrases import Line
from macrig.toolbox.records.regions import is_empty
from macrig.toolbox.records.windows import holding
from macrig.ui.model import Element, WindowView

BY_OCR = "it was read from the screen, where some of it may be covered, scrolled away or misread"


def lacks_text(window: WindowView) -> bool:
    """Return whether a window may show text that its view does not have."""
    return bool(window.text_unread or any(element.text_may_be_missing for element in window.elements))


def with_text_from(read: Callable[[Box], list[Line]], window: WindowView) -> WindowView:
    """Return a window's view with the text that `read` finds in its uncovered parts."""
    uncovered = [Box(*box) for box in window.handle.uncovered]

    def is_uncovered(box: Box) -> bool:
        parts = (box.clipped(part) for part in uncovered)
        return sum(part.width * part.height for part in parts if not is_empty(part)) == box.width * box.height

    lines = read(Box(*window.handle.content)) if uncovered else []

    def text_in(box: Box) -> str:
        words = ([w for w in line.words if box.holds(w.box.center) and is_uncovered(w.box)] for line in lines)
        return "\n".join(" ".join(word.text for word in line) for line in words if line)

    def filled(element: Element) -> Element:
        if not (element.text_may_be_missing and element.box):
            return element
        text = text_in(Box(*element.box))
        title = text if element.kind == "label" else element.title
        return replace(element, title=title, text=text, text_doubt=BY_OCR)

    view = holding(window, list(map(filled, window.elements)))
    if window.text_unread:
        text = text_in(Box(*window.handle.content))
    else:
        drawn = [e.text for e in view.elements if e.text_may_be_missing and e.kind == "control"]
        text = "\n".join(filter(None, [view.text, *drawn]))
    return replace(view, text=text, text_unread=None, text_doubt=BY_OCR, text_may_be_missing=True)
