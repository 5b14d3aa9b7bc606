# test_machine.py
import pytest


def test_the_desktop(vm):
    vm.serial.expect("desktop ready")
    vm.screen.wait_for("desktop.png", region=(0, 0, 320, 20))


@pytest.mark.macrig(image="firmware", attach="Shared")
def test_a_folder_is_a_cd(vm):
    assert "Read" in vm.firmware.run("dir cd:2,\\")


def test_a_file_reaches_the_disk(vm, now):
    now.files.put("Result", "42")
    disks = vm.shut_down()
    assert disks.read("Macintosh HD:Result").data == b"42"
