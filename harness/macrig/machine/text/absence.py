"""Deciding that text has left the screen. Text that could not be read has not left it."""

from collections.abc import Sequence
from difflib import SequenceMatcher

from PIL import Image, ImageChops

from macrig.machine.arrow import arrow_box, arrow_mask, find_arrows
from macrig.machine.geometry import Box, Point
from macrig.machine.text.phrases import Line, folded

# The pointer can leave too little of this many letters to be read at all.
_SHORT = 4


class Absence:
    """Follows one phrase from one look at the screen to the next."""

    def __init__(self, phrase: str, region: Box | None) -> None:
        self._phrase = phrase
        self._region = region
        self._seen: dict[Box, Image.Image] = {}
        """The screen on which the phrase was last read in each place."""

    def places(self, screen: Image.Image, found: Sequence[Box], pointer: Point | None) -> list[Box]:
        """Return `found`, and each earlier place whose pixels are as they were, apart from the pointer's."""
        self._seen = {
            box: earlier
            for box, earlier in self._seen.items()
            if not any(map(box.overlaps, found)) and _is_unchanged(box, earlier, screen, pointer)
        } | dict.fromkeys(found, screen)
        return sorted(self._seen, key=lambda box: (box.top, box.left))

    def doubt(self, screen: Image.Image, lines: Sequence[Line], pointer: Point | None) -> str | None:
        """Return why the phrase may be there although it was not read, or None."""
        grey = screen.convert("L")
        if not lines and max(grey.histogram()) > 0.999 * screen.width * screen.height:
            return "The screen is blank, so nothing on it can be read."
        for cover in _covers(screen, pointer):
            if self._region and not cover.overlaps(self._region):
                continue
            near = [line for line in lines if line.box.overlaps(cover.grown(8, 0))]
            if self._could_be_among(near) or (self._is_short and _has_marks(screen, cover)):
                return "The pointer may be covering it. Move the pointer away with vm.mouse.move."
        return None

    @property
    def _is_short(self) -> bool:
        return len(folded(self._phrase)) <= _SHORT

    def _could_be_among(self, near: Sequence[Line]) -> bool:
        """Whether a line, with a few letters lost, is the phrase or the part of it that is on that line."""
        wanted = folded(self._phrase)
        for read in {folded("".join(line.text for line in near)), *(folded(line.text) for line in near)} - {
            ""
        }:
            runs = SequenceMatcher(None, read, wanted, autojunk=False).get_matching_blocks()
            shared = sum(run.size for run in runs if run.size > 1)
            if shared >= max(2, min(len(read), len(wanted)) - _SHORT, min(len(read), len(wanted)) / 2):
                return True
        return False


def _covers(screen: Image.Image, pointer: Point | None) -> list[Box]:
    """Return what the pointer may cover. Its other shapes are 16 pixels square, with the hot spot anywhere."""
    if arrows := find_arrows(screen):
        return [arrow_box(arrow) for arrow in arrows]
    return [Box(*pointer, pointer.x + 1, pointer.y + 1).grown(12, 12)] if pointer else []


def _is_unchanged(box: Box, earlier: Image.Image, screen: Image.Image, pointer: Point | None) -> bool:
    if earlier.size != screen.size:
        return False
    difference = ImageChops.difference(earlier, screen)
    for cover in (*_covers(earlier, None), *_covers(screen, pointer)):
        difference.paste(0, cover)
    return difference.crop(box).getbbox() is None


def _has_marks(screen: Image.Image, cover: Box) -> bool:
    """Whether anything but plain paper shows round the pointer."""
    around = cover.grown(4, 0).clipped(Box(0, 0, *screen.size))
    shown = Image.new("L", (around.width, around.height), 255)
    # Of any other shape than the arrow, only the middle is taken to be the pointer's.
    if cover.width == arrow_mask().width:
        shown.paste(0, cover.moved(-around.left, -around.top), arrow_mask())
    else:
        shown.paste(0, cover.grown(-8, 0).moved(-around.left, -around.top))
    levels = [level for level, count in enumerate(screen.crop(around).convert("L").histogram(shown)) if count]
    return levels[-1] - levels[0] > 100
