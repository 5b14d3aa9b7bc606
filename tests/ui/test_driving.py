"""Launching, locators, dialogs and crashes, on a scripted back end."""

import re
from dataclasses import replace

import pytest
from macrig import ClassicFile, Crashed, GuestError, GuestTimeout, InputError, Refused, expect
from macrig.ui.backend import Limits
from macrig.ui.inspection import locator_lines
from macrig.ui.model import Element
from macrig.ui.watch import Watch
from support.scripted import alert, menu, window

WRAP = Element("check box", "Wrap", checked=True)
UNIX = Element("radio button", "Unix", checked=True)
FIELD = Element("field", "")


@pytest.fixture
def notes(mac):
    welcome = window("Welcome", "New Note", WRAP, is_dialog=False)
    return mac.start(
        "Notes", welcome, menus=[menu("File", "New", Element("menu item", "Save", enabled=False))]
    )


@pytest.fixture
def app(mac, notes):
    return mac.application("Notes")


def install(mac, path, action):
    mac.files.update({path.partition(":")[0]: None, path: ClassicFile(b"", type="APPL")})
    mac.installed[f"Disk:{path}"] = action


def test_what_cannot_be_launched_is_named(mac, tmp_path):
    install(mac, "Applications:Notes", None)
    mac.files["Letter"] = ClassicFile(b"", type="TEXT")
    for path, words in [
        ("Applications:Note", "no file 'Applications:Note'. The nearest name is 'Notes'"),
        ("Applications", "is a folder. It holds"),
        ("Letter", "only an application"),
        (":Applications/Notes", "colons between its names"),
    ]:
        with pytest.raises(GuestError, match=words):
            mac.launch(path)
    (tmp_path / "App.bin").touch()
    with pytest.raises(InputError, match="Give it as Path"):
        mac.launch(str(tmp_path / "App.bin"))
    with pytest.raises(GuestTimeout, match=r"'Fnder' is not running.*nearest name is 'Finder'"):
        mac.application("Fnder", timeout=0)


def test_the_finder_and_the_back_ends_own_programs_are_never_ended(mac, app):
    mac.limits = Limits(own_programs=("Agent",))
    mac.start("Agent")
    assert mac.application("Agent").is_running and mac.application("Finder").is_running
    assert mac.desktop.account.launched == {"Notes"}


def test_an_act_brings_its_application_and_window_forward_and_is_sent_once(mac, notes, app):
    notes.windows.insert(0, window("untitled", is_dialog=False))
    mac.start("Other")
    box = app.window("Welcome").checkbox(re.compile("^Wr"))
    box.uncheck()
    box.uncheck()
    expect(box).not_to_be_checked()
    assert [verb for _, verb, _ in mac.done] == ["activate", "select", "toggle"]
    assert mac.receipts[0] == ("uncheck", {"application": "Notes", "locator": str(box._query)})


def test_an_act_is_planned_again_only_if_nothing_was_done(mac, notes, app):
    mac.hiccups = ["busy", "busy"]
    app.menu("File", "New")
    assert mac.acts("choose") == ["New"]

    def refuse():
        raise Refused("choosing", "lost", "no answer came")

    notes.on["New"] = refuse
    with pytest.raises(Refused, match="no answer came") as refusal:
        app.menu("File", "New")
    assert mac.acts("choose") == ["New", "New"]
    assert "Notes shows window 'Welcome'" in refusal.value.__notes__[0]


def test_a_field_is_focused_filled_and_read_back(mac, notes, app):
    notes.windows.insert(0, window("Save", replace(FIELD, focused=True), FIELD))
    app.window("Save").field().nth(1).fill("one\ntwo")
    assert mac.acts("key", "fill") == ["tab", "one\rtwo"]
    notes.on["fill"] = lambda: None
    with pytest.raises(GuestTimeout, match="was filled with 'three', and holds 'one"):
        app.window("Save").field().nth(1).fill("three")


def test_a_failure_says_what_was_wanted_and_what_was_there(mac, notes, app):
    with pytest.raises(GuestTimeout, match=r"'File' > 'Save' of Notes in 30 s: it is disabled"):
        app.menu("File", "Save")
    assert mac.screenshots == ["not-ready"]
    with pytest.raises(AssertionError, match=r"window 'Wellcome'.*The nearest title is 'Welcome'"):
        expect(app.window("Wellcome")).to_be_visible()
    notes.windows.insert(0, window("Preferences", "OK", UNIX))
    with pytest.raises(InputError, match="Check another"):
        app.window("Preferences").radio("Unix").uncheck()
    with pytest.raises(GuestTimeout, match=r"'Preferences'.* is in front of it"):
        app.window("Welcome").button("New Note").press()
    with pytest.raises(GuestTimeout, match=r"asked to quit.*it shows window 'Preferences'"):
        app.quit()
    with pytest.raises(GuestTimeout, match="Notes is still running after 2 s"):
        app.wait_for_exit(timeout=2)


def test_keys_have_one_set_of_names_and_the_limits_are_the_back_ends(mac, app):
    for key in ("Escape", "f5", "Command-Q"):
        app.press_key(key)
    mac.limits = Limits(no_modifiers="it has no fingers", longest_typing=2)
    app.type("abc")
    assert mac.acts("key", "type") == ["escape", "f5", "command-q", "ab", "c"]
    for mistake, words in [
        (lambda: app.press_key("command-q"), "it has no fingers"),
        (lambda: app.press_key("shift"), "it has no fingers"),
        (lambda: app.press_key("escap"), "there is no key 'escap'.*escape"),
        (lambda: app.type("✓"), "MacRoman has no"),
    ]:
        with pytest.raises(InputError, match=words):
            mistake()


def test_what_could_not_be_read_is_never_absent(mac, notes, app):
    notes.unread = "its heap is moving"
    with pytest.raises(AssertionError, match="its heap is moving"):
        expect(app.window("Error")).to_be_hidden()
    mac.hiccups = ["unread"] * 10_000
    for use in (lambda: app.is_running, app.wait_for_exit, expect(app.window()).to_be_hidden):
        with pytest.raises(
            GuestTimeout, match="running programs could not be read in 30 s: the guest is busy"
        ):
            use()


def test_a_dialog_survives_an_unrelated_change_but_never_stands_for_a_later_one(mac, notes, app):
    notes.windows[:0] = alert("First"), alert("Second")
    first = app.dialog()
    assert (first.text, first.buttons, first.act_arguments("OK")) == ("First", ["OK"], {"item": 2})
    with pytest.raises(GuestError, match=r"no enabled button 'Yes'\. It has: 'OK'"):
        first.press("Yes")
    mac.hiccups = ["busy"]
    first.press("OK")
    assert mac.receipts[-1] == ("press", {"application": "Notes", "button": "OK"})
    with pytest.raises(Refused, match="that has gone"):
        first.press("OK")
    assert (app.dialog().text, mac.acts("answer")) == ("Second", ["OK"])
    notes.on["OK"] = lambda: None
    with pytest.raises(GuestTimeout, match="dialog is unchanged"):
        app.dialog().press("OK")


def test_quit_says_whether_the_program_asked_a_question(mac, notes, app):
    notes.on["quit"] = lambda: notes.windows.insert(0, alert("Save?"))
    assert app.quit() is False
    del notes.on["quit"], notes.windows[0]
    assert app.quit() is True
    assert not app.is_running


@pytest.mark.parametrize("look", ["hidden", "exit", "quit", "application"])
def test_a_crash_is_never_taken_for_an_ending(mac, notes, app, look):
    mac.start("Other")
    mac.end(notes, 5)
    looks = {"hidden": expect(app.window()).to_be_hidden, "exit": app.wait_for_exit, "quit": app.quit}
    with pytest.raises(Crashed, match="Notes crashed with an error of type 5") as crash:
        looks.get(look, lambda: mac.application("Notes"))()
    assert mac.crashes == [crash.value]
    assert mac.finder.windows == [], "the alert was not dismissed, so the test cannot go on"


def test_an_application_that_vanishes_is_named(mac, notes, app):
    mac.end(notes)
    with pytest.raises(Crashed, match="Notes vanished while the test waited to choose") as crash:
        app.menu("File", "New")
    assert (crash.value.category, mac.crashes) == ("vanished", [crash.value])
    for use in (lambda: app.menu("File", "New"), expect(app.window("Welcome")).to_be_visible, app.quit):
        with pytest.raises(GuestError, match="Notes had already ended") as error:
            use()
        assert error.value.category == "not-running"


def test_an_unnoticed_crash_is_raised_once_and_the_front_application_stays(mac, notes, app):
    mac.end(notes, 5)
    with pytest.raises(Crashed, match="Notes crashed"):
        Watch(mac.desktop).settle()
    other = mac.start("Other")
    Watch(mac.desktop).settle()
    assert mac.processes[0] is other


@pytest.fixture
def twins(mac):
    for folder in ("Old", "New"):
        install(
            mac, f"{folder}:Notes", lambda title=folder: mac.start("Notes", window(title, is_dialog=False))
        )
    return mac.launch("Old:Notes"), mac.launch("New:Notes")


def test_two_programs_of_one_name_are_driven_apart(mac, twins):
    old, new = twins
    assert [app.window().title for app in (old, new, old)] == ["Old", "New", "Old"]
    assert new.quit()
    assert (old.is_running, new.is_running) == (True, False)


def test_a_namesake_does_not_stand_in_for_a_program_that_crashed_unread(mac, twins):
    old, new = twins
    mac.end(mac.processes[1], 3)
    assert (old.is_running, new.is_running) == (False, True)
    with pytest.raises(Crashed, match="type 3"):
        Watch(mac.desktop).settle()


def test_a_launch_that_adds_no_process_is_the_same_file_or_has_ended(mac):
    install(mac, "Old:Notes", lambda: len(mac.processes) == 1 and mac.start("Notes"))
    install(mac, "Brief:Notes", lambda: None)
    running = [mac.launch(path).is_running for path in ("Old:Notes", "Old:Notes", "Brief:Notes")]
    assert running == [True, True, False]


def test_namesakes_that_cannot_be_told_apart_are_an_error(mac, notes, app):
    mac.start("Notes").serial = notes.serial = None
    with pytest.raises(GuestError, match="2 programs called 'Notes'"):
        app.menu("File", "New")


def test_each_listed_locator_pastes_into_a_test_and_finds_one_thing(mac, notes):
    notes.windows.insert(0, window("Fetch", FIELD, FIELD, "Cancel"))
    lines = locator_lines(mac.read(None, 0), "mac")
    assert lines[0] == "mac.application('Notes').window('Fetch')"
    assert {f"{lines[0]}.field().nth(1)", f"{lines[0]}.button('Cancel')"} < set(lines)
    for line in lines:
        expect(eval(line, {"mac": mac})).to_be_visible()
