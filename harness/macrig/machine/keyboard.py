"""The guest's USB keyboard, with a US layout."""

from collections.abc import Callable

from macrig.base.errors import InputError
from macrig.base.key_layout import PLAIN, SHIFTED
from macrig.base.steps import step
from macrig.base.toml_tables import suggestion
from macrig.machine.key_pace import pacing
from macrig.machine.machine import Machine

_MODIFIERS = {
    "command": "meta_l",
    "cmd": "meta_l",
    "option": "alt",
    "control": "ctrl",
    "ctrl": "ctrl",
    "shift": "shift",
}
_NAMED = {
    **{name: name for name in ("tab", "up", "down", "left", "right", "home", "end")},
    **{f"f{number}": f"f{number}" for number in range(1, 13)},
    **{"return": "ret", "enter": "kp_enter", "escape": "esc", "space": "spc", "delete": "backspace"},
    **{"pageup": "pgup", "pagedown": "pgdn"},
}


def keys_for_character(character: str) -> list[str]:
    if character in SHIFTED:
        return ["shift", PLAIN[SHIFTED[character]]]
    if character not in PLAIN:
        raise InputError(f"no key types {character!r}. Press its chord instead, such as option-e and then e.")
    return [PLAIN[character]]


def keys_for_chord(chord: str) -> list[str]:
    keys, rest = [], chord
    while (name := rest.partition("-")[0].lower()) in _MODIFIERS and rest.partition("-")[2]:
        keys.append(_MODIFIERS[name])
        rest = rest.partition("-")[2]
    if len(rest) == 1:
        # Menus write Command-Q with a capital, and mean no shift key.
        return list(dict.fromkeys([*keys, *keys_for_character(rest.lower() if keys else rest)]))
    if rest.lower() not in (names := _NAMED | _MODIFIERS):
        raise InputError(
            f"there is no key {rest!r} in {chord!r}. {suggestion(rest.partition('-')[0], names)}"
        )
    return [*keys, names[rest.lower()]]


class Keyboard:
    """Input is recorded, with secrets masked. Nothing confirms a key but its effect: wait for that."""

    def __init__(self, machine: Callable[[], Machine]) -> None:
        if machine().camera is None:
            raise InputError(
                "this machine has no keyboard. Set screen = true under [machine] in its profile."
            )
        self._machine = machine

    @step
    def type(self, text: str) -> None:
        """`vm.keyboard.type("2 3 + .\\n")`"""
        self._send([keys_for_character(character) for character in text.replace("\r\n", "\n")], text=text)

    @step
    def press(self, chord: str) -> None:
        """One key, with any modifiers: `"return"`, `"command-q"`, `"command-shift-3"`."""
        self._send([keys_for_chord(chord)], chord=chord)

    def _send(self, chords: list[list[str]], **typed: str) -> None:
        machine = self._machine()
        machine.record("keys", **typed)
        machine.qemu.wait(_strike(machine, chords))


async def _strike(machine: Machine, chords: list[list[str]]) -> None:
    async with pacing(machine) as pace:
        for keys in chords:
            for key, down in [*((key, True) for key in keys), *((key, False) for key in reversed(keys))]:
                event = {"type": "key", "data": {"down": down, "key": {"type": "qcode", "data": key}}}
                await machine.qemu.execute("input-send-event", {"events": [event]})
                await pace.sent()
