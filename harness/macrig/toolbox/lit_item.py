"""Telling from the screen which item of an open menu is lit."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from macrig.machine.geometry import Box
from macrig.toolbox.places import ItemPlace
from macrig.ui.model import Element

if TYPE_CHECKING:
    from PIL import Image

# An outline is black. The usual desktop and highlight are merely dark, and must not pass for one.
_DARK, _BLACK = 128, 40


def lit_item(screen: "Image.Image", items: Sequence[Element], strip: Box, pointer_y: int) -> Element | None:
    """Return the item that is lit under the pointer, or None if the screen does not show this menu with one.

    `strip` gives columns that lie inside the menu, and its likely top. A lit row alone does not say which item it
    is, so the whole menu must fit: its outline above and below, the lit item dark, and every other item light.
    """
    grey = screen.crop((strip.left, 0, strip.right, screen.height)).convert("L").tobytes()
    rows = [grey[at : at + strip.width] for at in range(0, len(grey), strip.width)]
    darkness, blackness = (
        [sum(shade < limit for shade in row) / strip.width for row in rows] for limit in (_DARK, _BLACK)
    )
    places: list[ItemPlace] = [item.handle for item in items]
    height = max(places[-1].bottom, places[-1].menu.height)

    def is_shown(top: int, lit: ItemPlace) -> bool:
        # A menu that is too long for the screen has no outline at its end.
        outlines = [y for y in (top - 1, top + height) if y < len(darkness)]
        shown = [place for place in places if top + place.bottom <= len(darkness)]
        if len(outlines) < 2 and top != strip.top:
            return False
        # Letters and icons keep clear of most of an item's second line and last line but one.
        return all(blackness[y] > 0.7 for y in outlines) and all(
            (min(darkness[top + place.top + 1], darkness[top + place.bottom - 2]) > 0.5) == (place is lit)
            for place in shown
        )

    for top in sorted(range(max(pointer_y - height, 1), pointer_y + 1), key=lambda top: abs(top - strip.top)):
        for item, place in zip(items, places, strict=True):
            if place.top <= pointer_y - top < place.bottom and is_shown(top, place):
                return item
    return None
