"""Where a screen differed from its stored image, so that a page can outline a few stray pixels."""

from itertools import product
from pathlib import Path

from PIL import Image, ImageChops

Box = tuple[int, int, int, int]

_CELL = 16
_MOST_AREAS = 20


def differing_areas(difference: Path) -> list[Box]:
    """A box around each cluster of red pixels. The rest of such a picture is faded, so it has no channel at 0."""
    try:
        with Image.open(difference, formats=["PNG"]) as picture:
            red = ImageChops.invert(picture.convert("RGB").getchannel("G").point(lambda green: green and 255))
    except (OSError, ValueError, Image.DecompressionBombError):
        return []  # The page shows that the picture is missing, and `verify` names it.
    corners = product(range(0, red.width, _CELL), range(0, red.height, _CELL))
    cells = {
        (x, y): (x + box[0], y + box[1], x + box[2], y + box[3])
        for x, y in corners
        if (box := red.crop((x, y, x + _CELL, y + _CELL)).getbbox())
    }
    areas = []
    while cells:
        cluster = [cells.popitem()]
        for (x, y), _ in cluster:
            near = product((x - _CELL, x, x + _CELL), (y - _CELL, y, y + _CELL))
            cluster += [(corner, cells.pop(corner)) for corner in near if corner in cells]
        areas.append(_around([box for _, box in cluster]))
    return sorted(areas) if len(areas) <= _MOST_AREAS else [_around(areas)]


def _around(boxes: list[Box]) -> Box:
    lefts, tops, rights, bottoms = zip(*boxes, strict=True)
    return min(lefts), min(tops), max(rights), max(bottoms)
