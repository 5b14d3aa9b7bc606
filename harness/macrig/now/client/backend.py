"""The back end of `ui` that works through a NOW host."""

import re
import uuid
from functools import partial

from macrig.base.categories import Category
from macrig.base.errors import GuestError, GuestTimeout
from macrig.base.key_layout import NAMED
from macrig.base.request_errors import Refused
from macrig.base.text import printable
from macrig.base.waiting import Deadline
from macrig.now.client.files import GuestFiles
from macrig.now.client.session import Session
from macrig.now.client.transport import Json
from macrig.now.formats.states import ActOutcome
from macrig.now.views import DIALOG, LIMITS, NOT_ASKED_FOR, TITLE_BAR, serial_of, snapshot_of
from macrig.ui.backend import Action, Limits, TryAgain
from macrig.ui.desktop import Desktop
from macrig.ui.files import locate
from macrig.ui.model import AppView, Element, Snapshot, WindowView

_NO_SCENE = ("now-mirror-snapshot-unavailable",)
_NOT_SENT = ("now-mirror-stale-reference", *_NO_SCENE)
_GOOD_ENDINGS = (
    ActOutcome.UNCONFIRMED,
    ActOutcome.CONFIRMED,
    ActOutcome.CONFIRMED_AFTER_TIMEOUT,
    ActOutcome.CONFIRMED_AFTER_REFUSAL,
)
_CONTROL_PARTS = {"press": 10, "answer": 10, "toggle": 11}
_ONE_OF_SEVERAL = re.compile(r" - 1 of (\d+) copies")
"""NOW launches the first application of a name that it finds, and says so in these words."""
_NO_DOCUMENTS = (
    "only the built-in host can send an application a document: the NOW app has no tool for it. "
    "Use its Open command."
)


def desktop_of(session: Session, correlation: str | None = None) -> Desktop:
    """Return the guest's desktop. Its requests and receipts all have one correlation ID, by default a new one."""
    context, correlation = session.context, correlation or str(uuid.uuid4())
    return Desktop(
        HostBackend(session, correlation),
        context.scene_seconds,
        context.pause,
        context.screenshot,
        context.note_crash,
        partial(locate, GuestFiles(session)),
        lambda operation, facts: session.keep_receipt(operation, facts, correlation),
        account=context.account,
        signs=context.signs,
    )


class HostBackend:
    """Reads the host's scenes, and acts by the host's tools. `ui.backend.Backend` describes the two calls."""

    def __init__(self, session: Session, correlation: str) -> None:
        self._session = session
        self._correlation = correlation
        self._last_filled = ""

    @property
    def limits(self) -> Limits:
        return LIMITS if "commands" in self._session.features else LIMITS._replace(no_documents=_NO_DOCUMENTS)

    def read(self, newer_than: Snapshot | None, timeout: float, *, programs_only: bool = False) -> Snapshot:
        query, scene = self._session.query, None
        if programs_only:
            listing = query("now_list_processes", {}, self._correlation, patience=timeout)["snapshot"]
            return Snapshot(tuple(map(_listed, listing["processes"])))
        try:
            if newer_than and newer_than.handle is not None and timeout >= 0.001:
                wait = {"afterSnapshotID": newer_than.handle, "timeoutMs": int(timeout * 1000)}
                scene = query("now_semantic_ui_wait", wait, final=_NO_SCENE)["value"].get("snapshot")
            if scene is None:
                reading = query("now_semantic_ui_snapshot", {}, self._correlation, final=_NO_SCENE)
                scene = reading["value"]["snapshot"]
        except Refused as refusal:
            if refusal.code not in _NO_SCENE:
                raise
            self._session.arm_scene()  # A host that has restarted no longer follows the scene.
            return Snapshot(unread=refusal.reason.removesuffix(" Ask again.").rstrip("."))
        return snapshot_of(scene, scene["metadata"]["snapshotID"])

    def perform(self, action: Action, seen: Snapshot | None, timeout: float) -> Json:
        verb, app, window, element, menu, text, *_ = action
        if verb == "launch":
            return self._launch(app.name, text)
        if verb == "activate":
            return self._activate(app)
        if verb == "quit":
            return self._session.call("now_request_quit", {"reference": app.handle}, self._correlation)
        if verb == "open" and app.serial:
            event = {"event": "odoc", "serialHi": app.serial[0], "serialLo": app.serial[1], "path": text}
            return self._call("macrig_command", verb="aesend", arguments=event)
        if verb in ("type", "key"):
            keys: Json = {"gesture": "type", "text": text}
            if verb == "key" and text in NAMED:
                keys = {"gesture": "key", "keyCode": NAMED[text].code, "keyChar": NAMED[text].character}
            return self._gesture(action, keys | (self._binding(seen) if window else {}), timeout)
        if verb == "choose" and menu and element:
            item = {"gesture": "menuItem", "menuID": menu.handle[0], "itemIndex": element.number}
            return self._gesture(action, item | self._binding(seen), timeout)
        assert window
        if verb == "describe":
            binding = self._binding(seen)
            return {str(button.number): _dialog_item(window, button) | binding for button in window.buttons}
        if verb in ("select", "close"):
            return self._call("now_window_act", window=_reference(window), action=verb)
        if verb in ("move", "resize"):
            # NOW takes the place and size of the content, which leaves out the title bar.
            x, y = action.numbers
            place = (
                {"left": x, "top": y + TITLE_BAR} if verb == "move" else {"width": x, "height": y - TITLE_BAR}
            )
            return self._call("now_window_act", window=_reference(window), action=verb, **place)
        assert element
        if verb == "fill":
            self._last_filled = self._text_reference(app, window, element)
            return self._call("now_text_set", element=self._last_filled, text=text)
        if verb == "read back":
            return self._call("now_text_get", element=self._last_filled)
        if element.kind in ("button", "check box", "radio button") or (verb == "answer" and element.number):
            return self._gesture(action, _dialog_item(window, element) | self._binding(seen), timeout)
        return self._call("now_control_act", element=_reference(element), part=_CONTROL_PARTS[verb])

    def _launch(self, name: str, path: str) -> Json:
        self._session.arm_scene()
        if "commands" in self._session.features and ":" in path:
            return self._call("macrig_command", verb="launch", arguments={"target": path})
        # The NOW app takes only a name, and refuses one that two applications have.
        answer = self._session.call("now_launch_software", {"name": name}, self._correlation)
        copies = _ONE_OF_SEVERAL.search(answer.get("launched", {}).get("guestMessage", ""))
        return {"copies": copies[1]} if copies else {}

    def _activate(self, app: AppView) -> Json:
        """Only the list of programs has the reference that the tool needs. A scene does not."""
        for listed in (app,) if app.handle else self.read(None, 0, programs_only=True).apps:
            is_it = listed.name == app.name and app.serial in (None, listed.serial)
            if is_it and listed.handle and not listed.front:
                return self._call("now_bring_to_front", reference=listed.handle)
        return {}

    def _call(self, tool: str, **arguments: object) -> Json:
        return dict(self._send(tool, arguments)["completed"])

    def _send(self, tool: str, arguments: Json) -> Json:
        try:
            return self._session.call(tool, arguments, self._correlation)
        except Refused as refusal:
            raise TryAgain.of(refusal) if refusal.code in _NOT_SENT else refusal from None

    def _gesture(self, action: Action, arguments: Json, timeout: float) -> Json:
        """Send one act through the scene, wait until it has settled, and return the host's record of it."""
        deadline, what = Deadline(timeout), action.purpose
        operation = self._send("now_semantic_ui_act", arguments)["operation"]
        while not ActOutcome(operation["outcome"]).terminal:
            if deadline.expired:
                message = f"{what} is still {operation['outcome']} after {deadline}"
                raise GuestTimeout(printable(message), category=Category.UNSETTLED)
            wait = {"operationID": operation["id"], "timeoutMs": 1000}
            reading = self._session.query("now_semantic_ui_wait_for_settlement", wait, self._correlation)
            operation = reading["value"]["journal"][0]
        if operation["outcome"] not in _GOOD_ENDINGS:
            facts = {"application": action.app.name, "act": what, **operation}
            self._session.keep_receipt("act", facts, self._correlation)
            raise Refused(what, operation["outcome"], operation.get("reason", "no reason was given"))
        return dict(operation)

    def _binding(self, seen: Snapshot | None) -> Json:
        """Return the arguments that tie an act to the scene that it was planned on."""
        if "snapshot-acts" in self._session.features:
            return {"snapshotID": seen and seen.handle}
        # The NOW app binds an act to no snapshot, so the guest's session is all that it can be bound to.
        return {
            "guest": self._session.query("now_list_machines")["health"]["guest"]["reference"]["sessionID"]
        }

    def _text_reference(self, app: AppView, window: WindowView, field: Element) -> str:
        """NOW can write only to the text that has the focus in a program's front dialog."""
        processes = self._call("now_observe_elements")["processes"]
        ours = [process for process in processes if process["name"] == app.name]
        dialogs = [w for process in ours for w in process["windows"] if w["visible"] and w["kind"] == DIALOG]
        front: Json = min(dialogs, key=lambda dialog: dialog["z"], default={})
        if not (field.focused and "text" in front and front["title"].startswith(window.title)):
            message = f"NOW gave no reference for the text of the {field} in {window}. Use app.type()."
            raise GuestError(printable(message), category=Category.CANNOT_TELL)
        return str(front["text"]["ref"])


def _listed(process: Json) -> AppView:
    return AppView(
        process["name"],
        front=process["front"],
        unread=NOT_ASKED_FOR,
        creator=process.get("creator"),
        serial=serial_of(process),
        handle=process.get("reference"),
    )


def _dialog_item(window: WindowView, item: Element) -> Json:
    return {"gesture": "dialogItem", "entityID": window.id, "itemIndex": item.number}


def _reference(element: Element) -> str:
    if element.handle is None:
        message = f"NOW gave no reference for {element}. It has room for only 96, so close some windows."
        raise GuestError(printable(message), category=Category.CANNOT_TELL)
    return str(element.handle)
