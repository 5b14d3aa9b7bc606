"""Mac OS's Finder, as it is seen and driven from outside, for a guest without NOW."""

from macrig.base.categories import Category
from macrig.base.errors import GuestTimeout
from macrig.base.waiting import Deadline
from macrig.machine.diagnosis import BLINK_FRAMES
from macrig.machine.geometry import Box
from macrig.machine.machine import Machine
from macrig.machine.screen import camera_of, capture
from macrig.machine.text.phrases import find_phrase, what_was_read
from macrig.machine.title_bars import BAR_HEIGHT
from macrig.rig.vm import VM

_DIMMED = 90


def wait_for_finder(machine: Machine, vm: VM, still_seconds: float, deadline: Deadline) -> None:
    """Wait for the Finder's menu bar on a still screen. If a startup item is in front, the Finder is brought there."""
    frames, quiet = set[bytes](), Deadline(still_seconds)
    camera_of(machine).reader  # noqa: B018 (A missing extra is reported now, and not after minutes of booting.)
    while not deadline.expired:
        machine.qemu.pause(min(still_seconds / 5, 0.3))
        frames.add(frame := machine.qemu.wait(camera_of(machine).frame()))
        if len(frames) > BLINK_FRAMES:
            frames, quiet = {frame}, Deadline(still_seconds)
        elif quiet.expired:
            if _has_menu(machine, "Special"):
                return
            if _has_menu(machine, "File"):
                vm.menu("Application", "Finder", timeout=deadline.remaining)
            frames, quiet = set(), Deadline(still_seconds)
    screen = capture(machine)
    bar = camera_of(machine).reader.read(screen, Box(0, 0, screen.width, BAR_HEIGHT))
    if _has_menu(machine, "Special"):
        raise GuestTimeout(
            f"the Finder is up, but the screen was never still for {still_seconds:g} s in {deadline}"
        )
    raise GuestTimeout(
        f"the Finder's menu bar was not ready after {deadline}. {what_was_read(bar, 'Special')}",
        category=Category.NO_FINDER,
    )


def choose_shut_down(machine: Machine, vm: VM, deadline: Deadline) -> None:
    """No alert is answered, since that could hide a fault."""
    if not _has_menu(machine, "Special"):
        vm.menu("Application", "Finder", timeout=deadline.remaining)
    vm.menu("Special", "Shut Down", timeout=deadline.remaining)


def _has_menu(machine: Machine, title: str) -> bool:
    """Whether the menu bar has this title in black. An alert dims it."""
    screen = capture(machine)
    lines = camera_of(machine).reader.read(screen, Box(0, 0, screen.width, BAR_HEIGHT))
    return any(min(screen.crop(box).convert("L").tobytes()) < _DIMMED for box in find_phrase(lines, title))
