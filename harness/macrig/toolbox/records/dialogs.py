"""A dialog's items, with the text that they show now."""

import re
import struct
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from macrig.machine.geometry import Box, Point
from macrig.machine.memory import Unreadable
from macrig.toolbox.places import FieldPlace
from macrig.toolbox.records.controls import Control, ControlKinds, private_text
from macrig.toolbox.records.heap import Heap
from macrig.toolbox.records.regions import box_of, is_inside
from macrig.ui.model import Element, Kind

DRAWN_TEXT = "the program draws part of that window by itself, and memory does not hold what it draws"
_DIALOG, _ITEM = struct.Struct(">156xIIh"), struct.Struct(">I8sBB")
_SELECTION, _TEXT_LENGTH, _TEXT, _PORT = 32, 60, 62, 82
_USER, _BUTTON, _CHECK_BOX, _RADIO, _CONTROL, _STATIC, _EDIT, _ICON, _PICTURE = 0, 4, 5, 6, 7, 8, 16, 32, 64
_HELP, _REPORTS_NO_CLICKS = 1, 0x80
_BUTTONS: dict[int, Kind] = {_BUTTON: "button", _CHECK_BOX: "check box", _RADIO: "radio button"}
_TYPES = {_USER, _HELP, *_BUTTONS, _CONTROL, _STATIC, _EDIT, _ICON, _PICTURE}
_MOST_ITEMS, _LOWEST_TEXT, _OUTLINE = 1024, 7, 6
_PLACEHOLDER = re.compile(r"\^([0-3])")


class Item(NamedTuple):
    number: int
    type: int
    reports_clicks: bool
    handle: int
    box: Box


class Dialog:
    """The part of a dialog's record that follows its window's."""

    def __init__(self, heap: Heap, address: int, origin: Point) -> None:
        self._heap = heap
        self._address = address
        items, self._edit_record, focus = _DIALOG.unpack(heap.read(address, _DIALOG.size))
        self._focus = focus + 1
        at = heap.block(items)
        if not 0 <= (count := heap.word(at) + 1) <= _MOST_ITEMS:
            raise Unreadable(f"it is said to have {count} items")
        self.items: list[Item] = []
        for number in range(1, count + 1):
            handle, rect, flags, length = _ITEM.unpack(heap.read(at + 2, _ITEM.size))
            if (kind := flags & ~_REPORTS_NO_CLICKS) not in _TYPES:
                raise Unreadable(f"its item {number} has the unknown type {kind}")
            self.items.append(Item(number, kind, kind == flags, handle, box_of(rect).moved(*origin)))
            at += _ITEM.size + length + length % 2

    @property
    def owns_its_edit_record(self) -> bool:
        """Whether the TextEdit record points back here. That tells a dialog from whatever follows a plain window."""
        return self._heap.long(self._heap.block(self._edit_record) + _PORT) == self._address

    def _focused_text(self) -> tuple[str, FieldPlace]:
        """Read TextEdit's record field by field, since the blinking caret keeps changing the bytes between them."""
        heap, record = self._heap, self._heap.block(self._edit_record)
        text = heap.text(heap.block(heap.long(record + _TEXT)), heap.word(record + _TEXT_LENGTH))
        return text, FieldPlace((heap.word(record + _SELECTION), heap.word(record + _SELECTION + 2)))

    def view(
        self,
        item: Item,
        controls: dict[int, Control],
        kinds: ControlKinds,
        param_text: tuple[int, ...],
        header_size: Callable[[], int],
    ) -> Element | None:
        """Return the view of an item, or None if it is hidden. `controls` are the window's, by handle."""
        if item.type in (_STATIC, _EDIT):
            twin = next((each for each in controls.values() if is_twin(each, item)), None)
            element = self._text_view(item, twin, param_text, header_size)
            return None if twin and not twin.is_visible else replace(element, number=item.number)
        if item.type not in (*_BUTTONS, _CONTROL):
            element = Element("control", "", item.reports_clicks, box=item.box, number=item.number)
            if item.type in (_USER, _PICTURE) and self._could_show_text(item):
                return replace(element, text_doubt=DRAWN_TEXT, text_may_be_missing=True)
            return None if item.type == _HELP else element
        if (control := controls.get(item.handle)) is None:
            raise Unreadable(f"the control of its item {item.number} is not among the window's")
        if not control.is_visible:
            return None
        if item.type == _CONTROL:
            return replace(kinds.view(control, in_dialog=True), number=item.number)
        checked = None if item.type == _BUTTON else control.element.checked
        return replace(control.element, kind=_BUTTONS[item.type], checked=checked, number=item.number)

    def _could_show_text(self, item: Item) -> bool:
        """Rule out the two commonest user items: a line, and the outline of the default button."""
        buttons = (other.box for other in self.items if other.type == _BUTTON)
        is_outline = any(is_inside(item.box, box.grown(_OUTLINE, _OUTLINE)) for box in buttons)
        return min(item.box.width, item.box.height) >= _LOWEST_TEXT and not is_outline

    def _text_view(
        self, item: Item, twin: Control | None, param_text: tuple[int, ...], header_size: Callable[[], int]
    ) -> Element:
        kind: Kind = "label" if item.type == _STATIC else "field"
        is_focused, place = kind == "field" and item.number == self._focus, None
        private = replace(
            private_text(kind, item.box), enabled=not twin or twin.element.enabled, focused=is_focused
        )
        try:
            if twin and (kind == "field" or twin.handle == item.handle):
                return private
            if is_focused:
                text, place = self._focused_text()
            else:
                block = self._heap.block(item.handle)
                text = self._heap.text(block, self._heap.size_with_header(block) - header_size())
            # A control may have been given other text since. A template for ParamText is seldom replaced.
            if twin and not _PLACEHOLDER.search(text):
                return private
            if kind == "label" and _PLACEHOLDER.search(text):
                if not any(param_text):
                    raise Unreadable("it has a place for a name, and low memory holds no names")
                text = _PLACEHOLDER.sub(lambda found: self._parameter(param_text[int(found[1])]), text)
        except Unreadable as error:
            return replace(private, text_doubt=f"that text cannot be read: {error}")
        return Element(
            kind,
            text,
            private.enabled,
            text=text.replace("\r", "\n"),
            box=item.box,
            text_doubt=private.text_doubt if twin else None,
            focused=is_focused,
            handle=place,
        )

    def _parameter(self, handle: int) -> str:
        return self._heap.string(self._heap.block(handle)) if handle else ""


def is_twin(control: Control, item: Item) -> bool:
    """Return whether a control stands for an item. The Appearance Manager makes one even for text and icons."""
    return control.handle == item.handle or (control.box == item.box and not control.element.title)
