"""What format 2 added to a receipt: restarts, rewinds, prepared states and given builds. runs/signed is its run."""

import pytest


def prepare(vm):
    vm.firmware.run("1 .")


@pytest.mark.macrig(image="firmware", prepare=prepare)
def test_rewinds_and_restarts(vm):
    vm.rewind(vm.checkpoint())
    with vm.restarting():
        vm.serial.send("reset-all\r")


@pytest.mark.macrig(install={"test_short.py": "Installed"})
def test_drives_an_application(now):
    now.launch("Applications:Notes").quit()
