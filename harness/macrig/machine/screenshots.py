"""Pictures of the screen: on demand, and about once a second while it changes."""

import asyncio
import contextlib
import io
import struct
import time
import zlib
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from macrig.base.atomic import write_whole
from macrig.base.categories import Category
from macrig.base.errors import InputError, MacrigError, RigError
from macrig.base.recording import Record
from macrig.base.text import file_name
from macrig.machine.qemu import Qemu
from macrig.machine.text.ocr_loader import new_reader

if TYPE_CHECKING:
    from PIL import Image

    from macrig.machine.text.reader import Reader

Recording = Literal["when still", "at once"] | None
"""Whether a stored image is to be written from the screen before it is compared, and when."""

# Watching slows to half speed after each batch of this many frames, so that a long animation stays small.
_FRAMES_AT_ONE_SPEED = 40
_BAND_ROWS = 64


def decode(frame: bytes) -> "Image.Image":
    from PIL import Image  # 14 ms, and most tests never look at a picture.

    return Image.open(io.BytesIO(frame)).convert("RGB")


def frame_size(frame: bytes) -> tuple[int, int]:
    _, width, height, *_ = frame[:32].split()
    return int(width), int(height)


def as_png(frame: bytes) -> bytes:
    """Convert QEMU's PPM to a PNG. Pillow would try every filter on every row, which `make bench` shows to be slow."""
    width, height = frame_size(frame)
    starts, packer = range(len(frame) - 3 * width * height, len(frame), 3 * width), zlib.compressobj(1)
    # A band at a time: whole copies of the frame would stay behind in this thread's heap.
    bands = (starts[row : row + _BAND_ROWS] for row in range(0, height, _BAND_ROWS))
    rows = (b"".join(b"\0" + frame[at : at + 3 * width] for at in band) for band in bands)
    packed = b"".join(map(packer.compress, rows)) + packer.flush()
    header = struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0)
    chunks = (b"IHDR" + header, b"IDAT" + packed, b"IEND")
    framed = ((len(chunk) - 4).to_bytes(4) + chunk + zlib.crc32(chunk).to_bytes(4) for chunk in chunks)
    return b"\x89PNG\r\n\x1a\n" + b"".join(framed)


class Camera:
    def __init__(self, qemu: Qemu, scratch: Path, folder: Path, record: Record) -> None:
        self.folder = folder
        self.lost: dict[str, str] = {}
        """Why each screenshot that is not in the evidence is missing, by its name."""
        self.newest: str | None = None
        """The file of the screenshot that was kept last."""
        self.newest_at = float("-inf")
        """When the screen was last seen to match the newest screenshot."""
        self._qemu = qemu
        self._dump = scratch / "screen.ppm"
        self._record = record
        self._one_at_a_time = asyncio.Lock()
        self._encoder = ThreadPoolExecutor(1, "macrig-png")
        self._latest = b""
        self._changed_at = time.monotonic()
        self._kept = b""
        self._count = len(list(folder.glob("*.png")))

    @property
    def still_for(self) -> float:
        """Seconds since the screen was last seen to change."""
        return time.monotonic() - self._changed_at

    @property
    def size(self) -> tuple[int, int] | None:
        """The width and height of the latest frame, or None before the first."""
        return frame_size(self._latest) if self._latest else None

    @cached_property
    def reader(self) -> "Reader":
        return new_reader()

    def alert(self) -> str | None:
        """Describe the alert in the latest frame. Return None if there is no alert, or without the extra `ocr`."""
        try:
            return self.reader.alert(decode(self._latest))
        except InputError:
            return None

    async def frame(self) -> bytes:
        async with self._one_at_a_time:
            await self._qemu.execute("screendump", {"filename": str(self._dump)})
            try:
                frame = self._dump.read_bytes()
                self._dump.unlink()  # A file that is written over goes to the disk, which costs 2 ms.
            except OSError as error:
                raise RigError(
                    f"QEMU's screenshot cannot be read: {error}", category=Category.HOST_FAULT
                ) from None
        if frame != self._latest:
            self._latest, self._changed_at = frame, time.monotonic()
        return frame

    async def keep(self, name: str, *, only_if_changed: bool = False) -> Path | None:
        """Add a screenshot to the run folder. It is written a moment later, and a failure to write it is recorded."""
        try:
            frame = await self.frame()
        except RigError as error:
            if self._qemu.running:
                self._lose(name, error)
            raise
        self.newest_at = time.monotonic()
        if only_if_changed and frame == self._kept:
            return None
        self._kept = frame
        path = self.next_path(name)
        self.newest = path.name
        self._record("screenshot", name=name, file=path.name)
        self._encoder.submit(self._write, path, frame)
        return path

    def _write(self, path: Path, frame: bytes) -> None:
        try:
            write_whole(path, as_png(frame))
        except OSError as error:
            self._lose(path.name, error.strerror)

    def _lose(self, name: str, why: object) -> None:
        self.lost[name] = f"the screenshot {name} could not be written: {why}"
        self._record("warning", message=self.lost[name], lost=name)

    def next_path(self, name: str) -> Path:
        self._count += 1
        return self.folder / f"{self._count:03}-{file_name(name)}.png"

    def flush(self) -> None:
        self._encoder.submit(lambda: None).result()

    async def watch(self, first: str | None, changes: Callable[[], int | None]) -> None:
        """Keep a screenshot whenever the screen changes. `first` names a screenshot to take at once.

        `changes` counts the frames of the film, or gives None if there is none. While that count stands, no
        screenshot is needed to tell that the screen is still.
        """
        seen = None
        with contextlib.suppress(MacrigError):
            if first:
                await self.keep(first)
            while True:
                await asyncio.sleep(2 ** (self._count // _FRAMES_AT_ONE_SPEED))
                if (frames := changes()) is not None and seen == (frames, self._count):
                    await self._qemu.execute("query-status")  # This still finds a QEMU that has frozen.
                else:
                    await self.keep("screen", only_if_changed=True)
                    seen = (frames, self._count)

    def close(self) -> None:
        self._encoder.shutdown()
        self._latest = self._kept = b""  # Free these megabytes now, before the cycle collector runs.
        vars(self).pop("reader", None)
