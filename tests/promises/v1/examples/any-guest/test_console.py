import pytest


@pytest.mark.macrig(image="console")
def test_the_console_multiplies(vm):
    vm.keyboard.type("decimal 6 7 * .")
    vm.keyboard.press("return")
    vm.screen.wait_for("answer.png", region=(0, 58, 240, 80))


@pytest.mark.macrig(image="firmware")
def test_the_same_over_the_serial_port(vm):
    assert vm.firmware.run("decimal 6 7 * .") == "42"
