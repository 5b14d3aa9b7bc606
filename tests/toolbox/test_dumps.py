"""The decoder on memory from Executor, another implementation of the Toolbox, against Executor's own answers."""

import json

import pytest
from macrig.toolbox.capture import open_memory
from macrig.toolbox.records.low_memory import low_memory_of, roots_of, scrap_text
from macrig.toolbox.records.programs import read_program

PARAM_TEXT = {"everything": ["Read Me", "Work"], "about": ["April 30, 1996"], "menu-held": []}
ITEM_KINDS = {4: "button", 5: "check box", 6: "radio button", 8: "label", 16: "field"}


def box(rect):
    top, left, bottom, right = rect
    return left, top, right, bottom


@pytest.fixture
def dump(shared, name):
    with open_memory(shared / f"toolbox/{name}.ram.gz") as (page, read):
        answers = json.loads((shared / f"toolbox/{name}.json").read_text())
        yield read_program(read, roots_of(page), front=True)[0], answers, page, read


@pytest.mark.parametrize("name", PARAM_TEXT)
def test_windows_controls_and_items(dump, name):
    view, answers, *_ = dump
    assert (view.name, view.unread) == (answers["app"], None)
    for window, said in zip(view.windows, [w for w in answers["windows"] if w["visible"]], strict=True):
        assert (window.title, window.handle.content, window.unread) == (
            said["title"],
            box(said["content"]),
            None,
        )
        assert window.handle.is_active == said["front"]
        assert {(e.title, e.box, e.enabled, e.value, *e.span) for e in window.elements if e.span} == {
            (c["title"], box(c["rect"]), c["hilite"] != 255, c["value"], c["min"], c["max"])
            for c in said["controls"]
            if c["visible"]
        }
        by_number = {element.number: element for element in window.elements}
        for item in said.get("items", []):
            if item["rect"][1] > 8192:
                assert item["number"] not in by_number
            elif kind := ITEM_KINDS.get(item["type"] & 127):
                text = item["text"].replace("\r", "\n")
                for number, parameter in enumerate(PARAM_TEXT[name]):
                    text = text.replace(f"^{number}", parameter)
                element = by_number[item["number"]]
                assert (element.kind, element.text, element.box) == (kind, text, box(item["rect"]))


@pytest.mark.parametrize("name", PARAM_TEXT)
def test_menus(dump):
    view, answers, *_ = dump
    menus = {menu["id"]: menu for menu in answers["menus"]}

    def check(items, said):
        wanted = [(number, item) for number, item in enumerate(said["items"], 1) if item["text"] != "-"]
        for item, (number, answer) in zip(items, wanted, strict=True):
            is_enabled = said["enableFlags"] & 1 and said["enableFlags"] >> number & 1
            assert (item.title, item.number, item.enabled) == (answer["text"], number, is_enabled)
            if answer["key"] == 0x1B:
                check(item.choices, menus[answer["mark"]])
            else:
                assert (item.shortcut, item.checked) == (chr(answer["key"]).strip("\0"), bool(answer["mark"]))

    assert [menu.title for menu in view.menus] == [
        m["title"] for m in menus.values() if m["id"] not in (77, 701)
    ]
    for menu in view.menus:
        check(menu.items, menus[menu.handle.id])


@pytest.mark.parametrize("name", ["everything"])
def test_the_list_the_selection_and_the_clipboard(dump):
    view, answers, page, read = dump
    field, rows = (next(e for e in view.windows[0].elements if e.number == number) for number in (6, 12))
    assert [{"text": row.text, "selected": row.checked} for row in rows.choices] == answers["list"]["cells"]
    assert (field.handle.selection, scrap_text(page, read)) == ((2, 5), "copied text")


@pytest.mark.parametrize("name", ["menu-held"])
def test_a_held_menu(dump):
    now = low_memory_of(dump[2])
    assert (now.lit_menu, now.held_item, now.menu_bar_height) == (301, (301, 2), 20)
