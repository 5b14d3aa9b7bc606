"""Pictures of the screen: on demand, and a film of its changes for the evidence."""

import asyncio
import contextlib
import io
import struct
import time
import zlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING

from macrig.base.errors import RigError
from macrig.base.text import file_name
from macrig.machine.qemu import Qemu, Record

if TYPE_CHECKING:
    from PIL import Image

# The film slows down by half after each so many frames, so that a night of animation stays small.
_FRAMES_AT_ONE_SPEED = 40
_BAND_ROWS = 64


def decode(frame: bytes) -> "Image.Image":
    from PIL import Image

    return Image.open(io.BytesIO(frame)).convert("RGB")


def as_png(frame: bytes) -> bytes:
    """From QEMU's PPM. Pillow tries each PNG filter on each row, which takes five times as long."""
    width, height = map(int, frame[:32].split()[1:3])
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

    async def frame(self) -> bytes:
        async with self._one_at_a_time:
            await self._qemu.execute("screendump", {"filename": str(self._dump)})
            frame = self._dump.read_bytes()
        if frame != self._latest:
            self._latest, self._changed_at = frame, time.monotonic()
        return frame

    async def keep(self, name: str, *, only_if_changed: bool = False) -> Path | None:
        frame = await self.frame()
        if only_if_changed and frame == self._kept:
            return None
        self._kept = frame
        path = self.next_path(name)
        self._record("screenshot", name=name, file=path.name)
        self._encoder.submit(lambda: path.write_bytes(as_png(frame)))
        return path

    def next_path(self, name: str) -> Path:
        self._count += 1
        return self.folder / f"{self._count:03}-{file_name(name)}.png"

    def flush(self) -> None:
        self._encoder.submit(lambda: None).result()

    async def film(self, first: str | None) -> None:
        """`first` names a frame to take at once."""
        with contextlib.suppress(RigError, OSError):
            if first:
                await self.keep(first)
            while True:
                await asyncio.sleep(2 ** (self._count // _FRAMES_AT_ONE_SPEED))
                await self.keep("screen", only_if_changed=True)

    def close(self) -> None:
        self._encoder.shutdown()
        self._latest = self._kept = b""  # Megabytes, which would wait for the cycle collector.
