"""Telling a window's title from other text, on recordings of Mac OS 9."""

import pytest
from macrig.machine.geometry import Box
from macrig.machine.title_bars import without_titles
from PIL import Image
from support.screens import desktop, with_arrow

ELSEWHERE = Box(300, 300, 340, 310)


@pytest.mark.parametrize(
    ("file", "box", "is_title"),
    [
        ("date-and-time", (363, 68, 435, 77), True),
        ("date-and-time", (356, 31, 445, 40), True),
        ("alert", (383, 112, 415, 121), True),
        ("finder", (214, 87, 302, 96), True),
        ("date-and-time", (707, 5, 781, 14), True),
        ("date-and-time", (115, 5, 142, 16), False),
        ("date-and-time", (265, 152, 358, 161), False),
        ("date-and-time", (323, 53, 461, 62), False),
        ("date-and-time", (241, 93, 321, 102), False),
    ],
    ids=["front", "behind", "alert", "folder", "program", "menu", "button", "header", "group box"],
)
def test_only_a_title_is_left_out(shared, file, box, is_title):
    screen = Image.open(shared / f"now/upstream/screens/{file}.png").convert("RGB")
    for seen in (screen, with_arrow(screen, box[2] + 8, box[1] - 12)):
        assert (Box(*box) not in without_titles(seen, [Box(*box), ELSEWHERE])) == is_title


def test_titles_are_kept_when_there_is_nothing_else(shared):
    screen = Image.open(shared / "now/upstream/screens/date-and-time.png")
    titles = [Box(707, 5, 781, 14), Box(363, 68, 435, 77)]
    assert without_titles(screen, titles) == titles


def test_text_may_run_off_the_screen():
    places = [Box(-2, 100, 40, 110), Box(600, 472, 643, 482)]
    assert without_titles(desktop(), places) == places
