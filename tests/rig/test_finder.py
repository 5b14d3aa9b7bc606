"""The profile `os9`, on the reference guest with its wire off."""

import json
import shutil
from pathlib import Path

import pytest
from docs.test_examples import commands, write_files
from macrig import GuestTimeout
from macrig.base.waiting import Deadline
from macrig.disk.reference import write_reference_disk
from macrig.rig.finder import wait_for_finder

EXAMPLE = Path(__file__).parents[2] / "examples/stock-mac"


def test_the_example(user):
    shutil.copytree(EXAMPLE, user.path, dirs_exist_ok=True)
    result = user.pytest().passed()
    assert result.rung["cleanup"] == "clean"
    assert result.events("pointer")[-1]["path"] == ["Special", "Shut Down"]
    receipt = json.loads((user.out / result.rung["folder"] / "receipt.json").read_text())
    assert {sent["event"] for sent in receipt["input"]} == {"pointer", "keys"}
    assert result.events("wire") == result.events("receipt") == []


@pytest.mark.long
def test_the_page_for_a_stock_disk(user):
    write_reference_disk(user.path / "Mac OS 9.img")
    write_files(user, "docs/stock-mac.md", "python")
    add, qualify, test = commands("docs/stock-mac.md")
    assert user.macrig(*add[1:], "--like=os9").status == 0  # The stand-in's disk has NOW.
    user.macrig(*qualify[1:]).refused(
        0, "keyboard was tried: it works", "it works, by low memory", "shuts down"
    )
    user.pytest(*test[1:]).passed()


@pytest.mark.long
def test_a_finder_under_an_alert_is_not_up(vm, now):
    now.launch("Applications:Notes")
    vm.menu("Debug", "Crash")
    vm.menu("Application", "Finder")
    ok = vm.screen.wait_for_text("OK")
    with pytest.raises(GuestTimeout, match="menu bar was not ready"):
        wait_for_finder(vm._machine(), vm, 0.2, Deadline(2))
    assert vm._machine().diagnose()[1].startswith('an application has unexpectedly quit: "The application')
    vm.mouse.click(ok)
    wait_for_finder(vm._machine(), vm, 0.2, Deadline(20))
