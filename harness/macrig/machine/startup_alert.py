"""Answering the alert that Mac OS shows as it checks its disk after a power cut, without reading any text.

The alert comes before the Finder has started. So it is known as a light panel in the middle of a screen that has
no menu titles, while nothing happens on the screen or the disks. No program's alert looks like that.
"""

import asyncio
import contextlib
from collections.abc import Callable

from PIL import Image

from macrig.base import background
from macrig.base.errors import GuestTimeout, MacrigError
from macrig.base.waiting import Deadline
from macrig.machine.diagnosis import BLINK_FRAMES
from macrig.machine.machine import Machine
from macrig.machine.screenshots import Camera, decode
from macrig.machine.title_bars import BAR_HEIGHT

_LOOK_SECONDS = 0.2
_STILL_SECONDS = 1.0
_LIGHT, _INK = 0xC0, 0x90
_LEAST_WIDTH, _LEAST_HEIGHT, _OFF_CENTRE = 200, 40, 16


def boot_past_disk_check(machine: Machine, wait_for_boot: Callable[[], None], deadline: Deadline) -> None:
    """Call `wait_for_boot`, and meanwhile press Return whenever the guest waits at the alert."""
    qemu, camera = machine.qemu, machine.camera
    if camera is None:
        return wait_for_boot()

    def is_showing() -> bool:
        return shows_startup_alert(decode(qemu.wait(camera.frame())))

    answering = background.start(_keep_answering(machine, camera))
    try:
        wait_for_boot()
        while is_showing():  # A probe that waits for stillness takes the alert for the end of the boot.
            while is_showing():
                if deadline.expired:
                    raise GuestTimeout(
                        f"the alert that followed the power cut was still there after {deadline}, "
                        "though Return was pressed"
                    )
                qemu.pause(_LOOK_SECONDS)
            wait_for_boot()
    finally:
        answering.cancel()


async def _keep_answering(machine: Machine, camera: Camera) -> None:
    """The pause doubles after each press, so that few keys pile up before a guest that is not listening."""
    qemu, seconds = machine.qemu, _STILL_SECONDS
    frames, earlier, quiet = set[bytes](), None, Deadline(seconds)
    with contextlib.suppress(MacrigError):  # The wait for the boot reports a QEMU that has stopped.
        while True:
            await asyncio.sleep(_LOOK_SECONDS)
            frames.add(frame := await camera.frame())
            drives = [drive["stats"] for drive in await qemu.execute("query-blockstats")]
            traffic = sum(drive["rd_bytes"] + drive["wr_bytes"] for drive in drives)
            if traffic == earlier and len(frames) <= BLINK_FRAMES:
                if not quiet.expired:
                    continue
                if shows_startup_alert(decode(frame)):
                    shown = await camera.keep("disk-check")
                    machine.record("disk-check-answered", screen=shown.name if shown else None)
                    await qemu.execute("send-key", {"keys": [{"type": "qcode", "data": "ret"}]})
                    seconds *= 2
            frames, earlier, quiet = {frame}, traffic, Deadline(seconds)


def shows_startup_alert(screen: Image.Image) -> bool:
    """Return whether the screen has a light panel in its middle, and no menu titles."""
    grey = screen.convert("L")
    titles = grey.crop((12, 4, grey.width // 3, BAR_HEIGHT - 4)).histogram()
    if 2 * sum(titles[_LIGHT:]) > sum(titles) and any(titles[:_INK]):
        return False
    # The margins above and below a panel's contents are rows of one colour, with the same two ends.
    pixels, width, middle = grey.tobytes(), grey.width, grey.width // 2
    first_rows: dict[tuple[int, int], int] = {}
    for y in range(BAR_HEIGHT, grey.height):
        row = pixels[y * width : (y + 1) * width]
        paper = row[middle : middle + 1]
        left, right = len(row[:middle].rstrip(paper)), len(row[middle:].lstrip(paper))
        is_centred = min(left, right) > 0 and abs(left - right) <= _OFF_CENTRE
        is_panel = paper[0] >= _LIGHT and is_centred and width - left - right >= _LEAST_WIDTH
        if is_panel and y - first_rows.setdefault((left, right), y) >= _LEAST_HEIGHT:
            return True
    return False
