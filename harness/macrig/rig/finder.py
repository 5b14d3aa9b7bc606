"""The probe `finder`: waiting until the Finder is up, by its memory or else by the screen's text."""

import contextlib

from macrig.base.categories import Category
from macrig.base.errors import GuestTimeout, MacrigError
from macrig.base.request_errors import Refused
from macrig.base.waiting import Deadline
from macrig.machine.diagnosis import BLINK_FRAMES
from macrig.machine.geometry import Box, Point
from macrig.machine.machine import Machine
from macrig.machine.pointer.pointer import pointer_of
from macrig.machine.screen import camera_of, capture
from macrig.machine.text.phrases import what_was_read
from macrig.machine.title_bars import BAR_HEIGHT
from macrig.rig.pixel_backend import has_menu
from macrig.rig.vm import VM
from macrig.toolbox.backend import MemoryBackend
from macrig.ui.backend import Action

_POINTER_AT_BOOT = Point(15, 15)


def wait_for_finder(machine: Machine, vm: VM, still_seconds: float, deadline: Deadline) -> None:
    """Wait for the Finder, with no alert, on a still screen. It is brought in front of any startup item."""
    frames, quiet = set[bytes](), Deadline(still_seconds)
    while not deadline.expired:
        machine.qemu.pause(min(still_seconds / 5, 0.3))
        frames.add(frame := machine.qemu.wait(camera_of(machine).frame()))
        if len(frames) > BLINK_FRAMES:
            frames, quiet = {frame}, Deadline(still_seconds)
        elif quiet.expired:
            if not _why_not_ready(machine, vm, deadline):
                return
            frames, quiet = set(), Deadline(still_seconds)
    if problem := _why_not_ready(machine, vm, deadline):
        raise GuestTimeout(
            f"the Finder was not ready after {deadline}: {problem}", category=Category.NO_FINDER
        )
    raise GuestTimeout(
        f"the Finder is up, but the screen was never still for {still_seconds:g} s in {deadline}"
    )


def _why_not_ready(machine: Machine, vm: VM, deadline: Deadline) -> str | None:
    backend = MemoryBackend(lambda: machine)
    if (seen := backend.read(None, 0)).unread:
        problem = _why_not_on_screen(machine, vm, deadline)
        return problem and f"its memory cannot be read ({seen.unread}). {problem}"
    front = next((app for app in seen.apps if app.front), seen.finder)
    if seen.finder.front and not front.unread and not front.dialogs:
        return None
    if not seen.finder.front and not deadline.expired:
        with contextlib.suppress(Refused):
            backend.perform(Action("activate", seen.finder), seen, deadline.remaining)
        _put_pointer_back(machine)
    state = f"cannot be read: {front.unread}" if front.unread else f"shows {front.summary()}"
    return f"{front.name} is in front, and {state}"


def _put_pointer_back(machine: Machine) -> None:
    """The Application menu leaves the pointer on the boot disk's name, which it would hide from every test."""
    pointer_of(machine).bring_to(_POINTER_AT_BOOT, machine.deadline(None))


def _why_not_on_screen(machine: Machine, vm: VM, deadline: Deadline) -> str | None:
    try:
        reader = camera_of(machine).reader
    except MacrigError as error:
        if error.category != Category.NO_OCR:
            raise
        return f"Nor can its screen: {error}"
    # One picture decides, or a Finder that has only just come up looks like another program.
    screen = capture(machine)
    if has_menu(machine, screen, "Special"):
        return None
    bar = reader.read(screen, Box(0, 0, screen.width, BAR_HEIGHT))
    if has_menu(machine, screen, "File") and not deadline.expired:
        vm.menu("Application", "Finder", timeout=deadline.remaining)
        _put_pointer_back(machine)
    return f"The menu bar has no Special. {what_was_read(bar, 'Special')}"
