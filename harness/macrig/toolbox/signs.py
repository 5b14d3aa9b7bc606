"""Reading the signs of a crash from outside. `ui.signs.Signs` describes each call."""

from collections.abc import Callable

from macrig.base.errors import InputError
from macrig.machine.alert_frames import find_alert, notice_close_box
from macrig.machine.debugger import debugging
from macrig.machine.geometry import Box, Point
from macrig.machine.keyboard import press_chord
from macrig.machine.machine import Machine
from macrig.machine.pointer.pointer import pointer_of
from macrig.machine.screen import camera_of, capture
from macrig.machine.screenshots import decode
from macrig.toolbox.backend import MemoryBackend
from macrig.toolbox.halts import SYSTEM_ERROR, halt_for
from macrig.toolbox.hands import place_of
from macrig.ui import model
from macrig.ui.model import Element, MenuView, Snapshot, WindowView
from macrig.ui.signs import NOTICE

_TURN_SECONDS = 0.25
_GONE_SECONDS = 3.0
_DRAWING_SECONDS = 2.0
_BAR_HEIGHT = 20


class OutsideSigns:
    def __init__(self, machine: Callable[[], Machine], *, is_mac_os: bool) -> None:
        """With `is_mac_os`, the screen is searched for alerts even if memory shows no Mac OS."""
        self.backend = MemoryBackend(machine)
        self._machine = machine
        self._is_mac_os = is_mac_os
        self._frame_without_alert = b""

    def desktop(self, *, patiently: bool) -> Snapshot:
        return self.backend.reader.snapshot(_TURN_SECONDS * patiently)

    def system_error(self) -> int | None:
        return (now := self.backend.reader.low_memory()) and now.system_error

    def set_system_error(self, code: int) -> None:
        machine, address = self._machine(), self.backend.reader.memory.low_page + SYSTEM_ERROR

        async def write() -> None:
            await machine.qemu.execute("stop")
            async with debugging(machine.qemu, machine.places.sockets) as debugger:
                await debugger.ask("Qqemu.PhyMemMode:1")
                await debugger.ask(f"M{address:x},2:{code & 0xFFFF:04x}")
                await debugger.ask("Qqemu.PhyMemMode:0")
            await machine.qemu.execute("cont")

        machine.qemu.wait(write())

    def alert_on_screen(self) -> WindowView | None:
        machine = self._machine()
        if not (self._is_mac_os or self.backend.reader.low_memory()):
            return None
        if (frame := machine.qemu.wait(camera_of(machine).frame())) == self._frame_without_alert:
            return None
        if (found := find_alert(screen := decode(frame))) is None:
            self._frame_without_alert = frame
            return None
        if found.kind in ("bomb", "debugger"):
            machine.qemu.wait(halt_for(machine, found, screen))
            machine.qemu.check()
        return WindowView(
            "window", "", box=found.box, id=found.kind, text_unread="it was found by its pixels"
        )

    def await_drawing(self) -> None:
        machine, earlier = self._machine(), None
        for _ in machine.deadline(_DRAWING_SECONDS).tries(machine.qemu.pause, 0.03):
            fronts = [window for app in self.desktop(patiently=True).apps for window in app.dialogs[:1]]
            found = find_alert(screen := capture(machine))
            pixels = found and screen.crop(found.box).tobytes()
            if pixels and pixels == earlier and not any(place_of(w).needs_drawing for w in fronts):
                return
            earlier = pixels

    def text_on_screen(self, box: model.Box) -> str:
        try:
            reader = camera_of(self._machine()).reader
        except InputError:
            return ""
        screen = capture(self._machine())
        return " ".join(line.text for line in reader.read(screen, Box(*box).clipped(Box(0, 0, *screen.size))))

    def dismiss_on_screen(self, alert: WindowView) -> None:
        assert alert.box
        machine = self._machine()
        if alert.id == NOTICE:
            pointer_of(machine).bring_to(notice_close_box(Box(*alert.box)), machine.deadline(None))
            pointer_of(machine).click()
        else:
            press_chord(machine, "return")
        for _ in machine.deadline(_GONE_SECONDS).tries(machine.qemu.pause, 0.02):
            if self.alert_on_screen() != alert:
                return

    def under_pointer(
        self, desktop: Snapshot, point: tuple[int, int]
    ) -> tuple[MenuView | None, Element | None]:
        front, now = next((app for app in desktop.apps if app.front), None), self.backend.reader.low_memory()
        if not (front and now):
            return None, None
        for menu in (menu for menu in front.menus if menu.handle.id == now.lit_menu):
            left, down = menu.handle.title_span[0], point[1] - _BAR_HEIGHT
            if left <= point[0] < left + menu.handle.width:
                return menu, next((i for i in menu.items if i.handle.top <= down < i.handle.bottom), None)
        buttons = (button for window in front.windows[:1] for button in window.buttons if button.box)
        return None, next(
            (button for button in buttons if button.box and Box(*button.box).holds(Point(*point))), None
        )
