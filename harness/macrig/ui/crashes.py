"""The Finder's "unexpectedly quit" alert, which is all that Mac OS says of an application's crash."""

import re
from pathlib import Path

from macrig.base.categories import Category
from macrig.base.errors import GuestError
from macrig.base.text import one_line

FINDER = "Finder"
PLACEHOLDER = re.compile(r"\^[0-3]")
"""Where `ParamText` puts its strings as a dialog is drawn. A scene shows the placeholder itself."""


class Crashed(GuestError):
    """An application crashed. `error_type` is Mac OS's number for why, or None if it cannot be read."""

    category = Category.CRASHED

    def __init__(self, application: str | None, error_type: int | None, alert: str) -> None:
        self.application = application
        self.error_type = error_type
        self.alert = alert
        self.screenshot: Path | None = None
        how = "" if error_type is None else f" with an error of type {error_type}"
        said = f"says: {alert}" if "unexpectedly quit" in alert else "shows an alert that NOW cannot read."
        super().__init__(one_line(f"{application or 'an application'} crashed{how}. The Finder {said}"))

    def illustrate(self, screenshot: object) -> None:
        """A real Mac gives no screenshot."""
        if isinstance(screenshot, Path):
            self.screenshot = screenshot
            self.add_note(f"  screenshot: {screenshot}")


def crash_in(text: str, ended: str | None) -> Crashed | None:
    """The crash that a dialog of the Finder's reports. `ended` names an application known to have gone.

    An alert made only of placeholders cannot be read. It counts as a crash only if an application has gone.
    """
    text = " ".join(text.split())
    unreadable = text and not PLACEHOLDER.sub("", text).strip()
    if "unexpectedly quit" not in text and not (unreadable and ended):
        return None
    name = re.search('[“"](.+)[”"] has unexpectedly quit', text)
    number = re.search(r"type (-?[0-9]{1,6})", text[name.end() if name else 0 :])
    application = name[1] if name and not PLACEHOLDER.search(name[1]) else ended
    return Crashed(application, int(number[1]) if number else None, text)
