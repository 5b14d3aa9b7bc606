"""Sizes and Mac dates, as users type them."""

import datetime
import re
from typing import Self

from macrig.base.errors import InputError

_UNITS = {"": 1, "k": 2**10, "m": 2**20, "g": 2**30}
_SIZE = re.compile(r"(\d{1,15}(?:\.\d{1,15})?|\.\d{1,15})\s*(?:([kmg])(?:i?b)?|b|bytes?)?", re.ASCII)
_DATE = re.compile(
    r"(\d{4})([-/.])(\d\d?)\2(\d\d?)(?:(?:t|\s+)(\d\d?):(\d\d)(?::(\d\d)(?:\.\d+)?)?)?", re.ASCII
)
_ZONE = re.compile(r"\s*(z|utc|gmt|[-+]\d\d:?(\d\d)?)")
_FIRST_DATE = datetime.datetime(1904, 1, 1)
_SECOND = datetime.timedelta(seconds=1)
_WORD = 2**32
_TOO_LARGE = 1e15


class Size(int):
    """A number of bytes."""

    @classmethod
    def parse(cls, value: object, where: str) -> Self:
        """Read a number of bytes, or text such as "20K" or "1.5 MB". As in the Finder, a K is 1,024 bytes."""
        if isinstance(value, str) and (match := _SIZE.fullmatch(_plain(value))):
            number, unit = float(match[1]), _UNITS[match[2] or ""]
            if (unit > 1 or number.is_integer()) and number * unit < _TOO_LARGE:
                return cls(number * unit)
        if isinstance(value, int | float) and not isinstance(value, bool) and 0 <= value < _TOO_LARGE:
            return cls(value)
        raise InputError(
            f'{where} must be a size such as "20K" or "1.5M", or a number of bytes, not {value!r}'
        )


class MacDate(int):
    """A reading of a Mac's clock, in seconds since 1904. It has no time zone."""

    @classmethod
    def parse(cls, value: object, where: str) -> Self:
        """Read a date or a datetime, or text such as "2020-02-29" or "2039-12-31T23:59"."""
        text = _plain(value.isoformat() if isinstance(value, datetime.date) else str(value))
        match = _DATE.match(text)
        if match and match[5] and _ZONE.fullmatch(text, match.end()):
            raise InputError(
                f"{where} has a time zone, and a Mac's clock has none. Write {match[0].upper()!r}."
            )
        if not match or match.end() < len(text):
            raise InputError(
                f'{where} must be a date with its year first, such as "2020-02-29" or "2039-12-31T23:59", '
                f"not {value!r}"
            )
        year, month, day, hour, minute, second = (int(part or 0) for part in match.group(1, 3, 4, 5, 6, 7))
        try:
            seconds = (datetime.datetime(year, month, day, hour, minute, second) - _FIRST_DATE) // _SECOND
        except ValueError as error:
            raise InputError(f"{where} is {text.upper()!r}, which is not a date: {error}") from None
        if not 0 <= seconds < _WORD:
            raise InputError(
                f"{where} is {text.upper()!r}, which a Mac's clock cannot hold. "
                f"It runs from {cls(0).text} to {cls(_WORD - 1).text}."
            )
        return cls(seconds)

    @property
    def text(self) -> str:
        """The date, as in "2039-12-31T23:59:00". A clock that runs past its end begins again."""
        return (_FIRST_DATE + self % _WORD * _SECOND).isoformat()


def _plain(text: str) -> str:
    return " ".join(text.lower().split())
