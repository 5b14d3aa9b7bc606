"""The decoder, on records that are laid out by hand, damaged on purpose, and damaged at random."""

import contextlib
import struct

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from macrig.machine.memory import PAGE, Unreadable
from macrig.toolbox.records.low_memory import roots_of, scrap_text, volume_names
from macrig.toolbox.records.programs import read_program, read_programs
from macrig.ui.queries import ElementQuery, WindowQuery, find
from support.mac_memory import (
    BUTTON,
    CONTENT,
    FIELD,
    GROUP_CODE,
    LABEL,
    TEXT_CODE,
    USER,
    Mac,
    furnished,
    pascal,
)

WILD = 0x7000000


@pytest.mark.parametrize("header", [12, 16])
def test_a_dialog_is_read_whole_with_either_block_header(header):
    dialog, _ = furnished(header).view().windows
    assert (dialog.title, dialog.box, dialog.is_dialog) == ("Options", (100, 60, 400, 280), True)
    assert dialog.text == "Save “Read Me”?\nSure?\ncafé\n^0 typed"
    assert not (dialog.unread or dialog.text_unread or dialog.text_doubt)
    assert [(each.kind, each.number, each.checked, each.value) for each in dialog.elements] == [
        ("button", 1, None, 0),
        ("check box", 2, True, 1),
        ("label", 3, None, None),
        ("field", 4, None, None),
        ("field", 5, None, None),
        ("pop-up", 6, None, 3),
        ("list", 7, None, 2),
        ("scroll bar", None, None, 0),
    ]
    assert dialog.elements[1].box == (110, 100, 250, 116)
    assert [(each.number, each.handle.selection) for each in dialog.elements if each.focused] == [(5, (1, 2))]


def test_pop_ups_and_lists_have_their_choices():
    popup, rows = furnished().view().windows[0].elements[5:7]
    assert (popup.text, [(item.title, item.number) for item in popup.choices]) == (
        "Blue",
        [("Red", 1), ("Blue", 3)],
    )
    assert [(row.title, row.checked, row.box) for row in rows.choices] == [
        ("One", False, None),
        ("Two", True, (270, 90, 370, 106)),
        ("", False, (270, 106, 370, 122)),
        ("Four", False, None),
    ]
    assert (rows.text, rows.handle.first_shown, rows.handle.scroll_bar.box) == ("Two", 2, (370, 90, 386, 122))


def test_a_plain_window_has_controls_and_text_that_is_not_known():
    window = furnished().view().windows[1]
    assert [(each.kind, each.enabled, each.value, each.span) for each in window.elements] == [
        ("button of unknown kind", False, 0, (0, 50)),
        ("scroll bar", True, 7, (0, 50)),
    ]
    assert window.text_unread and not window.is_dialog


def test_menus_have_shortcuts_marks_submenus_and_places():
    apple, file = furnished().view().menus
    assert (apple.title, apple.items[0].title, file.handle.title_span) == ("Apple", "Chooser", (50, 90))
    assert [
        (item.title, item.enabled, item.checked, item.shortcut, item.handle.top) for item in file.items
    ] == [
        ("New", True, False, "N", 0),
        ("Undo", False, False, "", 22),
        ("Font", True, False, "", 38),
    ]
    assert [(item.title, item.checked) for item in file.items[2].choices] == [
        ("Chicago", False),
        ("Geneva", True),
    ]


@pytest.mark.parametrize(("height", "top"), [(38, 22), (48, 32), (42, 24), (41, 22)])
def test_a_menus_height_is_shared_among_its_items(height, top):
    mac = Mac()
    mac.run("Notes", menus=mac.bar(mac.menu(1, "File", "New", "-", "Quit", height=height, flags=~1 & 0xFF)))
    assert [(item.handle.top, item.enabled) for item in mac.view().menus[0].items] == [
        (0, False),
        (top, False),
    ]


def test_the_programs_in_the_application_menu_are_taller_by_their_icons():
    mac = Mac()
    mac.run("Notes", menus=mac.bar(mac.menu(1, "Programs", "Hide", "-", "Finder", "Notes", height=58)))
    assert [item.handle[1:] for item in mac.view().menus[0].items] == [(0, 16), (22, 40), (40, 58)]


def test_only_the_visible_region_is_uncovered():
    mac = furnished()
    corner_covered = mac.region((0, 0, 300, 200), (0, 50, 300), (40, 0, 50), (200, 0, 300))
    mac.put(mac.parts.document + 24, ">I", corner_covered)
    front, behind = mac.view().windows
    assert front.handle.uncovered == (CONTENT,)
    assert behind.handle.uncovered == ((150, 80, 400, 120), (100, 120, 400, 280))


def test_an_unknown_block_header_leaves_text_in_doubt():
    dialog = furnished(header=20).view().windows[0]
    assert (dialog.text, dialog.text_may_be_missing) == ("^0 typed", True)
    assert "headers of an unknown kind" in dialog.text_doubt


def dialog_with(items, kind=2):
    mac = Mac()
    mac.items(window := mac.window("Alert", kind=kind), *items(mac, window))
    mac.run("Notes", window)
    return mac.view()


def test_a_user_item_may_show_any_text_unless_it_is_a_line_or_an_outline():
    def with_user_item(box):
        place = (10, 10, 70, 30)
        return dialog_with(lambda mac, at: [(BUTTON, mac.control(at, "OK", place), place), (USER, 0, box)])

    assert not with_user_item((6, 6, 74, 34)).windows[0].text_doubt
    assert not with_user_item((0, 50, 200, 52)).windows[0].text_doubt
    view = with_user_item((0, 50, 200, 66))
    assert view.windows[0].text_doubt and view.windows[0].text_may_be_missing
    assert find(ElementQuery(WindowQuery(None), ("label",), "Failed"), view).doubt


def test_the_text_of_an_appearance_dialog_is_not_taken_from_its_stale_items():
    def items(mac, window):
        mac.put(0xAA0, ">I", mac.handle(pascal("No room")))
        mac.control(window, "", (-32767, -32767, 32767, 32767), GROUP_CODE)
        for row, (kind, text) in enumerate([(LABEL, "Ready"), (LABEL, "^0"), (FIELD, "old")]):
            mac.control(window, "", box := (0, 20 * row, 90, 20 * row + 16), TEXT_CODE)
            yield kind, mac.text(text), box

    [dialog] = dialog_with(items).windows
    assert [(each.kind, each.text, bool(each.text_doubt)) for each in dialog.elements] == [
        ("label", "", True),
        ("label", "No room", True),
        ("field", "", True),
    ]


def test_a_dialog_of_a_programs_own_kind_is_known_by_its_edit_record():
    assert (
        dialog_with(lambda mac, _: [(LABEL, mac.text("Hi"), (0, 0, 9, 9))], kind=1445).windows[0].text == "Hi"
    )
    mac = furnished()
    mac.put(mac.parts.document + 108, ">h", 20)
    mac.put(mac.parts.document + 156, "14s", mac.read(mac.parts.dialog + 156, 14))
    assert not mac.view().windows[1].is_dialog


def unread_parts(view):
    parts = {"windows": view.unread, "menus": view.menus_unread}
    for window in view.windows:
        parts |= {window.title: window.unread, f"text of {window.title}": window.text_doubt}
        parts |= {element.kind: element.choices_unread for element in window.elements}
    for menu in view.menus:
        parts |= {menu.title: menu.unread} | {item.title: item.choices_unread for item in menu.items}
    return {part: why for part, why in parts.items() if why}


DAMAGE = {
    "circle": (lambda mac, at: (at.document + 144, at.dialog), "windows", "runs in a circle"),
    "wild-window": (lambda mac, at: (at.dialog + 144, WILD), "windows", "not in memory"),
    "wild-control": (lambda mac, at: (at.document + 140, WILD), "Note", "not in memory"),
    "stolen-control": (lambda mac, at: (at.document + 140, at.bar), "Note", "another window"),
    "huge-item-count": (
        lambda mac, at: (mac.long(mac.long(at.dialog + 156)), 0x7FF00000),
        "Options",
        "32753 items",
    ),
    "purged-text": (lambda mac, at: (at.label, 0), "text of Options", "0x0"),
    "no-param-text": (lambda mac, at: (0xAA0, 0), "text of Options", "holds no names"),
    "huge-text": (lambda mac, at: (mac.long(at.label) - 8, WILD), "text of Options", "characters"),
    "huge-list": (
        lambda mac, at: (mac.long(mac.long(mac.long(at.bar) + 36)) + 76, 0x7FFF7FFF),
        "list",
        "impossible",
    ),
    "wild-menu": (lambda mac, at: (at.file, WILD), "menus", "not in memory"),
    "lost-submenu": (lambda mac, at: (at.fonts, 0), "Font", "not in the program's list"),
    "huge-menu-list": (lambda mac, at: (mac.long(mac.long(0xA1C)), 0x7FFE0000), "menus", "impossible length"),
}


@pytest.mark.parametrize(("damage", "part", "reason"), DAMAGE.values(), ids=DAMAGE)
def test_damage_makes_the_narrowest_part_unreadable(damage, part, reason):
    mac = furnished()
    address, value = damage(mac, mac.parts)
    mac.put(address, ">I", value)
    unread = unread_parts(mac.view())
    assert list(unread) == [part]
    assert reason in unread[part]


def test_lost_resource_maps_leave_the_kinds_of_controls_unread():
    mac = furnished()
    mac.put(0xA50, ">I", WILD)
    assert set(unread_parts(mac.view())) >= {"Options", "Note"}


def test_submenus_that_hold_themselves_end():
    mac = Mac()
    endless = mac.menu(5, "Again", *[("Again", 0x1B, 5)] * 8)
    mac.run("Notes", menus=mac.bar(endless, submenus=[endless]))
    assert "more records" in mac.view().menus[0].items[-1].choices_unread


def test_the_clipboard_and_the_volumes():
    mac = Mac()
    scrap = struct.pack(">4sI4s4sI4s", b"PICT", 3, b"abc", b"TEXT", 4, b"a\rb\x8e")
    mac.put(0x960, ">2I2h", len(scrap), mac.handle(scrap), 1, 1)
    assert scrap_text(mac.memory, mac.read) == "a\nbé"
    mac.put(0x960, ">I", 12)
    assert scrap_text(mac.memory, mac.read) == ""
    for size, state in [(22, 1), (24, 0)]:
        mac.put(0x960, ">I", size)
        mac.put(0x96A, ">h", state)
        with pytest.raises(Unreadable):
            scrap_text(mac.memory, mac.read)
    ejected = mac.block(struct.pack(">I40x28ph", 0, b"Floppy", 0))
    mac.put(0x358, ">I", mac.block(struct.pack(">I40x28ph", ejected, b"Work", 8)))
    assert volume_names(mac.memory, mac.read) == ["Work"]


WHOLE = furnished()
_PLACES = st.integers(PAGE // 2, WHOLE.top // 2).map(lambda half: 2 * half)
_ROOTS = st.sampled_from([0x358, 0x960, 0x964, 0x968, 0x9D6, 0xA1C, 0xA50, 0xAA0])
_VALUES = _PLACES | st.sampled_from([0, 1, 0x7FFF7FFF, 0x80008000, 0xFFFFFFFF]) | st.integers(0, 2**32 - 1)


@settings(max_examples=100)
@given(
    st.lists(st.tuples(_PLACES, _VALUES), min_size=8, max_size=40),
    st.dictionaries(_ROOTS, _VALUES, max_size=1),
)
def test_any_damage_ends_soon_and_without_an_exception(changes, roots):
    memory, reads = bytearray(WHOLE.memory), []
    for address, value in [*changes, *roots.items()]:
        memory[address : address + 4] = value.to_bytes(4)

    def read(address, length):
        reads.append(length)
        # Half of the wild addresses lead somewhere, as they do in a real machine.
        if address > 2**31:
            raise Unreadable("that is not in memory")
        start = address % WHOLE.top
        return bytes(memory[start : start + length]).ljust(length, b"\0")

    view, _ = read_program(read, roots_of(memory), front=True)
    assert view.menus or view.menus_unread
    for decode in (scrap_text, volume_names, lambda page, read: read_programs(read, roots_of(page))):
        with contextlib.suppress(Unreadable):
            decode(memory, read)
    assert len(reads) < 200_000 and sum(reads) < 20 << 20
