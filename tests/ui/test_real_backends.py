"""What both real back ends must do on the reference guest, what only `vm` can, and that their readings agree."""

import re

import pytest
from macrig import Crashed, GuestTimeout, InputError, expect
from macrig.base.waiting import Deadline

NOTES, CONTROLS = "Applications:Notes", "Applications:Controls"
SLOW_FROM_OUTSIDE = pytest.mark.parametrize(
    "desktop", ["now", pytest.param("vm", marks=pytest.mark.long)], indirect=True
)


@pytest.fixture(params=["now", "vm"])
def desktop(request, vm):
    """An object with `launch` and `application`."""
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


@SLOW_FROM_OUTSIDE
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
    with pytest.raises(Crashed, match="Notes vanished"):
        app.menu("File", "New")


@SLOW_FROM_OUTSIDE
def test_two_programs_of_one_name_are_driven_apart(now, desktop):
    now.files.make_folder("Old")
    now.files.put("Old:Notes", now.files.get(NOTES))
    old, new = desktop.launch("Old:Notes"), desktop.launch(NOTES)
    old.menu("File", "New")
    old.window("untitled").field().fill("old")
    expect(new.window("untitled")).to_be_hidden()
    assert new.quit()
    expect(old.window("untitled")).to_have_text("old")


def test_both_back_ends_read_one_screen_alike(vm, now):
    def reading(app):
        view = next(view for view in app._program.views(Deadline(30)) if not view.unread)
        windows = [(w.title, w.box, w.is_dialog, w.text, list(map(look, w.elements))) for w in view.windows]
        menus = {menu.title: list(map(look, menu.items)) for menu in view.menus}
        return windows, [menus[title] for title in ("File", "Edit", "Debug")]

    def look(element):
        is_button = "button" in element.kind or element.kind == "check box"
        return element.title, element.box, element.enabled, bool(element.checked), is_button and element.value

    through_now, from_outside = now.launch(NOTES), vm.application("Notes")
    through_now.menu("File", "New")
    through_now.window("untitled").field().fill("café")
    through_now.menu("Edit", "Preferences…")
    through_now.window("Preferences").checkbox("Wrap").check()
    assert reading(from_outside) == reading(through_now)
    assert [title for title, *_ in reading(from_outside)[0]] == ["Preferences", "untitled", "Welcome"]
    with pytest.raises(InputError, match=r"NOW cannot read a pop-up.*vm\.launch"):
        through_now.window().popup()


@pytest.mark.long
@pytest.mark.macrig(image="reference-plain")
def test_what_only_vm_can_drive(vm):
    app = vm.launch(CONTROLS)
    window, notice = app.window("Controls"), app.window(re.compile("^Notice.* read whole$"))

    assert window.popup("Size").items == ["Small", "Medium", "Large", "Huge"]
    window.popup("Size").select("Huge")
    expect(window.label("Chose: 5")).to_be_visible()
    window.list().select("Row 27")
    expect(window.label("Selected: 27")).to_be_visible()
    window.scroll_bar().scroll_to(37)
    expect(window.label("Value: 37")).to_be_visible()
    window.field("Name").fill("Ärger")

    app.menu("Options", "Colour", "Warm", "Orange")
    expect(window.label("Chose: Orange")).to_be_visible()
    app.press_key("command-b")
    expect(window.label("Chose: Blue")).to_be_visible()

    # The program updates these two items only at a click in the menu bar.
    window.checkbox("Allow").check()
    app.menu("Options", "Proceed")
    window.checkbox("Allow").uncheck()
    expect(app.menu_item("Options", "Proceed")).to_be_disabled(timeout=0)
    app.menu("Options", "Start")
    expect(app.menu_item("Options", "Start")).to_be_hidden()

    expect(notice).to_contain_text("which is Clarus. The last word is zucchini.")
    notice.button("Count").press()
    expect(notice.label("Count: 1")).to_be_visible()
