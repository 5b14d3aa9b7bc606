# test_notes.py
import macrig
import pytest
from macrig import expect


def test_a_note_is_saved(now):
    app = now.launch("Applications:Notes")
    app.menu("File", "New")
    app.window("untitled").field().fill("café")
    app.menu("File", "Save As…")
    save = app.window("Save")
    save.field().fill("Note")
    save.button("Save").press()
    expect(app.window("Note")).to_be_visible()
    app.quit()
    assert now.files.get("Note").data == "café".encode("mac_roman")


def test_a_known_crash(now):
    app = now.launch("Applications:Notes")
    with pytest.raises(macrig.Crashed, match="type 11"):
        app.menu("Debug", "Crash")
        app.wait_for_exit()
