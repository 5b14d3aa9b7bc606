"""The guest's desktop, through a host: its processes, its scene, single acts, and the watch for crashes."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import TypeVar

from macrig.base.categories import Category
from macrig.base.errors import GuestError, GuestTimeout
from macrig.base.request_errors import Refused
from macrig.base.text import printable
from macrig.base.waiting import Deadline
from macrig.now.client.session import Session
from macrig.now.client.transport import Json
from macrig.now.client.views import AppView, view_of
from macrig.now.formats.states import ActOutcome
from macrig.ui.crashes import FINDER, crash_in

E = TypeVar("E", bound=GuestError)

READ_AGAIN = ("now-mirror-stale-reference", "now-mirror-snapshot-unavailable")
"""An act that is refused so was not sent to the guest."""
_NO_SCENE = ("now-mirror-snapshot-unavailable",)
_GOOD_ENDINGS = (
    ActOutcome.UNCONFIRMED,
    ActOutcome.CONFIRMED,
    ActOutcome.CONFIRMED_AFTER_TIMEOUT,
    ActOutcome.CONFIRMED_AFTER_REFUSAL,
)
_WAIT_SECONDS = 1.0
# How long an act that has settled is watched for an effect, which it need not have.
_EFFECT_SECONDS = 1.0
_AFTERMATH_SECONDS = 0.05
# However short a wait is, the application gets this long to come to the front and be read.
_FIRST_READING_SECONDS = 3.0


class Desktop:
    """As one application's test sees it. Each reading raises `Crashed` if the Finder shows a crash."""

    def __init__(self, session: Session, name: str, creator: str, correlation: str) -> None:
        self.session = session
        self.name = name
        self.correlation = correlation
        self._creator = creator

    def deadline(self, timeout: float | None) -> Deadline:
        return Deadline(self.session.context.scene_seconds if timeout is None else timeout)

    def process(self, name: str | None = None, patience: float | None = None) -> Json | None:
        """The application's entry in the process list, or another's; None if it is not running."""
        creator = "" if name else self._creator
        listing = self.session.query("now_list_processes", {}, self.correlation, patience=patience)
        named = [
            process
            for process in listing["snapshot"]["processes"]
            if process["name"] == (name or self.name) and creator in ("", process.get("creator", creator))
        ]
        return max(named, key=lambda process: process["front"], default=None)

    def views(self, deadline: Deadline, *, in_front: bool = True) -> Iterator[AppView]:
        """A fresh view, then one after each change, until the deadline or the application's end.

        Mac OS disables a background application's controls and hides its menus, so by default it is brought
        to the front, and counts as unread until it is there.
        """
        patience = Deadline(max(deadline.seconds, _FIRST_READING_SECONDS) if in_front else 0)
        snapshot: Json | None = None
        for _ in self.session.tries(float("inf")):
            snapshot, problem = self._read(snapshot, min(deadline.remaining, _WAIT_SECONDS))
            view = snapshot and view_of(snapshot, self.name)
            if not view or not view.front:
                if (process := self.process()) is None:
                    self.look_for_crash()
                    yield AppView(self.name, running=False)
                    return
                if in_front and not process["front"]:
                    problem = self._bring_forward(process) or "it did not come to the front"
                if in_front or not view:
                    view = AppView(self.name, unread=problem or "it is not in the scene yet")
            if not view.unread:
                patience = deadline
            yield view
            if deadline.expired and patience.expired:
                return

    def await_effect(self, before: AppView) -> None:
        """Return once the application has changed or ended, or has had a moment to."""
        for view in self.views(Deadline(_EFFECT_SECONDS), in_front=False):
            if not view.unread and view != before:
                # That may be the late end of the step before, with this act's own effect just behind it.
                if view.running:
                    list(self.views(Deadline(_AFTERMATH_SECONDS), in_front=False))
                return

    def look_for_crash(self) -> None:
        """After the application's end. The Finder shows its alert only once it is in front."""
        snapshot, readings = None, 0
        # If another application's dialog holds the front, the look before Shut Down is the one that counts.
        for _ in self.session.tries(self.session.context.scene_seconds / 4):
            snapshot, _ = self._read(None, 0)
            finder = snapshot and view_of(snapshot, FINDER)
            if finder and finder.front and not finder.unread:
                # Between two readings the Finder has run its event loop, and heard of the exit.
                if (readings := readings + 1) == 2:
                    return
            elif (process := self.process(FINDER)) and not process["front"]:
                self._bring_forward(process)

    def gesture(self, what: str, arguments: Json, deadline: Deadline) -> Json:
        """One act through the scene, sent once. Returns its record when it has settled well."""
        operation = self.session.call("now_semantic_ui_act", arguments, self.correlation)["operation"]
        while not ActOutcome(operation["outcome"]).terminal:
            if deadline.expired:
                message = f"{what} is still {operation['outcome']} after {deadline}"
                raise GuestTimeout(printable(message), category=Category.UNSETTLED)
            wait = {"operationID": operation["id"], "timeoutMs": round(_WAIT_SECONDS * 1000)}
            reading = self.session.query("now_semantic_ui_wait_for_settlement", wait, self.correlation)
            operation = reading["value"]["journal"][0]
        if operation["outcome"] not in _GOOD_ENDINGS:
            self.keep_receipt("act", act=what, **operation)
            raise Refused(what, operation["outcome"], operation.get("reason", "no reason was given"))
        return dict(operation)

    def binding(self, snapshot_id: int) -> Json:
        """The arguments that tie an act to the scene that it was planned on."""
        if "snapshot-acts" in self.session.features:
            return {"snapshotID": snapshot_id}
        # The app binds an act to no snapshot, so the guest's session is all that it can be bound to.
        health = self.session.query("now_list_machines")["health"]
        return {"guest": health["guest"]["reference"]["sessionID"]}

    def call(self, tool: str, **arguments: object) -> Json:
        """The receipt of one of the tools that act directly. It is sent once."""
        return dict(self.session.call(tool, arguments, self.correlation)["completed"])

    def keep_receipt(self, operation: str, **facts: object) -> None:
        self.session.keep_receipt(operation, {"application": self.name, **facts}, self.correlation)

    def failure(self, kind: type[E], message: str, category: Category) -> E:
        return self.illustrated(kind(printable(message), category=category))

    def illustrated(self, error: E) -> E:
        if isinstance(screenshot := self.session.context.screenshot(error.category), Path):
            error.add_note(f"  screenshot: {screenshot}")
        return error

    def vanished(self, during: str) -> GuestError:
        message = f"{self.name} vanished {during}: it is no longer running, and the Finder reports no crash"
        return self.failure(GuestError, message, Category.VANISHED)

    def _read(self, last: Json | None, seconds: float) -> tuple[Json | None, str]:
        """A snapshot, or why there is none. With `last`, it first waits `seconds` for a newer one."""
        snapshot = None
        try:
            if last and seconds >= 0.001:
                wait = {"afterSnapshotID": last["metadata"]["snapshotID"], "timeoutMs": int(seconds * 1000)}
                reading = self.session.query("now_semantic_ui_wait", wait, final=_NO_SCENE)
                snapshot = reading["value"].get("snapshot")
            if snapshot is None:
                reading = self.session.query(
                    "now_semantic_ui_snapshot", {}, self.correlation, final=_NO_SCENE
                )
                snapshot = reading["value"]["snapshot"]
        except Refused as refusal:
            if refusal.code not in _NO_SCENE:
                raise
            # A host that has restarted no longer follows the scene.
            self.session.query("now_semantic_ui_start")
            return None, refusal.reason.removesuffix(" Ask again.").rstrip(".")
        self._raise_crash(snapshot, None if view_of(snapshot, self.name) else self.name)
        return snapshot, ""

    def _raise_crash(self, snapshot: Json, ended: str | None) -> None:
        """The alert is dismissed first, so that a test that expects the crash can go on."""
        finder = view_of(snapshot, FINDER)
        for alert in finder.dialogs if finder else ():
            if crash := crash_in(alert.text, ended):
                self.session.context.note_crash(crash)
                crash.illustrate(self.session.context.screenshot("crash"))
                if screenshot := crash.screenshot:  # It is written in the background, and a test may open it.
                    any(screenshot.exists() for _ in self.session.tries(_WAIT_SECONDS * 5))
                facts = {
                    "application": crash.application,
                    "error_type": crash.error_type,
                    "alert": crash.alert,
                }
                self.session.keep_receipt("crash", facts, self.correlation)
                with contextlib.suppress(GuestError):  # An alert that stays is met again before Shut Down.
                    self._dismiss(alert.entity_id)
                raise crash

    def _dismiss(self, entity_id: str) -> None:
        deadline, pressed = self.deadline(None), False
        for _ in self.session.tries(deadline.seconds):
            snapshot = self.session.query("now_semantic_ui_snapshot")["value"]["snapshot"]
            finder = view_of(snapshot, FINDER)
            alert = next((w for w in finder.dialogs if w.entity_id == entity_id), None) if finder else None
            if finder is None or alert is None:
                return
            if not finder.front:
                self._bring_forward(self.process(FINDER))
            elif alert.buttons and not pressed:
                press = {"gesture": "dialogItem", "entityID": entity_id, "itemIndex": alert.buttons[0].number}
                try:
                    self.gesture(
                        "dismissing the crash alert", press | self.binding(finder.snapshot_id), deadline
                    )
                    pressed = True
                except Refused as refusal:
                    if refusal.code not in READ_AGAIN:
                        raise

    def _bring_forward(self, process: Json | None) -> str | None:
        """Returns the reason if it is refused. The next reading shows whether it worked."""
        try:
            if process and "reference" in process:
                self.call("now_bring_to_front", reference=process["reference"])
        except Refused as refusal:
            return str(refusal)
        return None
