"""Comparing what macrig read in Mac OS's memory with what the screen shows."""

from collections.abc import Callable, Sequence
from difflib import SequenceMatcher

from PIL import Image, ImageChops

from macrig.machine.geometry import Box
from macrig.machine.text.phrases import folded
from macrig.machine.title_bars import BAR_HEIGHT
from macrig.ui.model import MenuView

ReadText = Callable[[Box], str]
"""Returns the text that the screen shows in a box."""

# OCR gets a letter wrong now and then, and a wrong guess about memory gets most of them wrong.
_ALIKE, _MOST_TITLES = 0.7, 0.75
_EDGE = 3
# A selected icon, the pointer and a clock change less of the screen than this, and a window changes more.
_LARGEST_STRAY_SHARE = 0.015


def is_alike(in_memory: str, on_screen: str) -> bool:
    matcher = SequenceMatcher(None, folded(in_memory).lower(), folded(on_screen).lower(), autojunk=False)
    return matcher.ratio() >= _ALIKE


def has_same_words(in_memory: str, on_screen: str) -> bool:
    """Return whether two texts differ only by misread letters. A name that is missing makes one of them shorter."""
    lengths = sorted(len("".join(text.split())) for text in (in_memory, on_screen))
    return is_alike(in_memory, on_screen) and lengths[1] - lengths[0] <= 3


def menu_bar_problem(menus: Sequence[MenuView], read: ReadText) -> str | None:
    """Return how the menu bar differs from these menus, or None if their titles are where memory says."""
    titled = [menu for menu in menus[1:] if menu.title]  # The Apple menu's title is a picture.
    spans = [menu.handle.title_span for menu in titled]
    shown = [read(Box(left, 0, right, BAR_HEIGHT)) for left, right in spans]
    titles = [menu.title for menu in titled]
    if titles and sum(map(is_alike, titles, shown)) >= _MOST_TITLES * len(titles):
        return None
    return f"memory has the menus {titles}, and in their places the screen has {shown}"


def has_appeared(frame: Box, before: Image.Image, after: Image.Image) -> bool:
    """Return whether the screen changed along the inside of each edge of `frame`, and not along the outside."""
    changed = _changes(before, after)
    screen = Box(0, BAR_HEIGHT, *changed.size)

    def shares(box: Box) -> list[float]:
        """For each edge of `box` that is on the screen, return how much of its length has changed."""
        edges = (
            (box._replace(bottom=box.top + _EDGE), 0),
            (box._replace(top=box.bottom - _EDGE), 0),
            (box._replace(right=box.left + _EDGE), 1),
            (box._replace(left=box.right - _EDGE), 1),
        )
        shown = [(edge.clipped(screen), axis) for edge, axis in edges if edge.overlaps(screen)]
        lines = [changed.crop(edge).getprojection()[axis] for edge, axis in shown]
        return [sum(line) / len(line) for line in lines]

    return min(shares(frame), default=0) > 0.7 and max(shares(frame.grown(_EDGE, _EDGE)), default=0) < 0.3


def unexplained_change(frames: Sequence[Box], before: Image.Image, after: Image.Image) -> Box | None:
    """Return where the screen has changed outside these windows and the menu bar, unless that is very little."""
    if before.size != after.size:
        return None  # A program that changes the screen's size changes all of it.
    changed = _changes(before, after)
    for box in (*frames, Box(0, 0, changed.width, BAR_HEIGHT)):
        changed.paste(0, box.grown(_EDGE, _EDGE))
    is_much = changed.histogram()[255] > _LARGEST_STRAY_SHARE * changed.width * changed.height
    return Box(*around) if is_much and (around := changed.getbbox()) else None


def _changes(before: Image.Image, after: Image.Image) -> Image.Image:
    return ImageChops.difference(before, after).convert("L").point(lambda level: 255 * bool(level))
