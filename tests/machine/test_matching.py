"""Leaving the pointer out of a comparison, and finding a small image."""

import pytest
from macrig import InputError
from macrig.machine.matching import Pattern, Picture
from support.screens import desktop, with_alert, with_arrow

SCREEN = with_alert(desktop(), "Some text")


def test_the_pointer_is_left_out_of_both_pictures_and_nothing_else_is(tmp_path):
    with_arrow(SCREEN, 15, 15).save(path := tmp_path / "stored.png")
    moved = with_arrow(SCREEN, 160, 118)
    assert not Pattern(path, None, [], 0).compare(moved).matches
    for region in (None, (10, 10, 300, 200)):
        assert Pattern(path, region, [], 0, ignore_pointer=True).compare(moved).matches
    assert not Pattern(path, (162, 120, 170, 128), [], 0, ignore_pointer=True).compare(moved).matches
    moved.putpixel((180, 118), (255, 0, 0))
    assert not Pattern(path, None, [], 0, ignore_pointer=True).compare(moved).matches


def test_a_picture_is_found_whole_or_not_at_all(tmp_path):
    button = SCREEN.crop(box := (420, 170, 480, 205)).convert("RGBA")
    button.save(path := tmp_path / "button.png")
    assert Picture(path).find(SCREEN, None) == Picture(path).find(SCREEN, (400, 100, 640, 300)) == [box]
    assert Picture(path).find(SCREEN, (0, 0, 479, 300)) == []

    (marked := SCREEN.copy()).putpixel((421, 171), (255, 0, 0))
    assert Picture(path).find(marked, None) == []
    button.paste(0, (0, 0, 4, 4))
    button.save(path)
    assert Picture(path).find(marked, None) == [box]

    button.putalpha(0)
    button.save(path)
    with pytest.raises(InputError, match="any screen would match"):
        Picture(path)
    with pytest.raises(InputError, match="Cut it from a screenshot"):
        Picture(tmp_path / "absent.png")


def test_each_place_of_a_picture_is_found_once(tmp_path):
    (screen := SCREEN.copy()).paste(SCREEN.crop((420, 170, 480, 205)), (30, 300))
    SCREEN.crop((420, 170, 480, 205)).save(path := tmp_path / "button.png")
    assert Picture(path).find(screen, None) == [(420, 170, 480, 205), (30, 300, 90, 335)]

    screen.paste("red", (200, 300, 215, 315))
    screen.crop((200, 300, 210, 310)).save(path)
    assert Picture(path).find(screen, None) == [(200, 300, 210, 310)]
