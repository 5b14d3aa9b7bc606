"""Submenus, and programs that update their menus only at a click, on a scripted back end."""

from dataclasses import replace

import pytest
from macrig import GuestError, GuestTimeout, InputError, expect
from macrig.ui.backend import Limits
from macrig.ui.inspection import locator_lines
from macrig.ui.model import Element
from support.scripted import alert, menu, window


def item(title, *choices, **facts):
    return Element("menu item", title, choices=menu("", *choices).items, **{"checked": False} | facts)


FORMAT = menu(
    "Format",
    item("Font", "Geneva", item("More", "Monaco")),
    item("Size", "12", enabled=False),
    item("Recent", choices_unread="its handle is wild"),
)


@pytest.fixture
def notes(mac):
    return mac.start("Notes", menus=[FORMAT])


@pytest.fixture
def app(mac, notes):
    return mac.application("Notes")


@pytest.fixture
def stale(mac, notes):
    """Until a click, Undo reads as enabled, Copy as disabled, and Redo is not there."""
    mac.limits = Limits(has_stale_menus=True)
    notes.menus = (menu("Edit", item("Undo"), item("Copy", enabled=False), item("Wrap", checked=True)),)
    notes.menus_at_click = [
        menu("Edit", item("Undo", enabled=False), item("Copy"), item("Wrap"), item("Redo"))
    ]


def test_an_item_is_chosen_at_any_depth_if_every_level_is_enabled(mac, app):
    app.menu("Format", "Font", "More", "Monaco")
    app.menu_item("Format", "Font", "Geneva").nth(0).choose()
    expect(app.menu_item("Format", "Size", "12")).to_be_disabled()
    with pytest.raises(GuestTimeout, match="'Size' > '12' of Notes in 30 s: menu item 'Size' is disabled"):
        app.menu("Format", "Size", "12")
    assert mac.acts("choose") == ["Font > More > Monaco", "Font > Geneva"]


def test_a_wrong_path_says_what_is_there(mac, app):
    with pytest.raises(InputError, match="has a submenu, so name one of its items too: 'Geneva', 'More'"):
        app.menu("Format", "Font")
    with pytest.raises(GuestTimeout, match=r"'Font' has 'Geneva', 'More'\. The nearest title is 'Geneva'"):
        app.menu("Format", "Font", "Genova")
    with pytest.raises(GuestTimeout, match="'Geneva' has none"):
        app.menu("Format", "Font", "Geneva", "Bold")
    with pytest.raises(AssertionError, match="its handle is wild"):
        expect(app.menu_item("Format", "Recent", "Letter")).to_be_hidden()
    mac.limits = Limits(no_submenus="it is blind")
    with pytest.raises(InputError, match="it is blind") as error:
        app.menu_item("Format", "Font", "Geneva")
    assert (error.value.category, mac.acts("choose")) == ("unsupported", [])


def test_the_items_of_submenus_are_listed_as_locators(mac, notes):
    line = "mac.application('Notes').menu_item('Format', 'Font', 'More', 'Monaco')"
    assert line in locator_lines(mac.read(None, 0), "mac")


@pytest.mark.parametrize(
    ("title", "statement"),
    [
        ("Undo", "to_be_enabled"),
        ("Copy", "to_be_disabled"),
        ("Wrap", "to_be_checked"),
        ("Redo", "to_be_hidden"),
    ],
)
def test_a_stale_reading_meets_no_expectation(mac, app, stale, title, statement):
    with pytest.raises(AssertionError):
        getattr(expect(app.menu_item("Edit", title)), statement)()
    assert 5 < len(mac.acts("refresh menus")) < 15, "30 s of waiting needs a few clicks, and only a few"


def test_a_property_is_read_after_a_refresh(mac, app, stale):
    assert app.menu_item("Edit", "Redo").title == "Redo"
    assert len(mac.acts("refresh menus")) == 1


def test_a_change_in_the_program_between_refreshes_is_not_judged(mac, notes, app, stale):
    def reenable_and_change():
        """Each reading but the one just after a refresh finds Undo enabled, and a new window."""
        if mac.done[-1:] != last:
            last[:] = mac.done[-1:]
        else:
            notes.menus, notes.windows = old, [window("Progress", is_dialog=False)]

    old, last, read = notes.menus, [], mac.read
    notes.on["refresh menus"] = last.clear
    mac.read = lambda *arguments, **options: reenable_and_change() or read(*arguments, **options)
    with pytest.raises(AssertionError, match="it is disabled"):
        expect(app.menu_item("Edit", "Undo")).to_be_enabled(timeout=2)
    assert 6 < len(mac.acts("refresh menus")) < 13


def test_choosing_refreshes_only_if_the_item_does_not_read_as_enabled(mac, notes, app, stale):
    old = notes.menus
    app.menu("Edit", "Copy")
    app.menu("Edit", "Redo")
    assert [verb for _, verb, _ in mac.done] == ["refresh menus", "choose", "choose"]
    notes.menus = old
    with pytest.raises(GuestTimeout, match="it is disabled"):
        app.menu("Edit", "Undo")
    assert mac.acts("choose") == ["Copy", "Redo"]


def test_under_a_modal_dialog_nothing_is_known_of_a_menu_and_the_error_says_so(notes, app, stale):
    notes.windows.append(alert("Save?"))
    for use in (expect(app.menu_item("Edit", "Redo")).to_be_hidden, app.menu_item("Edit", "Copy").choose):
        with pytest.raises(
            GuestTimeout, match=r"a modal dialog is in front\. Notes shows .* saying 'Save\?'"
        ):
            use()
    with pytest.raises(GuestError, match="a modal dialog is in front"):
        app.menu("Edit", "Undo")


def test_a_program_that_ends_during_a_refresh_is_named(mac, notes, app, stale):
    notes.on["refresh menus"] = lambda: mac.end(notes)
    with pytest.raises(GuestError, match="Notes vanished"):
        expect(app.menu_item("Edit", "Undo")).to_be_enabled()


def test_nth_follows_the_submenu_of_its_own_match(mac, notes, app):
    first, second = item("Font", "Geneva"), item("Font ", "Geneva")
    notes.menus = (menu("Format", replace(first, enabled=False), second),)
    app.menu_item("Format", "Font", "Geneva").nth(1).choose()
    assert mac.acts("choose") == ["Font  > Geneva"]


def test_a_program_that_is_still_starting_is_not_clicked_for_an_item(mac, notes, app, stale):
    def read_and_finish_starting(*arguments, **options):
        seen, notes.menus = read(*arguments, **options), tuple(notes.menus_at_click)
        return seen

    old, read, notes.windows, mac.read = notes.menus, mac.read, [], read_and_finish_starting
    app.menu("Edit", "Redo")
    assert [verb for _, verb, _ in mac.done] == ["choose"]
    notes.menus, mac.read = old, read
    app.menu("Edit", "Redo")
    assert [verb for _, verb, _ in mac.done] == ["choose", "refresh menus", "choose"]
