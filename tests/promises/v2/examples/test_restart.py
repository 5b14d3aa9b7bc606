# test_restart.py
import pytest


def test_a_file_lasts(vm, now):
    now.files.put("Setting", "on")
    vm.restart()
    assert now.files.stat("Setting")


@pytest.mark.macrig(image="firmware")
def test_the_guest_restarts_itself(vm):
    with vm.restarting():
        vm.serial.send("reset-all\r")
    assert vm.firmware.run("2 3 + .") == "5"
