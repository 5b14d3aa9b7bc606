"""Choosing from the reference guest's menus by pointer."""

import pytest
from macrig import GuestError, GuestTimeout
from macrig.machine.pointer.menus import Menus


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
