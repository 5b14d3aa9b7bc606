"""`macrig screen read`."""

import json

import pytest
from PIL import Image
from support.screens import desktop, with_alert, with_arrow


@pytest.mark.long
def test_it_prints_the_lines_and_the_pointer(user):
    screen = with_arrow(with_alert(desktop("File"), "The disk is full."), 30, 200)
    screen.convert("P", palette=Image.Palette.ADAPTIVE).save(user.path / "a screen.png")
    said = json.loads(user.macrig("screen", "read", "a screen.png", "--json").out)
    assert [line["text"] for line in said["lines"]] == ["File", "The disk is full.", "OK"]
    assert (said["lines"][1]["box"][0], said["pointer"]) == (150, [30, 200])

    Image.new("1", (1, 1)).save(user.path / "empty.png")
    said = json.loads(user.macrig("screen", "read", "empty.png", "--json").out)
    assert said == {"lines": [], "pointer": None}


def test_what_is_no_screenshot_is_refused(user):
    user.write("notes.png", "text")
    Image.new("1", (9000, 10)).save(user.path / "wide.png")
    user.macrig("screen", "read", "notes.png").refused(2, "cannot read the image notes.png")
    user.macrig("screen", "read", "wide.png").refused(2, "9000x10")
