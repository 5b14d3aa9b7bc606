"""Cutting a line of bitmap text out of the screen, as upright black on white with nothing around it."""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from macrig.machine.geometry import Box
from macrig.machine.text.ocr import Pixels

END_MARGIN = 4
_LEAST_CONTRAST = 24
_LETTER_GAP = 3
_CARET_HEIGHT = 11
_LARGE_CORE = 14
# How much more of the ink must lie in upright strokes once it is unslanted, for a line to be italic.
_ITALIC_GAIN = 1.15


@dataclass(frozen=True)
class Ink:
    box: Box
    """The line's box on the screen, with no margin."""
    darkness: Pixels
    """0 for paper and 255 for ink, whatever their colours were."""

    def on_white(self, margin: int) -> Pixels:
        """The line with `margin` above and below it, and `END_MARGIN` at each end."""
        return 255 - np.pad(self.darkness, ((margin, margin), (END_MARGIN, END_MARGIN)))


def plain_lines(rgb: Pixels) -> Iterator[Box]:
    """Yield a loose box for each row of small black, white or dimmed shapes, as nearly all of Mac OS's text is.

    This finds the words that the model now and then overlooks, depending on what else is on the screen.
    """
    # Icons are shaded in the grey of dimmed text, so a dimmed row must be longer to count.
    for darkest, lightest, shortest in ((0, 80, 12), (230, 255, 12), (0x77, 0x88, 24)):
        solid = cv2.inRange(rgb, (darkest,) * 3, (lightest,) * 3)
        rows = np.zeros_like(solid)
        for left, top, width, height, _ in cv2.connectedComponentsWithStats(solid)[2][1:].tolist():
            if 5 <= height <= 13 and width <= 24:
                rows[top : top + height, left : left + width] = 1
        rows = cv2.morphologyEx(rows, cv2.MORPH_CLOSE, np.ones((1, 7), np.uint8))
        for left, top, width, height, _ in cv2.connectedComponentsWithStats(rows)[2][1:].tolist():
            if 7 <= height <= 14 and width >= shortest:
                yield Box(left, top, left + width, top + height).grown(2, 3)


def lift(screen: Pixels, loose: Box, *, may_be_icon: bool = False) -> Ink | None:
    """Return the ink of the line in the box `loose`, or None if the box has no text."""
    whole = Box(0, 0, screen.shape[1], screen.shape[0])
    loose = loose.clipped(whole)
    area = loose.grown(2 * loose.height, 2).clipped(whole)
    core = loose.grown(-min(loose.height // 4, loose.width // 4), -(loose.height // 4))
    core = core.moved(-area.left, -area.top)
    rgb = screen[area.top : area.bottom, area.left : area.right]
    if (darkness := _darkness(rgb, core)) is None:
        return None
    _erase_caret(darkness, core)
    # What runs off the area is no part of the line, but a letter may touch the edge of the screen.
    above, below = int(area.top == 0), int(area.bottom == whole.bottom)
    before, after = int(area.left == 0), int(area.right == whole.right)
    lettering = _lettering(np.pad(darkness, ((above, below), (before, after))), core.moved(before, above))
    darkness[~lettering[above : above + area.height, before : before + area.width]] = 0
    left, top, width, height = cv2.boundingRect((darkness > 96).astype(np.uint8))
    if width < 2 or height < 5:
        return None
    box = Box(left, top, left + width, top + height)
    if (may_be_icon or width < 2 * max(height, 8)) and not _is_on_plain_paper(rgb, darkness, box):
        return None  # Any scrap of an icon looks like some letter.
    return Ink(box.moved(area.left, area.top), darkness[top : top + height, left : left + width])


def unslanted(ink: Ink) -> Ink | None:
    """Undo QuickDraw's italic slant of one pixel in two rows. Return None for an upright line."""
    height, width = ink.darkness.shape
    choices = []
    for phase in (0, 1):
        upright = np.zeros((height, width + height // 2 + 1), np.uint8)
        for row in range(height):
            upright[row, (row + phase) // 2 :][:width] = ink.darkness[row]
        choices.append(upright)
    best = max(choices, key=_upright_strokes)
    if _upright_strokes(best) <= _ITALIC_GAIN * _upright_strokes(ink.darkness):
        return None
    left, _, width, _ = cv2.boundingRect(best)
    start = ink.box.left + left - height // 4
    return Ink(Box(start, ink.box.top, start + width, ink.box.bottom), best[:, left : left + width])


def _is_on_plain_paper(rgb: Pixels, darkness: Pixels, box: Box) -> bool:
    left, top, right, bottom = box.grown(2 if box.width > 8 else 5, 1).clipped(
        Box(0, 0, rgb.shape[1], rgb.shape[0])
    )
    paper = rgb[top:bottom, left:right][darkness[top:bottom, left:right] == 0].astype(np.float32)
    return bool(len(paper)) and (np.abs(paper - _commonest(paper)).max(1) > 60).mean() < 0.08


def _upright_strokes(darkness: Pixels) -> int:
    solid = darkness > 127
    return int((solid[:-2] & solid[1:-1] & solid[2:]).sum())


def _darkness(rgb: Pixels, core: Box) -> Pixels | None:
    """How far each pixel is from the paper's colour towards the ink's. Both are taken from the line's `core`."""
    pixels = rgb.astype(np.float32)
    inside = pixels[core.top : core.bottom, core.left : core.right].reshape(-1, 3)
    if not len(inside):
        return None
    # Large, heavy type has more ink than paper in its core, so its paper is taken from further out.
    x, y = (core.height // 3,) * 2 if core.height >= _LARGE_CORE else (0, 2)
    left, top, right, bottom = core.grown(x, y)
    paper = _commonest(pixels[max(top, 0) : bottom, max(left, 0) : right].reshape(-1, 3))
    distances = np.abs(inside - paper).max(1)
    if distances.max() < _LEAST_CONTRAST:
        return None
    far = max(np.percentile(distances, 93) * 0.7, _LEAST_CONTRAST)
    towards = _commonest(inside[distances >= far]) - paper
    share = (pixels - paper) @ towards / (towards @ towards)
    # Faint marks are the paper's own pattern, such as a toolbar's stripes.
    darkness: Pixels = (np.where(share < 0.25, 0, share.clip(0, 1)) * 255).astype(np.uint8)
    return darkness


def _commonest(colours: NDArray[np.float32]) -> NDArray[np.float32]:
    """Return the commonest colour. Near colours count as one, since the desktop picture shows through a label."""
    coarse = (colours // 16).astype(np.int32) @ (256, 16, 1)
    commonest: NDArray[np.float32] = colours[coarse == np.bincount(coarse).argmax()].mean(0)
    return commonest


def _erase_caret(darkness: Pixels, core: Box) -> None:
    """Erase the caret: a hairline that reaches both above and below the letters beside it."""
    solid = (darkness > 127).astype(np.uint8)
    uprights = cv2.morphologyEx(solid, cv2.MORPH_OPEN, np.ones((_CARET_HEIGHT, 1), np.uint8))
    for left, top, width, height, _ in cv2.connectedComponentsWithStats(uprights)[2][1:].tolist():
        near = solid[top : top + height, core.left : core.right].astype(bool)
        near &= uprights[top : top + height, core.left : core.right] == 0
        inked = near.mean(1) if near.size else np.zeros(1)
        # Only a descender is as low as its foot, and nothing is as high as its head.
        if width == 1 and inked[0] == 0 and inked[-2:].max() < inked.max() / 4:
            darkness[top : top + height, left] = 0


def _lettering(darkness: Pixels, core: Box) -> NDArray[np.bool_]:
    """The marks that are letters of this line, and not frames, icons or the lines above and below."""
    marks = (darkness > 0).astype(np.uint8)
    rows, columns = marks.shape
    rules = cv2.morphologyEx(marks, cv2.MORPH_OPEN, np.ones((1, rows | 1), np.uint8)) > 0
    rules[:, marks.mean(0) > 0.85] = True
    count, labels, stats, _ = cv2.connectedComponentsWithStats(marks & ~rules)
    left, top, width, height = stats[:, :4].T
    bottom, right = top + height, left + width
    inside = (top > 0) & (bottom < rows) & (np.arange(count) > 0)
    on_line = (top < core.bottom) & (bottom > core.top)
    found = inside & on_line & (left < core.right) & (right > core.left)
    # What touches a rule is the rest of a frame, unless it is level with the other letters, as underlined ones are.
    framing = np.isin(
        np.arange(count), labels[cv2.dilate(rules.astype(np.uint8), np.ones((3, 3), np.uint8)) > 0]
    )
    letters = found & ~framing if (found & ~framing).any() else found
    if not letters.any():
        return np.zeros(marks.shape, bool)

    # A check box, radio button or small icon leads its label.
    lead = np.flatnonzero(letters)[left[letters].argmin()]
    rest = letters & (left >= right[lead])
    is_square = 12 <= height[lead] <= 16 and abs(width[lead] - height[lead]) <= 4
    if is_square and rest.any() and left[rest].min() - right[lead] >= 3 and np.median(height[rest]) <= 10:
        inside &= left >= right[lead]
        letters = rest

    first, last = top[letters].min(), bottom[letters].max()
    level = inside & (left > 0) & (right < columns) & (width <= 2 * (last - first))
    level &= np.where(framing, on_line & (top >= first - 1), top >= first - 3) & (bottom <= last + 3)
    level &= on_line | ((height <= 4) & ((top < last) | (width >= 4)))  # Dots, accents and underscores.
    letters |= level & found
    # The line goes on for as long as marks follow closely: the model's box may cut a letter off, or a full stop.
    while True:
        close = (right >= left[letters].min() - _LETTER_GAP) & (left <= right[letters].max() + _LETTER_GAP)
        if not (level & close & ~letters).any():
            lettering: NDArray[np.bool_] = letters[labels]
            return lettering
        letters |= level & close
