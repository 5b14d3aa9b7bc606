"""A program's windows, and what is in them."""

import functools
import struct
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from macrig.machine.geometry import Box, Point
from macrig.machine.memory import Unreadable
from macrig.toolbox.places import WindowPlace
from macrig.toolbox.records.controls import Control, ControlKinds, read_control
from macrig.toolbox.records.definitions import Definitions
from macrig.toolbox.records.dialogs import Dialog, is_twin
from macrig.toolbox.records.heap import Heap
from macrig.toolbox.records.low_memory import Roots
from macrig.toolbox.records.regions import Region, box_of, is_empty, is_inside
from macrig.ui.model import Element, WindowView

NO_TEXT = "memory holds only the text of dialogs. Use vm.screen for what a program draws"
_PORT, _WINDOW = struct.Struct(">2xIH8s8xI"), struct.Struct(">h???x3I8xI2xI")
_PORT_SIZE, _NEXT_WINDOW, _IS_COLOUR = 108, 144, 0xC000
_DIALOG, _PLAIN = 2, 8
_TITLE_BAR = 20
"""A window's box is its content and this much above it, whether or not it has a title bar."""
_LIST_FRAME = 20


class Window(NamedTuple):
    """A window's record, after its port."""

    address: int
    kind: int
    is_visible: bool
    is_active: bool
    has_close_box: bool
    frame_region: int
    content_region: int
    update_region: int
    title: int
    first_control: int

    @property
    def key(self) -> str:
        """The same for as long as the window is open, since its record and its handles never move."""
        return f"{self.address:x}-{self.frame_region:x}-{self.content_region:x}"


def read_windows(heap: Heap, roots: Roots) -> list[Window]:
    """Return the records of a process's windows from the front, the invisible ones included."""
    chain = heap.chain(roots.first_window, "windows", link=_NEXT_WINDOW)
    return [Window(at, *_WINDOW.unpack(heap.read(at + _PORT_SIZE, _WINDOW.size))) for _, at in chain]


class WindowViews:
    """Makes the views of one process's windows."""

    def __init__(self, new_heap: Callable[[], Heap], roots: Roots) -> None:
        self._frames, self._heap = new_heap(), new_heap()  # Damaged contents must leave the titles readable.
        self._roots = roots
        self._kinds = ControlKinds(self._heap, Definitions(new_heap(), roots.resource_map), roots.menu_list)

    def view(self, window: Window) -> WindowView:
        """Raises `Unreadable` if even the window's title or place cannot be read."""
        heap = self._frames
        title_block = heap.block(window.title) if window.title else None
        title = heap.string(title_block) if title_block else ""
        frame, content = Region(heap, window.frame_region), Region(heap, window.content_region)
        pixels, version, bounds, visible_region = _PORT.unpack(heap.read(window.address, _PORT.size))
        if version & _IS_COLOUR == _IS_COLOUR:
            bounds = heap.read(heap.block(pixels) + 6, 8)
        origin = Point(-box_of(bounds).left, -box_of(bounds).top)
        try:
            shown = (box.moved(*origin).clipped(content.box) for box in Region(heap, visible_region).boxes())
            uncovered = tuple(box for box in shown if not is_empty(box))
            needs_drawing = not is_empty(Region(heap, window.update_region).box)
        except Unreadable:
            uncovered, needs_drawing = (), False
        sizes = [(frame.block, frame.size), (content.block, content.size)]
        sizes += [(title_block, len(title) + 1)] if title_block else []
        dialog, problems = self._dialog(window, origin)
        elements = self._elements(window, dialog, origin, content.box, sizes, problems)
        is_dialog = window.kind == _DIALOG or dialog is not None
        view = WindowView(
            "window",
            title,
            box=content.box._replace(top=content.box.top - _TITLE_BAR),
            handle=WindowPlace(
                window.address,
                content.box,
                frame.box,
                uncovered,
                window.has_close_box,
                window.is_active,
                needs_drawing,
            ),
            id=window.key,
            is_dialog=is_dialog,
            unread=f"not all of that window can be read: {problems[0]}" if problems else None,
            text_unread=None if is_dialog else NO_TEXT,
        )
        return holding(view, elements)

    def _dialog(self, window: Window, origin: Point) -> tuple[Dialog | None, list[Unreadable]]:
        if window.kind == _PLAIN:
            return None, []
        try:
            dialog = Dialog(self._heap, window.address, origin)
            # Some programs give their dialogs a kind of their own.
            return dialog if window.kind == _DIALOG or (
                dialog.items and dialog.owns_its_edit_record
            ) else None, []
        except Unreadable as error:
            return None, [error] if window.kind == _DIALOG else []

    def _elements(
        self,
        window: Window,
        dialog: Dialog | None,
        origin: Point,
        content: Box,
        known_sizes: list[tuple[int, int]],
        problems: list[Unreadable],
    ) -> list[Element]:
        """Return what can be seen in a window: its items, and then its other controls, oldest first."""
        controls: dict[int, Control] = {}
        try:
            for handle, block in self._heap.chain(window.first_control, "controls", of_handles=True):
                if (control := read_control(self._heap, handle, block, origin)).window != window.address:
                    raise Unreadable("one of its controls belongs to another window")
                controls[handle] = control
        except Unreadable as error:
            problems.append(error)
        items, elements = dialog.items if dialog else [], list[Element]()
        header_size = functools.cache(lambda: self._heap.header_size(known_sizes))
        for item in items:
            try:
                self._heap.spend(len(controls) // 16)
                # A hidden item still says that it is visible, and has been moved far to the right.
                if dialog and item.box.overlaps(content):
                    element = dialog.view(item, controls, self._kinds, self._roots.param_text, header_size)
                    elements += [element] if element else []
            except Unreadable as error:
                problems.append(error)
        lists: dict[int, Element] = {}
        for control in reversed(controls.values()):
            try:
                self._heap.spend(len(items) // 16)
                if not (control.is_visible and control.box.overlaps(content)):
                    continue
                if not any(is_twin(control, item) for item in items):
                    element = self._kinds.view(control, in_dialog=dialog is not None)
                    # The Appearance Manager's root control lies under all the others, and shows nothing.
                    is_root = (
                        element.kind == "control" and not element.title and is_inside(content, control.box)
                    )
                    elements += [] if is_root else [element]
                found = self._kinds.list_behind(control, origin)
                if found and (control.reference not in lists or found.handle.scroll_bar):
                    lists[control.reference] = found
            except Unreadable as error:
                problems.append(error)
        for element in lists.values():
            _put_list(element, elements)
        return elements


def _put_list(found: Element, elements: list[Element]) -> None:
    """Put a list in the place of the item or control that stands for it, or else at the end."""
    assert found.box
    view = Box(*found.box)
    for place, other in enumerate(elements):
        if other.box and not other.title and other.kind in ("control", "list") and other.handle is None:
            box = Box(*other.box)
            if box.holds(view.center) and is_inside(box, view.grown(_LIST_FRAME, _LIST_FRAME)):
                elements[place] = replace(found, number=other.number)
                return
    elements.append(found)


def holding(window: WindowView, elements: list[Element]) -> WindowView:
    """Return a window's view with these elements in it, and with the text that they give it."""
    texts = [element.text for element in elements if element.kind in ("label", "field") and element.text]
    return replace(
        window,
        elements=tuple(elements),
        text="\n".join(texts),
        text_doubt=next((element.text_doubt for element in elements if element.text_doubt), None),
        text_may_be_missing=any(element.text_may_be_missing for element in elements),
    )
