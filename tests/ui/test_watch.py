"""The watch for crashes, on a scripted Mac that gives any mixture of the signs."""

from dataclasses import replace
from types import SimpleNamespace
from unittest.mock import Mock

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from macrig import Crashed, GuestError
from macrig.base.waiting import Deadline
from macrig.ui import launching
from macrig.ui.cleanup import Cleanup
from macrig.ui.intent import Intent
from macrig.ui.model import Element, WindowView
from macrig.ui.signs import NOTICE
from macrig.ui.watch import Watch
from support.scripted import ALERT, ScriptedMac, alert, menu, pause, window

pytestmark = pytest.mark.usefixtures("clock")

GERMAN = "Das Programm „{}“ wurde aufgrund des Fehlers {} beendet."
ALERTS = {"English": ALERT, "German": GERMAN, "wordless": "Oh.", "notice": None, "none": None}


class SeenMac(ScriptedMac):
    """It is its own `Signs`, and its back end counts as the one from outside."""

    def __init__(self, sets_code=False, says="none"):
        super().__init__()
        self.backend, self.code, self.notice = self, 40, None
        self._sets_code, self._says = sets_code, says
        self.scene = replace(self.desktop, signs=self)
        self.desktop = lambda *, patiently: self.read(None, 0)
        self.watch, self.intent = Watch(self.scene), Intent(self.scene)
        self.watch.begin()

    def run(self, name="Notes", *windows):
        process = self.start(name, *windows, menus=[menu("File", "Close", "Quit")])
        process.on["Quit"] = lambda: self.end(process)
        return process, launching.running(self.scene, name, None)

    def crash(self, process):
        self.end(process)
        self.code = 3 if self._sets_code else self.code
        if text := ALERTS[self._says]:
            self._unreported.append(alert(text.format(process.name, 3)))
        elif self._says == "notice":
            self.notice = WindowView("window", "", box=(400, 30, 600, 90), id=NOTICE)

    def finish(self):
        """End the test as a shutdown does, and return the categories of what fails it."""
        (cleanup := Cleanup(self.scene)).take_stock()
        cleanup.end_programs(Deadline(60))
        cleanup.choose_shut_down(Deadline(60))
        return [error.category for error in (*self.crashes, *cleanup.errors)]

    def system_error(self):
        return self.code

    def set_system_error(self, code):
        self.code = code

    def alert_on_screen(self):
        return self.notice

    def await_drawing(self):
        pass

    def text_on_screen(self, box):
        return ""

    def dismiss_on_screen(self, alert):
        self.notice = None

    def under_pointer(self, desktop, point):
        return None, None


def end_by(way, mac, process, app, end):
    if way in ("quit()", "cleanup"):
        process.on["quit"] = end
        if way == "quit()":
            app.quit()
    elif way == "menu":
        process.on["Quit"] = end
        app.menu("File", "Quit")
    else:
        if way == "key":
            mac.intent.before_key("command-q")
        end()
        if way == "wait_for_exit()":
            app.wait_for_exit()


LIVES = st.tuples(
    st.sampled_from(["quit()", "menu", "key", "wait_for_exit()", "cleanup", "unasked"]),
    st.booleans(),
    st.sampled_from(["nothing", "input", "rewind", "pause"]),
)


@settings(max_examples=300)
@given(st.booleans(), st.sampled_from(list(ALERTS)), st.lists(LIVES, min_size=1, max_size=3))
def test_a_test_fails_if_and_only_if_an_end_was_unasked_or_a_crash_left_a_sign(sets_code, says, lives):
    mac, is_bad = SeenMac(sets_code, says), False
    try:
        for number, (way, crashes, then) in enumerate(lives):
            process, app = mac.run(f"App {number}")
            is_bad |= way == "unasked" or (crashes and (sets_code or says != "none"))
            end_by(way, mac, process, app, lambda p=process, c=crashes: (mac.crash if c else mac.end)(p))
            if then == "input":
                mac.intent.before_typing()
            elif then == "rewind":
                mac.intent.require_alerts_seen(mac.watch.settle())
            elif then == "pause":
                pause(5)
    except GuestError as error:
        assert is_bad and error.category in ("crashed", "vanished", "unseen-alert")
    else:
        assert bool(mac.finish()) == is_bad


@pytest.mark.parametrize("signs", [(True, "none"), *((False, says) for says in ALERTS if says != "none")])
def test_each_sign_is_enough_alone_even_during_a_quit_and_twice(signs):
    mac = SeenMac(*signs)
    for _ in range(2):
        process, app = mac.run()
        process.on["quit"] = lambda p=process: mac.crash(p)
        with pytest.raises(Crashed, match="Notes crashed"):
            app.quit()
    assert mac.run()[1].quit() and mac.finish() == ["crashed", "crashed"]


def test_a_notice_that_mac_os_shows_through_the_error_code_is_no_crash():
    mac = SeenMac()
    mac.run()
    mac.code = 30  # "Please insert the disk".
    assert mac.finish() == []


def test_a_program_that_was_not_launched_by_name_is_accounted_for():
    mac = SeenMac()
    process = mac.start("Opened by Mouse")
    mac.intent.before_typing()
    mac.end(process)
    assert mac.finish() == ["vanished"]


def test_a_quit_that_was_cancelled_does_not_excuse_a_later_end():
    mac = SeenMac()
    process, app = mac.run()
    process.on["quit"] = lambda: process.windows.append(alert("Save?", "Save", "Cancel"))
    assert not app.quit()
    app.dialog().press("Cancel")
    mac.end(process)
    assert mac.finish() == ["vanished"]


@pytest.mark.parametrize("hide", ["typing", "key", "rewind"])
def test_an_alert_that_was_not_looked_at_is_raised_before_it_could_be_hidden(hide):
    mac = SeenMac()
    _, app = mac.run("Notes", alert("It could not be saved."))
    ways = {
        "typing": mac.intent.before_typing,
        "key": lambda: mac.intent.before_key("return"),
        "rewind": lambda: mac.intent.require_alerts_seen(mac.watch.settle()),
    }
    with pytest.raises(GuestError, match=r"Notes shows an alert.*It could not be saved"):
        ways[hide]()
    app.dialog()
    ways[hide]()
    assert mac.finish() == []


def test_a_second_alert_does_not_pass_for_the_one_that_was_looked_at():
    mac = SeenMac()
    process, app = mac.run("Notes", alert("Saving."))
    app.dialog()
    process.windows[:] = [alert("It could not be saved.")]
    assert mac.finish() == ["unseen-alert"]


@pytest.mark.parametrize("shown", [window("About", "OK"), window("", Element("field", ""), "OK")])
def test_a_titled_window_or_a_form_is_no_alert(shown):
    mac = SeenMac()
    mac.run("Notes", shown)
    assert mac.finish() == []


def test_a_late_alert_is_awaited_as_long_as_the_profile_says():
    mac = SeenMac()
    mac.scene.account.late_alert_seconds, late, read = 2, Deadline(1.5), mac.read

    def read_late(*arguments, **options):
        if late.expired and not mac.crashes:
            mac.finder.windows[:] = mac.finder.windows or [alert("Oh.")]
        return read(*arguments, **options)

    mac.read = read_late
    with pytest.raises(Crashed):
        mac.run()[1].quit()


def test_an_alert_that_cannot_be_read_counts_against_an_end_even_after_input():
    mac = SeenMac()
    assert mac.run()[1].quit()
    mac.intent.before_typing()
    mac.finder.windows[:] = [replace(alert("^0"), text_doubt="its text is a placeholder")]
    with pytest.raises(Crashed, match="Notes crashed"):
        mac.watch.look()


def test_a_program_that_has_just_quit_properly_is_not_blamed_for_the_next_ones_code():
    mac = SeenMac(sets_code=True)
    assert mac.run("Sound")[1].quit()
    process, app = mac.run("Faulty")
    process.on["quit"] = lambda: mac.crash(process)
    with pytest.raises(Crashed, match=r"^Faulty crashed"):
        app.quit()


def test_a_program_that_only_an_agent_has_listed_is_the_one_that_crashed():
    mac = SeenMac(sets_code=True, says="wordless")
    mac.start("Agent")
    mac.watch.look()
    through_agent = replace(mac.scene, backend=SimpleNamespace(read=mac.read, limits=mac.limits))
    through_agent.account.adopt("Notes", from_outside=False)
    mac.crash(mac.start("Notes"))
    with pytest.raises(Crashed, match=r"^Notes crashed.*Oh"):
        Watch(through_agent).look()


def test_an_alert_that_names_such_a_program_is_enough_while_the_agent_is_silent():
    mac = SeenMac()
    mac.scene.account.adopt("Notes", from_outside=False)
    mac.finder.windows.append(alert(GERMAN.format("Notes", 3)))
    with pytest.raises(Crashed, match=r"^Notes crashed with an error of type 3"):
        mac.watch.look()
    assert mac.finish() == ["crashed"]


def test_a_bomb_that_is_found_half_drawn_is_not_taken_for_an_alert():
    mac = SeenMac(says="notice")
    mac.crash(mac.run()[0])
    mac.await_drawing = lambda: setattr(
        mac, "alert_on_screen", Mock(side_effect=Crashed("Notes", 3, what="a bomb"))
    )
    with pytest.raises(Crashed, match="a bomb"):
        mac.watch.look(closely=True)
