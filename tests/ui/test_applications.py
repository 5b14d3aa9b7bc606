"""Launching and driving an application, and its crashes, on the reference guest."""

import re

import pytest
from macrig import ClassicFile, Crashed, GuestError, GuestTimeout, InputError, Refused, expect
from macrig.classic import macbinary
from macrig.evidence.events import read_events

NOTES = "Applications:Notes"


def program(body):
    return ClassicFile(f"\\ Test\n: main {body} ;".encode(), type="APPL", creator="TEST")


def test_an_application_is_launched_by_any_spelling(now, tmp_path):
    for spelling in (NOTES, "Macintosh HD:applications:notes", "notes"):
        app = now.launch(spelling)
        assert (app.name, app.window().title) == ("Notes", "Welcome")
        assert now.application("Notes").quit()
        assert not app.is_running
    (tmp_path / "build.bin").write_bytes(macbinary.encode("Café", program('s" Sent" alert')))
    app = now.launch(tmp_path / "build.bin")
    assert (app.name, app.dialog().text) == ("Café", "Sent")


def test_what_cannot_be_launched_is_named(now, tmp_path):
    now.files.put("Letter", "text")
    (tmp_path / "App.bin").touch()
    for path, words in [
        ("Applications:Note", "no file 'Applications:Note'. The nearest name is 'Notes'"),
        ("Applications", "is a folder. It holds"),
        ("Letter", "only an application"),
        ("Applications/Notes", "colons between its names"),
        ("Nothing", "launching 'Nothing' was refused"),
        ("Other Disk:Notes", "launching 'Other Disk:Notes' was refused"),
    ]:
        with pytest.raises(GuestError, match=words):
            now.launch(path)
    with pytest.raises(InputError, match="Give it as Path"):
        now.launch(str(tmp_path / "App.bin"))
    with pytest.raises(GuestTimeout, match=r"'Fnder' is not running.*nearest name is 'Finder'"):
        now.application("Fnder", timeout=0)


def test_an_act_brings_its_application_and_window_forward(vm, now):
    app = now.launch(NOTES)
    app.menu("File", "New")
    expect(app.window("untitled")).to_be_visible()
    now.command("front", target="Finder")
    box = app.window("Welcome").checkbox(re.compile("^Show this"))
    box.uncheck()
    box.uncheck()
    expect(box).not_to_be_checked()
    assert len(vm.wire.commands("ctlact")) == 1
    app.window("untitled").field().fill('one "two"\nthree')
    app.type("!")
    app.press_key("space")
    expect(app.window("untitled")).to_have_text('one "two"\nthree! ')
    app.window("untitled").close()
    app.window("").button("Don't Save").press()
    expect(app.window("untitled")).to_be_hidden()
    app.window("Welcome").close()
    expect(app.window("Welcome")).to_be_hidden(timeout=0)


def test_a_failure_says_what_was_wanted_and_what_was_there_with_a_screenshot(vm, now):
    app = now.launch(NOTES)
    with pytest.raises(GuestTimeout, match=r"'File' > 'Save' of Notes in 0.1 s: it is disabled") as failure:
        app.menu("File", "Save", timeout=0.1)
    assert str(vm.evidence) in failure.value.__notes__[0]
    with pytest.raises(AssertionError, match=r"window 'Wellcome'.*The nearest title is 'Welcome'"):
        expect(app.window("Wellcome")).to_be_visible(timeout=0.1)
    app.menu("Edit", "Preferences...")
    preferences = app.window("Preferences")
    preferences.radio("Unix").check()
    expect(preferences.radio("Mac")).not_to_be_checked()
    assert app.dialog().buttons == ["OK", "Cancel", "Wrap", "Mac", "Unix"]
    with pytest.raises(InputError, match="Check another"):
        preferences.radio("Unix").uncheck()
    with pytest.raises(GuestTimeout, match=r"'Preferences'.* is in front of it"):
        app.window("Welcome").button("New Note").press(timeout=1.5)
    with pytest.raises(GuestTimeout, match=r"asked to quit.*it shows window 'Preferences'"):
        app.quit(timeout=0.1)
    for mistake, words in [
        (lambda: app.menu("File", "Recent", "A"), "submenu"),
        (lambda: app.press_key("command-q"), "no modifiers"),
        (lambda: app.type("✓"), "MacRoman has no"),
        (lambda: preferences.field().fill("a" * 256), "at most 255"),
    ]:
        with pytest.raises(InputError, match=words):
            mistake()


def test_a_crash_has_its_type_and_screenshot_and_the_test_can_go_on(vm, now):
    app = now.launch(NOTES)
    app.menu("Debug", "Crash After Alert…")
    with pytest.raises(Crashed, match="Notes crashed with an error of type 2") as crash:
        app.dialog().press("OK")
    assert crash.value.screenshot in vm.evidence.iterdir()
    app = now.launch(NOTES)
    app.menu("Debug", "Crash on Quit")
    expect(app.menu_item("Debug", "Crash on Quit")).to_be_checked()
    with pytest.raises(Crashed, match="type 1"):
        app.quit()


@pytest.mark.parametrize("look", ["hidden", "exit", "quit"])
def test_a_crash_is_never_taken_for_an_ending(now, look):
    now.files.put("Faulty", program("5 throw"))
    app = now.launch("Faulty")
    assert not all(app.is_running for _ in now._session.tries(20))
    with pytest.raises(Crashed, match="Faulty crashed"):
        {"hidden": expect(app.window()).to_be_hidden, "exit": app.wait_for_exit, "quit": app.quit}[look]()


def test_an_application_that_vanishes_is_named(now):
    app = now.launch(NOTES)
    app.menu("Debug", "Vanish")
    for use in (lambda: app.menu("File", "New"), expect(app.window("Welcome")).to_be_visible, app.quit):
        with pytest.raises(GuestError, match="Notes vanished") as error:
            use()
        assert error.value.category == "vanished"


def test_a_crash_after_the_last_line_fails_the_test_and_leaves_a_clean_disk(user):
    result = user.tests("""
        def test_on_quit(now):
            now.launch("Applications:Notes").menu("Debug", "Crash on Quit")

        def test_unwatched(now):
            now.files.put("Late", macrig.ClassicFile(b"\\\\ Late\\n: main 200 pause 3 throw ;", type="APPL"))
            now.launch("Late")
    """).pytest()
    result.refused(1, "Notes crashed with an error of type 1", "Late crashed with an error of type 3")
    for rung in result.rungs.values():
        assert (rung["outcome"], rung["failure"]["category"], rung["cleanup"]) == (
            "failed",
            "crashed",
            "clean",
        )
        assert list((user.out / rung["folder"]).glob("*crash.png"))


@pytest.mark.macrig(fault="busy-lane")
def test_unsaved_work_open_dialogs_and_a_busy_lane_do_not_hold_up_the_shutdown(vm, now):
    app = now.launch(NOTES)
    for title in ("untitled", "untitled 2"):
        app.menu("File", "New")
        app.window(title).field().fill("unsaved")
    app.menu("Edit", "Preferences…")
    app.window("Preferences").checkbox("Wrap").check()
    disks = vm.shut_down()
    assert not disks.exists("Macintosh HD:System Folder:Preferences:Notes Prefs")
    pressed = [event["button"] for event in read_events(vm.evidence) if event["event"] == "dismissal"]
    assert pressed == ["Cancel", "Don\u2019t Save", "Don\u2019t Save"]


def test_what_the_test_did_not_launch_is_left_alone_and_named_if_it_crashes_or_holds_up_the_shutdown(user):
    user.profile("quick", "deadlines.shutdown = 3")
    result = user.tests("""
        def drive(now, *item):
            now.launch("Applications:Notes").menu(*item)
            now._session.launched.clear()

        def test_crash(now): drive(now, "Debug", "Crash on Quit")
        def test_alert(now): drive(now, "Apple", "About Notes…")
    """).pytest("--macrig-image=quick")
    result.refused(1, "Notes crashed with an error of type 1")
    assert "Notes" in result.rungs["test_alert"]["failure"]["message"]
    assert result.events("dismissal", "test_alert") == []


def test_a_command_gives_its_rows_or_the_guests_refusal(now):
    assert now.command("development")["Projects"] == "chosen"
    assert now.command("mirror")["extension"]["lifecycle"] == "active"
    with pytest.raises(Refused, match="dance was refused") as refusal:
        now.command("dance", steps=2)
    assert refusal.value.code == "unknown-command"
    with pytest.raises(Refused, match="unsendable"):
        now.command("launch", name="Notes")


def test_an_image_with_no_toolchain_runs_applications_and_says_why_it_has_no_projects(user):
    user.profile("plain", 'wire.toolchain = false\nmachine.prom_env.macrig-fault = "no-toolchain"')
    user.tests("""
        def test_it(now):
            assert now.launch("Applications:Notes").quit()
            for use in (lambda: now.sample("hello"), lambda: now.create_project("A", {"Main.c": ""})):
                with pytest.raises(macrig.InputError, match="wire.toolchain = false"):
                    use()
    """).pytest("--macrig-image=plain").passed()
    result = user.ladder("--image=plain", "--rung=simple", "--rung=preflight", "--out", user.out)
    assert result.outcomes == {"preflight": "passed", "simple": "unsupported"}
    checklist = user.macrig("image", "qualify", "plain").refused(0, "mirroring is allowed")
    assert "toolchain" not in checklist.out and "Compiler" not in checklist.out


def test_a_name_that_two_applications_have_is_an_error(now):
    assert now.launch("Notes").quit()
    now.files.make_folder("Old")
    now.files.put("Old:Notes", now.files.get(NOTES))
    with pytest.raises(GuestError, match="2 applications called 'Notes'") as error:
        now.launch("Notes")
    assert error.value.category == "ambiguous"
