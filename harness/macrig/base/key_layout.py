"""The US keyboard: the key of each character, and the one table of named keys."""

import string
from typing import NamedTuple

from macrig.base.errors import InputError
from macrig.base.toml_tables import suggestion

_PUNCTUATION = (
    "grave_accent minus equal bracket_left bracket_right backslash semicolon apostrophe comma dot slash"
)
PLAIN = {
    **{key: key for key in string.ascii_lowercase + string.digits},
    **dict(zip("`-=[]\\;',./", _PUNCTUATION.split(), strict=True)),
    **{" ": "spc", "\n": "ret", "\r": "ret", "\t": "tab"},
}
SHIFTED = dict(
    zip(
        string.ascii_uppercase + '!@#$%^&*()~_+{}|:"<>?',
        string.ascii_lowercase + "1234567890`-=[]\\;',./",
        strict=True,
    )
)
"""Each character that needs the shift key, and the plain character on the same key."""


class Key(NamedTuple):
    """A named key: QEMU's name for it, and the virtual key code and character that Mac OS gives it."""

    qemu: str
    code: int
    character: int


_FUNCTION_KEYS = (122, 120, 99, 118, 96, 97, 98, 100, 101, 109, 103, 111)
NAMED = {
    "return": Key("ret", 36, 13),
    "enter": Key("kp_enter", 76, 3),
    "tab": Key("tab", 48, 9),
    "space": Key("spc", 49, 32),
    "delete": Key("backspace", 51, 8),
    "escape": Key("esc", 53, 27),
    "home": Key("home", 115, 1),
    "end": Key("end", 119, 4),
    "pageup": Key("pgup", 116, 11),
    "pagedown": Key("pgdn", 121, 12),
    "left": Key("left", 123, 28),
    "right": Key("right", 124, 29),
    "up": Key("up", 126, 30),
    "down": Key("down", 125, 31),
    **{f"f{number}": Key(f"f{number}", code, 16) for number, code in enumerate(_FUNCTION_KEYS, 1)},
}
MODIFIERS = {
    "command": "meta_l",
    "cmd": "meta_l",
    "option": "alt",
    "control": "ctrl",
    "ctrl": "ctrl",
    "shift": "shift",
}
"""QEMU's name for each modifier key."""


def split_chord(chord: str) -> tuple[list[str], str]:
    """Split a chord such as `command-shift-3` into its modifiers and its key: one character, or a key's name."""
    held, rest = [], chord
    while (name := rest.partition("-")[0].lower()) in MODIFIERS and rest.partition("-")[2]:
        held.append(name)
        rest = rest.partition("-")[2]
    if len(rest) == 1:
        return (
            held,
            rest.lower() if held else rest,
        )  # Menus write Command-Q with a capital, and mean no shift key.
    if rest.lower() not in (names := [*NAMED, *MODIFIERS]):
        raise InputError(
            f"there is no key {rest!r} in {chord!r}. {suggestion(rest.partition('-')[0], names)}"
        )
    return held, rest.lower()
