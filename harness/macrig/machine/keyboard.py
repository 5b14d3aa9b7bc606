"""The guest's USB keyboard, with a US layout."""

from collections.abc import Callable

from macrig.base.errors import InputError
from macrig.base.key_layout import MODIFIERS, NAMED, PLAIN, SHIFTED, split_chord
from macrig.base.steps import step
from macrig.machine.key_pace import pacing
from macrig.machine.machine import Machine


def keys_for_character(character: str) -> list[str]:
    if character in SHIFTED:
        return ["shift", PLAIN[SHIFTED[character]]]
    if character not in PLAIN:
        raise InputError(f"no key types {character!r}. Press its chord instead, such as option-e and then e.")
    return [PLAIN[character]]


def keys_for_chord(chord: str) -> list[str]:
    held, key = split_chord(chord)
    last = keys_for_character(key) if len(key) == 1 else [MODIFIERS.get(key) or NAMED[key].qemu]
    return list(dict.fromkeys([*(MODIFIERS[name] for name in held), *last]))


class Keyboard:
    """`vm.keyboard`: a US keyboard. Keys are recorded, with secrets masked. Wait for their effect after
    sending them."""

    def __init__(self, machine: Callable[[], Machine]) -> None:
        if machine().camera is None:
            raise InputError(
                "this machine has no keyboard. Set screen = true under [machine] in its profile."
            )
        self._machine = machine

    @step
    def type(self, text: str) -> None:
        """Type `text`: `vm.keyboard.type("2 3 + .\\n")`. Raises InputError for a character that no key types."""
        self._send([keys_for_character(character) for character in text.replace("\r\n", "\n")], text=text)

    @step
    def press(self, chord: str) -> None:
        """Press a key with any modifiers, such as `"return"` or `"command-q"`. Raises InputError for an unknown key."""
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
