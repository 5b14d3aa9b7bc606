"""Trying a guest's keyboard and pointer, with input that changes nothing."""

from macrig.base.errors import GuestTimeout
from macrig.base.key_layout import KEY_CODES
from macrig.base.waiting import Deadline
from macrig.machine import low_memory
from macrig.machine.geometry import Point
from macrig.machine.keyboard import holding
from macrig.machine.machine import Machine
from macrig.machine.pointer.pointer import Pointer, pointer_of
from macrig.machine.screen import changing_screens
from macrig.rig.vm import VM

_SECONDS = 5


def try_input(machine: Machine, vm: VM) -> dict[str, tuple[bool, str]]:
    """Return, for the keyboard and the pointer, whether it works and how that is known."""
    pointer = pointer_of(machine)
    pointing = _try_pointer(pointer)
    if pointer.low_memory is not None and _shift_shows(machine, pointer.low_memory):
        typing = True, "it works: low memory showed the shift key"
    elif _typing_shows(machine, vm):
        typing = True, "it works: a space changed the screen"
    else:
        typing = False, "a space had no effect on the screen, so it may not work"
    return {"keyboard": typing, "pointer": pointing}


def _try_pointer(pointer: Pointer) -> tuple[bool, str]:
    middle = pointer.require_on_screen().center
    try:
        for target in (Point(middle.x, 10), Point(40, middle.y)):
            pointer.bring_to(target, Deadline(_SECONDS))
    except GuestTimeout as error:
        return False, f"it does not work: {error}"
    return True, f"it works, by {pointer.known_by}"


def _shift_shows(machine: Machine, page: int) -> bool:
    with holding(lambda: machine, ["shift"]):
        return low_memory.is_key_down(machine, page, KEY_CODES["shift"])


def _typing_shows(machine: Machine, vm: VM) -> bool:
    """Return whether a space changes the screen beyond its blinking. It selects a Finder icon, or moves a cursor."""
    idle = {screen.tobytes() for screen in changing_screens(machine, Deadline(1.5))}
    vm.keyboard.press("space")
    shows = any(screen.tobytes() not in idle for screen in changing_screens(machine, Deadline(2)))
    vm.keyboard.press("delete")
    return shows
