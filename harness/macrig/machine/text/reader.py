"""Reading a screen that mostly stays the same: only what changed since the last reading is read again."""

from collections.abc import Callable
from functools import lru_cache

import cv2
import numpy as np
from PIL import Image

from macrig.machine.arrow import arrow_box, arrow_mask, find_arrows
from macrig.machine.geometry import Box, Point, around
from macrig.machine.text.alerts import describe_alert
from macrig.machine.text.ink import Ink, lift, plain_lines
from macrig.machine.text.ocr import Pixels, models
from macrig.machine.text.phrases import HIDDEN, Line, Word, in_reading_order, within
from macrig.machine.text.words import read_words

# Changes within this many pixels of each other are read together, with a margin of the same size.
_NEAR = 16
# The least width of a word that was missed, and the height of the system font with its descenders.
_WORD, _TALLEST_PLAIN = 12, 11


class Reader:
    def __init__(self) -> None:
        words = lru_cache(4096)(read_words)
        self._band = lru_cache(8)(lambda top, bottom: _Band(words))

    def read(self, screen: Image.Image, region: Box | None = None) -> list[Line]:
        """The lines of an RGB screen, or their words that are in `region`, in reading order."""
        if region is None:
            return self._band(0, screen.height).read(screen)
        # The screen's whole width, so that no word is cut and taken for another.
        top, bottom = max(region.top - _NEAR, 0), min(region.bottom + _NEAR, screen.height)
        lines = self._band(top, bottom).read(screen.crop((0, top, screen.width, bottom)))
        return within([line.moved(0, top) for line in lines], region)

    def alert(self, screen: Image.Image) -> str | None:
        return describe_alert(screen, self.read(screen))


class _Band:
    """Some rows of the screen, and what was last read in them."""

    def __init__(self, words: Callable[[bytes, int], list[Word]]) -> None:
        self._words = words
        self._given = b""
        self._pixels: Pixels = np.zeros((0, 0, 3), np.uint8)
        self._lines: list[Line] = []
        self._answer: list[Line] = []

    def read(self, picture: Image.Image) -> list[Line]:
        if (given := picture.tobytes()) != self._given:
            arrows = find_arrows(picture)
            pixels = _without_arrows(picture, arrows)
            lines = self._lines if pixels.shape == self._pixels.shape else []
            for area in self._changes(pixels):
                lines = [line for line in lines if not line.box.overlaps(area)] + self._read(pixels, area)
            self._given, self._pixels, self._lines = given, pixels, in_reading_order(_distinct(lines))
            self._answer = [_doubting_numbers(line, arrows) for line in self._lines]
        return self._answer

    def _changes(self, pixels: Pixels) -> list[Box]:
        """Separate areas that hold each changed line, and each change that may be new text."""
        if pixels.shape != self._pixels.shape:
            return [Box(0, 0, pixels.shape[1], pixels.shape[0])]
        changed = 255 - cv2.inRange(cv2.absdiff(pixels, self._pixels), (0, 0, 0), (0, 0, 0))
        # A dialog also dims the frame of the window behind it, which would otherwise take in the whole screen.
        wanted = cv2.bitwise_and(changed, _corners(pixels))
        for line in self._lines:
            left, top, right, bottom = line.box.grown(2, 1)
            if changed[max(top, 0) : bottom, max(left, 0) : right].any():
                wanted[max(top, 0) : bottom, max(left, 0) : right] = 255
        joined = cv2.dilate(wanted, np.ones((_NEAR // 2 + 1, 2 * _NEAR + 1), np.uint8))
        outlines, _ = cv2.findContours(joined, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
        areas: list[Box] = []
        for left, top, width, height in map(cv2.boundingRect, outlines):
            area, before = Box(left, top, left + width, top + height), None
            while area != before:
                touched = [box for box in (*areas, *(line.box for line in self._lines)) if box.overlaps(area)]
                before, area = area, around([area, *touched])
            areas = [other for other in areas if not other.overlaps(area)] + [area]
        return areas

    def _read(self, pixels: Pixels, area: Box) -> list[Line]:
        view = area.grown(_NEAR, _NEAR).clipped(Box(0, 0, pixels.shape[1], pixels.shape[0]))
        seen, lines = pixels[view.top : view.bottom, view.left : view.right], []

        def add(ink: Ink | None) -> None:
            words = ink and ink.box.overlaps(area) and self._words(ink.darkness.tobytes(), ink.box.width)
            if ink and words:
                lines.append(Line(tuple(words)).moved(ink.box.left, ink.box.top))

        found = [box.moved(view.left, view.top) for box in models().find_lines(seen)]
        plain = [box.moved(view.left, view.top) for box in plain_lines(seen)]
        for ink in _completed(pixels, _lifted(pixels, found), plain):
            add(ink)
        for loose in plain:
            if not any(line.box.overlaps(loose.grown(-2, -3)) for line in lines):
                add(lift(pixels, loose, may_be_icon=True))
        return lines


def _corners(pixels: Pixels) -> Pixels:
    """Mark the pixels beside both a vertical and a horizontal edge. Letters have those; rules and stripes do not."""
    near = np.ones((3, 3), np.uint8)
    across, down = (cv2.morphologyEx(pixels, cv2.MORPH_GRADIENT, line) for line in (near[:1], near[:, :1]))
    upright, level = (255 - cv2.inRange(steps, (0, 0, 0), (23, 23, 23)) for steps in (across, down))
    return np.asarray(cv2.dilate(cv2.bitwise_and(upright, level), near), np.uint8)


def _lifted(pixels: Pixels, found: list[Box]) -> list[Ink]:
    """The ink in each box. Boxes that share letters are parts of one line."""
    inks: dict[Box, Ink] = {}
    for loose in sorted(found):
        if loose.height > 2 * loose.width + 8 or not (ink := lift(pixels, loose)):
            continue
        for other, known in inks.items():
            is_level = abs(known.box.center.y - ink.box.center.y) <= 2
            if is_level and known.box.overlaps(ink.box) and (joined := lift(pixels, around([other, loose]))):
                del inks[other]
                loose, ink = around([other, loose]), joined
                break
        inks[loose] = ink
    return list(inks.values())


def _completed(pixels: Pixels, inks: list[Ink], plain: list[Box]) -> list[Ink]:
    """Take a whole row of letters in place of its parts. The model sometimes finds half of a line, or two halves."""
    for loose in plain:
        row = loose.grown(-2, -3)
        parts = [ink for ink in inks if ink.box.overlaps(row) and abs(ink.box.center.y - row.center.y) <= 2]
        if not parts or any(ink.box.left - row.left < _WORD > row.right - ink.box.right for ink in parts):
            continue
        known = around(ink.box for ink in parts)
        whole = lift(pixels, around([loose, known.grown(2, 3)]))
        # Anything taller has taken in an icon or a frame.
        if whole and whole.box.width >= known.width and whole.box.height <= max(known.height, _TALLEST_PLAIN):
            inks = [ink for ink in inks if not any(ink is part for part in parts)] + [whole]
    return inks


def _without_arrows(picture: Image.Image, arrows: list[Point]) -> Pixels:
    """Paint over each arrow with the background. The old pixels are not restored: they may have changed unseen."""
    picture = picture.copy()
    for box in map(arrow_box, arrows):
        near = np.asarray(picture.crop(box.grown(8, 2).clipped(Box(0, 0, *picture.size))))
        picture.paste(tuple(int(level) for level in np.median(near, axis=(0, 1))), box, arrow_mask())
    return np.asarray(picture)


def _doubting_numbers(line: Line, arrows: list[Point]) -> Line:
    """Mark each number that the arrow touches as unsure, since a half-covered 10 reads as 0."""

    def marked(word: Word) -> Word:
        is_touched = any(arrow_box(arrow).overlaps(word.box.grown(8, -2)) for arrow in arrows)
        is_number = any(map(str.isdigit, word.text))
        return Word(f"{HIDDEN}{word.text}{HIDDEN}", word.box) if is_touched and is_number else word

    return Line(tuple(map(marked, line.words)))


def _distinct(lines: list[Line]) -> list[Line]:
    """Drop the words that a longer line also has. The model sometimes finds a line twice, or in overlapping parts."""
    kept: list[Line] = []
    for line in sorted(lines, key=lambda line: -line.box.width):
        taken = [word.box for other in kept if other.box.overlaps(line.box) for word in other.words]
        if words := tuple(
            word for word in line.words if not any(box.holds(word.box.center) for box in taken)
        ):
            kept.append(Line(words))
    return kept
