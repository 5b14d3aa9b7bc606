"""What a crash is: the error, the meaning of Mac OS's error types, and the words of its alert."""

import re
from pathlib import Path

from macrig.base.categories import Category
from macrig.base.errors import GuestError
from macrig.base.text import one_line

_MEANINGS = {
    1: "a bus error: it used memory that does not exist",
    2: "an address error: it used a bad pointer",
    3: "an illegal instruction",
    4: "a division by zero",
    5: "a failed range check",
    6: "an arithmetic overflow",
    7: "a privileged instruction",
    9: "a bad A-line instruction",
    10: "a bad F-line instruction, or no floating-point unit",
    11: "a hardware exception, most often from a bad pointer in PowerPC code",
    12: "a call to a routine that this system lacks",
    15: "a code segment that could not be loaded",
    16: "a floating-point error",
    25: "no memory left",
    26: "a program that could not be launched",
    27: "a damaged file system map",
    28: "a stack that has run into the heap",
    33: "a damaged heap",
    84: "a menu that has been purged",
    111: "a heap whose free space is damaged",
}
# Mac OS shows its own notices by the same means: the greeting, "insert the disk", shutting down, and so on.
_NOTICES = {0, 30, 31, 40, 41, 42, 43, -10, -11, -12, -13, 20000, 20001, 20003, 20004, 20109}
_IN_ENGLISH = "unexpectedly quit"


class Crashed(GuestError):
    """A program crashed. To expect a crash, write `with pytest.raises(macrig.Crashed, match="type 11"):`.

    `application` is its name, `error_type` is Mac OS's number for the cause, and `meaning` explains that number.
    Each is None if it is not known. `alert` is what Mac OS said, and `screenshot` shows it, except on a real Mac.
    `steps` are the test's last steps. `category` is `crashed`, `vanished`, `bomb`, `debugger` or `frozen`.
    """

    category = Category.CRASHED
    is_crash = True

    def __init__(
        self,
        application: str | None,
        error_type: int | None,
        alert: str = "",
        *,
        what: str | None = None,
        category: Category = Category.CRASHED,
    ) -> None:
        self.application = application
        self.error_type = error_type
        self.meaning = _MEANINGS.get(error_type or 0)
        self.alert = alert
        self.screenshot: Path | None = None
        self.steps: list[str] = []
        how = "" if error_type is None else f" with an error of type {error_type}"
        why = f" ({self.meaning})" if self.meaning else ""
        said = f" Mac OS says: {alert}" if alert else ""
        headline = what or f"{application or 'an application'} crashed"
        super().__init__(one_line(f"{headline}{how}{why}.{said}"), category=category)


def is_crash_code(system_error: int) -> bool:
    return system_error not in _NOTICES


def says_crashed(text: str) -> bool:
    return _IN_ENGLISH in " ".join(text.split())


def names_in(text: str, programs: set[str]) -> list[str]:
    """Return those of `programs` that a text names, between the quotation marks of any language."""
    return sorted(name for name in programs if re.search(rf"[“\"„«]\s?{re.escape(name)}\s?[”\"“»]", text))


def crash_from(text: str, ended: set[str], system_error: int | None, placeholder: re.Pattern[str]) -> Crashed:
    """Put together what is known: the alert's text, the programs that have ended, and the code in low memory."""
    text = " ".join(text.split())
    quoted = re.search(f'[“"](.+)[”"] has {_IN_ENGLISH}', text)
    # Mac OS calls a program "unknown" if it has lost the name.
    is_named = quoted and not placeholder.search(quoted[1]) and not (quoted[1] == "unknown" and ended)
    name = quoted[1] if quoted and is_named else " or ".join(names_in(text, ended) or sorted(ended))
    rest = placeholder.sub("", text[quoted.end() :] if quoted else text.replace(name, ""))
    numbers = re.findall(r"(?<![\w-])-?[0-9]{1,6}(?!\w)", rest)
    error_type = system_error if system_error is not None else int(numbers[-1]) if numbers else None
    return Crashed(name or None, error_type, text if placeholder.sub("", text).strip() else "")
