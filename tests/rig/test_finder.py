"""The profile `os9`, on the reference guest without NOW, and by pixels where its memory cannot be read."""

import json
import shutil
from pathlib import Path

import pytest
from docs.test_examples import commands, write_files
from macrig import GuestError, GuestTimeout
from macrig.base.waiting import Deadline
from macrig.disk.reference import write_reference_disk
from macrig.rig import finder
from macrig.rig.finder import wait_for_finder
from PIL import Image
from support.habits import with_habits

EXAMPLE = Path(__file__).parents[2] / "examples/pixels"


@pytest.mark.long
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
    add, *_ = commands("docs/your-application.md")
    assert user.macrig(*add[1:], "--like=os9").status == 0  # The stand-in's disk has NOW.
    user.pytest("--macrig-image=mymac").passed()


def open_by_pixels(vm, *names):
    for name in names:
        vm.mouse.double_click(vm.screen.wait_for_text(name))


@pytest.mark.long
@pytest.mark.parametrize(
    ("habits", "words"), [("", "Finder is in front, and shows"), ("opaque-memory", "menu bar has no Special")]
)
def test_a_finder_under_an_alert_is_not_up(user, habits, words):
    with user.open_vm(with_habits(user, habits)) as vm:
        open_by_pixels(vm, "Macintosh HD", "System Folder", "Mac OS ROM")
        ok = vm.screen.wait_for_text("OK")
        with pytest.raises(GuestTimeout, match=words):
            wait_for_finder(vm._machine(), vm, 0.2, Deadline(2))
        vm.mouse.click(ok)
        wait_for_finder(vm._machine(), vm, 0.2, Deadline(20))


@pytest.mark.long
@pytest.mark.parametrize("habits", ["", "opaque-memory"])
def test_the_disks_name_can_be_read_once_the_finder_has_been_brought_forward(user, habits):
    """Notes stands in for a startup item."""
    with user.open_vm(with_habits(user, habits)) as vm:
        disk = vm.screen.wait_for_text("Macintosh HD")
        open_by_pixels(vm, "Macintosh HD", "Applications", "Notes")
        vm.screen.wait_for_text("New Note")
        wait_for_finder(vm._machine(), vm, 0.2, Deadline(60))
        assert not disk.grown(20, 20).holds(vm.mouse.position)
        vm.screen.wait_for_text("Special")


@pytest.mark.long
def test_a_finder_that_comes_up_while_the_screen_is_read_is_not_brought_forward(user, monkeypatch):
    with user.open_vm(with_habits(user, "opaque-memory")) as vm:
        real, before = finder.capture, [Image.new("RGB", vm.screen.capture().size, "grey")]
        monkeypatch.setattr(finder, "capture", lambda machine: before.pop() if before else real(machine))
        wait_for_finder(vm._machine(), vm, 0.2, Deadline(60))
        assert not before and "chose Finder" not in vm.serial.text


@pytest.mark.long
def test_where_memory_cannot_be_read_a_launch_says_what_works(user):
    with (
        user.open_vm(with_habits(user, "opaque-memory")) as vm,
        pytest.raises(GuestError, match=r"cannot be read from its memory.*by its pixels"),
    ):
        vm.launch("Applications:Notes")
