"""Seeing and driving the Finder by the screen's pixels and the pointer, for a guest whose memory cannot be read."""

from PIL import Image

from macrig.base.waiting import Deadline
from macrig.machine.geometry import Box
from macrig.machine.machine import Machine
from macrig.machine.screen import camera_of, capture
from macrig.machine.text.phrases import find_phrase
from macrig.machine.title_bars import BAR_HEIGHT
from macrig.rig.vm import VM
from macrig.ui.backend import Action, Facts, Limits
from macrig.ui.model import FINDER, AppView, MenuView, Snapshot

_DIMMED = 90
_LOOK_SECONDS = 0.5


class PixelBackend:
    """The back end of `ui` for Shut Down by pointer. It reads only the menu bar, so it answers no alert."""

    limits = Limits()

    def __init__(self, machine: Machine, vm: VM, deadline: Deadline) -> None:
        self._machine = machine
        self._vm = vm
        self._deadline = deadline
        self._has_asked_for_finder = False

    def read(self, newer_than: Snapshot | None, timeout: float, *, programs_only: bool = False) -> Snapshot:
        if programs_only or not has_menu(self._machine, capture(self._machine), "Special"):
            return Snapshot(unread="the menu bar has no Special menu, or an alert has dimmed it")
        unread = "only the menu bar's titles are read"
        return Snapshot(
            (AppView(FINDER, front=True, unread=unread, menus=(MenuView("Special", (), unread),)),)
        )

    def perform(self, action: Action, seen: Snapshot | None, timeout: float) -> Facts:
        if action.menu and action.element:
            self._vm.menu(action.menu.title, action.element.title, timeout=self._deadline.remaining)
        elif action.verb == "activate" and not self._has_asked_for_finder:
            self._has_asked_for_finder = True
            self._vm.menu("Application", FINDER, timeout=self._deadline.remaining)
        return {}

    def discard_changes(self) -> None:
        """Click each Don't Save button that appears, until the machine stops or the deadline passes."""
        machine, reader = self._machine, camera_of(self._machine).reader
        while not machine.qemu.wait_for_exit(_LOOK_SECONDS) and not self._deadline.expired:
            if buttons := find_phrase(
                reader.read(screen := capture(machine), Box(0, 0, *screen.size)), "Don't Save"
            ):
                self._vm.mouse.click(buttons[-1], timeout=self._deadline.remaining)


def has_menu(machine: Machine, screen: Image.Image, title: str) -> bool:
    """Return whether the menu bar has this title in black. An alert dims the titles."""
    lines = camera_of(machine).reader.read(screen, Box(0, 0, screen.width, BAR_HEIGHT))
    return any(min(screen.crop(box).convert("L").tobytes()) < _DIMMED for box in find_phrase(lines, title))
