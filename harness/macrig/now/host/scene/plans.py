"""Turns a gesture on one generation into wire commands, and into what would prove that it worked."""

from collections.abc import Callable
from dataclasses import dataclass

from macrig.now.host.contract import gestures as g
from macrig.now.host.refusal import Refusal
from macrig.now.host.scene.generation import Generation, entities_of
from macrig.now.wire.messages import Message
from macrig.now.wire.scene import Menu, MenuItem, Process, Scene, Window


@dataclass(frozen=True)
class Plan:
    target: str
    commands: list[tuple[str, Message]]
    postcondition: str = "none"
    holds: Callable[[Scene], bool] | None = None


class Undeliverable(Exception):
    """The target exists, but the guest could not do this to it."""


def _missing(what: str, message: str) -> Refusal:
    return Refusal(f"now-mirror-drive-{what}", message)


def plan(gesture: g.Gesture, generation: Generation) -> Plan:
    front = generation.scene.front_process
    assert front, "a published scene has a front process"
    if getattr(gesture, "modifiers", None):
        raise Undeliverable("The guest cannot hold modifier keys down.")
    match gesture:
        case g.PressDialogItem():
            return _dialog_item(gesture, _window(generation, gesture.entity_id))
        case g.OnWindow():
            return _window_act(gesture, generation)
        case g.Activate():
            return _activate(gesture.entity_id, generation)
        case g.ChooseMenuItem():
            return _menu_item(gesture, _menus(generation), front)
        case g.ChooseAppleMenuItem():
            return _apple_item(gesture.item_name, _menus(generation), front)
        case g.PressKey():
            return Plan(
                f"key {gesture.key_code}", [("key", {"code": gesture.key_code, "char": gesture.key_char})]
            )
        case g.TypeText():
            return Plan(
                f"typing into {front.name}", [("key", {"char": code}) for code in _key_codes(gesture.text)]
            )
        case g.OnFinderItem():
            on_desktop = gesture.container in (None, "", "desktop")
            place = "desktop" if on_desktop else f"window {_quoted(gesture.container)}"
            verb = "open" if gesture.gesture == "finderOpen" else "select"
            return _finder(f"{verb} item {_quoted(gesture.item_name)} of {place}")
    if gesture.gesture == "finderDeselect":
        return _finder("select {}")
    return _visibility(gesture.gesture, generation.scene, front)


def _window(generation: Generation, entity_id: str) -> Window:
    if entity_id not in generation.windows:
        raise _missing("no-such-window", f"Snapshot {generation.id} has no such window.")
    return generation.windows[entity_id]


def _dialog_item(gesture: g.PressDialogItem, window: Window) -> Plan:
    item = next((item for item in window.dialog_items if item.number == gesture.item_index), None)
    if item is None:
        raise _missing("no-such-dialog-item", f"That window has no dialog item {gesture.item_index}.")
    if not (item.enabled and item.visible and item.ref):
        raise Undeliverable(f"Dialog item {item.number} is disabled, hidden or cannot be addressed.")
    target = f"dialog item {item.number} ({item.title}) of {gesture.entity_id}"
    return Plan(target, [("ditemact", {"element": item.ref, "item": item.number})])


def _window_act(gesture: g.OnWindow, generation: Generation) -> Plan:
    entity_id, session_id = gesture.entity_id, generation.snapshot.metadata.session
    window = _window(generation, entity_id)
    if window.ref is None:
        raise Undeliverable("The guest gave no reference for that window.")
    command = "winact", {"window": window.ref, "action": gesture.gesture}

    def in_front(scene: Scene) -> bool:
        now = entities_of(scene, session_id)[1].get(entity_id)
        return now is not None and now.front

    def gone(scene: Scene) -> bool:
        # A window is also missing when its owner was not seen, and a new title changes its ID.
        owners = [process for process in scene.processes if process.psn == window.psn]
        scopes = [part for part in scene.coverage if part.scope == "windows"]
        unseen = any(
            owner.error
            or any(part.owner == owner.incarnation and part.status != "complete" for part in scopes)
            for owner in owners
        )
        same_place = window.incarnation and any(
            now.incarnation == window.incarnation for now in scene.windows
        )
        return not unseen and not same_place and entity_id not in entities_of(scene, session_id)[1]

    if gesture.gesture == "select":
        return Plan(
            entity_id, [("activate", window.psn.arguments), command], "the window is in front", in_front
        )
    if gesture.gesture == "close":
        return Plan(entity_id, [command], "the window is gone", gone)
    return Plan(entity_id, [command])


def _activate(entity_id: str, generation: Generation) -> Plan:
    if entity_id not in generation.processes:
        raise _missing("no-such-process", f"Snapshot {generation.id} has no such process.")
    process = generation.processes[entity_id]

    def in_front(scene: Scene) -> bool:
        now = scene.front_process
        return now is not None and (now.psn, now.incarnation) == (process.psn, process.incarnation)

    return Plan(entity_id, [("activate", process.psn.arguments)], "the process is in front", in_front)


def _menus(generation: Generation) -> tuple[Menu, ...]:
    return generation.scene.menubar.menus if generation.scene.menubar else ()


def _menu_command(menu: Menu, item: MenuItem, front: Process) -> tuple[str, Message]:
    if menu.left is None:
        raise _missing("menu-unplaced", "The guest did not say where that menu's title is.")
    if not item.enabled:
        raise Undeliverable(f"The menu item {item.title!r} is disabled.")
    return "menuact", {"menu": menu.id, "item": item.index, "titleLeft": menu.left, **front.psn.arguments}


def _menu_item(gesture: g.ChooseMenuItem, menus: tuple[Menu, ...], front: Process) -> Plan:
    for menu in menus:
        for item in menu.items:
            if (menu.id, item.index) == (gesture.menu_id, gesture.item_index):
                return Plan(
                    f"{menu.title} > {item.title} in {front.name}", [_menu_command(menu, item, front)]
                )
    raise _missing(
        "no-such-menu-item", f"{front.name} has no item {gesture.item_index} in menu {gesture.menu_id}."
    )


def _apple_item(name: str, menus: tuple[Menu, ...], front: Process) -> Plan:
    menu = next((menu for menu in menus if menu.apple), None)
    if menu is None:
        raise _missing("no-apple-menu", "The scene has no Apple menu.")
    item = next((item for item in menu.items if item.title.lstrip("\0") == name), None)
    if item is None:
        raise _missing("no-such-apple-item", f"The Apple menu has no item {name!r}.")

    def opened(scene: Scene) -> bool:
        return any(process.name == name for process in scene.processes) or any(
            w.title == name for w in scene.windows
        )

    command = _menu_command(menu, item, front)
    return Plan(f"Apple menu > {name}", [command], f"a process or window is named {name}", opened)


def _key_codes(text: str) -> bytes:
    try:
        return text.replace("\r\n", "\r").replace("\n", "\r").encode("mac_roman")
    except UnicodeEncodeError as error:
        raise Undeliverable(f"{error.object[error.start]!r} is not a MacRoman character.") from None


def _quoted(text: str | None) -> str:
    """Quote `text` as an AppleScript string, so that a name can never become code."""
    if not text or any(letter < " " for letter in text):
        raise Undeliverable("A Finder name cannot hold control characters.")
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'


def _finder(statement: str) -> Plan:
    return Plan(f"Finder: {statement}", [("script", {"source": f'tell application "Finder" to {statement}'})])


def _visibility(gesture: str, scene: Scene, front: Process) -> Plan:
    """Plan to hide or show applications. A scene does not say which are hidden, so there is no postcondition."""
    others = [process.name for process in scene.processes if not process.front and not process.error]
    names = [front.name] if gesture == "hide" else others
    if not names:
        raise Undeliverable("No other application is running.")
    flag = "--show " if gesture == "showAll" else ""
    return Plan(", ".join(names), [("hide", {"target": f'{flag}"{name}"'}) for name in names])
