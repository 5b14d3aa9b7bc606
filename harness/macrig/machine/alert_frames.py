"""Telling from pixels alone that an alert, a notice, a bomb box or MacsBug is on the screen. It needs no OCR."""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import Literal, NamedTuple

from PIL import Image, ImageStat

from macrig.machine.geometry import Box

Colour = tuple[int, ...]

_LEAST_WIDTH, _LEAST_HEIGHT = 140, 48
_RULE = re.compile(rb"\0{%d,}" % _LEAST_WIDTH)
_BETWEEN_SIDES = re.compile(rb"(?<=\0)[^\0]{%d,}(?=\0)" % (_LEAST_WIDTH - 2))
_LEAST_DIVIDER = 300
_DIVIDER = re.compile(rb"\0{%d,}" % _LEAST_DIVIDER)
_PANE_RULE = re.compile(rb"\0{400,}")
_TITLE_HEIGHT = 21
_ICON = 32
_BLACK, _WHITE = (0, 0, 0), (255, 255, 255)


class Alert(NamedTuple):
    kind: Literal["alert", "bomb", "debugger", "notice"]
    box: Box
    """Its frame, without any title bar."""


def find_alert(screen: Image.Image) -> Alert | None:
    """Return the active, uncovered alert on an RGB screen, or None. The pointer may lie anywhere on it.

    An alert is a modal frame with no title, whatever it holds, or a movable one with an alert's icon.
    A notice is Mac OS 9's floating yellow window, and is returned only if there is no alert.
    """
    grey = screen.convert("L")
    rows, columns = _lines(grey), _lines(grey.transpose(Image.Transpose.TRANSPOSE))
    if box := _debugger(grey, rows, columns):
        return Alert("debugger", box)
    boxes = sorted(set(_outlines(rows, columns)), key=lambda box: box.width * box.height)
    for box in boxes:
        if _has_title_bar(columns, box):
            is_alert = _has_title_bar(columns, box, at_its_end=True) and _icon(screen, box) is not None
        else:
            is_alert = _is_modal_frame(screen, box)
        if is_alert:
            icon = _icon(screen, box)
            return Alert("bomb" if icon and _is_bomb(grey.crop(icon)) else "alert", box)
    return next((Alert("notice", box) for box in boxes if _is_notice(screen, columns, box)), None)


def notice_close_box(notice: Box) -> Box:
    """Return the close box of a notice, given the box that `find_alert` found."""
    return Box(1, -11, 10, -2).moved(notice.left, notice.top)


def _lines(grey: Image.Image) -> list[bytes]:
    pixels, width = grey.tobytes(), grey.width
    return [pixels[at : at + width] for at in range(0, len(pixels), width)]


def _outlines(rows: list[bytes], columns: list[bytes]) -> Iterator[Box]:
    """Yield each black rectangle. It is traced from its top and from its bottom, since the pointer may break one."""
    for y, row in enumerate(rows):
        # A search for bytes is several times faster than the pattern, and most rows have no rule.
        for rule in _RULE.finditer(row) if bytes(_LEAST_WIDTH) in row else ():
            for beside in (y + 1, y - 1):
                if not 0 <= beside < len(rows):
                    continue
                for inside in _BETWEEN_SIDES.finditer(rows[beside], *rule.span()):
                    sides = columns[inside.start()], columns[inside.end() - 1]
                    if beside > y:
                        top, bottom = y, max(side.find(0, beside) for side in sides)
                    else:
                        top, bottom = min(side.rfind(0, 0, beside) for side in sides), y
                    box = Box(inside.start() - 1, top, inside.end() + 1, bottom + 1)
                    if top >= 0 and box.height >= _LEAST_HEIGHT and _is_outlined(rows, columns, box):
                        yield box


def _is_outlined(rows: list[bytes], columns: list[bytes], box: Box) -> bool:
    edges = [rows[y][box.left : box.right] for y in (box.top, box.bottom - 1)]
    edges += [columns[x][box.top : box.bottom] for x in (box.left, box.right - 1)]
    return all(len(edge) - edge.count(0) <= 16 for edge in edges)


def _has_title_bar(columns: list[bytes], box: Box, *, at_its_end: bool = False) -> bool:
    """Whether the front window's stripes lie just above `box`. They reach its left end only with no close box."""
    if (top := box.top - _TITLE_HEIGHT + 4) < 0:
        return False
    for x in range(box.left + 6, box.left + (9 if at_its_end else 60)):
        steps = [above - below for above, below in pairwise(columns[x][top : top + 12])]
        if min(steps[::2]) > 64 and max(steps[1::2]) < -64:
            return True
    return False


def _is_notice(screen: Image.Image, columns: list[bytes], box: Box) -> bool:
    """Whether `box` is yellow, under a floating window's thin grey title bar.

    A document's title bar is taller, and a note of Stickies has a yellow one or none.
    """
    if box.top < _TITLE_HEIGHT or not all(_is_yellow(side) for side in _ring(screen, box, 3)):
        return False
    bar = screen.crop((box.left, box.top - 9, box.right, box.top - 1))
    red, green, blue = ImageStat.Stat(bar).median
    heights = [box.top - columns[x].rfind(0, 0, box.top) for x in (box.center.x, box.right - 24)]
    return red == green == blue >= 0x99 and any(10 <= height <= 17 for height in heights)


def _is_yellow(colour: Colour) -> bool:
    red, green, blue = colour
    return min(red, green) >= max(0xDD, blue + 24)


def _is_modal_frame(screen: Image.Image, box: Box) -> bool:
    # The colours from the outline inwards, on the lit sides and on the shaded ones.
    left, top, right, bottom = zip(*(_ring(screen, box, depth) for depth in range(1, 6)), strict=True)
    if left[:3] != top[:3] or right[:3] != bottom[:3]:
        return False
    is_platinum = (left[0], left[1], right[0], right[1]) == ((0xBB,) * 3, _WHITE, (0x55,) * 3, (0x99,) * 3)
    bevels = zip(left[:3], right[:3], strict=True)
    is_tinted = any(_is_red(lit) and _is_red(shaded) and lit > shaded for lit, shaded in bevels)
    sides = left, top, right, bottom
    is_double = all(_BLACK not in (*side[:2], side[4]) and side[3] == _BLACK for side in sides)
    return is_platinum or (is_tinted and min(_paper(screen, box)) >= 0xCC) or is_double


def _ring(screen: Image.Image, box: Box, depth: int) -> list[Colour]:
    """The usual colour of the left, top, right and bottom lines that lie `depth` pixels inside `box`."""
    left, top, right, bottom = box.grown(-depth, -depth)
    lines = [(left, top, left + 1, bottom), (left, top, right, top + 1)]
    lines += [(right - 1, top, right, bottom), (left, bottom - 1, right, bottom)]
    return [tuple(ImageStat.Stat(screen.crop(line)).median) for line in lines]


def _is_red(colour: Colour) -> bool:
    red, green, blue = colour
    return green == blue and red >= green + 48


def _paper(screen: Image.Image, box: Box) -> Colour:
    return _ring(screen, box, 8)[0]


def _icon(screen: Image.Image, box: Box) -> Box | None:
    """Return the box of the icon that an alert has at its top left, alone in the margin, or None."""
    margin = Box(box.left + 8, box.top + 8, box.left + 8 + 2 * _ICON, box.top + 8 + 2 * _ICON)
    margin = margin.clipped(box.grown(-8, -8))
    paper = Image.new("RGB", (1, 1), _paper(screen, box)).convert("L").getpixel((0, 0))
    ink = screen.crop(margin).convert("L").point(lambda level: 255 * (level != paper))
    # The message may begin within the margin, after a gap.
    used = bytes(ink.crop((x, 0, x + 1, ink.height)).getbbox() is not None for x in range(ink.width))
    if (first := re.search(rb"\x01+", used)) is None:
        return None
    _, top, _, bottom = ink.crop((first.start(), 0, first.end(), ink.height)).getbbox() or (0, 0, 0, 0)
    icon = Box(first.start(), top, first.end(), bottom).moved(margin.left, margin.top)
    return icon if all(_ICON - 8 <= side <= _ICON for side in (icon.width, icon.height)) else None


def _is_bomb(icon: Image.Image) -> bool:
    """Whether an icon is a dark ball with little above it but a fuse."""
    dark = icon.point(lambda level: 255 * (level < 80))

    def share(left: int, top: int, right: int, bottom: int) -> float:
        return float(ImageStat.Stat(dark.crop((left, top, right, bottom))).mean[0]) / 255

    ball = dark.crop((0, dark.height - 16, dark.width, dark.height)).getbbox()
    if ball is None or not 16 <= ball[2] - ball[0] <= 26:
        return False
    left, right, bottom = ball[0], ball[2], dark.height
    is_round = share(left, bottom - 2, left + 2, bottom) == share(right - 2, bottom - 2, right, bottom) == 0
    is_solid = share(left + 3, bottom - 14, right - 3, bottom - 4) > 0.8
    return is_round and is_solid and share(0, 0, dark.width, 6) < 0.3


def _debugger(grey: Image.Image, rows: list[bytes], columns: list[bytes]) -> Box | None:
    """Find MacsBug's black and white panes: registers down the left, and beside them a log over two short panes."""
    for x, column in enumerate(columns):
        if x < 60 or bytes(_LEAST_DIVIDER) not in column or not (divider := _DIVIDER.search(column)):
            continue
        top, bottom = divider.span()
        rules = {y: rule for y in range(bottom - 90, bottom - 6) if (rule := _PANE_RULE.match(rows[y], x))}
        if not 2 <= len(rules) <= 4 or max(rules) < bottom - 24 or max(rules) - min(rules) < 20:
            continue
        side = next((at for at in range(x - 60, max(x - 120, -1), -1) if not any(columns[at][top:bottom])), 0)
        box = Box(side, top, min(rule.end() for rule in rules.values()), bottom)
        levels, registers = grey.crop(box).histogram(), grey.crop((x - 56, top, x - 2, bottom)).histogram()
        is_plain = levels[0] + levels[255] > 0.99 * sum(levels)
        if x - side < 120 and is_plain and 0.05 < registers[0] / sum(registers) < 0.4:
            return box
    return None
