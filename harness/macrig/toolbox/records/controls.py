"""Controls and their kinds, and the lists that their scroll bars lead to."""

import struct
from dataclasses import replace
from typing import NamedTuple

from macrig.machine.geometry import Box, Point
from macrig.machine.memory import Unreadable
from macrig.toolbox.places import ListPlace
from macrig.toolbox.records.definitions import Definitions
from macrig.toolbox.records.heap import Heap, as_text
from macrig.toolbox.records.menus import MenuBar
from macrig.toolbox.records.regions import box_of, is_inside
from macrig.ui.model import Element, Kind

PRIVATE_TEXT = "the Appearance Manager keeps that text where macrig cannot read it"
_CONTROL = struct.Struct(">4xI8s?B3hII4xI")
_LIST = struct.Struct(">8sI4xhh8sII28xI4x8sI")
_LIST_OFFSETS, _SELECTED, _MOST_CELLS = 86, 0x8000, 0x4000
_DIMMED = 254
# By the ID of the CDEF resource that draws the control. Buttons, check boxes and radio buttons share theirs.
_KINDS: dict[int, Kind] = {
    **dict.fromkeys((0, 2, 23), "button of unknown kind"),
    **dict.fromkeys((1, 24), "scroll bar"),
    **dict.fromkeys((25, 63), "pop-up"),
    17: "field",
    18: "label",
    22: "list",
}


class Control(NamedTuple):
    handle: int
    window: int
    is_visible: bool
    box: Box
    definition: int
    data: int
    reference: int
    element: Element
    """Its view as a control of no known kind."""


def read_control(heap: Heap, handle: int, block: int, origin: Point) -> Control:
    window, rect, is_visible, hilite, value, least, most, *links = _CONTROL.unpack(
        heap.read(block, _CONTROL.size)
    )
    title, box = heap.string(block + _CONTROL.size), box_of(rect).moved(*origin)
    element = Element(
        "control", title, hilite < _DIMMED, bool(value), title, box, value=value, span=(least, most)
    )
    definition, data, reference = links
    return Control(handle, window, is_visible, box, definition, data, reference, element)


def private_text(kind: Kind, box: Box, reason: str = PRIVATE_TEXT) -> Element:
    """Return the view of something whose text is only on the screen."""
    return Element(kind, "", box=box, text_doubt=reason, text_may_be_missing=True)


class ControlKinds:
    """Tells what the controls of one process are."""

    def __init__(self, heap: Heap, definitions: Definitions, menu_list: int) -> None:
        self._heap = heap
        self._definitions = definitions
        self._menu_list = menu_list

    def kind(self, control: Control) -> Kind | None:
        """Return a control's kind, or None if no resource is known to draw it."""
        number = self._definitions.id_of(b"CDEF", control.definition)
        return None if number is None else _KINDS.get(number, "control")

    def view(self, control: Control, *, in_dialog: bool) -> Element:
        element = control.element
        # In a dialog, what has a title and no kind is more often a group box than a button.
        match self.kind(control) or ("control" if in_dialog else "button of unknown kind"):
            case "button of unknown kind" if element.title:
                return replace(element, kind="button of unknown kind")
            case "scroll bar":
                return replace(element, kind="scroll bar", checked=None)
            case "pop-up":
                return self._popup(control)
            case "field" | "label" as kind:
                return replace(private_text(kind, control.box), enabled=element.enabled)
            case "list":
                return Element("list", "", element.enabled, box=control.box, choices_unread=PRIVATE_TEXT)
        return replace(element, checked=None) if in_dialog else element

    def _popup(self, control: Control) -> Element:
        element = replace(control.element, kind="pop-up", checked=None, text="")
        try:
            handle, menu_id = struct.unpack(">Ih", self._heap.read(self._heap.block(control.data), 6))
            menu = MenuBar(self._heap, self._menu_list).menu(handle)
            if menu.handle.id != menu_id:
                raise Unreadable("the control does not lead to a menu")
        except Unreadable as error:
            return replace(element, choices_unread=f"the pop-up's menu cannot be read: {error}")
        chosen = next((item.title for item in menu.items if item.number == element.value), "")
        # The marks are set only as the menu opens.
        choices = tuple(replace(item, checked=item.number == element.value) for item in menu.items)
        return replace(element, text=chosen, choices=choices, choices_unread=menu.unread)

    def list_behind(self, bar: Control, origin: Point) -> Element | None:
        """Return the list that a scroll bar scrolls, or None. Nothing else in memory leads to a list."""
        try:
            block = self._heap.block(bar.reference)
            fields = _LIST.unpack(self._heap.read(block, _LIST.size))
        except Unreadable:
            return None
        view, port, height, _width, shown, down, across, definition, bounds, cells = fields
        if port != bar.window or bar.handle not in (down, across):
            return None
        box, shown, bounds = box_of(view).moved(*origin), box_of(shown), box_of(bounds)
        scroll_bar = replace(bar.element, kind="scroll bar", checked=None) if bar.handle == down else None
        element = Element("list", "", box=box, handle=ListPlace(shown.top - bounds.top + 1, scroll_bar))
        try:
            if self._definitions.id_of(b"LDEF", definition):
                raise Unreadable("the program draws them by itself")
            rows = self._rows(block, bounds, cells)
        except Unreadable as error:
            return replace(element, choices_unread=f"the list's rows cannot be read: {error}")
        choices = []
        for number, (text, is_selected) in enumerate(rows, 1):
            top = box.top + (bounds.top + number - 1 - shown.top) * height
            place = Box(box.left, top, box.right, top + height)
            shown_place = place if height > 0 and is_inside(place, box) else None
            choices.append(Element("row", text, True, is_selected, text, shown_place, number=number))
        selected = [row for row in choices if row.checked]
        text, value = "\n".join(row.text for row in selected), selected[0].number if selected else 0
        return replace(element, text=text, value=value, choices=tuple(choices))

    def _rows(self, block: int, bounds: Box, cells: int) -> list[tuple[str, bool]]:
        """Return each row's text, with tabs between its columns, and whether any of its cells is selected."""
        columns, count = bounds.width, bounds.width * bounds.height
        if min(columns, bounds.height) < 0 or count > _MOST_CELLS:
            raise Unreadable("the list has an impossible size")
        if not count:
            return []
        self._heap.spend(count)
        offsets = struct.unpack(f">{count + 1}H", self._heap.read(block + _LIST_OFFSETS, 2 * count + 2))
        starts = [offset & ~_SELECTED for offset in offsets]
        if starts != sorted(starts):
            raise Unreadable("its cells overlap")
        data = as_text(self._heap.read(self._heap.block(cells), starts[-1])) if starts[-1] else ""
        if any(character < "\t" for character in data):
            raise Unreadable("they hold something other than text")
        rows = (range(first, first + columns) for first in range(0, count, columns))
        return [
            (
                "\t".join(data[starts[i] : starts[i + 1]] for i in row),
                any(offsets[i] & _SELECTED for i in row),
            )
            for row in rows
        ]
