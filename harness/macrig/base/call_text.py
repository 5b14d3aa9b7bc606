"""A call that a test makes, as text: where it is written, and what it was given."""

import linecache
import re
import textwrap
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import is_dataclass
from itertools import islice
from pathlib import PurePath
from types import CodeType, FrameType, TracebackType
from typing import Any

from macrig.base.masking import masked

Place = dict[str, Any]
"""A `file`, a `line` in it, and the `source` that begins there."""

_TEXT, _ITEMS, _DEPTH, _WHOLE, _SOURCE, _PLACES = 120, 6, 3, 400, 600, 6
_RUNNERS = ("_pytest", "pluggy", "runpy", "threading", "concurrent", "contextlib")


def is_users(frame: FrameType) -> bool:
    """Return whether the frame is in a test or its helpers. The ladder's tests count as the user's."""
    module = str(frame.f_globals.get("__name__"))
    return module.startswith("macrig.rungs.") or module.partition(".")[0] not in ("macrig", *_RUNNERS)


def callers(frame: FrameType | None) -> list[Place]:
    """The user's lines that lead to `frame`'s, outermost first."""
    places: list[Place] = []
    while frame and is_users(frame) and len(places) < _PLACES:
        places.append(_place(frame.f_code, frame.f_lasti))
        frame = frame.f_back
    return places[::-1]


def raisers(traceback: TracebackType | None) -> list[Place]:
    """The user's lines that an error passed through, outermost first."""
    places: list[Place] = []
    while traceback and len(places) < _PLACES:
        if is_users(traceback.tb_frame):
            places.append(_place(traceback.tb_frame.f_code, traceback.tb_lasti))
        traceback = traceback.tb_next
    return places


def _place(code: CodeType, instruction: int) -> Place:
    first, last, _, _ = next(islice(code.co_positions(), instruction // 2, None))
    first = first or code.co_firstlineno
    lines = linecache.getlines(code.co_filename)[first - 1 : last or first]
    source = shortened(textwrap.dedent("".join(lines)).strip(), _SOURCE)
    return {"file": code.co_filename, "line": first, "source": source}


class Describer:
    """Turns a call's arguments into short text. It calls `__repr__` only on macrig's own objects."""

    def arguments(self, positional: Iterable[object], named: Mapping[str, object]) -> str:
        words = [*map(self.value, positional), *(f"{name}={self.value(v)}" for name, v in named.items())]
        return shortened(", ".join(words), _WHOLE)

    def value(self, value: object, depth: int = _DEPTH) -> str:
        if isinstance(value, str | PurePath):
            return repr(shortened(str(value), _TEXT))
        if isinstance(value, bytes | bytearray):
            return f"<{len(value)} bytes>"
        if isinstance(value, re.Pattern):
            return f"re.compile({self.value(value.pattern)})"
        if isinstance(value, re.Match):
            return self.value(value[0])
        if value is None or isinstance(value, float) or (isinstance(value, int) and abs(value) < 2**64):
            return repr(value)
        if depth and isinstance(value, dict):
            pairs = (f"{self.value(key, 0)}: {self.value(item, depth - 1)}" for key, item in value.items())
            return _listed("{}", pairs, len(value))
        if depth and isinstance(value, list | tuple):
            items = (self.value(item, depth - 1) for item in value)
            return _listed("[]" if isinstance(value, list) else "()", items, len(value))
        return self.own_words(value) or f"<{type(value).__name__}>"

    def own_words(self, value: object) -> str | None:
        """Return the repr of one of macrig's objects, such as `<Application 'Notes'>`, or None for any other value."""
        is_ours = getattr(type(value).__repr__, "__module__", "").startswith("macrig.")
        return shortened(repr(value), _WHOLE) if is_ours and not is_dataclass(value) else None


def _listed(brackets: str, items: Iterator[str], count: int) -> str:
    shown = [*islice(items, _ITEMS), *["…"] * (count > _ITEMS)]
    return shortened(f"{brackets[0]}{', '.join(shown)}{brackets[1]}", _WHOLE)


def shortened(text: str, length: int) -> str:
    """Shorten `text`. Secrets are masked first, so that the cut leaves no part of one showing."""
    if len(text) > length:
        text = masked(text[: length + _SOURCE]) + "…" * (len(text) > length + _SOURCE)
    return text if len(text) <= length else text[: length - 1] + "…"
