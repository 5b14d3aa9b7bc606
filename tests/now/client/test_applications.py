"""What is particular to NOW in launching and driving an application, on the reference guest."""

import pytest
from macrig import ClassicFile, GuestError, InputError, Refused
from macrig.classic import macbinary
from macrig.evidence.events import read_events

NOTES = "Applications:Notes"


def program(body):
    return ClassicFile(f"\\ Test\n: main {body} ;".encode(), type="APPL", creator="TEST")


def test_now_finds_a_program_by_any_spelling_and_says_what_it_cannot_do(now, tmp_path):
    for spelling in ("Macintosh HD:applications:notes", "notes"):
        app = now.launch(spelling)
        assert (app.name, app.window().title) == ("Notes", "Welcome")
        assert now.application("Notes").quit()
    for path in ("Nothing", "Other Disk:Notes"):
        with pytest.raises(GuestError, match=f"launching '{path}' was refused"):
            now.launch(path)
    (tmp_path / "build.bin").write_bytes(macbinary.encode("Café", program('s" Sent" alert')))
    app = now.launch(tmp_path / "build.bin")
    assert (app.name, app.dialog().text) == ("Café", "Sent")
    for mistake, words in [
        (lambda: app.menu("File", "Recent", "A"), "submenu"),
        (lambda: app.press_key("command-q"), "no modifiers"),
        (lambda: app.window().field().fill("a" * 256), "at most 255"),
    ]:
        with pytest.raises(InputError, match=words):
            mistake()


@pytest.mark.long
def test_a_crash_after_the_last_line_fails_the_test_and_leaves_a_clean_disk(user):
    result = user.tests("""
        def test_on_quit(now):
            now.launch("Applications:Notes").menu("Debug", "Crash on Quit")

        def test_unwatched(now):
            now.files.put("Late", macrig.ClassicFile(b"\\\\ Late\\n: main 200 pause 3 throw ;", type="APPL"))
            now.launch("Late")
    """).pytest()
    result.refused(1, "Notes crashed with an error of type 1")
    for rung in result.rungs.values():
        assert (rung["outcome"], rung["failure"]["category"], rung["cleanup"]) == (
            "failed",
            "crashed",
            "clean",
        )
        assert list((user.out / rung["folder"]).glob("*crash.png"))


@pytest.mark.macrig(fault="busy-lane")
@pytest.mark.long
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


@pytest.mark.long
def test_the_alert_of_a_program_that_the_test_did_not_launch_is_named(user):
    result = user.tests("""
        def test_alert(now):
            now.launch("Applications:Notes").menu("Apple", "About Notes…")
            now._session.context.account.start()
    """).pytest()
    result.refused(1, "Notes shows an alert", "the sample application")


def test_a_command_gives_its_rows_or_the_guests_refusal(now):
    assert now.command("development")["Projects"] == "chosen"
    assert now.command("mirror")["extension"]["lifecycle"] == "active"
    with pytest.raises(Refused, match="dance was refused") as refusal:
        now.command("dance", steps=2)
    assert refusal.value.code == "unknown-command"
    with pytest.raises(Refused, match="unsendable"):
        now.command("launch", name="Notes")


@pytest.mark.long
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
