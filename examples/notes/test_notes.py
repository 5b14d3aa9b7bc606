"""Tests of Notes, the sample application on the reference guest's disk. Run them with `pytest examples/notes`."""

import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import macrig
import pytest
from macrig import ClassicFile, expect

HERE = Path(__file__).parent


@pytest.fixture
def app(now):
    return now.launch("Applications:Notes")


@pytest.fixture
def port(tmp_path):
    """Of a web server that has one note."""
    (tmp_path / "note").write_text("From the web")
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        yield server.server_port
        server.shutdown()


def test_it_shows_its_first_window(app):
    expect(app.window("Welcome")).to_be_visible()
    expect(app.window("Welcome").button("New Note")).to_be_enabled()


def test_it_opens_a_document(now, app):
    now.files.put("Shopping", "Eggs\nCrème fraîche")
    app.open("Shopping")
    expect(app.window("Shopping").field()).to_have_text("Eggs\nCrème fraîche")


def test_it_saves(now, app):
    app.menu("File", "New")
    app.window("untitled").field().fill("café")
    app.menu("File", "Save As…")
    app.window("Save").field().fill("Note")
    app.window("Save").button("Save").press()
    expect(app.window("Note")).to_be_visible()
    saved = now.files.get("Note")
    assert (saved.data, saved.type, saved.creator) == ("café".encode("mac_roman"), "TEXT", "NOTE")


def test_save_is_disabled_until_there_is_a_change(app):
    app.menu("File", "New")
    expect(app.menu_item("File", "Save")).to_be_disabled()
    app.type("a change")
    expect(app.menu_item("File", "Save")).to_be_enabled()


def test_quitting_asks_and_cancel_keeps_the_work(app):
    app.menu("File", "New")
    app.window("untitled").field().fill("Not saved yet")
    app.quit()
    expect(app.window("")).to_contain_text("Save changes")
    app.window("").button("Cancel").press()
    expect(app.window("untitled").field()).to_have_text("Not saved yet")


def test_a_preference_lasts_through_a_restart(vm, now, app):
    app.menu("Edit", "Preferences…")
    expect(app.window("Preferences").checkbox("Wrap")).not_to_be_checked()
    app.window("Preferences").checkbox("Wrap").check()
    app.window("Preferences").button("OK").press()
    vm.restart()
    app = now.launch("Applications:Notes")
    app.menu("Edit", "Preferences…")
    expect(app.window("Preferences").checkbox("Wrap")).to_be_checked()


def test_a_damaged_document_gives_an_alert(now, app):
    now.files.put("Damaged", b"\0\1\2")
    app.open("Damaged")
    expect(app.window("")).to_contain_text("is damaged")
    app.window("").button("OK").press()
    assert app.quit()


def test_a_crash_is_raised(app):
    with pytest.raises(macrig.Crashed) as crash:
        app.menu("Debug", "Crash")
        app.wait_for_exit()
    assert (crash.value.application, crash.value.error_type) == ("Notes", 11)


def test_it_fetches_a_note(vm, app, port):
    address, guest_port = vm.network.expose(port)
    app.menu("File", "Fetch…")
    app.window("Fetch").field("Address").fill(address)
    app.window("Fetch").field("Port").fill(str(guest_port))
    app.window("Fetch").button("Fetch").press()
    expect(app.window("untitled").field()).to_have_text("From the web")


def test_its_window_looks_right(vm, app):
    vm.screen.wait_for("welcome.png", region=app.window("Welcome").box)


def test_a_console_program(now):
    program = ClassicFile((HERE / "Sums.fth").read_bytes(), type="APPL", creator="SUMS")
    assert now.run(program) == "2 + 2 = 4 \nOK\n"
