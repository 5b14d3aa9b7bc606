"""The Forth samples under the real keyboard and mouse, in QEMU."""

import pytest
from macrig import expect


@pytest.mark.long
def test_controls_and_notes_answer_the_keyboard_and_mouse(vm, now):
    controls = now.launch("Applications:Controls")
    window = controls.window("Controls")
    expect(window).to_be_visible()
    vm.mouse.click((100, 150))
    with vm.keyboard.holding("shift"):
        vm.mouse.click((100, 182))
    expect(window).to_contain_text("Selected: 2 3 4")
    vm.mouse.click((432, 128))
    expect(window).to_contain_text("Value: 1")
    vm.keyboard.press("command-b")
    expect(window).to_contain_text("Chose: Blue")

    window.checkbox("Allow").check()
    expect(controls.menu_item("Options", "Proceed")).to_be_disabled()
    vm.mouse.click((100, 10))
    expect(controls.menu_item("Options", "Proceed")).to_be_enabled()
    vm.mouse.click((100, 28))
    expect(window).to_contain_text("Chose: Proceed")

    vm.keyboard.press("command-a")
    vm.keyboard.press("command-x")
    expect(window.field()).to_have_text("")
    notes = now.launch("Applications:Notes")
    vm.keyboard.press("command-n")
    expect(notes.menu_item("Edit", "Paste")).to_be_enabled()
    expect(notes.menu_item("Edit", "Cut")).to_be_disabled()
    vm.keyboard.press("command-v")
    expect(notes.window("untitled").field()).to_have_text("one two three")
    vm.keyboard.press("command-a")
    notes.menu("Edit", "Cut")
    expect(notes.window("untitled").field()).to_have_text("")
