"""Crashes on each kind of Mac that the reference guest can be, through both back ends, as a user's pytest runs them."""

import pytest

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
    result = run(user, MACS[mac], back_end, CRASHES)
    assert_only_the_good_pass(result, "crashed")
    for name, rung in result.rungs.items():
        assert "good" in name or rung["failure"]["message"].startswith("Notes crashed with an error of type")
        assert [event["ok"] for event in result.events("check", name) if not event["ok"]] == [], name
