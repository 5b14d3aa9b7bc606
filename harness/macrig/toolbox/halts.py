"""Noticing, whatever the test is waiting for, that the whole Mac has stopped: at a bomb, in MacsBug, or frozen."""

import asyncio
import contextlib
import re

from PIL import Image

from macrig.base.categories import Category
from macrig.base.errors import GuestTimeout, InputError, MacrigError
from macrig.machine.alert_frames import Alert, find_alert
from macrig.machine.ide import is_waiting_for_a_drive
from macrig.machine.machine import Machine
from macrig.machine.screen import camera_of
from macrig.machine.screenshots import decode
from macrig.toolbox.reader import reader_of
from macrig.ui.crashes import Crashed, is_crash_code

SYSTEM_ERROR = 0xAF0
_TICKS, _PROGRAM_NAME = 0x16A, 0x910
_LOOK_SECONDS, _FIRST_PAUSE = 0.5, 0.004
# These count looks, not seconds, so that a computer that is too busy to run the guest does not call it frozen.
_LOOKS_UNTIL_FROZEN, _LOOKS_PER_SCREENSHOT = 8, 4
_WHAT = {
    "bomb": ("Mac OS stopped at a bomb", Category.BOMB),
    "debugger": ("the Mac stopped in MacsBug", Category.DEBUGGER),
    "frozen": ("the Mac froze, and its clock no longer ticks", Category.FROZEN),
}


async def watch_for_halts(machine: Machine, *, has_low_memory: bool) -> None:
    """Run until the Mac halts or QEMU stops. Without low memory, only the screen can tell."""
    with contextlib.suppress(MacrigError):
        before, still, count = None, 0, 0
        first_code = await _number(machine, SYSTEM_ERROR, 2) if has_low_memory else 0
        while machine.qemu.running:
            await asyncio.sleep(_LOOK_SECONDS)
            if not (await machine.qemu.execute("query-status"))["running"]:
                still = 0
                continue
            count += 1
            is_suspect = count % _LOOKS_PER_SCREENSHOT == 0
            if has_low_memory:
                ticks, code = await _number(machine, _TICKS, 4), await _number(machine, SYSTEM_ERROR, 2)
                before, still = ticks, still + 1 if ticks == before else 0
                is_suspect = still > 0 or (code != first_code and is_crash_code(code))
                if still and await is_waiting_for_a_drive(machine.qemu):
                    still = 0  # A driver may wait for a slow disk with interrupts off.
            if is_suspect:
                screen = decode(await camera_of(machine).frame())
                alert = await asyncio.to_thread(find_alert, screen)
                if alert and alert.kind in _WHAT:
                    await halt_for(machine, alert, screen)
                elif still >= _LOOKS_UNTIL_FROZEN:
                    await halt_for(machine, None, screen)


def require_no_halt(machine: Machine) -> None:
    """Return once Mac OS's clock has ticked. If it has only just stopped, wait until `watch_for_halts` says why."""
    qemu, reader = machine.qemu, reader_of(machine)
    if (first := reader.low_memory()) is None:
        return
    for _ in (deadline := machine.deadline(None)).tries(qemu.pause, _FIRST_PAUSE):
        if (now := reader.low_memory()) and now.ticks != first.ticks:
            return
        if not qemu.wait(qemu.execute("query-status"))["running"] or qemu.wait(is_waiting_for_a_drive(qemu)):
            return
    raise GuestTimeout(f"Mac OS's clock did not tick in {deadline}, so the Mac may have frozen")


async def halt_for(machine: Machine, alert: Alert | None, screen: Image.Image) -> None:
    """End every wait on the machine with the crash. With no `alert`, the Mac is frozen."""
    kind, camera = alert.kind if alert else "frozen", camera_of(machine)
    what, category = _WHAT[kind]
    name, code, text = None, None, ""
    if reader_of(machine).names_seen:
        length, *letters = await _bytes(machine, _PROGRAM_NAME, 32)
        name = bytes(letters[:length]).decode("mac_roman")
        code = await _number(machine, SYSTEM_ERROR, 2) if kind == "bomb" else None
    if alert and kind == "bomb":
        with contextlib.suppress(InputError):
            lines = await asyncio.to_thread(lambda: camera.reader.read(screen, alert.box))
            text = " ".join(line.text for line in lines)
    code = code if code is not None and is_crash_code(code) else None
    crash = Crashed(name, code, text, what=f"while {name} ran, {what}" if name else what, category=category)
    crash.screenshot = await camera.keep(kind)
    await asyncio.to_thread(camera.flush)
    crash.add_note(f"  screenshot: {crash.screenshot}")
    machine.qemu.halt(crash)


async def _number(machine: Machine, offset: int, size: int) -> int:
    return int.from_bytes(await _bytes(machine, offset, size), signed=True)


async def _bytes(machine: Machine, offset: int, count: int) -> bytes:
    """Read low memory through the monitor, which the test's own thread may be using too."""
    dump = await machine.qemu.human(f"xp /{count}bx {reader_of(machine).memory.low_page + offset}")
    return bytes(int(byte, 16) for byte in re.findall(r" 0x(\w\w)\b", dump))
