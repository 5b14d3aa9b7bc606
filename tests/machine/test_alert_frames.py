"""Telling alerts, bombs and MacsBug from windows, by pixels alone."""

import pytest
from macrig.machine.alert_frames import find_alert
from PIL import Image, ImageDraw
from support.screens import BLACK, PLATINUM, WHITE, desktop, macsbug, with_alert, with_arrow, write

FRAME = (120, 100, 521, 211)


def with_icon(screen, icon):
    draw = ImageDraw.Draw(screen)
    if icon == "bomb":
        draw.ellipse((140, 122, 161, 143), BLACK)
        draw.line((152, 122, 158, 114, 169, 116), BLACK)
    elif icon == "stop":
        draw.regular_polygon((155, 129, 16), 8, fill=BLACK)
    return screen


def titled(*, icon=None, close_box=False):
    screen = with_icon(with_alert(desktop()), icon)
    write(screen, 190, 116, "It could not be saved.")
    draw = ImageDraw.Draw(screen)
    draw.rectangle((120, 79, 520, 100), (204,) * 3, BLACK)
    for y in range(83, 95):
        draw.line((145 if close_box else 125, y, 515, y), WHITE if y % 2 else (119,) * 3)
    return screen


@pytest.mark.parametrize("arrow", [(0, 0), (300, 95), (115, 150), (515, 150), (300, 205), (116, 96)])
def test_an_untitled_frame_is_an_alert_wherever_the_pointer_is(arrow):
    assert find_alert(with_arrow(with_alert(desktop(), "Le disque est plein."), *arrow)) == ("alert", FRAME)


def test_a_titled_frame_is_an_alert_only_with_an_icon_and_no_close_box():
    assert find_alert(titled(icon="stop")) == ("alert", FRAME)
    assert find_alert(titled()) is None
    assert find_alert(titled(icon="stop", close_box=True)) is None


@pytest.mark.parametrize(("icon", "kind"), [("bomb", "bomb"), ("stop", "alert"), (None, "alert")])
def test_a_bomb_is_known_by_its_icon_in_a_black_and_white_frame_too(icon, kind):
    draw = ImageDraw.Draw(plain := desktop())
    draw.rectangle((120, 100, 520, 210), WHITE, BLACK)
    draw.rectangle((123, 103, 517, 207), outline=BLACK, width=2)
    for screen in (plain, with_alert(desktop())):
        assert find_alert(with_icon(screen, icon)) == (kind, FRAME)


def yellow_window(bar_height=14, bar=(204,) * 3, paper=(255, 255, 204)):
    draw = ImageDraw.Draw(screen := desktop())
    draw.rectangle((117, 100 - bar_height, 523, 213), bar, BLACK)
    draw.rectangle((120, 100, 520, 210), paper, BLACK)
    return screen


@pytest.mark.parametrize("arrow", [(0, 0), (318, 84), (115, 150)])
def test_a_yellow_window_under_a_thin_grey_bar_is_a_notice(arrow):
    assert find_alert(with_arrow(yellow_window(), *arrow)) == ("notice", FRAME)


def test_a_sticky_note_a_yellow_document_and_a_palette_are_not_notices():
    sticky, document, palette = {"bar": (255, 230, 0)}, {"bar_height": 21}, {"paper": PLATINUM}
    assert [find_alert(yellow_window(**kind)) for kind in (sticky, document, palette)] == [None] * 3


def test_macsbug_is_known_by_its_panes_on_a_screen_of_any_size():
    (large := Image.new("RGB", (1024, 768), PLATINUM)).paste(macsbug(), (192, 144))
    assert find_alert(macsbug()) == ("debugger", (0, 0, 640, 480))
    assert find_alert(large) == ("debugger", (192, 144, 832, 624))


def test_plain_boxes_and_blank_screens_are_nothing():
    write(screen := desktop(), 500, 300, "MacsBug", paper=WHITE)
    ImageDraw.Draw(screen).rectangle((120, 100, 520, 210), PLATINUM, BLACK)
    for each in (screen, Image.new("RGB", (640, 480)), Image.new("RGB", (1, 1), WHITE)):
        assert find_alert(each) is None


def test_screens_of_mac_os(shared):
    found = {}
    for path in (*shared.glob("screens/*.png"), *shared.glob("now/upstream/screens/*.png")):
        if alert := find_alert(Image.open(path).convert("RGB")):
            found[path.stem] = alert.kind
    alerts = ("alert", "installed-9", "logout-9", "open-9", "french-7")
    assert found == dict.fromkeys(alerts, "alert") | {"macsbug-7": "debugger"}


@pytest.mark.long
def test_the_reference_guests_alert_is_found_and_its_titled_dialog_is_not(vm, now):
    app = now.launch("Applications:Notes")
    app.menu("Edit", "Preferences...")
    vm.screen.wait_for_text("Wrap")
    assert find_alert(vm.screen.capture()) is None
    app.window("Preferences").button("Cancel").press()
    app.menu("File", "New")
    app.type("unsaved")
    app.window("untitled").close()
    button = vm.screen.wait_for_text("Don't Save")
    kind, box = find_alert(vm.screen.capture())
    assert (kind, box.holds(button.center)) == ("alert", True)
    vm.mouse.click(button)
    vm.screen.wait_for_text_to_go("Don't Save")
    assert find_alert(vm.screen.capture()) is None
