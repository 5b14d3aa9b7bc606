"""The mouse's button. Each change lasts until the guest has seen it, and two clicks never merge by accident."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from macrig.base.errors import GuestTimeout, RigError
from macrig.base.waiting import Deadline
from macrig.machine import low_memory
from macrig.machine.geometry import Box
from macrig.machine.machine import Machine

BLIND_SECONDS = 0.05
"""How long a change takes to be seen, where nothing shows that it was. QEMU queues 16 and drops the rest."""
LOOK_SECONDS = 0.001
_TICK_SECONDS = 1 / 60
_SHOW_SECONDS = 2
_TICKS, _DOUBLE_TIME = 0x16A, 0x2F0
# Mac OS's usual double-click time, and the longest that the Mouse control panel sets.
_USUAL_DOUBLE_TICKS, _MOST_DOUBLE_TICKS = 32, 64


class _Click(NamedTuple):
    place: Box
    ticks: int
    until: Deadline


def wait_a_tick(machine: Machine) -> None:
    """Wait for one whole tick of the guest's, which is how often Mac OS looks at the mouse."""
    before, blind = _ticks(machine), Deadline(BLIND_SECONDS)
    machine.qemu.pause(_TICK_SECONDS)
    while before and _ticks(machine) == before and not blind.expired:
        machine.qemu.pause(LOOK_SECONDS)


class Button:
    def __init__(self, machine: Machine) -> None:
        self._machine = machine
        self._is_shown = True
        self._latest: _Click | None = None

    def click(self, times: int, place: Box | None) -> None:
        """Click `times` times in quick succession. `place` is as for `held`."""
        pressed_at = []
        for number in range(times):
            if number:
                wait_a_tick(self._machine)
                self._latest = None
            with self.held(place):
                pressed_at.append(_ticks(self._machine) if times > 1 else 0)
        if times > 1 and (ticks := pressed_at[-1] - pressed_at[0]) > self._double_ticks():
            raise GuestTimeout(
                f"the two clicks of a double click reached the guest {ticks} ticks apart, which is too slow to "
                "count as one. This computer may be overloaded."
            )

    @contextmanager
    def held(self, place: Box | None) -> Iterator[None]:
        """Hold the button down in the block. A click in `place` just before or after would make a double click."""
        self.keep_apart(place)
        self._latest = None
        try:
            if self._set(down=True):
                wait_a_tick(self._machine)  # Some programs look at the button itself, and not at its events.
            yield
        finally:
            try:
                self._set(down=False)
                until = Deadline((self._double_ticks() + 1) * _TICK_SECONDS)
                self._latest = place and _Click(place, _ticks(self._machine), until)
            except RigError:
                if not self._machine.qemu.powered_off:  # That is what a click on Shut Down is for.
                    raise

    def keep_apart(self, place: Box | None) -> None:
        """Wait until a click in `place` would not make a double click with the last one."""
        if place and self._latest and place.overlaps(self._latest.place):
            self.end_double_click_time()

    def end_double_click_time(self) -> None:
        """Wait until it is too late for another click to make a double click with the last one."""
        if (click := self._latest) is None:
            return
        self._machine.qemu.pause(click.until.remaining)
        # The guest's ticks fall behind while it is paused or short of processor time.
        for _ in Deadline(_SHOW_SECONDS).tries(self._machine.qemu.pause):
            if not click.ticks or _ticks(self._machine) - click.ticks > self._double_ticks():
                break
        self._latest = None

    def _double_ticks(self) -> int:
        ticks = _global(self._machine, _DOUBLE_TIME)
        return ticks if 0 < ticks <= _MOST_DOUBLE_TICKS else _USUAL_DOUBLE_TICKS

    def _set(self, *, down: bool) -> bool:
        """Press or release the button, and wait for the guest to see that. Return whether low memory showed it."""
        machine, event = self._machine, {"type": "btn", "data": {"button": "left", "down": down}}
        machine.qemu.wait(machine.qemu.execute("input-send-event", {"events": [event]}))
        if self._is_shown and (page := machine.inputs.low_memory) is not None:
            for _ in Deadline(_SHOW_SECONDS).tries(machine.qemu.pause, LOOK_SECONDS):
                if low_memory.is_button_down(machine, page) == down:
                    return True
            self._is_shown = False
        machine.qemu.pause(BLIND_SECONDS)
        return False


def _ticks(machine: Machine) -> int:
    return _global(machine, _TICKS)


def _global(machine: Machine, offset: int) -> int:
    """Return a long word of low memory, or 0 if low memory is not known."""
    page = machine.inputs.low_memory
    return 0 if page is None else int.from_bytes(low_memory.read_memory(machine, page + offset, 4))
