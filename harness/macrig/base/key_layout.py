"""Apple's US keyboard: the key of each character, and the one table of named keys."""

# ruff: noqa: RUF001 (the table holds characters that look like others)
import re
import string
import unicodedata
from collections.abc import Sequence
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

# The five accents are dead keys without the shift key. These combining marks stand for them.
_OPTION_ROWS = {
    "`1234567890-=": "\u0300¡™£¢∞§¶•ªº–≠",
    "qwertyuiop[]\\": "œ∑\u0301®†¥\u0308\u0302øπ“‘«",
    "asdfghjkl;' ": "åß∂ƒ©˙∆˚¬…æ\xa0",
    "zxcvbnm,./": "Ω≈ç√∫\u0303µ≤≥÷",
    "!@#$%^&*()_+": "⁄€‹›ﬁﬂ‡°·‚—±",
    "QWERTUIOP{}|": "Œ„´‰ˇ¨ˆØ∏”’»",
    'AGK"': "Å˝\uf8ffÆ",
    "ZXCVBN<>?": "¸˛Ç◊ı˜¯˘¿",
}
_WITH_OPTION = {
    typed: key for keys, row in _OPTION_ROWS.items() for key, typed in zip(keys, row, strict=True)
}
WITH_OPTION = {typed: key for typed, key in _WITH_OPTION.items() if not unicodedata.combining(typed)}
"""Each character that needs the option key, and the character that its keys type without it."""
DEAD_KEYS = {
    character: (_WITH_OPTION[parts[1]], parts[0])
    for character in bytes(range(128, 256)).decode("mac_roman")
    if character not in WITH_OPTION and (parts := unicodedata.normalize("NFD", character))
}
"""Each accented letter that takes two keystrokes: the key to press with option, and then the letter."""


class Key(NamedTuple):
    """A named key: QEMU's name for it, and the virtual key code and character that Mac OS gives it."""

    qemu: str
    code: int
    character: int


_FUNCTION_KEYS = (122, 120, 99, 118, 96, 97, 98, 100, 101, 109, 103, 111)
_KEYPAD_DIGITS = (82, 83, 84, 85, 86, 87, 88, 89, 91, 92)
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
    # Apple's keyboards have these five in the places of a PC's keys, and Mac OS takes the PC's keys for them.
    "f13": Key("sysrq", 105, 16),
    "f14": Key("scroll_lock", 107, 16),
    "f15": Key("pause", 113, 16),
    "help": Key("insert", 114, 5),
    "clear": Key("num_lock", 71, 27),
    "forwarddelete": Key("delete", 117, 127),
    **{f"keypad{digit}": Key(f"kp_{digit}", code, 48 + digit) for digit, code in enumerate(_KEYPAD_DIGITS)},
    "keypad.": Key("kp_decimal", 65, 46),
    "keypad*": Key("kp_multiply", 67, 42),
    "keypad+": Key("kp_add", 69, 43),
    "keypad/": Key("kp_divide", 75, 47),
    "keypad-": Key("kp_subtract", 78, 45),
}
MODIFIERS = {
    "command": "meta_l",
    "cmd": "meta_l",
    "option": "alt",
    "control": "ctrl",
    "ctrl": "ctrl",
    "shift": "shift",
    "capslock": "caps_lock",
}
"""QEMU's name for each modifier key."""
KEY_CODES = {"meta_l": 55, "shift": 56, "alt": 58, "ctrl": 59}
"""The virtual key code of each modifier that can be held, by QEMU's name. Caps lock is pressed on and off."""
_HOLDABLE = [name for name, key in MODIFIERS.items() if key in KEY_CODES]


def holdable(modifiers: Sequence[str]) -> list[str]:
    """Return the modifiers in names such as `["command-shift"]`. Raises InputError for any other key."""
    names = [name for each in modifiers for name in str(each).lower().split("-")]
    if not names or set(names) - set(_HOLDABLE):
        given = " or ".join(repr(name) for name in names if name not in _HOLDABLE) or "nothing"
        raise InputError(f"the keys that can be held are command, option, control and shift, not {given}")
    return names


def split_chord(chord: str) -> tuple[list[str], str]:
    """Split a chord such as `command-shift-3` into its modifiers and its key: one character, or a key's name."""
    if not isinstance(chord, str):
        raise InputError(f'a key is given as a str, such as "return" or "5", not as {type(chord).__name__}')
    held, rest = [], unicodedata.normalize("NFC", chord)
    while (name := rest.partition("-")[0].lower()) in _HOLDABLE and rest.partition("-")[2]:
        held.append(name)
        rest = rest.partition("-")[2]
    if len(rest) == 1:
        # Menus write Command-Q with a capital, and mean no shift key.
        return held, rest.lower() if held and rest.isascii() else rest
    name = re.sub(r"[ _-](?=.)", "", rest.lower())
    if name == "keypad=":
        raise InputError("QEMU's keyboard cannot send the keypad's equals key. Press \"=\" instead.")
    if name not in (names := [*NAMED, *MODIFIERS]):
        raise InputError(
            f"there is no key {rest!r} in {chord!r}. {suggestion(rest.partition('-')[0], names)}"
        )
    return held, name
