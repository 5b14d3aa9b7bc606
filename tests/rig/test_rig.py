"""Restarts: each life of a machine is gated, and is in the evidence."""

import json

import macrig
import pytest
from macrig.evidence.verify import validator, verify


def lives(user):
    receipt = json.loads((user.out / "vm/receipt.json").read_text())
    validator("receipt").validate(receipt)
    assert verify(user.out).verdict == "verified"
    return [(life["start"], life["ending"], life["cleanup"]["verdict"]) for life in receipt["lives"]]


def test_a_restart_keeps_the_disks_and_the_host_and_what_the_test_holds(user):
    with user.open_vm() as vm:
        now, serial, screen, first_pid = vm.now, vm.serial, vm.screen, vm.pid
        now.files.put("Before", "1")
        project, first_session = now.create_project("Hello", now.sample("hello")), now.guest_session()
        serial.expect("desktop ready")
        vm.restart()
        assert (vm.now, vm.pid != first_pid, now.guest_session() != first_session) == (now, True, True)
        assert serial.expect("desktop ready") and serial.text.count("desktop ready") == 1
        assert now.files.stat("Before") and screen.capture()
        project.stage().build()
    assert lives(user) == [("warm", "powered-off", "clean"), ("restart", "powered-off", "clean")]
    (restart,) = user.result.events("life")
    checked = {check["name"] for check in user.result.events("check") if check["t"] > restart["t"]}
    assert checked >= {"worker", "guest", "host", "access", "projects", "toolchain"}
    assert all("unmounted" in (user.out / "vm" / log).read_text() for log in ("serial.log", "serial-2.log"))


def test_a_dirty_disk_at_a_restart_fails_the_test_even_if_it_is_caught(user):
    with pytest.raises(macrig.GateError), user.open_vm(fault="dirty-shutdown", cold=True) as vm:
        for _ in range(2):
            with pytest.raises(macrig.GateError):
                vm.restart()
    assert lives(user) == [("cold", "powered-off", "dirty")]


def test_a_later_life_that_is_dirty_fails_the_test(user):
    with pytest.raises(macrig.RigError) as failure, user.open_vm() as vm:
        vm.restart()
        vm.qmp.execute("quit")
    assert "was not unmounted" in "".join(failure.value.__notes__)
    assert [life[2] for life in lives(user)] == ["clean", "dirty"]
    assert user.result.rung["cleanup"] == "dirty"


def test_a_life_that_was_never_gated_is_not_covered_by_an_earlier_one(user):
    with pytest.raises(KeyboardInterrupt), user.open_vm() as vm:
        vm.restart()
        raise KeyboardInterrupt
    assert user.result.rung["cleanup"] == "unknown"


def test_a_later_life_must_write_to_its_boot_disk_too(user):
    user.write("vm-images/steps.py", "def power_off(vm): vm.serial.send('power-off\\r')")
    steps = 'shutdown = { route = "function", function = "steps.py:power_off" }'
    at_prompt = 'machine.prom_env."auto-boot?" = "false"\ndisks = [{ builtin = "reference" }]'
    user.profile("idle", f"{steps}\n{at_prompt}", extends="firmware")
    with pytest.raises(macrig.GateError, match="never wrote"), user.open_vm("idle", cold=True) as vm:
        qemu = vm._machine().qemu  # vm.qmp refuses it.
        qemu.wait(qemu.human('qemu-io ide0-hd0 "write -P 0 8192 512"'))
        vm.restart()
    assert [life[2] for life in lives(user)] == ["clean", "unknown"]


def test_the_guest_restarts_itself_in_the_block(user):
    with user.open_vm("firmware") as vm:
        vm.firmware.run("variable forgotten")
        with vm.restarting():
            vm.firmware.run("reset-all")  # It never answers.
        with pytest.raises(macrig.GuestError, match="undefined word"):
            vm.firmware.run("forgotten")
    assert [life[:2] for life in lives(user)] == [("warm", "restarted-itself"), ("restart", "power-cut")]


@pytest.mark.parametrize("then", ["wait", "restarting", "nothing"])
def test_a_reset_at_any_other_time_is_the_guests_failure(user, then):
    user.profile("resets", 'shutdown.route = "test"', extends="firmware")
    with pytest.raises(macrig.GuestError, match=r"vm\.restarting") as failure, user.open_vm("resets") as vm:
        vm.serial.send("reset-all\r")
        if then == "wait":
            vm.serial.expect("never")
        elif then == "restarting":
            vm._machine().qemu.wait_for_exit(30)
            with vm.restarting():
                pass
    assert (failure.value.category, user.result.rung["restarts"]) == ("guest-reset", 0)


@pytest.mark.parametrize(("line", "words"), [("", "had not restarted"), ("power-off", "powered off instead")])
def test_a_guest_that_does_not_restart_in_the_block_fails(user, line, words):
    with (
        pytest.raises(macrig.GuestError, match=words),
        user.open_vm("firmware") as vm,
        vm.restarting(timeout=30 if line else 0.1),
    ):
        vm.serial.send(f"{line}\r")
    assert user.result.cause == ("shutdown", "no-restart")


def test_an_error_of_the_block_is_not_taken_for_the_restart(user):
    with pytest.raises(macrig.InputError), user.open_vm("firmware") as vm, vm.restarting():
        vm.serial.send("reset-all\r")
        vm.firmware.run("é")
