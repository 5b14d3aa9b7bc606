"""Every act from outside, on the reference guest in QEMU, under each thing that Mac OS may do instead."""

import re

import pytest
from macrig import expect
from support.habits import open_with_habits

HABITS = [
    "still-menu-disable unmeasured-menus classic-heaps stale-application-menu",
    "arrows-apart no-page-map self-ticking-application-menu unlit-desktop",
    "appearance-dialogs no-virtual-memory unmeasured-menus",
]


@pytest.mark.long
@pytest.mark.parametrize("habits", HABITS)
def test_every_act(user, habits):
    with open_with_habits(user, habits) as vm:
        drive_controls(vm, can_read_text="appearance-dialogs" not in habits)
        drive_notes(vm, can_read_text="appearance-dialogs" not in habits)


def drive_controls(vm, can_read_text):
    app = vm.launch("Applications:Controls")
    window, notice = app.window("Controls"), app.window(re.compile("^Notice"))
    for title in ("Huge", "Small"):
        window.popup().select(title)
    window.list().select("Row 27")
    window.list().select("Row 2")
    with vm.keyboard.holding("shift"):
        left, top, *_ = window.list().box
        vm.mouse.click((left + 40, top + 40))
    expect(window.list()).to_have_text("Row 2\nRow 3")
    for value in (37, 100, 98, 0):
        window.scroll_bar().scroll_to(value)
    app.menu("Options", "Colour", "Cool", "Blue")
    app.menu("Long", "Item 20")
    window.checkbox("Allow").check()
    app.menu("Options", "Proceed")
    window.checkbox("Allow").uncheck()
    expect(app.menu_item("Options", "Proceed")).to_be_disabled(timeout=0)
    chosen = re.findall(r"guest: chose (.*\S)", (vm.evidence / "serial.log").read_text("latin-1"))
    assert chosen == ["Huge", "Small", "Blue", "Item 20", "Proceed"]

    notice.button("Count").press()
    if can_read_text:
        expect(notice.label("Count: 1")).to_be_visible()
        window.field("Name").fill("Ärger")
    notice.close()


def drive_notes(vm, can_read_text):
    app = vm.launch("Applications:Notes")
    first, second, third = map(app.window, ("untitled", "untitled 2", "untitled 3"))
    for window in (first, second, third):
        app.menu("File", "New")
        window.move_to((60, 100))
    second.resize(300, 150)
    first.resize(320, 200)
    boxes = [window.box for window in (first, second, third)]
    assert boxes[:2] == [(60, 100, 380, 300), (60, 100, 360, 250)] and boxes[2][:2] == (60, 100)
    second.field().fill("one")
    second.field().fill("two")
    assert [window.box for window in (first, second, third)] == boxes
    app.press_key("command-a")
    app.press_key("command-x")
    assert vm.clipboard.text == "two"
    third.close()
    expect(third).to_be_hidden()
