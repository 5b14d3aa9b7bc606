"""Finding the arrow."""

import json

from hypothesis import given, settings
from hypothesis import strategies as st
from macrig.machine.arrow import find_arrow, find_arrows
from PIL import Image
from support.screens import desktop, with_alert, with_arrow

SCREEN = with_alert(desktop(), "Some text")


@settings(max_examples=60)
@given(st.integers(0, 634), st.integers(0, 473))
def test_it_is_found_anywhere(x, y):
    assert find_arrow(with_arrow(SCREEN, x, y)) == (x, y)


def test_nothing_else_is_taken_for_it():
    for screen in (SCREEN, Image.new("RGB", (64, 64), "black"), Image.new("RGB", (64, 64), "white")):
        assert find_arrows(screen) == []
    damaged = with_arrow(SCREEN, 50, 50)
    damaged.putpixel((52, 56), (1, 1, 1))
    assert find_arrows(damaged) == []
    assert find_arrows(with_arrow(SCREEN, 639, 479)) == []


def test_two_arrows_leave_doubt():
    two = with_arrow(with_arrow(SCREEN, 50, 50), 90, 52)
    assert (find_arrows(two), find_arrow(two)) == ([(50, 50), (90, 52)], None)


def test_on_screens_of_mac_os(shared):
    folder = shared / "now/upstream/screens"
    for labels in json.loads((folder / "labels.json").read_text()):
        assert find_arrows(Image.open(folder / labels["file"]).convert("RGB")) == [tuple(labels["pointer"])]
