"""What every real back end must do, on the reference guest. To add one, add its fixture's name to `BACKENDS`."""

import re

import pytest
from macrig import Crashed, GuestError, GuestTimeout, expect

BACKENDS = ["now"]
"""Each fixture gives an object with `launch` and `application`."""
NOTES = "Applications:Notes"


@pytest.fixture(params=BACKENDS)
def desktop(request, vm):
    return request.getfixturevalue(request.param)


def test_every_kind_of_act_has_its_effect(vm, desktop):
    app = desktop.launch(NOTES)
    with pytest.raises(GuestTimeout, match=r"'File' > 'Save' of Notes in 0.1 s: it is disabled") as failure:
        app.menu("File", "Save", timeout=0.1)
    assert str(vm.evidence) in failure.value.__notes__[0]
    app.menu("File", "New")
    expect(app.window("untitled")).to_be_visible()
    expect(desktop.application("Finder").menu_item("Special", "Shut Down")).to_be_enabled()
    app.window("Welcome").checkbox(re.compile("^Show this")).uncheck()
    app.window("untitled").field().fill('one "two"\nthree')
    app.type("!")
    app.press_key("space")
    expect(app.window("untitled")).to_have_text('one "two"\nthree! ')
    app.window("untitled").move_to((70, 90))
    app.window("untitled").resize(300, 200)
    assert app.window("untitled").box == (70, 90, 370, 290)
    app.window("untitled").close()
    app.window("").button("Don't Save").press()
    expect(app.window("untitled")).to_be_hidden()

    app.menu("Edit", "Preferences...")
    app.window("Preferences").radio("Unix").check()
    expect(app.window("Preferences").radio("Mac")).not_to_be_checked()
    expect(app.window("Preferences").radio("Unix")).to_have_value(1)
    dialog = app.dialog()
    assert dialog.buttons == ["OK", "Cancel", "Wrap", "Mac", "Unix"]
    dialog.press("Cancel")
    app.window("Welcome").close()
    expect(app.window("Welcome")).to_be_hidden(timeout=0)
    assert app.quit()
    assert not app.is_running


def test_each_kind_of_end_is_told_from_the_others_and_the_test_can_go_on(vm, desktop):
    app = desktop.launch(NOTES)
    app.menu("Debug", "Crash After Alert…")
    with pytest.raises(Crashed, match="Notes crashed with an error of type 2") as crash:
        app.dialog().press("OK")
    assert crash.value.screenshot in vm.evidence.iterdir()
    app = desktop.launch(NOTES)
    app.menu("Debug", "Crash on Quit")
    expect(app.menu_item("Debug", "Crash on Quit")).to_be_checked()
    with pytest.raises(Crashed, match="type 1"):
        app.quit()
    app = desktop.launch(NOTES)
    app.menu("Debug", "Vanish")
    with pytest.raises(GuestError, match="Notes vanished"):
        app.menu("File", "New")


def test_two_programs_of_one_name_are_driven_apart(desktop):
    desktop.files.make_folder("Old")
    desktop.files.put("Old:Notes", desktop.files.get(NOTES))
    old, new = desktop.launch("Old:Notes"), desktop.launch(NOTES)
    old.menu("File", "New")
    old.window("untitled").field().fill("old")
    expect(new.window("untitled")).to_be_hidden()
    assert new.quit()
    expect(old.window("untitled")).to_have_text("old")
