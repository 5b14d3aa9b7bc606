"""Converts a NOW scene, in the form that a host publishes, to `ui`'s model. NOW's limits are all stated here."""

import re
from dataclasses import replace
from typing import Any

from macrig.ui.backend import Limits
from macrig.ui.model import AppView, Box, Element, Kind, MenuView, Snapshot, WindowView

Json = dict[str, Any]

_USE_VM = "Drive the program with vm.launch or vm.application, which can."
LIMITS = Limits(
    no_submenus=f"NOW cannot see into a submenu. {_USE_VM}",
    no_choices=f"NOW cannot read a pop-up menu or a list. {_USE_VM}",
    no_scrolling=f"NOW cannot set a scroll bar to a value. {_USE_VM}",
    no_modifiers=f"NOW can send no modifiers. {_USE_VM}",
    longest_fill=255,
    longest_typing=256,
    placeholder=re.compile(r"\^[0-3]"),  # Where ParamText puts its strings as a dialog is drawn.
    own_programs=("New Old World", "ToolServer"),
)
NOT_ASKED_FOR = "only the list of programs was read"
_NO_EXTENSION = "is the NOW Extension loaded?"
_NO_TEXT = "NOW sees text only in dialogs. Use app.type() and vm.screen for a document's text"

# The guest cuts titles and text at these lengths.
LONGEST_WINDOW_TITLE = 47
LONGEST_MENU_TITLE = 31
LONGEST_MENU_ITEM = 39
LONGEST_CONTROL_TITLE = 31
LONGEST_TEXT = 159

_TWO_LINES = 24  # In pixels, of the small system font.
DIALOG = 2
TITLE_BAR = 20
"""A window's rectangle is its content and this much above it, whether or not it has a title bar."""
_DIALOG_KINDS: dict[str | None, Kind] = {
    "pushButton": "button",
    "checkBox": "check box",
    "radioButton": "radio button",
    "editText": "field",
    "staticText": "label",
}


def snapshot_of(scene: Json, handle: object) -> Snapshot:
    """Convert a scene. `handle` is whatever the back end will need to act on it."""
    processes = (entity for entity in scene["entities"] if entity["kind"] == "process")
    return Snapshot(tuple(_app(process, scene) for process in processes), handle=handle)


def serial_of(process: Json) -> tuple[int, int] | None:
    """Return a process's serial number. The NOW app, unlike the built-in host, does not give it."""
    return (serial[0], serial[1]) if (serial := process.get("serial")) else None


def _app(process: Json, scene: Json) -> AppView:
    owned = {entity["id"] for entity in scene["entities"] if entity.get("ownerID") == process["id"]}
    surfaces = [s for s in scene["surfaces"] if s["entityID"] in owned and s["visible"]]
    menus = tuple(map(_menu, scene["menus"])) if process["front"] else ()
    unread = _why_unread(process, scene)
    return AppView(
        name=process["name"],
        front=process["front"],
        unread=unread,
        windows=tuple(map(_window, sorted(surfaces, key=lambda surface: surface["z"]))),
        menus=menus,
        menus_unread=None if menus else f"NOW could not read its menu bar: {unread or _NO_EXTENSION}",
        serial=serial_of(process),
    )


def _why_unread(process: Json, snapshot: Json) -> str | None:
    # The NOW app has a reason of its own for a process that it has read and that has no window.
    if (reason := process.get("presenceReason")) and reason != "now_no_declaration":
        return f"NOW has not seen it run its event loop ({reason})"
    for part in snapshot["coverage"]:
        ours = part["scope"] == "windows" and process["id"].endswith(part.get("owner") or "\0")
        if ours and part["status"] != "complete":
            return f"NOW's list of its windows is {part['status']}"
    return None if process["freshness"] == "fresh" else "the host has only an old reading of it"


def _menu(menu: Json) -> MenuView:
    items = tuple(
        Element(
            "menu item",
            item["title"],
            item["enabled"],
            checked=item["marked"],
            text=item["title"],
            text_doubt=_placeholders(item["title"]),
            longest=LONGEST_MENU_ITEM,
            number=item["index"],
        )
        for item in menu["items"]
        if not item["separator"]
    )
    # A menu whose items pass the guest's limit is reported with none.
    is_whole = 0 < len(menu["items"]) == menu.get("itemTotal", len(menu["items"]))
    title, unread = "Apple" if menu["apple"] else menu["title"], "NOW could not read all of that menu"
    left = menu.get("left")
    return MenuView(title, items, None if is_whole else unread, LONGEST_MENU_TITLE, (menu["id"], left), left)


def _window(surface: Json) -> WindowView:
    items = [item for item in surface["items"] if item["source"] == "dialogItem"]
    controls = [item for item in surface["items"] if item["source"] == "control"]
    places = [item.get("rect") for item in items]
    elements = (
        *(_dialog_item(item, controls, surface) for item in items if _is_shown(item, surface)),
        # The guest lists controls newest first.
        *(
            _control(c, surface)
            for c in controls[::-1]
            if _is_shown(c, surface) and c.get("rect") not in places
        ),
    )
    is_dialog, unread = surface.get("kind") == DIALOG or bool(items), None
    if surface["itemTotal"] > len(surface["items"]):
        unread = "the host cut the list of that window's items"
    elif is_dialog and not items:
        unread = "NOW could not read that dialog's items"
    elif not is_dialog and surface["controlsState"] not in ("complete", "empty"):
        unread = "NOW could not read that window's controls"
    texts = [element for element in elements if element.kind in ("label", "field")]
    return WindowView(
        "window",
        surface["title"],
        text="\n".join(element.text for element in texts if element.text),
        text_doubt=next(filter(None, (element.text_doubt for element in texts)), None),
        text_is_cut=any(element.text_is_cut for element in texts),
        text_may_be_missing=any(element.text_may_be_missing for element in elements),
        box=_box(surface.get("rect")),
        longest=LONGEST_WINDOW_TITLE,
        handle=surface.get("ref"),
        id=surface["entityID"],
        is_dialog=is_dialog,
        elements=elements,
        unread=unread,
        text_unread=None if is_dialog else _NO_TEXT,
    )


def _is_shown(item: Json, surface: Json) -> bool:
    """`HideDialogItem` leaves an item visible, and moves it far to the right."""
    rect, window = item.get("rect"), surface.get("rect")
    if not (item["visible"] and rect and window):
        return bool(item["visible"])
    width, height = window["r"] - window["l"], window["b"] - window["t"]
    return bool(max(rect["l"], 0) < min(rect["r"], width) and max(rect["t"], 0) < min(rect["b"], height))


def _dialog_item(item: Json, controls: list[Json], surface: Json) -> Element:
    control = next((c for c in controls if c.get("rect") == item.get("rect")), None)
    value = control.get("value") if control else None
    if item.get("kind") not in _DIALOG_KINDS:
        # An item made from a CNTL resource has no kind of its own, but its control may have one.
        if control and control.get("kind") in ("pushButton", "scrollBar"):
            return replace(_control(control, surface), number=item["number"])
        title, box = control["title"] if control else "", _place(item, surface)
        known = {"text": item["title"], "number": item["number"], "handle": item.get("ref")}
        return Element("control", title, item["enabled"], box=box, value=value, **known)
    kind, text = _DIALOG_KINDS[item["kind"]], item["title"]
    if focused := kind == "field" and "text" in item:
        # The item's own value is blank if it has more than one line.
        text = surface.get("text", {}).get("content", item["text"])
    is_text, box = kind in ("field", "label"), _place(item, surface)
    is_tall = box is not None and box[3] - box[1] >= _TWO_LINES
    is_cut, may_be_missing = len(text) >= LONGEST_TEXT, is_text and is_tall and not (text or focused)
    doubt = None if kind == "field" else _placeholders(text)
    if may_be_missing:
        doubt = "NOW reports a text of several lines as empty, unless it is a field with the focus"
    elif is_cut:
        doubt = f"NOW reports only the first {LONGEST_TEXT} characters of a text"
    return Element(
        kind,
        item["title"],
        # A text item's flag says only whether the application hears of clicks on it.
        enabled=item["enabled"] or (is_text and not item.get("ref")),
        checked={"on": True, "off": False}.get(item.get("state", "")),
        text=text.replace("\r", "\n"),
        box=box,
        longest=LONGEST_TEXT if is_text else LONGEST_CONTROL_TITLE,
        text_doubt=doubt,
        text_is_cut=is_cut,
        text_may_be_missing=may_be_missing,
        focused=focused,
        number=item["number"],
        value=value,
        handle=item.get("ref"),
    )


def _placeholders(text: str) -> str | None:
    found = LIMITS.placeholder.search(text)
    return "NOW reports ^0 to ^3 in place of what ParamText shows there" if found else None


def _control(control: Json, surface: Json) -> Element:
    """Mac OS draws push buttons, check boxes and radio buttons with one definition, so NOW sees one kind."""
    known: Json = {
        "box": _place(control, surface),
        "value": control.get("value"),
        "handle": control.get("ref"),
    }
    if control.get("kind") == "scrollBar" and "value" in control:
        return Element(
            "scroll bar", control["title"], control["enabled"], text=str(control["value"]), **known
        )
    # In a dialog, what has a title and no kind is more often a group box or a separator.
    untold = control.get("kind") is None and surface.get("kind") != DIALOG
    is_button = control.get("kind") in ("pushButton", "checkBox", "radioButton") or untold
    return Element(
        "button of unknown kind" if is_button and control["title"] else "control",
        control["title"],
        control["enabled"],
        checked=bool(control["value"]) if "value" in control else None,
        text=control["title"],
        text_doubt=_placeholders(control["title"]),
        longest=LONGEST_CONTROL_TITLE,
        **known,
    )


def _box(rect: Json | None, left: int = 0, top: int = 0) -> Box | None:
    return (rect["l"] + left, rect["t"] + top, rect["r"] + left, rect["b"] + top) if rect else None


def _place(item: Json, surface: Json) -> Box | None:
    window = surface.get("rect")
    return _box(item.get("rect"), window["l"], window["t"] + TITLE_BAR) if window else None
