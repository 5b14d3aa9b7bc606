"""The secrets that this process knows, and masking them in text. Whatever writes evidence or a message comes here."""

import base64
import contextlib
import json
import os
import re
import threading
import unicodedata
from collections.abc import Callable, Iterator, Mapping
from typing import TypeVar
from urllib.parse import quote, quote_plus

from macrig import ENVIRONMENT_AT_START
from macrig.base.errors import InputError

Value = TypeVar("Value", str, bytes, int)
Span = tuple[int, int]

MASK = "***"
SHORTEST = 4
"""The fewest characters in a secret. A shorter value would be found all over the evidence."""
PIECE = 8
"""Any run of this many characters of a secret is masked, so that it is found even where it was cut or wrapped."""
_HALF = PIECE // 2
_TOKENS_KEPT = 8

_SECRET_NAME = re.compile(
    r"(PASSWORD|PASSWD|PASSPHRASE|PASSCODE|SECRET|TOKEN|CREDENTIAL|APIKEY|LICEN[CS]EKEY|_PWD"
    r"|(^|_)(KEY|PASS|PW|PIN|AUTH|COOKIE))S?\d*(_|$)"
)
_NAME_OF_A_PLACE = re.compile(r"_(FILE|PATH|DIR|SOCK|NAME|USER|USERNAME)$|^MACRIG_SIGN_KEY$")
_PASSWORD_IN_URL = re.compile(r"://[^/\s:@]*:([^/\s]+)@")
_SWITCH = re.compile("(?i)true|false|none|null|enabled|disabled")
_ELLIPSIS = re.compile(r"\.\.\.|…|\\u2026")
# Text that could also be a word of macrig's, a name on a disk, a version or a digest.
_ORDINARY = re.compile(r".{,7}|[A-Za-z _:/-]{,23}|[0-9a-f.-]+")


class Secrets:
    """A set of secrets that only grows, with each form in which they can be written."""

    def __init__(self) -> None:
        self.names: dict[str, str | None] = {}
        """Each secret, and the variable that it came from."""
        self.at_start = 0
        """How many secrets were known before any test ran."""
        self.tokens: tuple[str, ...] = ()
        self.on_new: list[Callable[[], None]] = []
        """Called once `secret` has marked a value, to mask what was written before."""
        self._lock = threading.RLock()
        self._environment: Mapping[str, str] | None = None
        self._whole: frozenset[str] = frozenset()
        self._distinctive: frozenset[str] = frozenset()
        self._pieces: set[str] = set()
        self._halves: set[str] = set()
        self._heads: set[str] = set()
        self._tails: set[str] = set()

    def add(self, value: str, name: str | None = None) -> bool:
        """Learn a secret. Returns False if it was already known."""
        with self._lock:
            if value in self.names:
                return False
            forms = _forms(value)
            for form in forms:
                pieces = {form[at : at + PIECE] for at in range(len(form) - PIECE + 1)}
                # A row of spaces or dashes is in any text.
                varied = {piece for piece in pieces if len(set(piece)) > 2}
                if not pieces or varied != pieces:
                    self._whole |= {form}
                self._pieces |= varied
                self._halves.update(form[at : at + _HALF] for at in range(len(form) - _HALF + 1))
                self._heads.update(form[:length] for length in range(3, PIECE))
                self._tails.update(form[-length:] for length in range(3, PIECE))
            if not _ORDINARY.fullmatch(value):
                self._distinctive |= forms
            self.names = self.names | {value: name}
            return True

    def add_variables(self, environment: Mapping[str, str]) -> None:
        for name, value in environment.items():
            is_secret = _SECRET_NAME.search(name.upper()) and not _NAME_OF_A_PLACE.search(name.upper())
            if is_secret and len(value.strip()) >= SHORTEST and not _is_setting(value):
                self.add(value, name)
            for password in _PASSWORD_IN_URL.findall(value):
                if len(password) >= SHORTEST:
                    self.add(password)

    def count(self) -> int:
        """Learn any variable that was set since the last call, and return how many secrets are known."""
        # Comparing the mapping's own dictionary takes a hundredth of the time of reading each variable.
        current = getattr(os.environ, "_data", os.environ)
        if current != self._environment:
            with self._lock:
                seen = dict(current)
                # pytest changes one variable three times in each test, so only the changed ones are examined.
                changed = seen.items() - (self._environment or {}).items()
                self.add_variables({os.fsdecode(name): os.fsdecode(value) for name, value in sorted(changed)})
                self._environment = seen
        return len(self.names)

    def spans(self, text: str, *, only_distinctive: bool = False) -> list[Span]:
        """Where `text` holds a secret or a piece of one, in order and without overlaps."""
        self.count()
        whole = self._distinctive if only_distinctive else self._whole
        found = [span for form in (*whole, *self.tokens) if form in text for span in _places(form, text)]
        if self.names and not only_distinctive:
            found += [*self._find_pieces(text), *self._find_cut_ends(text)]
        merged: list[Span] = []
        for start, end in sorted(found):
            if merged and start <= merged[-1][1]:
                start, end = merged[-1][0], max(end, merged.pop()[1])
            merged.append((start, end))
        return merged

    def _find_pieces(self, text: str) -> Iterator[Span]:
        """Every piece has a half that starts at a multiple of `_HALF`, so only those places are looked up."""
        halves = self._halves
        for at in [at for at in range(0, len(text), _HALF) if text[at : at + _HALF] in halves]:
            for start in range(max(at - _HALF + 1, 0), at + 1):
                if text[start : start + PIECE] in self._pieces:
                    yield start, start + PIECE

    def _find_cut_ends(self, text: str) -> Iterator[Span]:
        """Find the few characters that are left beside the dots where pytest or macrig shortened a value."""
        for start, end in (dots.span() for dots in _ELLIPSIS.finditer(text)):
            for length in range(3, PIECE):
                if length <= start and text[start - length : start] in self._heads:
                    yield start - length, start
                if end + length <= len(text) and text[end : end + length] in self._tails:
                    yield end, end + length


def _is_setting(value: str) -> bool:
    return bool(_SWITCH.fullmatch(value)) or (value.startswith("/") and os.access(value, os.F_OK))


def _places(form: str, text: str) -> Iterator[Span]:
    at = -1
    while (at := text.find(form, at + 1)) >= 0:
        yield at, at + len(form)


def _forms(value: str) -> set[str]:
    """Each way in which `value` can be written. Bytes are searched as Latin-1, so those forms are here too."""
    texts = {value, value.strip(), unicodedata.normalize("NFC", value), *value.splitlines()}
    texts |= {re.sub("\r\n|\n", "\r", text) for text in texts}
    forms = {text for text in texts if len(text.strip()) >= SHORTEST}
    for data in {data for text in forms for data in _encodings(text)}:
        forms |= {data.decode("latin-1"), data.decode("mac_roman"), data.decode(errors="replace")}
        forms |= {repr(data)[2:-1], data.hex(), data.hex().upper(), data.hex(" ")}
        forms |= {quote(data), quote(data, safe=""), quote_plus(data)}
        for before in range(3):
            # Only these digits are the same whatever bytes lie on either side.
            digits = slice((before * 8 + 5) // 6, (before + len(data)) * 8 // 6)
            for encode in (base64.b64encode, base64.urlsafe_b64encode):
                forms.add(encode(bytes(before) + data).decode()[digits])
    # repr escapes a single quote only in a text that also has a double one.
    forms |= {quoted for form in forms for quoted in (repr(form)[1:-1], repr(f'"{form}')[2:-1])}
    for _ in range(2):  # An event can quote text that was JSON already.
        forms |= {json.dumps(form)[1:-1] for form in forms}
    return forms


def _encodings(text: str) -> Iterator[bytes]:
    for encoding in ("utf-8", "mac_roman"):
        with contextlib.suppress(UnicodeEncodeError):
            yield text.encode(encoding, "surrogateescape")


SECRETS = Secrets()
SECRETS.add_variables(ENVIRONMENT_AT_START)
SECRETS.at_start = len(SECRETS.names)


def secret(value: Value) -> Value:
    """Keep `value` out of the run folder and macrig's messages, and return it: `field.fill(macrig.secret(code))`.

    It is also masked in what the run has already written. Screenshots are not changed.
    Raises `InputError` for a value of one to three characters, which is too short to be found.
    """
    if not isinstance(value, str | bytes | int):
        raise InputError(f"macrig.secret takes a str, bytes or an int, and not {type(value).__name__}.")
    text = value.decode(errors="surrogateescape") if isinstance(value, bytes) else str(value)
    if text and len(value if isinstance(value, bytes) else text.strip()) < SHORTEST:
        raise InputError(f"a secret needs at least {SHORTEST} characters to be masked. Use a longer one.")
    if text and SECRETS.add(text):
        for mask_earlier_writes in list(SECRETS.on_new):
            mask_earlier_writes()
    return value


def mask_token(token: str) -> None:
    """Mask a token that dies with its test. Only the latest few are searched for, so a long run gets no slower."""
    SECRETS.tokens = (*SECRETS.tokens[1 - _TOKENS_KEPT :], token)


def masked(text: str, *, only_distinctive: bool = False) -> str:
    """Return `text` with each secret replaced by stars.

    Use `only_distinctive` for a name or a fact that macrig reads back. It leaves alone a secret such as `clean`, which
    may be there by chance.
    """
    parts, at = [], 0
    for start, end in SECRETS.spans(text, only_distinctive=only_distinctive):
        parts += [text[at:start], MASK]
        at = end
    return "".join([*parts, text[at:]])


def masked_bytes(data: bytes) -> bytes:
    """Return `data` with a star for each byte of a secret, so that every offset in it still holds."""
    result = bytearray(data)
    for start, end in SECRETS.spans(data.decode("latin-1")):
        result[start:end] = b"*" * (end - start)
    return bytes(result)
