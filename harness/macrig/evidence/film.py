"""The film of a test's screen. It is held in memory, and reaches the run folder only if it is saved.

A film is a row of PNG sheets and an index. A sheet has one whole screen at its top left, and below that a patch
for each later change. A page can draw from a PNG that lies beside it, whereas it could not seek in an animated one.
"""

import io
import json
import shutil
import threading
from collections import deque
from collections.abc import Callable, Sequence
from pathlib import Path

from macrig.base.atomic import write_together

FILM, INDEX = "film", "index.json"
MAX_FILM_BYTES = 16 * 1024 * 1024
MAX_PATCHES = 16_000
MAX_RAW_BYTES = 16 * 1024 * 1024
"""Pixels are compressed only past this much, which most tests that pass never reach."""
_MAX_INDEX_BYTES = 1024 * 1024
_MAX_GAPS = 2000
_SHEET_PIXELS = 1_500_000
"""The room on a sheet, below its whole screen."""
_SHEET_PATCHES = 500
_PIXEL_BYTES = 4

Size = tuple[int, int]
Box = tuple[int, int, int, int]
"""Left, top, width and height."""


class _Sheet:
    def __init__(self, seconds: float, screen: bytes, size: Size) -> None:
        self.size = size
        self.began = seconds
        self.patches: list[tuple[float, ...]] = [(seconds, 0, 0, *size, 0, 0)]
        """Each has its time, its box on the screen, and its corner on the sheet."""
        self.png = b""
        self.raw_bytes = len(screen)
        self._screen = screen
        self._corners: dict[tuple[Size, bytes], tuple[int, int]] = {}
        self._left, self._top, self._bottom = 0, size[1], size[1]

    def add(self, seconds: float, box: Box, pixels: bytes) -> bool:
        """Add a patch, or return False if there is no room. One that recurs, like a caret, is stored once."""
        if self.png or len(self.patches) >= _SHEET_PATCHES:
            return False
        if (patch := (box[2:], pixels)) not in self._corners:
            if (corner := self._make_room(*box[2:])) is None:
                return False
            self._corners[patch] = corner
            self.raw_bytes += len(pixels)
        self.patches.append((seconds, *box, *self._corners[patch]))
        return True

    def _make_room(self, width: int, height: int) -> tuple[int, int] | None:
        """Place patches from left to right, in rows."""
        left, top = (self._left, self._top) if self._left + width <= self.size[0] else (0, self._bottom)
        if (top + height - self.size[1]) * self.size[0] > _SHEET_PIXELS:
            return None
        self._left, self._top, self._bottom = left + width, top, max(self._bottom, top + height)
        return left, top

    def seconds_from(self, moment: float) -> float:
        return max(self.began - moment, moment - self.patches[-1][0], 0)

    def compress(self) -> None:
        from PIL import Image  # 14 ms, and most films are never saved.

        sheet = Image.new("RGB", (self.size[0], self._bottom))
        for (size, pixels), corner in [((self.size, self._screen), (0, 0)), *self._corners.items()]:
            sheet.paste(Image.frombytes("RGB", size, pixels, "raw", "BGRX"), corner)
        sheet.save(file := io.BytesIO(), "PNG", compress_level=1)
        self.png, self.raw_bytes, self._screen, self._corners = file.getvalue(), 0, b"", {}


class Film:
    """Takes the frames of each of a test's QEMUs in turn.

    Past its limits it leaves out what is furthest in time from the test's failure, or else what is oldest.
    `clock` gives the time as the test's events count it, and `failed_at` the time of the failure, if any.
    """

    def __init__(self, clock: Callable[[], float], failed_at: Callable[[], float | None]) -> None:
        self.problems: list[str] = []
        self._clock, self._failed_at = clock, failed_at
        self._sheets: list[_Sheet] = []
        self._gaps: deque[tuple[float, str]] = deque(maxlen=_MAX_GAPS)
        self._lock = threading.Lock()

    def add(self, screen: bytes | bytearray, size: Size, boxes: Sequence[Box]) -> None:
        """Add a frame: a screen of 32-bit pixels, blue first, that has changed only within `boxes`."""
        with self._lock:
            seconds, last = self._clock(), self._sheets[-1] if self._sheets else None
            patches = ((box, _cut(screen, size, box)) for box in boxes)
            if not (last and last.size == size and all(last.add(seconds, *patch) for patch in patches)):
                self._shrink(MAX_RAW_BYTES)
                self._sheets.append(_Sheet(seconds, bytes(screen), size))

    def stop(self, problem: str | None = None) -> None:
        """Note that there is no picture from now until the next frame, because QEMU ended or for a `problem`."""
        with self._lock:
            self._gaps.append((self._clock(), "broken" if problem else "off"))
            if problem and problem not in self.problems:
                self.problems.append(problem)

    def _shrink(self, raw_bytes: int) -> None:
        sheets = self._sheets
        for sheet in sheets:
            if not sheet.png and sum(each.raw_bytes for each in sheets) > raw_bytes:
                sheet.compress()
        moment = self._failed_at() or self._clock()
        while (
            sum(len(sheet.png) for sheet in sheets) > MAX_FILM_BYTES - _MAX_INDEX_BYTES
            or sum(len(sheet.patches) for sheet in sheets) > MAX_PATCHES
        ):
            sheets.remove(furthest := max(sheets, key=lambda sheet: sheet.seconds_from(moment)))
            self._gaps.append((furthest.began, "left-out"))

    def save(self, test_folder: Path) -> None:
        """Write the film into a test's folder, whole or not at all. A film with no frames writes nothing."""
        with self._lock:
            self._shrink(0)
            if not self._sheets:
                return
            index = {
                "gaps": [{"t": seconds, "why": why} for seconds, why in sorted(self._gaps)],
                "sheets": [{"size": sheet.size, "patches": sheet.patches} for sheet in self._sheets],
            }
            files = {f"{number}.png": sheet.png for number, sheet in enumerate(self._sheets, 1)}
        (folder := test_folder / FILM).mkdir()
        try:
            write_together(folder, files | {INDEX: json.dumps(index, separators=(",", ":")).encode()})
        except BaseException:
            shutil.rmtree(folder, ignore_errors=True)
            raise

    def discard(self) -> None:
        """Free the pixels now, since an error that pytest keeps can refer to the machine for the whole run."""
        with self._lock:
            self._sheets.clear()


def _cut(screen: bytes | bytearray, size: Size, box: Box) -> bytes:
    left, top, width, height = box
    if (width, height) == size:
        return bytes(screen)
    starts = (((top + row) * size[0] + left) * _PIXEL_BYTES for row in range(height))
    return b"".join(screen[start : start + width * _PIXEL_BYTES] for start in starts)


def stored_index(test_folder: Path) -> str | None:
    """Return the text of the index of a test's film, or None if it has no film."""
    path = test_folder / FILM / INDEX
    if path.parent.is_symlink() or path.is_symlink() or not path.is_file():
        return None
    with path.open("rb") as file:
        return file.read(_MAX_INDEX_BYTES).decode(errors="replace")
