"""Driving Mac OS from outside. These rungs use only what comes with it, and know none of its words."""

import pytest

from macrig import VM, Application, Window, expect
from macrig.base.errors import LEFT_OUT, UNSUPPORTED
from macrig.images.boot_disk import BootDisk, boot_disk_of


@pytest.fixture
def disk(vm: VM) -> BootDisk:
    return boot_disk_of(vm._mac)


def open_disk(vm: VM, disk: BootDisk) -> Application:
    """Leave the disk's window as the Finder's only one, and return the Finder."""
    finder = vm.application("Finder")
    finder.press_key("command-option-w")
    expect(finder.window(disk.name)).to_be_hidden()
    finder.type(disk.name)
    finder.press_key("command-o")
    expect(finder.window(disk.name)).to_be_visible()
    return finder


def make_folder(finder: Application, name: str) -> Window:
    """Make a folder in the front window, open it, and return its window."""
    finder.press_key("command-n")
    finder.type(f"{name}\n")
    finder.press_key("command-o")
    expect(window := finder.window(name)).to_be_visible()
    return window


@pytest.mark.macrig(name="finder")
def test_finder(vm: VM, disk: BootDisk) -> None:
    name = f"Café {vm.random.randrange(1000, 10000)}"
    window = make_folder(open_disk(vm, disk), name)
    left, top, *_ = window.box
    window.move_to((left + 12, top + 12))
    window.close()
    expect(window).to_be_hidden()
    # The disk is a witness that owes nothing to macrig's reading of memory.
    assert name in vm.files.names()


@pytest.mark.macrig(name="launch")
def test_launch(vm: VM, disk: BootDisk) -> None:
    if not disk.editor:
        pytest.skip(f"{UNSUPPORTED}{LEFT_OUT}the disk has no SimpleText")
    app = vm.launch(disk.editor)
    vm.application("Finder").press_key("command-option-w")
    assert app.is_running
    assert app.quit(), f"{app.name} asked a question, although nothing was changed in it"
    assert not app.is_running


@pytest.mark.macrig(name="rewind-restart")
def test_rewind_and_restart(vm: VM, disk: BootDisk) -> None:
    kept, undone = (f"{word} {vm.random.randrange(1000, 10000)}" for word in ("Kept", "Undone"))
    finder = open_disk(vm, disk)
    outer = make_folder(finder, kept)
    point = vm.checkpoint()
    inner = make_folder(finder, undone)
    vm.rewind(point)
    expect(outer).to_be_visible()
    expect(inner).to_be_hidden()

    vm.restart()
    open_disk(vm, disk)
    assert vm.shut_down().names(f"{disk.name}:{kept}") == []
