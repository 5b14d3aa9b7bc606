"""Finding a secret that is typed key by key, which no single event holds, and blanking the events that spell it."""

import contextlib
import json
from collections.abc import Iterator
from typing import Any

from macrig.base.key_layout import PLAIN, SHIFTED
from macrig.base.masking import MASK, SECRETS

# The fields of each kind of event that can give away a single keystroke.
_SPELLING = {
    "step": ("arguments",),
    "step-end": ("result",),
    "keys": ("text", "chord"),
    "serial-input": ("text",),
    "qmp": ("arguments",),
    "wire": ("message",),
    "mcp": ("arguments", "result"),
}
_SAYS_WHAT_KIND = ("type", "id", "name", "ok")
_CHARACTERS = {key: character for character, key in PLAIN.items()} | {"space": " ", "return": "\r"}
_WITH_SHIFT = {plain: shifted for shifted, plain in SHIFTED.items()}
_CHARACTERS_KEPT = 128


class Keystrokes:
    """Follows what one test types: on the keyboard, on the serial port, through QMP and through NOW."""

    def __init__(self) -> None:
        self.is_spelling = False
        """Whether the step under way types part of a secret, so that its events need `without_keystrokes`."""
        self._typed = ""
        self._origins: list[int] = []
        """For each character, the number of the first event of the step that typed it."""
        self._step: int | None = None
        self._shift_is_held = False

    def follow(self, number: int, kind: str, fields: dict[str, Any]) -> int | None:
        """Take in the next event. If it shows that earlier ones spell a secret, return the number of the first."""
        if kind in ("step", "stage"):
            self._step, self.is_spelling = number if kind == "step" else None, False
        elif kind == "step-end":
            self._step = None
        if not (text := self._typed_by(kind, fields)):
            return None
        earlier, origin = self._typed[-_CHARACTERS_KEPT:], number if self._step is None else self._step
        self._typed, self._origins = earlier + text, self._origins[-_CHARACTERS_KEPT:] + [origin] * len(text)
        for start, end in SECRETS.spans(self._typed):
            if start < len(earlier) < end:
                is_done = self.is_spelling and self._origins[start] == self._step
                self.is_spelling = True
                return None if is_done else self._origins[start]
        return None

    def _typed_by(self, kind: str, fields: dict[str, Any]) -> str:
        if kind in ("keys", "serial-input"):
            return str(fields.get("text") or _character(str(fields.get("chord", ""))))
        if kind == "qmp":
            return "".join(self._typed_through_qmp(fields.get("arguments")))
        if kind == "wire":  # A host sends NOW one `key` command for each character.
            with contextlib.suppress(LookupError, TypeError, ValueError):
                return bytes([fields["message"]["args"]["char"]]).decode("mac_roman")
        return ""

    def _typed_through_qmp(self, arguments: object) -> Iterator[str]:
        """Read the arguments of `send-key`, `input-send-event` or the monitor's `sendkey`."""
        match arguments:
            case {"command-line": str(line)} if line.startswith("sendkey "):
                yield _character("".join(line.split()[1:2]))
            case {"keys": [*keys]}:
                yield _character("-".join(str(key.get("data")) for key in keys if isinstance(key, dict)))
            case {"events": [*events]}:
                for event in events:
                    match event:
                        case {"data": {"down": down, "key": {"data": "shift" | "shift_r"}}}:
                            self._shift_is_held = bool(down)
                        case {"data": {"down": True, "key": {"data": str(key)}}}:
                            yield _character("shift-" * self._shift_is_held + key)


def _character(chord: str) -> str:
    """Return what a chord such as `shift-a` types, or nothing for one such as `command-q`."""
    key = chord.removeprefix("shift-")
    plain = key if len(key) == 1 else _CHARACTERS.get(key, "")
    return plain if key == chord else _WITH_SHIFT.get(plain, plain)


def without_keystrokes(line: bytes) -> bytes:
    """Return an event of a step that typed part of a secret, with stars for all that it sent and got back."""
    event = json.loads(line)
    is_receipt_of_keys = event["event"] == "receipt" and event.get("operation") == "keys"
    for name in ("facts",) if is_receipt_of_keys else _SPELLING.get(event["event"], ()):
        if isinstance(value := event.get(name), dict):
            event[name] = {key: item if key in _SAYS_WHAT_KIND else MASK for key, item in value.items()}
        elif value:
            event[name] = MASK
    return json.dumps(event).encode() + b"\n"
