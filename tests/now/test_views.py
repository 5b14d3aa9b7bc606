"""Locators and expectations, on every scene that was recorded from Mac OS 9.1, and on scenes made here."""

import json
import re
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st
from macrig import GuestError, GuestTimeout, InputError, expect
from macrig.now.host.scene.generation import Generation
from macrig.now.views import snapshot_of
from macrig.now.wire.backend import snapshot_from
from macrig.now.wire.scene import Scene
from macrig.ui.desktop import ways_out
from macrig.ui.dialogs import Dialog
from macrig.ui.queries import find
from macrig.ui.titles import matches
from support.scripted import ScriptedMac, clock  # noqa: F401

pytestmark = pytest.mark.usefixtures("clock")

SCENES = [
    "date-and-time",
    "finder-icon",
    "ie-error-alert",
    "mail-alert",
    "memory",
    "plane-lapsed",
    "quit-modal",
]


def through_a_host(document):
    return snapshot_of(Generation.of(Scene.parse(document), 1, "guest-1-session").snapshot.to_json(), 1)


def application(document, name):
    """An application that shows this scene for ever, with every wait over after one look."""
    view = next(app for app in through_a_host(document).apps if app.name == name)
    mac = ScriptedMac(timeout=0)
    mac.start(name)
    app = mac.application(name)
    app._program.views = lambda *_, **__: iter([view])
    app._program.perform = lambda _: {}
    app.view = view
    return app


@pytest.fixture
def document(shared):
    folder = shared / "now/upstream/scenes"
    assert sorted(path.name for path in folder.iterdir()) == [f"scene-{name}.json" for name in SCENES]
    return lambda name: json.loads((folder / f"scene-{name}.json").read_text())


@pytest.fixture
def recorded(document):
    return lambda scene, name: application(document(scene), name)


def unmet(check, words):
    with pytest.raises(AssertionError, match=words):
        check()


@pytest.mark.parametrize("scene", SCENES)
def test_all_that_a_scene_shows_is_found_by_its_title_inside_its_window(document, recorded, scene):
    found = 0
    for name in {entry["name"] for entry in document(scene)["apps"]}:
        app = recorded(scene, name)
        for window in () if app.view.unread else app.view.windows:
            locator = app.window(window.title)
            assert locator.box == window.box
            finders = {"label": locator.label, "check box": locator.checkbox, "radio button": locator.radio}
            finders |= {"control": locator.control}
            for element in (e for e in window.elements if e.title and e.kind != "field"):
                query = finders.get(element.kind, locator.button)(element.title)._query
                assert element in query.search(app.view).matches
                assert window.box[0] - 2 <= element.box[0] < window.box[2]
            found += 1
        for menu in (menu for menu in app.view.menus if menu.title):
            for item in menu.items:
                assert find(app.menu_item(menu.title, item.title)._query, app.view).matches == (item,)
    assert found


@pytest.mark.parametrize("scene", SCENES)
def test_a_scene_reads_the_same_over_the_wire_as_through_a_host(document, scene):
    def reading(snapshot):
        return [
            (
                app.name,
                app.serial,
                app.front,
                app.unread,
                [menu[:4] for menu in app.menus],
                [(w.title, w.box, w.text, w.unread, [str(e) for e in w.elements]) for w in app.windows],
            )
            for app in snapshot.apps
        ]

    assert reading(snapshot_from(Scene.parse(document(scene)))) == reading(through_a_host(document(scene)))


def test_hidden_buttons_and_group_boxes_cannot_be_pressed(recorded):
    explorer = recorded("ie-error-alert", "Internet Explorer")
    assert Dialog(explorer._program, explorer.view).buttons == ["OK"]
    assert explorer.window("Error").text == "Security failure.  The server reply is invalid."
    expect(explorer.window("Error").button("Next")).to_be_hidden()
    assert [item.title for item in ways_out(explorer.view.windows[0])] == ["OK"]

    panel = recorded("date-and-time", "Date & Time")
    buttons = ["Date Formats…", "Time Formats…", "Set Time Zone…", "On", "Off", "Clock Options…"]
    assert Dialog(panel._program, panel.view).buttons == buttons
    unmet(expect(panel.window().button("Current Date")).to_be_visible, "cannot tell what kind")
    unmet(expect(panel.window().button("Current Date")).to_be_hidden, "cannot tell what kind")
    expect(panel.window().control("Current Date")).to_be_visible()


def test_states_are_read_and_long_titles_match_what_is_left_of_them(recorded):
    window = recorded("date-and-time", "Date & Time").window("Date & Time")
    expect(window.radio("On")).to_be_checked()
    expect(window.radio("Off")).not_to_be_checked()
    expect(window.checkbox("Set Daylight-Saving Time Automatically")).to_be_disabled()
    expect(window.button("Set Time Zone...")).to_be_enabled()
    expect(window.label(re.compile("Clock$"))).to_have_text("Menu Bar Clock")
    assert window.button("Set Time Zone…").box == (440, 244, 559, 264)
    unmet(expect(window.radio("Off")).to_be_checked, "it is not checked")
    unmet(expect(window.button("Set Time Zone…")).not_to_be_checked, "has no checked state")
    unmet(expect(window.button("Set Time Zones")).to_be_disabled, "The nearest title is 'Set Time Zone…'")


def test_two_matches_are_an_error_that_lists_both(recorded):
    window = recorded("memory", "Memory").window("Memory")
    for use in (window.radio("On").check, expect(window.radio("On")).to_be_hidden):
        with pytest.raises(
            GuestError, match=r"matches 2 things.*\(144, 190, 181, 202\).*\(144, 270, 181, 282\)"
        ):
            use()
    expect(window.radio("On").nth(0)).to_be_checked()
    expect(window.radio("On").nth(1)).not_to_be_checked()
    expect(window.radio("On").nth(2)).to_be_hidden()
    expect(window.field().nth(0)).to_have_text("513M")
    assert window.field("RAM Disk Size").box == window.field().nth(1).box
    expect(window.button("Use Defaults")).to_be_enabled()


def test_a_disabled_button_is_waited_for_and_a_dialog_in_front_is_named(recorded):
    app = recorded("quit-modal", "Date & Time")
    with pytest.raises(GuestTimeout, match=r"could not press button 'Done'.*it is disabled"):
        app.window("Set Time Zone").button("Done").press()
    with pytest.raises(GuestTimeout, match="'Set Time Zone' is in front of it"):
        app.window("Date & Time").button("Date Formats…").press()


def test_menus(recorded):
    finder = recorded("finder-icon", "Finder")
    expect(finder.menu_item("Special", "Shut Down")).to_be_enabled()
    expect(finder.menu_item("View", "as Icons")).to_be_checked()
    expect(finder.menu_item("Apple", "Calculator")).to_be_visible()
    expect(finder.menu_item("File", "Quit")).to_be_hidden()
    unmet(expect(finder.menu_item("Spezial", "Sleep")).to_be_visible, "The nearest title is 'Special'")


def test_what_now_cannot_tell_meets_no_expectation(recorded):
    text = recorded("finder-icon", "SimpleText").window("HELLO_CLAUDE.txt")
    unmet(expect(text.field()).to_be_hidden, "text only in dialogs")
    unmet(lambda: expect(text).not_to_contain_text("error"), "text only in dialogs")
    with pytest.raises(GuestError, match="text only in dialogs"):
        _ = text.text
    mail = recorded("mail-alert", "Mail").window("")
    expect(mail.button("Set Up Now")).to_be_enabled()
    unmet(lambda: expect(mail).not_to_contain_text("error"), "ParamText")
    unmet(expect(mail.label("error")).to_be_hidden, "ParamText")
    unmet(expect(recorded("plane-lapsed", "Date & Time").window("Date & Time")).to_be_hidden, "now_no_plane")
    unmet(
        expect(recorded("ie-error-alert", "Internet Explorer").menu_item("Tools", "A")).to_be_hidden, "all of"
    )
    unread = recorded("memory", "Date & Time").window("Set Time Zone")
    unmet(expect(unread.label("Hello")).to_be_hidden, "could not read that dialog's items")


def dialog_of(*items, kind=2, bottom=30):
    """A scene made here. Each item is its kind, its title and its left edge."""
    listed = [
        {"number": number, "title": title, "enabled": True, "visible": True, "semantic": {"kind": kind}}
        | {"rect": {"l": left, "t": 10, "r": left + 50, "b": bottom}}
        for number, (kind, title, left) in enumerate(items, 1)
    ]
    window = {"psn": "0.1", "app": "Tide", "title": "", "kind": kind, "visible": True, "dialogItems": listed}
    window["rect"] = {"l": 0, "t": 20, "r": 300, "b": 120}
    return application(
        {"version": 2, "apps": [{"psn": "0.1", "name": "Tide", "front": True}], "windows": [window]}, "Tide"
    )


def test_a_dialog_has_no_hidden_button_and_does_not_choose_between_two():
    app = dialog_of(
        ("pushButton", "OK", 0), ("pushButton", "OK", 60), ("pushButton", "More", 16_500), (None, "Box", 120)
    )
    dialog = Dialog(app._program, app.view)
    assert dialog.buttons == ["OK", "OK"]
    with pytest.raises(GuestError, match="2 buttons 'OK'"):
        dialog.act_arguments("OK")
    with pytest.raises(GuestError, match="matches 2 things"):
        app.window().button("OK").press()


def test_what_a_document_window_holds_is_unknown():
    unmet(expect(dialog_of(kind=8).window().label("Error")).to_be_hidden, "is not found")


def test_cut_text_proves_only_what_it_holds():
    window = dialog_of(("staticText", "a" * 159, 0)).window()
    expect(window).to_contain_text("aaa")
    unmet(lambda: expect(window).to_have_text("a" * 159), "first 159")
    unmet(lambda: expect(window).not_to_contain_text("b"), "first 159")


@pytest.mark.parametrize("kind", ["editText", "staticText"])
def test_a_text_of_several_lines_is_not_taken_to_be_empty(kind):
    items = ("staticText", "Log", 0), (kind, "", 60)
    window = dialog_of(*items, bottom=60).window()
    blank = window.field() if kind == "editText" else window.label("")
    expect(window).to_contain_text("Log")
    unmet(lambda: expect(window).not_to_contain_text("error"), "several lines")
    unmet(lambda: expect(window).to_have_text("Log"), "several lines")
    unmet(lambda: expect(blank).to_have_text(""), "several lines")
    expect(dialog_of(*items).window()).to_have_text("Log")  # There is room for only one line.


def test_what_is_absent_is_neither_enabled_nor_disabled():
    absent = dialog_of(("pushButton", "OK", 0)).window().button("Okay")
    for check in ("to_be_enabled", "to_be_disabled", "to_be_checked", "not_to_be_checked", "to_be_visible"):
        unmet(getattr(expect(absent), check), r"(?s)'Okay'.*has button 'OK'\. The nearest title is 'OK'")
    with pytest.raises(InputError, match="neither true nor false"):
        assert absent
    with pytest.raises(InputError, match="takes a locator"):
        expect("OK")


@given(st.text("aé…\u2019“ ", min_size=1, max_size=40).map(lambda text: f"T{text}"))
def test_a_title_matches_however_it_is_typed_and_wherever_it_is_cut(title):
    typed = unicodedata.normalize("NFD", title.replace("…", "...").replace("\u2019", "'").replace("“", '"'))
    assert matches(typed, title[:31], 31)
    assert matches(typed + "x", title[:31], 31) == (len(title) >= 31)
    assert not matches("x" + typed, title[:31], 31)


def test_a_recorded_scroll_bar_has_its_value_and_one_of_unknown_kind_is_not_absent(recorded):
    expect(recorded("finder-icon", "New Old World").window().scroll_bar()).to_have_value(0)
    finder = recorded("finder-icon", "Finder").window("Macintosh HD")
    unmet(expect(finder.scroll_bar()).to_be_hidden, "a control whose kind cannot be read")
