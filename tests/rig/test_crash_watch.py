"""Crashes on each kind of Mac that the reference guest can be, through both back ends, as a user's pytest runs them."""

import re

import pytest
from macrig.machine.alert_frames import find_alert
from PIL import Image

LONG = pytest.mark.long
HEAD = """
    import threading
    from macrig import Crashed, expect

    NOTES = "Applications:Notes"

    @pytest.fixture
    def desktop(request, vm):
        return request.getfixturevalue("{back_end}")

    @pytest.fixture
    def app(desktop):
        return desktop.launch(NOTES)
"""
CRASHES = """
    def test_crash_last(app):
        app.menu("Debug", "Crash")

    def test_crash_then_return(vm, app):
        app.menu("Debug", "Crash After Alert…")
        try:
            app.dialog().press("OK")
        except macrig.GuestError:
            pass
        vm.keyboard.type("a line\\n")

    def test_crash_then_rewind(vm, app):
        app.menu("Debug", "Crash on Quit")
        point = vm.checkpoint()
        vm.keyboard.press("command-q")
        vm.rewind(point)
        app.menu("Debug", "Crash on Quit")

    def test_crash_in_quit(app):
        app.menu("Debug", "Crash on Quit")
        app.quit()

    def test_crash_in_a_quit_by_key(vm, app):
        app.menu("Debug", "Crash on Quit")
        vm.keyboard.press("command-q")

    def test_crash_after_the_test(app):
        app.menu("Debug", "Crash on Quit")

    def test_good_after_two_expected_crashes(desktop):
        for _ in range(2):
            app = desktop.launch(NOTES)
            with pytest.raises(Crashed, match="type 11") as crash:
                app.menu("Debug", "Crash")
                app.wait_for_exit()
            assert crash.value.application == "Notes" and crash.value.screenshot.is_file()
        assert desktop.launch(NOTES).quit()

    def test_good_left_running(app):
        app.menu("File", "New")
"""
# The habits of each Mac, and what its alert says to one back end or both.
MACS = {
    "usual": "",
    "no alert for a program that NOW launched": "launcher-told",
    "a modeless notice": "crash-notice",
    "an alert in German that stops NOW": "german,alert-stops-now",
    "only a late alert": "no-error-code,slow-alert",
    "only a notice": "no-error-code,crash-notice",
    "only an alert in German": "no-error-code,german,alert-stops-now",
}


def run(user, habits, back_end, tests, *arguments, profile=""):
    """Run `tests` on a plain disk through `vm`, or on a disk with NOW through `now`."""
    habits, base = (f"no-now,{habits}", "reference-plain") if back_end == "vm" else (habits, "reference")
    user.profile("mac", f'machine.prom_env.macrig-habits = "{habits.strip(",")}"\n{profile}', base)
    return user.tests(HEAD.format(back_end=back_end) + tests).pytest(
        "--macrig-image=mac", "--tb=short", *arguments
    )


def causes(result):
    return {name: (rung["failure"] or {}).get("category") for name, rung in result.rungs.items()}


def assert_only_the_good_pass(result, cause):
    wrong = {
        name: result.rungs[name]["failure"]
        for name, found in causes(result).items()
        if found != (None if "good" in name else cause)
    }
    assert result.rungs and not wrong, str(wrong)
    assert all((outcome == "passed") == ("good" in name) for name, outcome in result.outcomes.items())


@LONG
@pytest.mark.parametrize("back_end", ["vm", "now"])
@pytest.mark.parametrize("mac", MACS)
def test_no_crash_is_missed_on_any_mac(user, mac, back_end):
    result = run(user, MACS[mac], back_end, CRASHES, profile="deadlines.alert = 1" if "late" in mac else "")
    assert_only_the_good_pass(result, "crashed")
    for name, rung in result.rungs.items():
        assert "good" in name or rung["failure"]["message"].startswith("Notes crashed with an error of type")
        assert [event["ok"] for event in result.events("check", name) if not event["ok"]] == [], name


def test_a_crash_on_a_plain_disk_leads_the_failure_and_holds_what_is_known(user):
    tests = """
    def test_it(vm, app):
        app.menu("Debug", "Crash on Quit")
        vm.keyboard.press("command-q")
        vm.serial.expect("Finder shows an alert")
        vm.serial.expect("never", timeout=0.1)
    """
    result = run(user, "german", "vm", tests)
    failure = result.rung["failure"]
    assert (result.cause, result.rung["cleanup"]) == (("test", "crashed"), "clean")
    assert failure["message"].startswith("Notes crashed with an error of type 1 (a bus error")
    assert "aufgrund des Fehlers 1" in failure["message"]
    assert re.search(r'the last steps:[^:]*app.menu\("Debug", "Crash on Quit"\)', result.out)
    picture = Image.open(result.folder / result.rung["folder"] / failure["screenshot"])
    assert find_alert(picture.convert("RGB")).kind == "alert"


ENDS_AND_ALERTS = """
    def save_nowhere(app):
        app.menu("File", "New")
        app.menu("File", "Save As…")
        app.window("Save").field().fill("No Such Folder:x")
        app.window("Save").button("Save").press()

    def test_vanished_last(app):
        app.menu("Debug", "Vanish")

    def test_vanished_before_a_restart(vm, app):
        app.menu("Debug", "Vanish")
        vm.restart()

    def test_good_end_that_is_awaited(app):
        app.menu("Debug", "Vanish")
        app.wait_for_exit()

    def test_good_ends_by_menu_and_key(vm, desktop):
        desktop.launch(NOTES).menu("File", "Quit")
        expect(desktop.launch(NOTES).window("Welcome")).to_be_visible()
        vm.keyboard.press("command-q")

    def test_unseen_alert_last(app):
        save_nowhere(app)

    def test_unseen_alert_under_return(vm, app):
        save_nowhere(app)
        vm.serial.expect("shows an alert")
        vm.keyboard.press("return")

    def test_good_alert_that_is_read(app):
        save_nowhere(app)
        expect(app.window("").button("OK")).to_be_visible()

    def test_crashed_in_a_thread(app):
        def crash():
            app.menu("Debug", "Crash")
            app.wait_for_exit()

        (thread := threading.Thread(target=crash)).start()
        thread.join()

    def test_crashed_under_a_broad_raises(app):
        with pytest.raises(macrig.MacrigError):
            app.menu("Debug", "Crash")
            app.wait_for_exit()
"""


@LONG
@pytest.mark.parametrize("back_end", ["vm", "now"])
def test_ends_and_alerts_are_accounted_for(user, back_end):
    result = run(user, "", back_end, ENDS_AND_ALERTS)
    named = {"vanished": "vanished", "good": None, "unseen": "unseen-alert", "crashed": "crashed"}
    assert causes(result) == {name: named[name.split("_")[1]] for name in result.rungs}, result.text


def test_an_alert_that_was_never_looked_at_fails_the_test_with_its_text(user):
    result = run(user, "", "vm", ENDS_AND_ALERTS, "-k", "unseen_alert_last")
    assert (result.cause[1], result.rung["cleanup"]) == ("unseen-alert", "clean")
    assert "could not be saved" in result.rung["failure"]["message"]


HALTS = """
    def test_halt_in_a_wait(app):
        app.menu("Debug", "Crash")
        app.wait_for_exit()

    def test_halt_last(vm, app):
        app.menu("Debug", "Crash on Quit")
        vm.keyboard.press("command-q")

    def test_good_halt_that_is_expected_and_rewound(vm, app):
        point = vm.checkpoint()
        with pytest.raises(Crashed):
            app.menu("Debug", "Crash")
            app.wait_for_exit()
        vm.rewind(point)
        assert app.quit()
"""


@pytest.mark.parametrize(("habit", "cause"), [("bomb", "bomb"), pytest.param("freeze", "frozen", marks=LONG)])
def test_a_halt_ends_a_wait_that_knows_nothing_of_the_desktop(user, habit, cause):
    tests = """
    def test_it(vm, app):
        app.menu("Debug", "Crash on Quit")
        vm.keyboard.press("command-q")
        vm.serial.expect("never", timeout=30)
    """
    result = run(user, habit, "vm", tests)
    assert result.cause == ("test", cause) and "no 'never' on" not in result.out


@LONG
@pytest.mark.parametrize("back_end", ["vm", "now"])
@pytest.mark.parametrize(
    ("habit", "cause"),
    [("bomb", "bomb"), ("macsbug", "debugger"), ("freeze", "frozen")],
)
def test_a_mac_that_has_stopped_fails_under_its_own_name_before_any_deadline(user, habit, cause, back_end):
    """With these deadlines, a test that waited one out would outlast the time that it is given."""
    deadlines = "deadlines.scene = 900\ndeadlines.shutdown = 900"
    assert_only_the_good_pass(run(user, habit, back_end, HALTS, profile=deadlines), cause)


@LONG
def test_a_file_called_macsbug_is_no_debugger(user):
    tests = """
    def test_good(app):
        app.menu("File", "New")
        app.menu("File", "Save As…")
        app.window("Save").field().fill("MacsBug")
        app.window("Save").button("Save").press()
        app.window("MacsBug").field().fill("MacsBug 6.6.3: Sorry, a system error occurred. It has unexpectedly quit.")
    """
    assert_only_the_good_pass(run(user, "", "vm", tests), None)


@LONG
def test_an_alert_that_stops_now_is_read_and_cleared_from_outside(user):
    tests = """
    def test_it(vm, now):
        assert now.files.stat(NOTES)
        vm.application("Finder").press_key("command-option-w")
        for key in ("command-shift-up", "command-o", "s", "command-o"):
            vm.keyboard.press(key)
            vm.screen.wait_until_still(0.3)
        vm.keyboard.type("Mac OS ROM")
        vm.keyboard.press("command-o")
        vm.serial.expect("Finder shows an alert")
        now.files.stat(NOTES)
    """
    result = run(user, "german,alert-stops-now", "now", tests)
    assert (result.cause, result.rung["cleanup"]) == (("test", "unseen-alert"), "clean"), result.text
    assert re.search("kept NOW from answering.*Mac OS ROM", result.rung["failure"]["message"])


@LONG
def test_a_disk_whose_memory_cannot_be_read_is_watched_by_its_screen(user):
    tests = """
    @pytest.fixture
    def notes(vm):
        for name in ("Macintosh HD", "Applications", "Notes"):
            vm.mouse.double_click(vm.screen.wait_for_text(name))
        vm.screen.wait_for_text("New Note")

    def test_crash_then_return(vm, notes):
        vm.menu("Debug", "Crash")
        vm.serial.expect("Finder shows an alert")
        vm.keyboard.press("return")

    def test_good(vm, notes):
        vm.menu("File", "Quit")
    """
    assert_only_the_good_pass(run(user, "opaque-memory", "vm", tests), "crashed")


@LONG
def test_a_reset_on_a_plain_disk_is_called_one(user):
    result = run(
        user, "", "vm", '\n    def test_it(vm):\n        vm.application("Finder").menu("Special", "Restart")'
    )
    assert result.cause[1] == "guest-reset" and "status 0" not in result.text, result.text
