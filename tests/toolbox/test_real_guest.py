"""The reader and captures, on the reference guest in QEMU."""

import pytest
from macrig import InputError
from macrig.cache.store import Cache
from macrig.toolbox.capture import keep_capture, open_memory, save_capture
from macrig.toolbox.reader import DesktopReader
from macrig.toolbox.records.low_memory import roots_of
from macrig.toolbox.records.programs import read_program


def front_of(snapshot):
    [app] = (app for app in snapshot.apps if app.front)
    return app


def looks(app):
    return app.name, app.menus, [(window.title, window.box, window.elements) for window in app.windows]


@pytest.mark.long
@pytest.mark.macrig(image="reference")
def test_both_routes_and_a_capture_show_what_now_shows(vm, now, tmp_path, monkeypatch):
    machine, notes = vm._machine(), now.launch("Applications:Notes")
    notes.menu("Edit", "Preferences…")
    box = notes.window("Preferences").checkbox("Wrap").box
    seen = front_of(DesktopReader(machine).snapshot(60))
    assert ("check box", "Wrap", box) in [(e.kind, e.title, e.box) for e in seen.windows[0].elements]

    with open_memory(keep_capture(machine, Cache(tmp_path), "notes")) as (page, read):
        assert looks(read_program(read, roots_of(page), front=True)[0]) == looks(seen)

    with monkeypatch.context() as patch:
        patch.setattr(machine.memory, "_start", None)
        reader = DesktopReader(machine)
        assert looks(front_of(reader.snapshot(60))) == looks(seen)
        assert reader.volumes(60) == ["Macintosh HD"]
    notes.window("Preferences").button("OK").press()


def test_a_capture_is_refused_outside_the_cache(tmp_path):
    with pytest.raises(InputError, match="must be saved in the cache"):
        save_capture(None, tmp_path / "cache/v1/../../reports/capture", Cache(tmp_path / "cache"))
