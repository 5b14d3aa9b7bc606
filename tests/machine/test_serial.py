"""The serial port."""

import pytest
from macrig import GuestTimeout

firmware = pytest.mark.macrig(image="firmware")


@firmware
def test_output_that_nobody_reads_does_not_freeze_qemu(vm):
    vm.serial.send(': spam  400 0 do  ." 0123456789"  loop  ." done" ;  spam\r')
    while vm.serial.text.count("0123456789") < 0x400:
        assert vm.qmp.execute("query-status")["running"]
    vm.serial.expect("9done")


@firmware
def test_a_timeout_names_the_pattern_and_expect_moves_on(vm):
    assert vm.serial.expect(r"Memory: (\d+)M")[1] == "512"
    with pytest.raises(GuestTimeout, match="no 'Memory' on the serial port"):
        vm.serial.expect("Memory", timeout=0.1)
