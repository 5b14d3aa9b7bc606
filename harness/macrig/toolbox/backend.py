"""The back end of `ui` that works from outside. `ui.backend.Backend` describes its two calls."""

from collections.abc import Callable

from macrig.base.waiting import Deadline
from macrig.machine.machine import Machine
from macrig.toolbox import control_acts, finder, menu_acts, scroll_acts, window_acts
from macrig.toolbox.hands import ANSWER_SECONDS, Hands
from macrig.toolbox.reader import DesktopReader, reader_of
from macrig.ui.backend import Action, Facts, Limits, Verb
from macrig.ui.model import FINDER, Snapshot

# How long a reading waits for the front program's turn to run, unless the caller will wait longer.
_TURN_SECONDS = 0.25


def _pick(hands: Hands, action: Action) -> None:
    assert action.element
    (scroll_acts.pick_row if action.element.kind == "list" else menu_acts.pick_from_popup)(hands, action)


def _type(hands: Hands, action: Action) -> None:
    hands.front(action.app)
    hands.type(action.text)


def _press_key(hands: Hands, action: Action) -> None:
    hands.front(action.app)
    hands.press(action.text)


_ACTS: dict[Verb, Callable[[Hands, Action], None]] = {
    "launch": lambda hands, action: finder.launch(hands, action.text),
    "open": lambda hands, action: finder.open_document(hands, action.text, action.app),
    "activate": lambda hands, action: menu_acts.bring_forward(hands, action.app),
    "quit": lambda hands, action: menu_acts.quit_program(hands, action.app),
    "refresh menus": menu_acts.refresh,
    "choose": menu_acts.choose,
    "select": window_acts.select,
    "close": window_acts.close,
    "move": window_acts.move,
    "resize": window_acts.resize,
    "press": control_acts.press,
    "toggle": control_acts.press,
    "answer": control_acts.press,
    "fill": control_acts.fill,
    "scroll": scroll_acts.scroll,
    "pick": _pick,
    "type": _type,
    "key": _press_key,
}


class MemoryBackend:
    """Reads Mac OS's records in the guest's memory, and acts with the real keyboard and mouse."""

    limits = Limits(reads_screen=True, has_stale_menus=True, fills_any_field=True, opens_by_creator=True)

    def __init__(self, machine: Callable[[], Machine]) -> None:
        """`machine` gives the QEMU of the moment, which a rewind or a restart replaces."""
        self._machine = machine

    @property
    def reader(self) -> DesktopReader:
        return reader_of(self._machine())

    def read(self, newer_than: Snapshot | None, timeout: float, *, programs_only: bool = False) -> Snapshot:
        if programs_only:
            return self.reader.snapshot(max(timeout, _TURN_SECONDS), programs_only=True)
        for _ in Deadline(timeout if newer_than else 0).tries(self._machine().qemu.pause, 0.002):
            if (snapshot := self.reader.snapshot(_TURN_SECONDS)) != newer_than:
                break
        return snapshot

    def perform(self, action: Action, seen: Snapshot | None, timeout: float) -> Facts:
        if action.verb == "describe":
            assert action.window
            return {str(button.number): {"click": button.box} for button in action.window.buttons}
        if action.verb == "read screen":
            assert action.window
            return {"window": self.reader.with_screen_text(action.window)}
        purpose = action.purpose or f"the act to {action.verb} {action.text or action.app.name}"
        machine = self._machine()
        typed_at = machine.inputs.typed_at
        _ACTS[action.verb](Hands(machine, purpose, Deadline(max(timeout, ANSWER_SECONDS))), action)
        if action.verb in ("fill", "type", "key") and action.app.name != FINDER:
            # The next launch need not wait for the Finder to forget these keys.
            machine.inputs.typed_at = typed_at
        return {}
