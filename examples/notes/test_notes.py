"""Tests of Notes, the sample application on the reference guest's disk. Run them with `pytest examples/notes`."""

import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import macrig
import pytest
from macrig import expect

pytestmark = pytest.mark.macrig(image="reference-plain")  # The reference guest, with nothing installed.


@pytest.fixture
def app(vm):
    return vm.launch("Applications:Notes")


@pytest.fixture
def port(tmp_path):
    """The port of a web server that has one note."""
    (tmp_path / "note").write_text("From the web")
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        yield server.server_port
        server.shutdown()


def test_it_shows_its_first_window(app):
    expect(app.window("Welcome")).to_be_visible()
    expect(app.window("Welcome").button("New Note")).to_be_enabled()


def test_a_note_is_saved(vm):
    app = vm.launch("Applications:Notes")
    app.menu("File", "New")
    expect(app.menu_item("Edit", "Undo")).to_be_disabled()
    app.window("untitled").field().fill("café")
    app.menu("File", "Save As…")
    app.window("Save").field().fill("Note")
    app.window("Save").button("Save").press()
    expect(app.window("Note")).to_be_visible()
    assert vm.files.get("Note").data == "café".encode("mac_roman")
    app.menu("File", "New")  # Reading a file left the machine as it was.
    expect(app.window("Note")).to_be_visible()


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


def test_a_preference_lasts(vm):
    app = vm.launch("Applications:Notes")
    app.menu("Edit", "Preferences…")
    app.window("Preferences").checkbox("Wrap").check()
    app.window("Preferences").button("OK").press()
    vm.restart()
    app = vm.launch("Applications:Notes")
    app.menu("Edit", "Preferences…")
    expect(app.window("Preferences").checkbox("Wrap")).to_be_checked()


def test_a_known_crash(vm):
    app = vm.launch("Applications:Notes")
    with pytest.raises(macrig.Crashed, match="type 11"):
        app.menu("Debug", "Crash")
        app.wait_for_exit()


def test_it_fetches_a_note(vm, app, port):
    address, guest_port = vm.network.expose(port)
    app.menu("File", "Fetch…")
    expect(app.window("Fetch")).to_be_visible()
    app.type(
        f"{address}\t{guest_port}"
    )  # `fill` reads a field back, which takes OCR in an Appearance control.
    app.window("Fetch").button("Fetch").press()
    expect(app.window("untitled").field()).to_have_text("From the web")


def test_its_window_looks_right(vm, app):
    vm.screen.wait_for("welcome.png", region=app.window("Welcome").box)
