"""Telling a window's title from other text, by the title bar that Mac OS 8 and 9 draw round it."""

from collections.abc import Sequence
from itertools import pairwise

from PIL import Image, ImageOps

from macrig.machine.geometry import Box

BAR_HEIGHT = 20
"""The height of the menu bar."""
_APPLICATION_NAME_MARGIN = 40
# A title bar lies between two dark lines. The lower one, which tops the window's content, is shorter at each end.
_TITLE_HEIGHT, _FRAME_WIDTH = 21, 5
_FRAME_GREYS = (0x00, 0x55)  # The front window's frame, and that of the windows behind it.
_POINTER_WIDTH = 16
_STRIPES_WITHIN = 32  # A folder's icon may stand between its title and the stripes.


def without_titles(screen: Image.Image, places: Sequence[Box]) -> list[Box]:
    """The places that are not titles, or all of them if each one is.

    The front program's name, at the right end of the menu bar, counts as a title too.
    """
    if len(places) < 2:
        return list(places)
    grey = screen.convert("L")
    return [box for box in places if not _is_title(grey, box)] or list(places)


def _is_title(grey: Image.Image, text: Box) -> bool:
    text = text.clipped(Box(0, 0, *grey.size))
    if text.bottom <= BAR_HEIGHT and text.right >= grey.width - _APPLICATION_NAME_MARGIN:
        return True
    band = grey.crop((0, text.center.y - 15, grey.width, text.center.y + 20))
    sides = band.crop((0, 0, text.left, band.height)), band.crop((text.right, 0, band.width, band.height))
    # One side is enough, since another window may cover the other.
    for side in (ImageOps.mirror(sides[0]), sides[1]):
        pixels = side.tobytes()
        rows = [pixels[y * side.width : (y + 1) * side.width] for y in range(side.height)]
        for top in range(1, 9):
            for ink in _FRAME_GREYS:
                if _has_stripes(rows[top:], ink) or _has_frame_corner(rows[top:], ink):
                    return True
    return False


def _has_stripes(rows: list[bytes], ink: int) -> bool:
    """Whether the front window's twelve light and dark stripes begin near the text, under the line in `rows[0]`."""
    for x in range(min(_STRIPES_WITHIN, len(rows[0]))):
        steps = [above[x] - below[x] for above, below in pairwise(rows[4:16])]
        if rows[0][x] == ink and rows[2][x] == rows[3][x] and min(steps[::2]) > 64 and max(steps[1::2]) < -64:
            return True
    return False


def _has_frame_corner(rows: list[bytes], ink: int) -> bool:
    """Whether the line in `rows[0]` runs from the text to a window's corner. The pointer may cover some of it."""
    gaps = 0
    for x, level in enumerate(rows[0]):
        if (gaps := gaps + (level != ink)) > _POINTER_WIDTH:
            break
        if x > 2 * _FRAME_WIDTH and all(row[x] == ink for row in rows[: _TITLE_HEIGHT + 2]):
            top, lower = rows[0][x - 2 * _FRAME_WIDTH : x], rows[_TITLE_HEIGHT][x - 2 * _FRAME_WIDTH : x]
            line, frame = lower[: _FRAME_WIDTH + 1], lower[_FRAME_WIDTH + 1 :]
            return set(top + line) == {ink} and ink not in frame
    return False
