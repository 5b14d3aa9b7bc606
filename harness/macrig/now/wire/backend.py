"""The back end of `ui` that talks straight to a NOW guest, so that cleanup works with a dead host or none."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any, TypeVar

from macrig.base import background
from macrig.base.errors import GuestTimeout
from macrig.base.request_errors import NeverSent, OutcomeUnknown, Refused
from macrig.base.waiting import Deadline
from macrig.now.views import LIMITS, NOT_ASKED_FOR, snapshot_of
from macrig.now.wire.link import COMMAND_SECONDS, GuestLink
from macrig.now.wire.messages import Message
from macrig.now.wire.scene import MIRROR_IS_OFF, Item, Psn, Rect, Scene, Window, mirror_allowed
from macrig.ui.backend import Action, Facts, TryAgain
from macrig.ui.model import FINDER, AppView, Snapshot

T = TypeVar("T")

_BUSY = (
    "act-timeout",
    "act-not-taken",
    "act-busy",
    "act-no-anchor",
    "menu-title-moved",
    "menu-item-disabled",
)


class WireBackend:
    """Does only what cleanup needs: activate, quit, answer and choose. It takes the guest's line on first use."""

    limits = LIMITS

    def __init__(
        self,
        take_line: Callable[[], Awaitable[GuestLink]],
        run: Callable[[Coroutine[Any, Any, Any]], Any],
        deadline: Deadline,
    ) -> None:
        """`run` waits for a coroutine. `deadline` limits the wait for the guest to dial and to answer."""
        self.deadline = deadline
        self._take_line = take_line
        self._run = run
        self._link: GuestLink | None = None

    def close(self) -> None:
        """Hang up. The next call waits for the guest to dial again."""
        if self._link:
            background.loop().call_soon_threadsafe(self._link.close)
            self._link = None

    def read(self, newer_than: Snapshot | None, timeout: float, *, programs_only: bool = False) -> Snapshot:
        try:
            if programs_only:
                listed = [p for p in self._ask(lambda link: link.processes()) if not p.is_self]
                apps = (AppView(p.name, front=p.front, unread=NOT_ASKED_FOR, serial=p.psn) for p in listed)
                return Snapshot(tuple(apps))
            snapshot = snapshot_from(self._ask(lambda link: link.scene(timeout=self._patience)))
        except (Refused, OutcomeUnknown) as error:
            snapshot = Snapshot(unread=str(error))
        if self.deadline.remaining < 1 and not snapshot.finder.menus:  # Say why, before the caller gives up.
            with contextlib.suppress(Refused, OutcomeUnknown):
                if mirror_allowed(self._ask(lambda link: link.command("mirror", timeout=1)).details) is False:
                    return Snapshot(unread=MIRROR_IS_OFF)
        return snapshot

    def perform(self, action: Action, seen: Snapshot | None, timeout: float) -> Facts:
        verb, app, window, element, *_ = action
        try:
            if verb == "choose":
                self._command("menuact", menu_arguments(action))
            elif verb == "answer" and seen and window and element:
                items = seen.handle.windows[int(window.id.split()[0])].dialog_items
                reference = next(item.ref for item in items if item.number == element.number)
                self._command("ditemact", {"element": reference, "item": element.number})
            elif verb == "activate" and app.name == FINDER:
                self._command("front", {"target": FINDER})
            elif verb in ("activate", "quit") and (serial := app.serial):
                self._ask(lambda link: link.tell_process("quit" if verb == "quit" else "front", Psn(*serial)))
        except Refused as refusal:
            raise TryAgain.of(refusal) if refusal.code in _BUSY else refusal from None
        except OutcomeUnknown as error:
            if verb == "choose":
                raise
            raise Refused(verb, "timeout", str(error)) from None
        return {}

    @property
    def _patience(self) -> float:
        return min(COMMAND_SECONDS, max(self.deadline.remaining, 1))

    def _command(self, name: str, arguments: Message) -> None:
        self._ask(lambda link: link.command(name, arguments, timeout=self._patience))

    def _ask(self, request: Callable[[GuestLink], Coroutine[Any, Any, T]]) -> T:
        while True:
            self._link = link = self._link or self._run(self._dialled())
            try:
                answer: T = self._run(request(link))
                return answer
            except NeverSent:  # The line closed before the request left, and the guest will dial again.
                self.close()

    async def _dialled(self) -> GuestLink:
        try:
            return await asyncio.wait_for(self._take_line(), self.deadline.remaining or 0.001)
        except TimeoutError:
            message = f"the guest did not dial in {self.deadline}, so it could not be asked to shut down"
            raise GuestTimeout(message) from None


def menu_arguments(action: Action) -> dict[str, int]:
    """Return the arguments of the command `menuact` that chooses the action's menu item."""
    assert action.menu and action.element and action.app.serial
    (menu, left), item = action.menu.handle, action.element.number
    if left is None or item is None:
        raise TryAgain("", "menu-unread", f"NOW could not read the menu {action.menu.title}")
    return {"menu": menu, "item": item, "titleLeft": left, **Psn(*action.app.serial).arguments}


def snapshot_from(scene: Scene) -> Snapshot:
    """Convert a scene by way of the form in which a host publishes it, so that both are read by the same rules."""
    entities: list[Message] = [
        {"kind": "process", "id": f"{p.psn}.{p.incarnation}", "serial": p.psn, "freshness": "fresh"}
        | {"name": p.name, "front": p.front, "presenceReason": p.error}
        for p in scene.processes
    ]
    owners = {entity["serial"]: entity["id"] for entity in entities}
    windows = {f"{number} {window.ref}": window for number, window in enumerate(scene.windows)}
    entities += ({"kind": "window", "id": key, "ownerID": owners.get(w.psn)} for key, w in windows.items())
    bar, front = scene.menubar, scene.front_process
    menus = bar.menus if bar and front and bar.app == front.name else ()
    published = {
        "entities": entities,
        "coverage": [vars(part) for part in scene.coverage],
        "menus": [vars(menu) | {"items": [vars(item) for item in menu.items]} for menu in menus],
        "surfaces": [_surface(key, window) for key, window in windows.items()],
    }
    return snapshot_of(published, scene)


def _surface(entity_id: str, window: Window) -> Message:
    items = [_item("dialogItem", item) for item in window.dialog_items]
    items += (_item("control", control) for control in window.controls or ())
    return {
        **vars(window),
        "entityID": entity_id,
        "rect": _rect(window.rect),
        "items": items,
        "itemTotal": len(items),
        "controlsState": "unknown" if window.controls is None else "complete",
        "text": {} if window.text is None else {"content": window.text},
    }


def _item(source: str, item: Item) -> Message:
    known = {name: value for name, value in vars(item).items() if value is not None}
    return known | {"source": source, "rect": _rect(item.rect), "enabled": bool(item.enabled and item.ref)}


def _rect(rect: Rect | None) -> Message | None:
    return dict(zip("ltrb", rect, strict=True)) if rect else None
