"""Finding Mac OS's arrow pointer on a screen, by its exact black pixels and white rim."""

import re
from functools import cache

from PIL import Image, ImageChops

from macrig.machine.geometry import Box, Point

# `#` is black and `.` is white. A space shows what lies beneath. The hot spot is the topmost black pixel.
SHAPE = (
    "..",
    ".#.",
    ".##.",
    ".###.",
    ".####.",
    ".#####.",
    ".######.",
    ".#######.",
    ".########.",
    ".#####.....",
    ".##.##.",
    ".#. .##.",
    "..  .##.",
    "     .##.",
    "     .##.",
    "      ...",
)
_WIDTH, _HEIGHT = max(map(len, SHAPE)), len(SHAPE)
# At the right or bottom edge, a smaller part of an arrow than this could be the corner of anything.
_LEAST_ROWS, _LEAST_COLUMNS = 7, 6
_OFF_SCREEN = ord("?")


def find_arrows(screen: Image.Image) -> list[Point]:
    """The hot spot of each arrow on an RGB screen."""
    red, green, blue = screen.split()
    black = ImageChops.lighter(ImageChops.lighter(red, green), blue).point([255] + [0] * 255)
    white = ImageChops.darker(ImageChops.darker(red, green), blue).point([0] * 248 + [255] * 8)
    letters = Image.new("L", screen.size, ord(" "))
    letters.paste(ord("#"), mask=black)
    letters.paste(ord("."), mask=white)
    padded = Image.new("L", (screen.width + _WIDTH, screen.height + _HEIGHT), _OFF_SCREEN)
    padded.paste(letters, (1, 1))
    starts = (
        divmod(match.start(), padded.width) for match in _pattern(padded.width).finditer(padded.tobytes())
    )
    return [
        Point(x - 1, y - 1)
        for y, x in starts
        if x + _LEAST_COLUMNS <= screen.width + 2 and y + _LEAST_ROWS <= screen.height + 2
        if _has_top(padded, x, y)
    ]


def find_arrow(screen: Image.Image) -> Point | None:
    """The arrow's hot spot, or None unless the screen shows exactly one arrow."""
    arrows = find_arrows(screen)
    return arrows[0] if len(arrows) == 1 else None


def arrow_box(hot_spot: Point) -> Box:
    return Box(hot_spot.x - 1, hot_spot.y - 1, hot_spot.x - 1 + _WIDTH, hot_spot.y - 1 + _HEIGHT)


def pointer_boxes(screen: Image.Image) -> list[Box]:
    """Return the 16 by 16 pixel box that Mac OS saves and redraws under each arrow."""
    return [Box(x - 1, y - 1, x + 15, y + 15) for x, y in find_arrows(screen)]


@cache
def arrow_mask() -> Image.Image:
    """The pixels of `arrow_box` that the arrow covers."""
    pixels = bytes(0 if pixel == " " else 255 for row in SHAPE for pixel in row.ljust(_WIDTH))
    return Image.frombytes("L", (_WIDTH, _HEIGHT), pixels)


@cache
def _pattern(stride: int) -> re.Pattern[bytes]:
    """Build a regex for the arrow in rows of `stride` bytes. It consumes one pixel, so arrows may share rows."""
    classes = {"#": "[#?]", ".": "[.?]", " ": "."}
    rows = ("".join(classes[pixel] for pixel in row) + f".{{{stride - len(row)}}}" for row in SHAPE[2:])
    return re.compile(f"#(?=[.?].{{{stride - 3}}}{''.join(rows).rpartition('.{')[0]})".encode(), re.DOTALL)


def _has_top(padded: Image.Image, x: int, y: int) -> bool:
    rim = ((x - 1, y - 1), (x, y - 1), (x - 1, y))
    return all(padded.getpixel(pixel) in (ord("."), _OFF_SCREEN) for pixel in rim)
