"""The sample application, in QEMU."""

import pytest
from macrig import ClassicFile
from support.bare_guest import SERVER, refused
from support.guest_desk import Application

PREFERENCES = "System Folder:Preferences:Notes Prefs"


@pytest.fixture
def host(booted):
    return booted[1]


@pytest.fixture
def notes(host):
    """Launched afresh. It must not be left under a dialog."""
    notes = Application.launch(host, "Notes")
    notes.window("Welcome")
    yield notes
    if "Notes" in host.processes():
        notes.choose("Debug", "Vanish")
        notes.wait_for_exit()


def text(data):
    return ClassicFile(data, b"", "TEXT", "NOTE")


def write(notes, words):
    notes.choose("File", "New")
    notes.fill("untitled", words)


def save_as(notes, name):
    notes.choose("File", "Save As…")
    notes.fill("Save", name)
    notes.dismiss("Save", "Save")


def test_a_note_is_typed_saved_and_opened_again(host, notes):
    assert not notes.enabled("File", "Save As…")
    notes.choose("File", "New")
    host.until(lambda: notes.enabled("File", "Save As…"))
    assert not notes.enabled("File", "Save")
    notes.type("café\rau lait")
    notes.choose("File", "Save")
    notes.window("Save")
    notes.type("\b")
    host.until(lambda: not notes.item("Save", "Save")["enabled"])
    notes.type("Menu\r")
    notes.window("Menu")
    assert host.get("Menu") == text("café\rau lait".encode("mac_roman"))
    host.until(lambda: not notes.enabled("File", "Save"))
    notes.type("!")
    notes.choose("File", "Save")
    host.until(lambda: host.get("Menu").data.endswith(b"lait!"))

    notes.choose("File", "Close")
    notes.window("Welcome")
    notes.choose("File", "Open…")
    notes.fill("Open", "Menu")
    notes.press("Open", "Open")
    assert notes.text("Menu") == "café\rau lait!"


def test_saving_over_another_file_asks_and_a_failure_is_told(host, notes):
    host.put("Taken", text(b"old"))
    write(notes, "new")
    for answer, kept in [("Cancel", b"old"), ("Replace", b"new")]:
        save_as(notes, "Taken")
        assert notes.message() == "Replace the existing “Taken”?"
        notes.dismiss("", answer)
        assert host.get("Taken").data == kept
    save_as(notes, "Nowhere:Lost")
    assert notes.message() == "The document “Lost” could not be saved."
    notes.dismiss("", "OK")
    assert notes.titles() == ["Taken", "Welcome"]


def test_a_document_is_opened_once_and_no_more_than_four_are_open(host, notes):
    host.put("Letters:Dear Ann", ClassicFile(b"x" * 3999 + b"\n", b"", "TEXT", "ttxt"))
    notes.open("Letters:Dear Ann")
    rows = host.command("textget", element=notes.text_reference("Dear Ann"))
    assert (rows["Length"], rows["Text"], rows["Truncated"]) == ("4000", "x" * 255, "yes")
    for title in ("untitled", "untitled 2", "untitled 3"):
        notes.choose("File", "New")
        notes.window(title)
    notes.open("Letters:Dear Ann")
    notes.window("Dear Ann")
    notes.choose("File", "New")
    assert notes.message() == "Only four notes can be open at once."
    notes.dismiss("", "OK")


def test_a_document_that_cannot_be_opened_gives_an_alert(host, notes):
    for file, problem in [
        (text(b"a\0b"), "is damaged and cannot be opened"),
        (ClassicFile(b"plain", b"", "PICT", "NOTE"), "is damaged and cannot be opened"),
        (text(b"x" * 4001), "is too long"),
        (text(b"x" * 100_000), "is too long"),
    ]:
        host.put("Bad", file, overwrite=True)
        notes.open("Bad")
        assert notes.message() == f"The document “Bad” {problem}."
        notes.dismiss("", "OK")
    notes.choose("File", "Open…")
    notes.fill("Open", "Missing")
    notes.press("Open", "Open")
    assert notes.message() == "The document “Missing” could not be found."
    notes.dismiss("", "OK")
    assert notes.titles() == ["Welcome"]


def test_quitting_with_unsaved_changes_asks(host, notes):
    write(notes, "work")
    with refused("quit-declined"):
        host.command("quit", target="--wait 1 Notes")
    assert notes.message() == "Save changes to “untitled” before closing?"
    notes.dismiss("", "Cancel")
    assert notes.text("untitled") == "work"
    host.command("winact", window=notes.window("untitled")["ref"], action="close")
    notes.press("", "Save")
    notes.dismiss("Save", "Cancel")
    notes.choose("File", "Quit")
    notes.press("", "Don\u2019t Save")
    notes.wait_for_exit()


def test_preferences_are_kept_on_the_disk(host, notes):
    def edit(*titles):
        """What was on, before these were pressed."""
        notes.choose("Edit", "Preferences…")
        items = notes.window("Preferences")["dialogItems"]
        for title in titles[:-1]:
            notes.press("Preferences", title)
        notes.dismiss("Preferences", titles[-1])
        return [item["title"] for item in items if item["semantic"].get("state") == "on"]

    assert edit("Wrap", "Cancel") == edit("Wrap", "Unix", "Defaults", "OK") == ["Mac"]
    show_at_launch, _ = notes.window("Welcome")["controls"]
    assert host.command("ctlact", element=show_at_launch["ref"], part=11)["Re-read value"] == "0"
    assert host.command("quit", target="Notes")["Outcome"] == "gone"

    notes = Application.launch(host, "Notes")
    assert (edit("Cancel"), notes.titles()) == (["Wrap", "Unix"], [])
    write(notes, "one\rtwo")
    save_as(notes, "Unix")
    assert host.get("Unix").data == b"one\ntwo"
    host.ask("file.trash", path=PREFERENCES)
    host.command("quit", target="Notes")


@pytest.mark.parametrize(
    ("reply", "note"),
    [
        (b"HTTP/1.0 200 OK\r\nServer: test\r\n\r\nhigh\ntide", "high\rtide"),
        (b"HTTP/1.0 404 Not Found\r\n\r\nno", None),
        (b"HTTP/1.0 200 OK\r\n\r\n" + b"x" * 20_000, None),
        (b"", None),
    ],
    ids=["found", "missing", "long", "silent"],
)
def test_a_note_is_fetched(booted, notes, reply, note):
    notes.choose("File", "Fetch…")
    notes.window("Fetch")
    notes.type("{}\t{}\r".format(*SERVER))
    with booted[0].accept() as client:
        assert client.recv(100) == b"GET /note HTTP/1.0\r\n\r\n"
        client.sendall(reply)
    if note:
        assert notes.text("untitled") == note
    else:
        assert notes.message() == "The note could not be fetched."
        notes.dismiss("", "OK")


@pytest.mark.parametrize(("item", "error"), [("Crash", 11), ("Crash After Alert…", 2), ("Crash on Quit", 1)])
def test_the_ways_to_crash(host, notes, item, error):
    notes.choose("Debug", item)
    if error == 2:
        notes.press("", "OK")
    if error == 1:
        notes.choose("File", "Quit")
    notes.wait_for_exit()
    host.command("front", target="Finder")
    finder = Application(host, "Finder")
    assert (
        finder.message()
        == f"The application “Notes” has unexpectedly quit, because an error of type {error} occurred."
    )
    finder.dismiss("", "OK")
