"""A program that runs in the guest, and its dialogs, seen through the host's scene."""

from dataclasses import dataclass

from macrig.base.errors import GuestError, GuestTimeout
from macrig.base.text import printable
from macrig.base.waiting import Deadline
from macrig.classic.states import ActOutcome
from macrig.driver.errors import Refused
from macrig.driver.session import Session
from macrig.driver.transport import Json

_GOOD_ENDINGS = (
    ActOutcome.UNCONFIRMED,
    ActOutcome.CONFIRMED,
    ActOutcome.CONFIRMED_AFTER_TIMEOUT,
    ActOutcome.CONFIRMED_AFTER_REFUSAL,
)
_TEXT_KINDS = ("staticText", "editText")
_READ_AGAIN = ("now-mirror-stale-reference", "now-mirror-snapshot-unavailable")
_WAIT_MS = 1000


@dataclass(frozen=True)
class _View:
    """One dialog in one generation of the scene."""

    entity_id: str
    items: list[Json]
    snapshot_id: int

    def looks_like(self, other: "_View | None") -> bool:
        def content(view: "_View") -> list[Json]:
            return [{key: value for key, value in item.items() if key != "ref"} for item in view.items]

        return other is not None and other.entity_id == self.entity_id and content(other) == content(self)


class Application:
    def __init__(self, session: Session, name: str, creator: str, correlation: str) -> None:
        self.name = name
        self.creator = creator
        self._session = session
        self._correlation = correlation

    @property
    def is_running(self) -> bool:
        processes = self._session.query("now_list_processes", {}, self._correlation)["snapshot"]["processes"]
        return any(
            p["name"] == self.name and p.get("creator", self.creator) == self.creator for p in processes
        )

    def dialog(self, timeout: float | None = None) -> "Dialog":
        """Wait for it to show a dialog, and take a screenshot."""
        session = self._session
        deadline = Deadline(session.context.scene_seconds if timeout is None else timeout)
        session.query("now_semantic_ui_start")
        snapshot = self._snapshot()
        while not (views := self._views(snapshot)):
            if not self.is_running:
                raise GuestError(f"{self.name} has quit without showing a dialog", category="no-dialog")
            if deadline.expired:
                seen = [
                    f"{e['name']}: {e.get('title', '')!r}"
                    for e in snapshot["entities"]
                    if e["kind"] == "window"
                ]
                message = f"{self.name} showed no dialog in {deadline}. The windows are: {', '.join(seen) or 'none'}"
                raise GuestTimeout(printable(message), category="no-dialog")
            snapshot = self._snapshot(after=snapshot)
        session.context.screenshot("dialog")
        dialog = Dialog(self, views[0])
        session.keep_receipt("dialog", {"application": self.name, "text": dialog.text}, self._correlation)
        return dialog

    def wait_for_exit(self, timeout: float | None = None) -> None:
        seconds = self._session.context.scene_seconds if timeout is None else timeout
        if all(self.is_running for _ in self._session.tries(seconds)):
            raise GuestTimeout(f"{self.name} is still running after {seconds:g} s", category="no-exit")
        self._session.keep_receipt("exit", {"application": self.name}, self._correlation)

    def _snapshot(self, after: Json | None = None) -> Json:
        """With `after`, a newer one if one comes soon."""
        if after:
            wait = {"afterSnapshotID": after["metadata"]["snapshotID"], "timeoutMs": _WAIT_MS}
            return dict(self._session.query("now_semantic_ui_wait", wait)["value"].get("snapshot") or after)
        return dict(
            self._session.query("now_semantic_ui_snapshot", {}, self._correlation)["value"]["snapshot"]
        )

    def _views(self, snapshot: Json) -> list[_View]:
        """Its dialogs, front first."""
        owners = {entity["id"]: entity["name"] for entity in snapshot["entities"]}
        views = []
        for surface in sorted(snapshot["surfaces"], key=lambda surface: surface["z"]):
            items = [item for item in surface["items"] if item["source"] == "dialogItem" and item["visible"]]
            if owners.get(surface["entityID"]) == self.name and surface["visible"] and items:
                views.append(_View(surface["entityID"], items, snapshot["metadata"]["snapshotID"]))
        return views

    def __repr__(self) -> str:
        return f"<Application {self.name!r}>"


class Dialog:
    """A dialog as it was when it was read."""

    def __init__(self, application: Application, view: _View) -> None:
        self._application = application
        self._session = application._session
        self._view = view
        self._guest = {}
        if "snapshot-acts" not in self._session.features:
            # The app binds an act to no snapshot, so the guest's session is all that it can be bound to.
            health = self._session.query("now_list_machines")["health"]
            self._guest = {"guest": health["guest"]["reference"]["sessionID"]}

    @property
    def text(self) -> str:
        """Its static and editable text, one item a line."""
        items = (item for item in self._view.items if item.get("kind") in _TEXT_KINDS)
        return "\n".join(item.get("text") or item["title"] for item in items).replace("\r", "\n")

    @property
    def buttons(self) -> list[str]:
        """The titles of what can be pressed."""
        return list(self._pressable(self._view))

    def act_arguments(self, title: str) -> Json:
        """What `press` would send to `now_semantic_ui_act`."""
        if title not in (numbers := self._pressable(self._view)):
            message = f"the dialog has no enabled button {title!r}. It has: {', '.join(map(repr, numbers)) or 'none'}"
            raise GuestError(message, category="no-button")
        binding = self._guest or {"snapshotID": self._view.snapshot_id}
        return {
            "gesture": "dialogItem",
            "entityID": self._view.entity_id,
            "itemIndex": numbers[title],
            **binding,
        }

    def press(self, title: str) -> None:
        """Press a button, wait for the act to settle, and read the scene until the dialog has gone or changed."""
        session, application = self._session, self._application
        deadline = Deadline(session.context.scene_seconds)
        operation = self._settled(self._dispatch(title, deadline), deadline)
        session.keep_receipt("press", {"button": title, **operation}, application._correlation)
        if operation["outcome"] not in _GOOD_ENDINGS:
            raise Refused(
                f"pressing {title}", operation["outcome"], operation.get("reason", "no reason was given")
            )

        snapshot = application._snapshot()
        while any(self._view.looks_like(view) for view in application._views(snapshot)):
            if deadline.expired:
                message = (
                    f"{title} was pressed, and {application.name}'s dialog is unchanged after {deadline}"
                )
                raise GuestTimeout(message, category="no-effect")
            snapshot = application._snapshot(after=snapshot)

    def _dispatch(self, title: str, deadline: Deadline) -> Json:
        application = self._application
        while True:
            try:
                result = self._session.call(
                    "now_semantic_ui_act", self.act_arguments(title), application._correlation
                )
                return dict(result["operation"])
            except Refused as refusal:
                # Nothing was sent to the guest. If only something else on the screen changed, read it afresh.
                if refusal.code not in _READ_AGAIN or deadline.expired:
                    raise
                same = [
                    view
                    for view in application._views(application._snapshot())
                    if self._view.looks_like(view)
                ]
                if not same:
                    raise
                self._view = same[0]

    def _settled(self, operation: Json, deadline: Deadline) -> Json:
        while not ActOutcome(operation["outcome"]).terminal:
            if deadline.expired:
                raise GuestTimeout(
                    f"the press is still {operation['outcome']} after {deadline}", category="unsettled"
                )
            wait = {"operationID": operation["id"], "timeoutMs": _WAIT_MS}
            reading = self._session.query(
                "now_semantic_ui_wait_for_settlement", wait, self._application._correlation
            )
            operation = reading["value"]["journal"][0]
        return operation

    @staticmethod
    def _pressable(view: _View) -> dict[str, int]:
        items = (item for item in view.items if item["enabled"] and item.get("kind") not in _TEXT_KINDS)
        return {item["title"]: item["number"] for item in items if item["title"]}

    def __repr__(self) -> str:
        return f"<Dialog {self.text!r} {self.buttons}>"
