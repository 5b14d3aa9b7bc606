"""Boots each profile that needs nothing more than this folder."""

import pytest

pytestmark = pytest.mark.macrig(cold=True)


@pytest.mark.macrig(image="added")
def test_a_disk_that_was_added_like_os91(vm):
    vm.serial.expect("desktop ready")


@pytest.mark.macrig(image="every-key")
def test_every_key(vm, now):
    vm.screen.wait_for("desktop.png", region=(0, 0, 320, 20))
    now.files.put("Result", "42")
    disks = vm.shut_down()
    assert disks.read("Macintosh HD:Result").data == b"42"
    assert disks.read("Macintosh HD:Installed").data == b"hello\n"


@pytest.mark.macrig(image="shipped/vm-images/reference.toml")
def test_the_shipped_reference(vm):
    vm.serial.expect("desktop ready")


@pytest.mark.macrig(image="shipped/vm-images/firmware.toml")
def test_the_shipped_firmware(vm):
    assert vm.firmware.run("1 .") == "1"


@pytest.mark.macrig(image="by-test")
def test_its_own_shutdown(vm):
    vm.serial.send("power-off\r")
