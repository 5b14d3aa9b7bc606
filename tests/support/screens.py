"""Screens in the manner of Mac OS 9, drawn in the reference guest's bitmap font."""

import re
from pathlib import Path

from macrig.machine.arrow import SHAPE
from PIL import Image, ImageDraw

BLACK, WHITE, PLATINUM, DESKTOP = (0, 0, 0), (255, 255, 255), (221, 221, 221), (102, 102, 153)
_SOURCE = (Path(__file__).parents[2] / "fixtures/reference-guest/src/desk/font.c").read_text()
_GLYPHS = {
    letter[-1]: (int(top), rows.split())
    for letter, top, rows in re.findall(r"""\{'(\\?.)', (-?\d+), "([#. ]+)"\}""", _SOURCE)
}


def desktop(*titles):
    screen = Image.new("RGB", (640, 480), DESKTOP)
    screen.paste(PLATINUM, (0, 0, 640, 19))
    left = 42
    for title in titles or ("File", "Edit", "Special"):
        left = write(screen, left, 5, title)[2] + 14
    return screen


def write(screen, left, top, text, *, ink=BLACK, paper=None, italic=False):
    """Returns the text's box. Capitals start at `top`."""
    dots, x = [], left
    for letter in text:
        below, rows = _GLYPHS.get(letter, (0, ["..."]))
        for y, row in enumerate(rows, below):
            lean = (9 - y) // 2 if italic else 0
            dots += [(x + at + lean, top + y) for at, dot in enumerate(row) if dot == "#"]
        x += len(rows[0]) + 1
    if paper:
        screen.paste(paper, (left - 3, top - 3, x + 7, top + 14))
    ImageDraw.Draw(screen).point(dots, ink)
    xs, ys = zip(*dots, strict=True)
    return min(xs), min(ys), max(xs) + 1, max(ys) + 1


def with_alert(screen, *message, button="OK", paper=PLATINUM):
    screen = screen.copy()
    draw = ImageDraw.Draw(screen)
    draw.rectangle((120, 100, 520, 210), paper, BLACK)
    for depth, (lit, shaded) in enumerate([(0xBB, 0x55), (0xFF, 0x99)], 1):
        left, top, right, bottom = 120 + depth, 100 + depth, 520 - depth, 210 - depth
        draw.rectangle((left, top, right, bottom), outline=(shaded,) * 3)
        draw.line((left, bottom - 1, left, top, right - 1, top), (lit,) * 3)
    for number, line in enumerate(message):
        write(screen, 150, 116 + 16 * number, line)
    _, _, right, _ = write(screen, 440, 183, button)
    draw.rounded_rectangle((426, 177, right + 13, 197), 3, outline=BLACK)
    return screen


def macsbug(*log):
    screen = Image.new("RGB", (640, 480), WHITE)
    draw = ImageDraw.Draw(screen)
    for pane in ((0, 0, 73, 479), (74, 0, 639, 424), (74, 424, 639, 466), (74, 466, 639, 479)):
        draw.rectangle(pane, outline=BLACK)
    for number in range(16):
        write(screen, 4, 200 + 16 * number, f"D{number % 8} 00FF2A")
    for number, line in enumerate(log):
        write(screen, 90, 60 + 16 * number, line)
    return screen


def with_arrow(screen, x, y):
    screen = screen.copy()
    for colour, mark in ((BLACK, "#"), (WHITE, ".")):
        dots = [
            (x - 1 + h, y - 1 + v) for v, row in enumerate(SHAPE) for h, dot in enumerate(row) if dot == mark
        ]
        ImageDraw.Draw(screen).point(dots, colour)
    return screen
