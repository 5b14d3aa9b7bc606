"""The Open Firmware prompt."""

import pytest
from macrig import GuestError, InputError
from macrig.evidence.events import read_events

firmware = pytest.mark.macrig(image="firmware")


def recorded(vm, kind):
    return [event for event in read_events(vm.evidence) if event["event"] == kind]


@firmware
def test_the_firmware_prompt(vm):
    assert vm.firmware.run("2 3 + .") == "5"
    assert vm.firmware.run(": twice  dup +") == ""
    assert vm.firmware.run(";  4 twice .") == "8"
    with pytest.raises(GuestError, match="undefined word"):
        vm.firmware.run("nonesuch")
    assert recorded(vm, "serial-input")[0]["text"] == "2 3 + .\r"


@firmware
def test_a_line_that_the_firmware_would_cut_is_refused(vm):
    assert vm.firmware.run("1" + " 1 +" * 18 + " drop") == ""
    with pytest.raises(InputError, match="Split it"):
        vm.firmware.run("1" + " 1 +" * 20 + " .")
