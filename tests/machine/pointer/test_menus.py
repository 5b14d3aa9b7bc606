"""Choosing from the reference guest's menus by pointer."""

import pytest
from macrig import GuestError, GuestTimeout, expect
from macrig.base.waiting import Deadline
from macrig.machine.geometry import Point
from macrig.machine.pointer import steering
from macrig.machine.pointer.menus import Menus


@pytest.mark.long
def test_only_the_named_enabled_item_is_ever_chosen(vm, now, monkeypatch):
    now.launch("Applications:Notes")
    with pytest.raises(GuestTimeout, match=r"menu bar had no 'Fiel'.*nearest is 'File'"):
        vm.menu("Fiel", "New", timeout=0)
    with pytest.raises(GuestError, match="Edit > Paste is disabled"):
        vm.menu("Edit", "Paste")
    # The Welcome window has this text, and the menu does not.
    with pytest.raises(GuestTimeout, match=r"the menu File had no 'New Note'.*Quit"):
        vm.menu("File", "New Note", timeout=4)

    def lose_patience(*_):
        raise GuestTimeout("while the pointer is on an item")

    with monkeypatch.context() as patch, pytest.raises(GuestTimeout, match="on an item"):
        patch.setattr(Menus, "_wait_until_lit", lose_patience)
        vm.menu("File", "Quit")

    vm.menu("Apple", "About Notes")
    vm.mouse.click(vm.screen.wait_for_text("OK"))
    assert vm.serial.text.count("chose ") == 1
    vm.menu("Application", "Notes")  # It has a check mark.
    vm.menu("File", "Quit")
    vm.serial.expect("Notes quit")


@pytest.mark.long
def test_the_way_to_an_item_passes_over_no_other_title(vm, now, monkeypatch):
    expect(now.launch("Applications:Notes").window("Welcome")).to_be_visible()
    monkeypatch.setattr(steering, "_LONGEST", 8)  # So that the guest sees every part of the way.
    vm.menu("Apple", "About Notes")
    assert vm.serial.expect(r"chose (\w+)")[1] == "About"
    now.application("Notes").dialog()


@pytest.mark.long
def test_another_menus_item_in_the_same_place_is_not_chosen(vm, now, monkeypatch):
    expect(now.launch("Applications:Notes").window("Welcome")).to_be_visible()
    wait_until_lit = Menus._wait_until_lit

    def by_way_of_file(menus, item, *rest):
        for point in (Point(56, 8), item.center):
            menus._pointer.bring_to(point, Deadline(10))
        wait_until_lit(menus, item, *rest)

    monkeypatch.setattr(Menus, "_wait_until_lit", by_way_of_file)
    with pytest.raises(GuestError, match="About Notes went from under the pointer"):
        vm.menu("Apple", "About Notes")
    assert "chose " not in vm.serial.text
