"""Recognising a crash by the Finder's "unexpectedly quit" alert."""

import re
from pathlib import Path

from macrig.base.categories import Category
from macrig.base.errors import GuestError
from macrig.base.text import one_line


class Crashed(GuestError):
    """An application crashed. To expect a crash, write `with pytest.raises(macrig.Crashed, match="type 11"):`.

    `application` is its name, and `error_type` is Mac OS's number for the cause. Each is None if it cannot be
    read. `alert` is what the Finder said, and `screenshot` shows that alert, except on a real Mac.
    """

    category = Category.CRASHED

    def __init__(self, application: str | None, error_type: int | None, alert: str) -> None:
        self.application = application
        self.error_type = error_type
        self.alert = alert
        self.screenshot: Path | None = None
        how = "" if error_type is None else f" with an error of type {error_type}"
        said = f"says: {alert}" if "unexpectedly quit" in alert else "shows an alert that cannot be read."
        super().__init__(one_line(f"{application or 'an application'} crashed{how}. The Finder {said}"))


def crash_in(text: str, ended: str | None, placeholder: re.Pattern[str]) -> Crashed | None:
    """Return the crash that the text of a Finder dialog reports, or None. `ended` names a program that has gone.

    An alert made only of placeholders cannot be read. It counts as a crash only if a program has gone.
    """
    text = " ".join(text.split())
    unreadable = text and not placeholder.sub("", text).strip()
    if "unexpectedly quit" not in text and not (unreadable and ended):
        return None
    name = re.search('[“"](.+)[”"] has unexpectedly quit', text)
    number = re.search(r"type (-?[0-9]{1,6})", text[name.end() if name else 0 :])
    application = name[1] if name and not placeholder.search(name[1]) else ended
    return Crashed(application, int(number[1]) if number else None, text)
