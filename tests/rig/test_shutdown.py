"""Asking the guest to power off."""


def test_an_ignored_power_button_ends_in_a_stop_that_is_recorded_as_forced(user):
    user.write("vm-images/button.py", "def press(vm): vm.qmp.execute('system_powerdown')")
    route = 'shutdown = { route = "function", function = "button.py:press" }\ndeadlines.shutdown = 0.2'
    user.profile("button", route, extends="firmware")
    result = user.tests("def test_it(vm): pass").pytest("--macrig-image=button", "--macrig-cold").refused(1)
    assert result.cause == ("shutdown", "no-power-off")
    assert [(event["powered_off"], event["forced"]) for event in result.events("release")] == [(False, True)]


def test_a_function_that_is_only_inherited_is_not_called(user):
    user.write("vm-images/steps.py", "def power_off(vm): raise AssertionError('it was called')")
    user.profile(
        "by-step", 'shutdown = { route = "function", function = "steps.py:power_off" }', extends="firmware"
    )
    user.profile("by-test", 'shutdown.route = "test"', extends="by-step")
    with user.open_vm("by-test") as vm:
        vm.serial.send("power-off\r")
    assert user.result.events("release")[0]["powered_off"]


def test_input_that_qemu_refuses_because_the_guest_is_powering_off_is_no_failure(user):
    user.write(
        "vm-images/steps.py",
        """
        import macrig

        def off(vm):
            vm.serial.send("300 ms power-off\\r")
            raise macrig.RigError("QEMU refused input-send-event: VM not running", category="qmp-refused")
        """,
    )
    user.profile("off", 'shutdown = { route = "function", function = "steps.py:off" }', extends="firmware")
    user.tests("def test_it(vm): pass").pytest("--macrig-image=off", "--macrig-cold").passed()
