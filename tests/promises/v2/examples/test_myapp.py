# test_myapp.py
from pathlib import Path

from macrig import expect


def test_a_new_document(now):
    app = now.launch(Path("build/MyApp.bin"))  # a Path is sent to the guest first
    app.menu("File", "New")
    expect(app.window("untitled")).to_be_visible()
    assert app.quit()
