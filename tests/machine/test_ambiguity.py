"""Text, pictures and menu items that are in several places."""

import pytest
from macrig import GuestError, GuestTimeout, InputError, expect
from macrig.machine.ambiguity import chosen
from macrig.machine.geometry import Box, as_box, as_point
from macrig.machine.pointer import menus

PLACES = [Box(10, 10, 40, 20), Box(10, 50, 40, 60)]


@pytest.mark.parametrize(
    "use",
    [as_point, as_box, tuple, lambda box: box.center, lambda box: box.left, lambda box: box.moved(0, -20)],
)
def test_no_position_is_taken_from_several_places(use):
    found = chosen("'OK'", PLACES, None)
    with pytest.raises(
        GuestError, match=r"nth=0 at \(10, 10, 40, 20\), nth=1 at \(10, 50, 40, 60\)"
    ) as error:
        use(found)
    assert error.value.category == "ambiguous"


def test_nth_counts_from_either_end():
    assert [chosen("'OK'", PLACES, nth) for nth in range(-3, 3)] == [None, *PLACES, *PLACES, None]


@pytest.mark.long
def test_text_and_a_picture_in_two_places_can_be_waited_for_but_not_pointed_at(vm, now, tmp_path):
    app, see = now.launch("Applications:Notes"), vm.screen.wait_for_text
    app.menu("File", "New")
    app.window("untitled").field().fill("one apple or apple pie")
    first, second = see("apple", nth=0), see("apple", nth=1)
    assert first.right < second.left
    assert see("apple", region=second) == second
    vm.screen.capture().crop(first).save(picture := tmp_path / "apple.png")
    assert vm.screen.find(picture, nth=0) == first

    for both in (see("apple"), vm.screen.find(picture)):
        for act in (vm.mouse.click, vm.mouse.double_click, lambda end: vm.mouse.drag(first, end)):
            with pytest.raises(GuestError, match=r"is in 2 places: .* nth= or region="):
                act(both)
    assert "mouse down" not in vm.serial.text
    for look, wanted in ((see, "apple"), (vm.screen.find, picture)):
        with pytest.raises(GuestTimeout, match=r"had no nth=2 .* It was in 2 places"):
            look(wanted, nth=2, timeout=0)
        with pytest.raises(InputError, match="nth is a whole number"):
            look(wanted, nth="1")

    app.menu("File", "Save As…")
    app.window("Save").field().fill("Fruit")
    vm.mouse.click(see("Save"))  # The button, in a dialog of the same title.
    expect(app.window("Fruit")).to_be_visible()


@pytest.mark.long
def test_an_icon_is_chosen_over_the_title_of_its_window(vm):
    see = vm.screen.wait_for_text
    vm.mouse.double_click(icon := see("Macintosh HD"))
    vm.mouse.double_click(see("Applications"))
    see("Notes")  # The first window is now behind, and its title is dimmed.
    assert see("Macintosh HD").overlaps(icon)
    assert not see("Macintosh HD", region=(0, 20, icon.left - 20, 300)).overlaps(icon)


@pytest.mark.long
def test_namesakes_in_a_menu_need_nth(vm, now, monkeypatch):
    expect((app := now.launch("Applications:Notes")).window("Welcome")).to_be_visible()
    folded = menus.folded
    monkeypatch.setattr(menus, "folded", lambda text: folded(text).replace("Quit", "New"))
    with pytest.raises(GuestError, match=r"File > New is in 2 places: .* nth="):
        vm.menu("File", "New")
    assert "chose " not in vm.serial.text
    vm.menu("File", "New", nth=1)
    app.wait_for_exit()

    monkeypatch.setattr(menus, "find_phrase", lambda *_: PLACES)
    with pytest.raises(GuestError, match="the menu title 'File' is in 2 places"):
        vm.menu("File", "New")
