"""Launching an application, and driving its menus, windows and controls by name."""

import pytest

from macrig import Application, Now, expect
from macrig.base.errors import LEFT_OUT, UNSUPPORTED

NOTES = "Applications:Notes"


def launch_notes(now: Now) -> Application:
    """Launch the sample Notes. If the guest lacks it, build and launch a smaller version in C."""
    if now.files.stat("Applications") and (now.files.stat(NOTES) or {}).get("creator") == "NOTE":
        return now.launch(NOTES)
    if not now.toolchain:
        pytest.skip(f"{UNSUPPORTED}{LEFT_OUT}the guest has neither {NOTES} nor a toolchain to build it")
    return now.create_project("Notes", now.sample("application")).stage().build().test()


@pytest.mark.macrig(name="application")
def test_application(now: Now) -> None:
    app = launch_notes(now)
    preferences = app.window("Preferences")
    app.menu("Edit", "Preferences…")
    expect(preferences.checkbox("Wrap")).not_to_be_checked()
    preferences.checkbox("Wrap").check()
    preferences.button("OK").press()
    app.menu("Edit", "Preferences…")
    expect(preferences.checkbox("Wrap")).to_be_checked()
    preferences.checkbox("Wrap").uncheck()  # A real Mac keeps it for the next run.
    preferences.button("OK").press()

    expect(app.menu_item("File", "Save As…")).to_be_disabled()
    app.menu("File", "New")
    expect(app.menu_item("File", "Save As…")).to_be_enabled()
    note = app.window("untitled")
    note.field().fill("café")
    assert not app.quit(), "it quit with unsaved changes, and did not ask"
    app.window("").button("Cancel").press()
    expect(note.field()).to_have_text("café")
    note.close()
    app.window("").button("Don't Save").press()
    expect(note).to_be_hidden()
    assert app.quit()
