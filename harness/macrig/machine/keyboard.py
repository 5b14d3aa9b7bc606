"""The guest's USB keyboard, with Apple's US layout. Its plain functions are not steps of a test."""

import contextlib
import time
import unicodedata
from collections.abc import Callable, Iterator, Sequence

from macrig.base.errors import InputError, MacrigError
from macrig.base.key_layout import (
    DEAD_KEYS,
    KEY_CODES,
    MODIFIERS,
    NAMED,
    PLAIN,
    SHIFTED,
    WITH_OPTION,
    holdable,
    split_chord,
)
from macrig.base.steps import step
from macrig.base.waiting import Deadline
from macrig.machine import low_memory
from macrig.machine.find_low_memory import find_low_memory
from macrig.machine.key_pace import Change, pace_of
from macrig.machine.machine import Machine

_SHOW_SECONDS = 2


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
        """Type any MacRoman text: `vm.keyboard.type("café\\n")`.

        Raises InputError for any other character, and GuestTimeout if a Mac OS program stops taking the keys.
        """
        if keys_for_text(text) and (watcher := self._machine().watcher):
            watcher.before_typing()
        type_text(self._machine(), text)

    @step
    def press(self, chord: str) -> None:
        """Press a key with any modifiers, such as `"return"` or `"command-q"`. Raises InputError for an unknown key."""
        if keys_for_chord(chord) and (watcher := self._machine().watcher):
            watcher.before_key("-".join([*_held_now(self._machine()), chord]))
        press_chord(self._machine(), chord)

    @step
    def holding(self, *modifiers: str) -> contextlib.AbstractContextManager[None]:
        """Hold modifiers down for the clicks and keys in a block: `with vm.keyboard.holding("shift"): ...`.

        They are let go while the machine shuts down, boots or is saved, and are held again afterwards.
        """
        return holding(self._machine, holdable(modifiers))


def type_text(machine: Machine, text: str) -> None:
    """Type `text`, and return once the guest has the keys. Nothing is sent if a character cannot be typed."""
    strokes = keys_for_text(text)
    machine.record("keys", text=text)
    _strike(machine, strokes)


def press_chord(machine: Machine, chord: str) -> None:
    """Press a key with any modifiers, and return once the guest has it."""
    keys = keys_for_chord(chord)
    machine.record("keys", chord=chord)
    _strike(machine, [keys])


@contextlib.contextmanager
def holding(machine: Callable[[], Machine], modifiers: Sequence[str]) -> Iterator[None]:
    """Hold `modifiers`, such as `["shift"]`, down in the block, on whichever QEMU `machine` gives."""
    wanted, keys = machine().inputs.keys_to_hold, [MODIFIERS[name] for name in modifiers]
    machine().record("keys", hold=list(modifiers))
    wanted += keys
    try:
        hold_again(machine())
        yield
    finally:
        for key in keys:
            wanted.remove(key)
        if (latest := machine()).qemu.running:
            latest.record("keys", let_go=list(modifiers))
            was_told = latest.qemu.has_told_of_stop
            try:
                hold_again(latest)
            except MacrigError:
                if latest.qemu.running:
                    raise
                latest.qemu.has_told_of_stop = was_told  # The test hears of that stop at its next step.


def hold_again(machine: Machine) -> None:
    """Put down the modifiers of the open `holding` blocks, and no others."""
    _hold_only(machine, list(dict.fromkeys(machine.inputs.keys_to_hold)))


def let_go(machine: Machine) -> None:
    """Lift the modifiers until `hold_again`, so that they change nothing that macrig does for itself."""
    if machine.qemu.running:
        _hold_only(machine, [])


def keys_for_text(text: str) -> list[list[str]]:
    """Return QEMU's names for the keys of each keystroke that types `text`."""
    if not isinstance(text, str):
        raise InputError(f"text is given as a str, not as {type(text).__name__}")
    strokes = []
    for character in unicodedata.normalize("NFC", text).replace("\r\n", "\n"):
        accent, letter = DEAD_KEYS.get(character, (None, character))
        strokes += [["alt", PLAIN[accent]]] if accent else []
        strokes.append(_keys_for_character(letter))
    return strokes


def keys_for_chord(chord: str) -> list[str]:
    held, key = split_chord(chord)
    if key in DEAD_KEYS:
        raise InputError(f"{key!r} takes two keystrokes, so it cannot be pressed as one. Type it instead.")
    last = _keys_for_character(key) if len(key) == 1 else [MODIFIERS.get(key) or NAMED[key].qemu]
    return list(dict.fromkeys([*(MODIFIERS[name] for name in held), *last]))


def _keys_for_character(character: str) -> list[str]:
    if character in WITH_OPTION:
        return ["alt", *_keys_for_character(WITH_OPTION[character])]
    if character in SHIFTED:
        return ["shift", PLAIN[SHIFTED[character]]]
    if character in PLAIN:
        return [PLAIN[character]]
    if character < " " or character == "\x7f":
        raise InputError(
            f'{character!r} is a control character. Press its key instead, such as "escape" or "control-a".'
        )
    raise InputError(f"MacRoman has no {character!r}, so it cannot be typed")


def _strike(machine: Machine, strokes: list[list[str]]) -> None:
    def changes(keys: list[str]) -> list[Change]:
        free = [key for key in keys if key not in machine.inputs.keys_held]
        return [*((key, True) for key in free), *((key, False) for key in reversed(free))]

    pace_of(machine).strike([changes(keys) for keys in strokes])
    if any(MODIFIERS["command"] not in keys for keys in strokes):
        machine.inputs.typed_at = time.monotonic()


def _held_now(machine: Machine) -> list[str]:
    return ["command"] if MODIFIERS["command"] in machine.inputs.keys_held else []


def _hold_only(machine: Machine, keys: list[str]) -> None:
    state = machine.inputs
    changes = [(key, False) for key in state.keys_held if key not in keys]
    changes += [(key, True) for key in keys if key not in state.keys_held]
    if not changes:
        return
    state.keys_held = keys
    pace_of(machine).send(changes)
    if state.shows_keys and (page := find_low_memory(machine)) is not None:
        for _ in Deadline(_SHOW_SECONDS).tries(machine.qemu.pause, 0.002):
            if all(low_memory.is_key_down(machine, page, KEY_CODES[key]) == down for key, down in changes):
                return
        state.shows_keys = False
