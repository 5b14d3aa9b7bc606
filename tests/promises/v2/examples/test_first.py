# test_first.py
from macrig import expect


def test_a_note_is_saved(now):  # `now` drives a running Mac that this test has to itself
    app = now.launch("Applications:Notes")  # or your own build: Path("build/MyApp.bin")
    app.menu("File", "New")
    app.window("untitled").field().fill("café")
    app.menu("File", "Save As…")
    app.window("Save").field().fill("Note")
    app.window("Save").button("Save").press()
    expect(app.window("Note")).to_be_visible()
    assert now.files.get("Note").data == "café".encode("mac_roman")
