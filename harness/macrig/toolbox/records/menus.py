"""The menu bar, its submenus, and the Application menu."""

import struct
from functools import cached_property
from typing import NamedTuple

from macrig.machine.memory import Unreadable
from macrig.toolbox.places import ItemPlace, MenuPlace
from macrig.toolbox.records.heap import Heap, as_text
from macrig.ui.model import Element, MenuView

APPLICATION_MENU = -16489
_ENTRY, _MENU = struct.Struct(">Ih"), struct.Struct(">3h4xIB")
_MOST_MENUS, _MOST_ITEMS, _DEEPEST = 512, 2048, 5
_SMALLEST_HEADER = 12
_APPLE, _ICON_TITLES = "\x14", ("\x01", "\x05")
_HAS_SUBMENU, _LAST_FLAGGED_ITEM = 0x1B, 31
_ITEM_HEIGHT, _ICON_ITEM_HEIGHT, _SEPARATOR_HEIGHT, _ICON_WIDTH = 16, 18, 6, 24


class _Item(NamedTuple):
    title: str
    icon: int
    key: int
    mark: int

    @property
    def is_separator(self) -> bool:
        return self.title.startswith("-")


class MenuBar:
    """One process's list of menus."""

    def __init__(self, heap: Heap, handle: int) -> None:
        self._heap = heap
        self._handle = handle

    @cached_property
    def _entries(self) -> list[tuple[int, int]]:
        """The handle and the left edge of each menu in the bar."""
        block = self._heap.block(self._handle)
        if (length := self._heap.word(block)) % _ENTRY.size or not 0 <= length <= _MOST_MENUS * _ENTRY.size:
            raise Unreadable("the list of menus has an impossible length")
        return list(_ENTRY.iter_unpack(self._heap.read(block + _ENTRY.size, length)))

    @cached_property
    def _edges(self) -> list[int]:
        """Where titles begin, and where the last of the program's own ends."""
        return [self._heap.word(self._heap.block(self._handle) + 2), *(left for _, left in self._entries)]

    def menus(self) -> tuple[tuple[MenuView, ...], str | None]:
        """Return the program's menus from the left, and why some are missing, if any are."""
        views, unread = [], None
        for handle, left in self._entries:
            try:
                if self._id(handle) != APPLICATION_MENU:
                    views.append(self.menu(handle, self._span(left)))
            except Unreadable as error:
                unread = f"one of its menus cannot be read: {error}"
        return tuple(views), unread or (None if views else "its menu bar is empty")

    def application_menu(self) -> tuple[int, MenuView, list[Element]]:
        """Return the Application menu's handle, its view, and those of its items that are programs."""
        for handle, left in reversed(self._entries):
            if self._id(handle) == APPLICATION_MENU:
                menu = self.menu(handle, self._span(left))
                if menu.unread:
                    raise Unreadable(menu.unread)
                # Separators are left out, so the programs begin at the first gap in the numbers.
                return (
                    handle,
                    menu,
                    [item for place, item in enumerate(menu.items, 1) if item.number != place],
                )
        raise Unreadable("the menu bar has no Application menu")

    def menu(self, handle: int, span: tuple[int, int] | None = None, depth: int = 0) -> MenuView:
        block = self._heap.block(handle)
        menu_id, width, height, flags, length = _MENU.unpack(self._heap.read(block, _MENU.size))
        title = as_text(self._heap.read(block + _MENU.size, length))
        title = "Apple" if title == _APPLE else "" if title.startswith(_ICON_TITLES) else title
        place = MenuPlace(menu_id, span, max(width, 0), max(height, 0))
        try:
            items = self._items(block + _MENU.size + length)
        except Unreadable as error:
            return MenuView(title, unread=f"the items of that menu cannot be read: {error}", handle=place)
        elements, top = [], 0
        for number, (item, height) in enumerate(zip(items, _heights(items, place.height), strict=True), 1):
            if not item.is_separator:
                is_enabled = bool(flags & 1 and (number > _LAST_FLAGGED_ITEM or flags >> number & 1))
                elements.append(
                    self._element(item, number, is_enabled, ItemPlace(place, top, top + height), depth)
                )
            top += height
        # Mac OS fills some menus only as they open, and a program may draw a menu's items by itself.
        unread = None if items or span is None else "memory holds no items for that menu"
        return MenuView(title, tuple(elements), unread, handle=place, left=span[0] if span else None)

    def _element(self, item: _Item, number: int, is_enabled: bool, place: ItemPlace, depth: int) -> Element:
        has_submenu = item.key == _HAS_SUBMENU
        choices, unread = self._submenu(item.mark, depth + 1) if has_submenu else ((), None)
        return Element(
            "menu item",
            item.title,
            is_enabled,
            checked=bool(item.mark) and not has_submenu,
            text=item.title,
            number=number,
            choices=choices,
            choices_unread=unread,
            shortcut=as_text(bytes([item.key])) if item.key > ord(" ") else "",
            handle=place,
        )

    def _submenu(self, menu_id: int, depth: int) -> tuple[tuple[Element, ...], str | None]:
        try:
            if depth > _DEEPEST:
                raise Unreadable("it lies deeper than Mac OS allows")
            if menu_id not in self._submenus:
                raise Unreadable("it is not in the program's list of menus")
            menu = self.menu(self._submenus[menu_id], depth=depth)
        except Unreadable as error:
            return (), f"the submenu cannot be read: {error}"
        return menu.items, menu.unread

    @cached_property
    def _submenus(self) -> dict[int, int]:
        """Systems disagree on the header before these entries, so take each that leads to a menu."""
        block, start = self._heap.block(self._handle), (len(self._entries) + 2) * _ENTRY.size
        count = (self._heap.size_with_header(block) - _SMALLEST_HEADER - start) // _ENTRY.size
        entries = self._heap.read(block + start, min(max(count, 0), _MOST_MENUS) * _ENTRY.size)
        found: dict[int, int] = {}
        for handle, _ in _ENTRY.iter_unpack(entries):
            try:
                found.setdefault(self._id(handle), handle)
            except Unreadable:
                continue
        return found

    def _id(self, handle: int) -> int:
        return self._heap.word(self._heap.block(handle))

    def _span(self, left: int) -> tuple[int, int]:
        return left, min((edge for edge in self._edges if edge > left), default=left + _ICON_WIDTH)

    def _items(self, address: int) -> list[_Item]:
        items: list[_Item] = []
        length = self._heap.read(address, 1)[0]
        address += 1
        while length:
            if len(items) == _MOST_ITEMS:
                raise Unreadable("they have no end")
            data = self._heap.read(address, length + 5)
            icon, key, mark, _style, following = data[length:]
            items.append(_Item(as_text(data[:length]).lstrip("\0"), icon, key, mark))
            address, length = address + len(data), following
        return items


def _heights(items: list[_Item], total: int) -> list[int]:
    """Share a menu's height among its items. Where no even share adds up, assume the usual heights."""
    first_separator = next((at for at, item in enumerate(items) if item.is_separator), len(items))
    # An item with a small icon is taller. In the Apple and Application menus, those follow the first separator.
    for tall in ([bool(item.icon) for item in items], [at > first_separator for at in range(len(items))]):
        heights = [
            _SEPARATOR_HEIGHT if item.is_separator else _ICON_ITEM_HEIGHT if is_tall else _ITEM_HEIGHT
            for item, is_tall in zip(items, tall, strict=True)
        ]
        if sum(heights) == total:
            return heights
    separators = sum(item.is_separator for item in items)
    item_height, separator_height = _ITEM_HEIGHT, _SEPARATOR_HEIGHT
    if total == len(items) * _ITEM_HEIGHT:
        separator_height = _ITEM_HEIGHT
    elif separators < len(items):
        share, rest = divmod(total - separators * _SEPARATOR_HEIGHT, len(items) - separators)
        item_height = share if share > _ITEM_HEIGHT and not rest else _ITEM_HEIGHT
    return [separator_height if item.is_separator else item_height for item in items]
