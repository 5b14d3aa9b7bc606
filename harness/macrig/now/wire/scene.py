"""A scene: the processes, menus, windows and dialog items that a guest saw at one moment."""

import re
from dataclasses import dataclass, field
from typing import NamedTuple, Self

from macrig.now.wire.errors import ProtocolError
from macrig.now.wire.messages import Message, objects, optional, required

VERSION = 2
MIRROR_IS_OFF = (
    "the guest does not allow mirroring, so no window or menu can be read. "
    "Turn on “Allow this Mac to be mirrored” in New Old World."
)


def mirror_allowed(mirror: Message) -> bool | None:
    """The guest's Mirror switch, from the output of `mirror`. None if the guest does not report it."""
    return optional(optional(mirror, "policy", dict) or {}, "enabled", bool)


class Psn(NamedTuple):
    """A process serial number."""

    high: int
    low: int

    def __str__(self) -> str:
        return f"{self.high}.{self.low}"

    @property
    def arguments(self) -> dict[str, int]:
        """The serial number as arguments for commands such as `menuact`."""
        return {"serialHi": self.high, "serialLo": self.low}


class Rect(NamedTuple):
    left: int
    top: int
    right: int
    bottom: int


@dataclass(frozen=True)
class Process:
    psn: Psn
    name: str
    front: bool
    signature: str | None
    incarnation: str | None
    error: str | None
    """Why its windows and menus could not be seen."""


@dataclass(frozen=True)
class MenuItem:
    index: int
    title: str
    enabled: bool
    separator: bool
    marked: bool
    command: str


@dataclass(frozen=True)
class Menu:
    id: int
    title: str
    apple: bool
    left: int | None
    items: tuple[MenuItem, ...]


@dataclass(frozen=True)
class Menubar:
    app: str
    menus: tuple[Menu, ...]


@dataclass(frozen=True)
class Item:
    """A dialog item, which has a `number`, or a control."""

    title: str
    enabled: bool
    visible: bool
    number: int | None
    ref: str | None
    rect: Rect | None
    role: str | None
    value: int | None
    checked: bool | None
    kind: str | None
    state: str | None
    text: str | None
    definition: str | None


@dataclass(frozen=True)
class Window:
    psn: Psn
    app: str
    title: str
    front: bool
    visible: bool
    z: int
    kind: int | None
    ref: str | None
    incarnation: str | None
    rect: Rect | None
    dialog_items: tuple[Item, ...]
    controls: tuple[Item, ...] | None
    """None when the guest did not report them."""
    text: str | None
    text_active: bool


@dataclass(frozen=True)
class Coverage:
    """How much of one part of the scene the guest could read."""

    scope: str
    status: str
    owner: str | None
    reason: str | None


@dataclass(frozen=True)
class Scene:
    """Two scenes are equal when they show the same things, whenever each was taken."""

    sequence: int = field(compare=False, repr=False)
    processes: tuple[Process, ...]
    menubar: Menubar | None
    windows: tuple[Window, ...]
    coverage: tuple[Coverage, ...]
    screen: tuple[int, int] | None

    @property
    def front_process(self) -> Process | None:
        return next((process for process in self.processes if process.front), None)

    @property
    def incomplete(self) -> str | None:
        """Why a thing missing from this scene might still be on the screen, if there is a reason.

        Background processes do not count: on a real Mac several are never observed.
        """
        front = self.front_process
        if front is None:
            return "it names no front process"
        if any(part.scope == "processes" and part.status != "complete" for part in self.coverage):
            return "its process list is partial"
        if front.error:
            return f"the front process, {front.name!r}, was not observed ({front.error})"
        return None

    @classmethod
    def parse(cls, document: Message) -> Self:
        if document.get("version") != VERSION:
            raise ProtocolError(f"The scene has version {document.get('version')!r}; macrig reads {VERSION}.")
        apps = {_psn(app): app for app in objects(document, "apps")}
        listed = {_psn(process): process for process in objects(document, "processes")}
        menubar, screen = optional(document, "menubar", dict), optional(document, "screen", dict)
        return cls(
            sequence=optional(document, "seq", int) or 0,
            processes=tuple(_process(apps.get(psn, {}) | listed.get(psn, {})) for psn in listed | apps),
            menubar=Menubar(_text(menubar, "app"), tuple(map(_menu, objects(menubar, "menus"))))
            if menubar
            else None,
            windows=tuple(_window(window, z) for z, window in enumerate(objects(document, "windows"))),
            coverage=tuple(map(_coverage, objects(optional(document, "meta", dict) or {}, "coverage"))),
            screen=(required(screen, "w", int), required(screen, "h", int)) if screen else None,
        )


def _text(source: Message, key: str) -> str:
    return optional(source, key, str) or ""


def _psn(source: Message) -> Psn:
    match = re.fullmatch("([0-9]{1,10})[.]([0-9]{1,10})", required(source, "psn", str))
    if not match:
        raise ProtocolError(f"{source['psn'][:40]!r} is not a process serial number.")
    return Psn(int(match[1]), int(match[2]))


def _rect(source: Message) -> Rect | None:
    rect = optional(source, "rect", dict)
    return Rect(*(required(rect, side, int) for side in "ltrb")) if rect else None


def _process(source: Message) -> Process:
    return Process(
        psn=_psn(source),
        name=_text(source, "name"),
        front=bool(source.get("front")),
        signature=optional(source, "signature", str),
        incarnation=optional(source, "incarnation", str),
        error=optional(source, "error", str),
    )


def _menu(source: Message) -> Menu:
    items = (
        MenuItem(
            index=required(item, "index", int),
            title=_text(item, "title"),
            enabled=bool(item.get("enabled")),
            separator=bool(item.get("separator")),
            marked=bool(item.get("mark")),
            command=_text(item, "cmd"),
        )
        for item in objects(source, "items")
    )
    return Menu(
        id=required(source, "id", int),
        title=_text(source, "title"),
        apple=bool(source.get("apple")),
        left=optional(source, "left", int),
        items=tuple(items),
    )


def _item(source: Message) -> Item:
    semantic = optional(source, "semantic", dict) or {}
    return Item(
        title=_text(source, "title"),
        enabled=bool(source.get("enabled")),
        visible=bool(source.get("visible")),
        number=optional(source, "number", int),
        ref=optional(source, "ref", str),
        rect=_rect(source),
        role=optional(source, "role", str),
        value=optional(source, "value", int),
        checked=optional(source, "checked", bool),
        kind=optional(semantic, "kind", str),
        state=optional(semantic, "state", str),
        text=optional(semantic, "value", str),
        definition=optional(semantic, "definition", str),
    )


def _window(source: Message, position: int) -> Window:
    text = optional(source, "text", dict) or {}
    z = optional(source, "z", int)
    return Window(
        psn=_psn(source),
        app=_text(source, "app"),
        title=_text(source, "title"),
        front=bool(source.get("front")),
        visible=bool(source.get("visible")),
        z=position if z is None else z,
        kind=optional(source, "kind", int),
        ref=optional(source, "ref", str),
        incarnation=optional(source, "incarnation", str),
        rect=_rect(source),
        dialog_items=tuple(map(_item, objects(source, "dialogItems"))),
        controls=tuple(map(_item, objects(source, "controls"))) if "controls" in source else None,
        text=optional(text, "content", str),
        text_active=bool(text.get("active")),
    )


def _coverage(source: Message) -> Coverage:
    return Coverage(
        scope=required(source, "scope", str),
        status=required(source, "status", str),
        owner=optional(source, "owner", str),
        reason=optional(source, "reason", str),
    )
