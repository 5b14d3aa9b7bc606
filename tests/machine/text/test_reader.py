"""Reading screens: drawn ones, and recordings of Mac OS 9.1."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest
from macrig.machine.geometry import Box
from macrig.machine.text.ocr import Guess, Models
from macrig.machine.text.phrases import find_phrase
from macrig.machine.text.reader import Reader
from macrig.machine.text.words import _measured
from PIL import Image, ImageDraw, ImageFilter
from support.screens import BLACK, PLATINUM, WHITE, desktop, with_alert, with_arrow, write


def texts(lines):
    return [line.text for line in lines]


def test_each_style_is_read_with_its_box():
    screen = desktop()
    styles = {
        "Plain label 42": {"paper": WHITE},
        "Selected Disk": {"ink": WHITE, "paper": BLACK},
        "Dimmed Options": {"ink": (153, 153, 153), "paper": PLATINUM},
        "Browse the Network": {"paper": WHITE, "italic": True},
        "Off": {"paper": PLATINUM},
    }
    boxes = {text: write(screen, 60, 60 + 40 * n, text, **styles[text]) for n, text in enumerate(styles)}
    lines = Reader().read(screen)
    assert " ".join(texts(lines)) == " ".join(["File Edit Special", *styles])
    for text, box in boxes.items():
        (found,) = find_phrase(lines, text)
        assert max(abs(ours - true) for ours, true in zip(found, box, strict=True)) <= 3, text


def test_a_line_at_the_very_edge_is_read():
    screen = Image.new("RGB", (320, 64), WHITE)
    write(screen, 0, 0, "Welcome to the console")
    assert texts(Reader().read(screen)) == ["Welcome to the console"]


def test_a_caret_is_no_letter():
    screen, words = Image.new("RGB", (200, 200), WHITE), ["Buy 12 floppies", "Total 1", "Logs", "Type 27"]
    for number, text in enumerate(words):
        _, _, right, _ = write(screen, 20, top := 20 + 40 * number, text)
        screen.paste(BLACK, (right + number % 2, top - 2, right + number % 2 + 1, top + 12))
    assert texts(Reader().read(screen)) == words


def test_a_line_that_the_model_overlooks_is_still_read(monkeypatch):
    monkeypatch.setattr(Models, "find_lines", lambda *_: [])
    assert texts(Reader().read(desktop())) == ["File", "Edit", "Special"]


@pytest.mark.parametrize("halves", [[(57, 84)], [(57, 84), (86, 130)]])
def test_a_line_that_the_model_finds_in_part_is_read_whole(monkeypatch, halves):
    write(screen := Image.new("RGB", (200, 60), PLATINUM), 60, 22, "Hide Others")
    monkeypatch.setattr(Models, "find_lines", lambda *_: [Box(left, 19, right, 35) for left, right in halves])
    assert texts(Reader().read(screen)) == ["Hide Others"]


def test_heavy_numerals_on_a_coloured_tile_are_read():
    write(small := Image.new("RGB", (30, 24), (246, 94, 59)), 8, 7, "64", ink=WHITE)
    (screen := Image.new("RGB", (160, 120), (187, 173, 160))).paste(
        small.resize((90, 72), Image.Resampling.NEAREST).filter(ImageFilter.MaxFilter(3)), (30, 20)
    )
    assert texts(Reader().read(screen)) == ["64"]


def shape(rows):
    return np.array([[dot == "#" for dot in row] for row in rows.split()])


@pytest.mark.parametrize(
    ("guessed", "rows", "meant"),
    [
        ("Y", "##..## ##..## .####. .####. .####. ..##.. ..##.. ..##..", "V"),
        ("Y", "##..## ##..## .####. ..##.. ..##.. ..##.. ..##.. ..##..", "Y"),
        ("f", "..## .#.. #### .#.. .#.. .#.. .#.. .#.. .#.. #...", "ƒ"),
        ("f", "..## .#.. #### .#.. .#.. .#.. .#.. .#..", "f"),
        ("o", ".... .... .... .##. #..# #... #..# .##.", "c"),
        ("o", ".... .... .... .##. #..# #..# #..# .##.", "o"),
    ],
)
def test_letters_that_differ_by_a_few_pixels_are_measured(guessed, rows, meant):
    solid, glyph = np.zeros((10, 20), bool), shape(rows)
    solid[:8, [0, 3]] = True
    solid[: len(glyph), 10 : 10 + glyph.shape[1]] = glyph
    assert _measured(Guess(f"ll {guessed}", [0.5, 3.5, 7, 12], 1), solid) == f"ll {meant}"


def test_only_what_changed_is_read_again_and_nothing_stale_is_left(monkeypatch):
    plain, reader = desktop(), Reader()
    write(plain, 60, 122, "A label that the alert cuts", paper=WHITE)
    first, areas, find_lines = reader.read(plain), [], Models.find_lines
    monkeypatch.setattr(
        Models, "find_lines", lambda self, rgb: areas.append(rgb.size) or find_lines(self, rgb)
    )

    assert reader.read(plain.copy()) == reader.read(with_arrow(plain, 300, 300)) == first
    assert not areas
    for count, share in (("18", 1 / 3), ("19", 1 / 10)):
        areas.clear()
        lines = reader.read(with_alert(plain, f"There are {count} items."))
        assert [text for text in texts(lines) if "items" in text or "cuts" in text] == [
            f"There are {count} items."
        ]
        assert sum(areas) < share * len(plain.tobytes())
    assert reader.read(plain) == first


def test_a_frame_that_changes_round_the_screen_is_not_read_again(monkeypatch):
    screen, reader, areas = desktop(), Reader(), []
    reader.read(screen)
    monkeypatch.setattr(Models, "find_lines", lambda _, rgb: areas.append(rgb.size) or [])
    ImageDraw.Draw(screen).rectangle((10, 50, 630, 470), outline=BLACK, width=3)
    reader.read(screen)
    assert sum(areas) < len(screen.tobytes()) / 10


def test_a_region_cuts_no_word_and_the_arrow_makes_no_other_number():
    screen, reader = desktop(), Reader()
    left, top, right, bottom = write(screen, 60, 100, "110 items left", paper=WHITE)
    assert texts(reader.read(screen, Box(left + 8, top, right - 25, bottom))) == ["110 items"]
    covered = reader.read(with_arrow(screen, left - 2, top - 4))
    assert find_phrase(covered, "items left")
    assert not any(find_phrase(covered, f"{rest} items") for rest in ("10", "0"))


@pytest.mark.long
def test_screens_of_mac_os(shared):
    folder, present, missed = shared / "now/upstream/screens", 0, []
    for labels in json.loads((folder / "labels.json").read_text()):
        screen, reader = Image.open(folder / labels["file"]).convert("RGB"), Reader()
        lines = reader.read(screen)
        assert [phrase for phrase in labels["absent"] if find_phrase(lines, phrase)] == []
        present += len(labels["present"])
        missed += [phrase for phrase in labels["present"] if not find_phrase(lines, phrase)]
        if labels["file"] == "alert.png":
            assert (
                reader.alert(screen) == 'an alert says "Security failure. The server reply is invalid." [OK]'
            )
        else:
            assert reader.alert(screen) is None
    assert len(missed) <= 0.02 * present, missed


@pytest.mark.long
def test_screens_that_were_once_misread(shared):
    labels = json.loads((shared / "screens/labels.json").read_text())
    for name in ("game-9.png", "about-9.png", "open-9.png", "app-menu-8.png", "codewarrior-9.png"):
        picture = Image.open(shared / "screens" / name).convert("RGB")
        (screen := desktop()).paste(picture, (40, 40))
        screen = picture if picture.width + 40 > screen.width else screen
        lines = Reader().read(screen)
        assert [phrase for phrase in labels[name]["phrases"] if not find_phrase(lines, phrase)] == []
        assert [phrase for phrase in labels[name]["absent"] if find_phrase(lines, phrase)] == []


def test_onnx_runtime_begins_no_telemetry_session(tmp_path):
    environment = {key: value for key, value in os.environ.items() if not key.startswith(("ORT_", "CI"))}
    program = "from macrig.machine.text.ocr_loader import new_reader; new_reader()"
    subprocess.run([sys.executable, "-c", program], env=environment | {"TMPDIR": str(tmp_path)}, check=True)
    assert list(tmp_path.iterdir()) == []
