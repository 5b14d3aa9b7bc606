"""One application as one snapshot shows it: its windows, what they hold, and its menus. Pure functions."""

from dataclasses import dataclass, field, replace
from typing import Literal

from macrig.now.client.transport import Json
from macrig.ui.crashes import PLACEHOLDER

Box = tuple[int, int, int, int]
Kind = Literal[
    "window",
    "menu item",
    "button",
    "check box",
    "radio button",
    "button of unknown kind",
    "field",
    "label",
    "control",
]
BUTTONS: tuple[Kind, ...] = ("button", "check box", "radio button", "button of unknown kind")

# The guest cuts titles and text at these lengths.
LONGEST_WINDOW_TITLE = 47
LONGEST_MENU_TITLE = 31
LONGEST_MENU_ITEM = 39
LONGEST_CONTROL_TITLE = 31
LONGEST_TEXT = 159

_TWO_LINES = 24  # In pixels, of the small system font.
_DIALOG = 2
_TITLE_BAR = 20
"""A window's rectangle is its content and this much above it, whether or not it has a title bar."""
_DIALOG_KINDS: dict[str | None, Kind] = {
    "pushButton": "button",
    "checkBox": "check box",
    "radioButton": "radio button",
    "editText": "field",
    "staticText": "label",
}


@dataclass(frozen=True)
class Element:
    """Something that a locator can find. Two are equal when they look the same."""

    kind: Kind
    title: str
    enabled: bool = True
    checked: bool | None = None
    text: str = ""
    box: Box | None = None
    longest: int | None = None
    """The length at which the guest cuts the title."""
    text_is_cut: bool = False
    text_may_be_missing: bool = False
    """It reads as empty, and has room for several lines, which NOW would not report."""
    focused: bool = False
    number: int | None = None
    """Its place in its dialog's item list, or in its menu."""
    ref: str | None = field(default=None, compare=False)

    @property
    def text_doubt(self) -> str | None:
        """Why `text` may not be all that the screen shows."""
        if self.text_may_be_missing:
            return "NOW reports a text of several lines as empty, unless it is a field with the focus"
        if self.text_is_cut:
            return f"NOW reports only the first {LONGEST_TEXT} characters of a text"
        if self.kind != "field" and PLACEHOLDER.search(self.text):
            return "NOW reports ^0 to ^3 in place of what ParamText shows there"
        return None

    def __str__(self) -> str:
        return f"{self.kind} {self.title!r}" if self.kind != "field" else f"field holding {self.text!r}"


@dataclass(frozen=True)
class WindowView(Element):
    entity_id: str = ""
    is_dialog: bool = False
    elements: tuple[Element, ...] = ()
    """Only those that are on the screen."""
    unread: str | None = None
    """Why it may hold more than `elements`."""

    @property
    def text_doubt(self) -> str | None:
        texts = (element for element in self.elements if element.kind in ("label", "field"))
        return next(filter(None, (element.text_doubt for element in texts)), None)

    @property
    def buttons(self) -> list[Element]:
        """What can be pressed now."""
        return [item for item in self.elements if item.kind in BUTTONS and item.enabled and item.title]

    def summary(self) -> str:
        said = f" saying {self.text[:80]!r}" if self.text else ""
        buttons = ", ".join(repr(button.title) for button in self.buttons)
        return f"{self}{said}" + (f" with {buttons}" if buttons else "")


@dataclass(frozen=True)
class MenuView:
    id: int
    title: str
    items: tuple[Element, ...]
    is_whole: bool


@dataclass(frozen=True)
class AppView:
    name: str
    running: bool = True
    front: bool = False
    unread: str | None = None
    """Why nothing can be said of its windows."""
    windows: tuple[WindowView, ...] = ()
    """The visible ones, front first."""
    menus: tuple[MenuView, ...] = ()
    """Only the front application's are known."""
    snapshot_id: int = field(default=0, compare=False)

    @property
    def dialogs(self) -> list[WindowView]:
        return [window for window in self.windows if window.is_dialog]

    def summary(self) -> str:
        return "; ".join(window.summary() for window in self.windows) or "no window"


def view_of(snapshot: Json, name: str) -> AppView | None:
    """None if the snapshot has no such process. Of two with one name, it is the one in front."""
    named = [e for e in snapshot["entities"] if e["kind"] == "process" and e["name"] == name]
    if not named:
        return None
    process = max(named, key=lambda entity: entity["front"])
    owned = {entity["id"] for entity in snapshot["entities"] if entity.get("ownerID") == process["id"]}
    surfaces = [s for s in snapshot["surfaces"] if s["entityID"] in owned and s["visible"]]
    return AppView(
        name=name,
        front=process["front"],
        unread=_why_unread(process, snapshot),
        windows=tuple(map(_window, sorted(surfaces, key=lambda surface: surface["z"]))),
        menus=tuple(map(_menu, snapshot["menus"])) if process["front"] else (),
        snapshot_id=snapshot["metadata"]["snapshotID"],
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
            longest=LONGEST_MENU_ITEM,
            number=item["index"],
        )
        for item in menu["items"]
        if not item["separator"]
    )
    # A menu whose items pass the guest's limit is reported with none.
    is_whole = 0 < len(menu["items"]) == menu.get("itemTotal", len(menu["items"]))
    return MenuView(menu["id"], "Apple" if menu["apple"] else menu["title"], items, is_whole)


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
    is_dialog, unread = surface.get("kind") == _DIALOG or bool(items), None
    if surface["itemTotal"] > len(surface["items"]):
        unread = "the host cut the list of that window's items"
    elif is_dialog and not items:
        unread = "NOW could not read that dialog's items"
    elif not is_dialog and surface["controlsState"] not in ("complete", "empty"):
        unread = "NOW could not read that window's controls"
    texts = [element for element in elements if element.kind in ("label", "field") and element.text]
    return WindowView(
        "window",
        surface["title"],
        text="\n".join(element.text for element in texts),
        text_is_cut=any(element.text_is_cut for element in texts),
        text_may_be_missing=any(element.text_may_be_missing for element in elements),
        box=_box(surface.get("rect")),
        longest=LONGEST_WINDOW_TITLE,
        ref=surface.get("ref"),
        entity_id=surface["entityID"],
        is_dialog=is_dialog,
        elements=elements,
        unread=unread,
    )


def _is_shown(item: Json, surface: Json) -> bool:
    """`HideDialogItem` leaves an item visible, and moves it far to the right."""
    rect, window = item.get("rect"), surface.get("rect")
    if not (item["visible"] and rect and window):
        return bool(item["visible"])
    width, height = window["r"] - window["l"], window["b"] - window["t"]
    return bool(max(rect["l"], 0) < min(rect["r"], width) and max(rect["t"], 0) < min(rect["b"], height))


def _dialog_item(item: Json, controls: list[Json], surface: Json) -> Element:
    if item.get("kind") not in _DIALOG_KINDS:
        # An item made from a CNTL resource has no kind of its own, but its control may have one.
        control = next((c for c in controls if c.get("rect") == item.get("rect")), None)
        if control and control.get("kind") == "pushButton":
            return replace(_control(control, surface), number=item["number"])
        title = control["title"] if control else ""
        return Element("control", title, item["enabled"], box=_place(item, surface), ref=item.get("ref"))
    kind, text = _DIALOG_KINDS[item["kind"]], item["title"]
    if focused := kind == "field" and "text" in item:
        # The item's own value is blank if it has more than one line.
        text = surface.get("text", {}).get("content", item["text"])
    is_text, box = kind in ("field", "label"), _place(item, surface)
    is_tall = box is not None and box[3] - box[1] >= _TWO_LINES
    return Element(
        kind,
        item["title"],
        # A text item's flag says only whether the application hears of clicks on it.
        enabled=item["enabled"] or (is_text and not item.get("ref")),
        checked={"on": True, "off": False}.get(item.get("state", "")),
        text=text.replace("\r", "\n"),
        box=box,
        longest=LONGEST_TEXT if is_text else LONGEST_CONTROL_TITLE,
        text_is_cut=len(text) >= LONGEST_TEXT,
        text_may_be_missing=is_text and is_tall and not (text or focused),
        focused=focused,
        number=item["number"],
        ref=item.get("ref"),
    )


def _control(control: Json, surface: Json) -> Element:
    """Mac OS draws push buttons, check boxes and radio buttons with one definition, so NOW sees one kind."""
    # In a dialog, what has a title and no kind is more often a group box or a separator.
    untold = control.get("kind") is None and surface.get("kind") != _DIALOG
    is_button = control.get("kind") in ("pushButton", "checkBox", "radioButton") or untold
    return Element(
        "button of unknown kind" if is_button and control["title"] else "control",
        control["title"],
        control["enabled"],
        checked=bool(control["value"]) if "value" in control else None,
        text=control["title"],
        box=_place(control, surface),
        longest=LONGEST_CONTROL_TITLE,
        ref=control.get("ref"),
    )


def _box(rect: Json | None, left: int = 0, top: int = 0) -> Box | None:
    return (rect["l"] + left, rect["t"] + top, rect["r"] + left, rect["b"] + top) if rect else None


def _place(item: Json, surface: Json) -> Box | None:
    window = surface.get("rect")
    return _box(item.get("rect"), window["l"], window["t"] + _TITLE_BAR) if window else None
