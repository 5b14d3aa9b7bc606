"""A mishap is never taken for a crash, and never hides one."""

import contextlib

import macrig
import pytest
from macrig import expect
from support.habits import with_habits

pytestmark = pytest.mark.long


def begin_to_save(vm):
    app = vm.launch("Applications:Notes")
    app.menu("File", "New")
    app.window("untitled").field().fill("text")
    app.menu("File", "Save As…")
    app.window("Save").field().fill("Note")
    return app


@pytest.mark.parametrize("habits", ["", "disk-stops-clock"])
def test_a_mac_that_waits_for_its_disk_is_not_frozen(user, habits):
    with user.open_vm(with_habits(user, habits)) as vm:
        app = begin_to_save(vm)
        point = vm.checkpoint()
        for goes_on in (True, False):
            with vm.disk.slow(1):
                app.window("Save").button("Save").press()
                with pytest.raises(macrig.GuestTimeout):
                    vm.serial.expect("never", timeout=6 if goes_on else 1)
                if not goes_on:
                    vm.cut_power()
            if goes_on:
                expect(app.window("Note")).to_be_visible()
            vm.rewind(point)


def test_a_launch_from_a_failing_disk_is_refused_and_is_no_crash(vm, now):
    with vm.disk.failing("read"):
        with pytest.raises(macrig.Refused):
            now.launch("Applications:Notes")
        with pytest.raises(macrig.Refused, match="could not be opened"):
            vm.launch("Applications:Notes")
    vm.application("Finder").dialog().press("OK")
    assert vm.launch("Applications:Notes").quit()


@pytest.mark.parametrize(
    ("habit", "cause", "discard"),
    [
        ("freeze", "frozen", "cut"),
        ("freeze", "frozen", "rewind"),
        ("macsbug", "debugger", "cut"),
        ("bomb", "bomb", "cut"),
        ("", "crashed", "cut"),
    ],
)
def test_a_mac_that_has_only_just_stopped_is_not_hidden(user, habit, cause, discard):
    with pytest.raises(macrig.Crashed), user.open_vm(with_habits(user, habit)) as vm:
        vm.launch("Applications:Notes").menu("Debug", "Crash on Quit")
        point = vm.checkpoint()
        with vm.disk.slow("1M"):
            vm.keyboard.press("command-q")
        vm.cut_power() if discard == "cut" else vm.rewind(point)
    assert (user.result.cause[1], user.result.events("power-cut")) == (cause, [])


def test_the_power_can_be_cut_after_a_bomb_that_was_expected(user):
    with user.open_vm(with_habits(user, "bomb")) as vm:
        app = vm.launch("Applications:Notes")
        with pytest.raises(macrig.Crashed):
            app.menu("Debug", "Crash")
            app.wait_for_exit()
        assert vm.cut_power().exists("Macintosh HD:Applications")
        vm.restart()
        assert vm.launch("Applications:Notes").quit()


def test_a_cut_does_not_excuse_a_bomb_whose_error_was_swallowed(user):
    with pytest.raises(macrig.MacrigError), user.open_vm(with_habits(user, "bomb")) as vm:
        app = vm.launch("Applications:Notes")
        with contextlib.suppress(Exception):
            app.menu("Debug", "Crash")
            app.wait_for_exit()
        vm.cut_power()
    assert (user.result.rung["outcome"], user.result.cause[1]) == ("failed", "bomb")
