"""Telling from the screen which item of an open menu is lit, with the places that the decoder gives."""

import pytest
from macrig.machine.geometry import Box
from macrig.toolbox.lit_item import lit_item
from macrig.toolbox.records.heap import Heap
from macrig.toolbox.records.menus import MenuBar
from PIL import Image, ImageChops, ImageDraw
from support.mac_memory import Mac
from support.screens import PLATINUM, desktop, write

TOP, ACCENT = 20, (51, 51, 153)


def items_of(titles, height):
    mac = Mac()
    return MenuBar(Heap(mac.read), 0).menu(mac.menu(1, "Menu", *titles, height=height)).items


def with_lit(screen, item, left, right, top=TOP):
    """Platinum draws a lit item in white on the accent colour."""
    row, lit = (left, top + item.handle.top, right, top + item.handle.bottom), screen.copy()
    letters = ImageChops.invert(screen.crop(row).convert("L")).point(lambda level: 255 * (level > 220))
    lit.paste(ACCENT, row)
    lit.paste("white", row, letters)
    return lit


def drawn(items, top=TOP):
    screen = desktop()
    ImageDraw.Draw(screen).rectangle((39, top - 1, 160, top + items[-1].handle.bottom), PLATINUM, "black")
    for item in items:
        write(screen, 56, top + item.handle.top + 3, item.title)
    return screen


ITEMS = items_of(["New", "Open", "-", "Close", "Quit"], 70)
STRIP = Box(44, TOP, 76, TOP)


@pytest.mark.parametrize("top", [TOP, 36, 131])
def test_the_lit_item_is_told_wherever_the_menu_really_is(top):
    for item in ITEMS:
        screen = with_lit(drawn(ITEMS, top), item, 40, 160, top)
        assert lit_item(screen, ITEMS, STRIP, top + item.handle.top + 8) is item


def test_nothing_is_lit_in_a_plain_menu_beside_the_pointer_or_in_another_menu():
    assert lit_item(drawn(ITEMS), ITEMS, STRIP, TOP + 24) is None
    assert lit_item(with_lit(drawn(ITEMS), ITEMS[0], 40, 160), ITEMS, STRIP, TOP + 24) is None
    longer = items_of(["Undo", "New", "Open", "-", "Close", "Quit"], 86)
    assert lit_item(with_lit(drawn(longer), longer[1], 40, 160), ITEMS, STRIP, TOP + 24) is None


@pytest.mark.parametrize(
    ("name", "titles", "height", "left"),
    [("app-menu-8", [*"abc-def"], 108, 90), ("apple-menu-9", ["a", "-", *"b" * 13], 256, 4)],
)
def test_menus_of_mac_os(shared, name, titles, height, left):
    """These pictures have no lit item, so each is lit in turn where the decoder says that it is."""
    (screen := desktop()).paste(menu := Image.open(shared / f"screens/{name}.png").convert("RGB"))
    items, strip = items_of(titles, height), Box(left, TOP, left + 28, TOP)
    for item in items:
        y = TOP + item.handle.top + 8
        assert lit_item(screen, items, strip, y) is None
        assert lit_item(with_lit(screen, item, 1, menu.width - 2), items, strip, y) is item
