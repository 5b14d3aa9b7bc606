"""Comparing the titles and text that a test gives with those on the screen."""

import difflib
import re
import unicodedata
from collections.abc import Iterable

from macrig.base.errors import InputError
from macrig.classic.names import composed_pattern

Title = str | re.Pattern[str]
"""The whole title, or a pattern that is searched for in it."""

_TYPED = str.maketrans({"…": "...", "\u2018": "'", "\u2019": "'", "“": '"', "”": '"', "\xa0": " ", "\0": ""})


def plain(text: str) -> str:
    """Return `text` with one spelling of accents, quotation marks, ellipses and line ends."""
    return re.sub("\r\n?", "\n", unicodedata.normalize("NFC", text)).translate(_TYPED)


def as_typed(text: str) -> str:
    """Return `text` with CR line ends. Raises `InputError` if MacRoman lacks one of its characters."""
    if not isinstance(text, str):
        raise InputError(f"text is given as a str, not as {type(text).__name__}")
    text = unicodedata.normalize("NFC", text).replace("\r\n", "\r").replace("\n", "\r")
    try:
        text.encode("mac_roman")
    except UnicodeEncodeError as error:
        raise InputError(f"MacRoman has no {text[error.start]!r}, so it cannot be typed") from None
    return text


def matches(wanted: Title, shown: str, longest: int | None = None) -> bool:
    """Return whether a title on the screen is the wanted one. `longest` is where the back end cuts such titles."""
    if isinstance(wanted, re.Pattern):
        return any(composed_pattern(wanted).search(spelling.strip()) for spelling in (shown, plain(shown)))
    if longest is not None and len(shown) == longest:
        return plain(wanted).lstrip().startswith(plain(shown).strip())
    return plain(wanted).strip() == plain(shown).strip()


def checked(title: object) -> Title:
    if not isinstance(title, str | re.Pattern):
        raise InputError(f"a title is text or a compiled pattern, not {title!r}")
    return title


def whole_number(number: object, what: str) -> int:
    if isinstance(number, bool) or not isinstance(number, int):
        raise InputError(f"{what} is a whole number, not {number!r}")
    return number


def quoted(title: Title) -> str:
    return f"/{title.pattern}/" if isinstance(title, re.Pattern) else repr(title)


def nearest(wanted: Title, shown: Iterable[str]) -> str | None:
    by_key = {plain(title).strip().lower(): title for title in shown if title.strip()}
    key = plain(wanted.pattern if isinstance(wanted, re.Pattern) else wanted).lower()
    close = difflib.get_close_matches(key, by_key, n=1, cutoff=0.4)
    return by_key[close[0]] if close else None
