"""Does a note survive a power cut during its save? Run these with `pytest examples/power-cuts -rx`.

Notes normally writes a temporary file and exchanges it with the note. Debug > Save in Place makes it write over the
note instead, and the second test catches that.
"""

import pytest
from macrig import expect

pytestmark = pytest.mark.macrig(image="reference-plain")

OLD, NEW = "Eggs", "Eggs and milk"


def check_every_power_cut(vm, app):
    app.menu("File", "New")
    app.window("untitled").field().fill(OLD)
    app.menu("File", "Save As…")
    app.window("Save").field().fill("Shopping")
    app.window("Save").button("Save").press()
    app.window("Shopping").field().fill(NEW)

    with vm.disk.recording() as writes:
        app.menu("File", "Save")
        expect(app.menu_item("File", "Save")).to_be_disabled()

    for disks in writes.power_cuts():
        assert disks.read("Macintosh HD:Shopping").data.decode("mac_roman") in (OLD, NEW)


def test_a_safe_save_leaves_the_old_note_or_the_new_one(vm):
    check_every_power_cut(vm, vm.launch("Applications:Notes"))


@pytest.mark.xfail(raises=AssertionError, strict=True, reason="a power cut can leave neither note")
def test_a_save_in_place_is_caught(vm):
    app = vm.launch("Applications:Notes")
    app.menu("Debug", "Save in Place")
    check_every_power_cut(vm, app)
