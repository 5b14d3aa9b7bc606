"""The `now_semantic_ui_*` tools."""

import asyncio
from typing import Any

from macrig.now.formats.states import ActOutcome
from macrig.now.host.config import Deadlines
from macrig.now.host.contract import arguments as a
from macrig.now.host.contract import scene_results as r
from macrig.now.host.contract.gestures import Gesture
from macrig.now.host.guests import Guests, Session
from macrig.now.host.refusal import NotNow, Refusal
from macrig.now.host.scene.act import Act
from macrig.now.host.scene.generation import Generation, session_tag
from macrig.now.host.scene.plans import Undeliverable, plan
from macrig.now.host.scene.settlement import Event, Journal
from macrig.now.host.scene.watcher import NotReady, Watcher
from macrig.now.host.store import Store
from macrig.now.host.tasks import spawn
from macrig.now.wire.errors import WIRE_ERRORS
from macrig.now.wire.messages import Message, objects, optional, required
from macrig.now.wire.scene import mirror_allowed

DISPATCH_PATIENCE_SECONDS = 1.0


def envelope(refusal: Refusal) -> r.SceneUnavailable:
    reason = refusal.reason if isinstance(refusal, NotReady) else None
    return r.SceneUnavailable(unavailable=refusal.problem, not_ready=reason)


def start_envelope(refusal: Refusal) -> r.Started:
    return r.Started(showing=False, already_open=False, detail=refusal.message, unavailable=refusal.problem)


class SceneTools:
    def __init__(self, store: Store, guests: Guests, deadlines: Deadlines) -> None:
        self._store = store
        self._guests = guests
        self._deadlines = deadlines
        self._journal = Journal(store)
        self._started = False
        self._watcher: Watcher | None = None
        self._open_acts: dict[str, tuple[Act, asyncio.Task[None]]] = {}
        self._act_turn = asyncio.Lock()
        guests.on_session.append(self._follow)

    def hurry(self) -> None:
        if self._watcher:
            self._watcher.hurry()

    async def start(self, request: a.Addressed) -> r.Started:
        if self._guests.current is None:
            raise NotNow(
                "now-mirror-open-unavailable", "No guest is connected, so there is no scene to follow."
            )
        self._watching(request).start()
        already_open, self._started = self._started, True
        return r.Started(
            showing=True, already_open=already_open, detail="The host is following the guest's scene."
        )

    async def status(self, request: a.Addressed) -> r.Read:
        await self._fresh(request)
        return self._read(intention="status")

    async def snapshot(self, request: a.Addressed) -> r.Read:
        return self._read(intention="snapshot", snapshot=(await self._fresh(request)).snapshot)

    async def find(self, request: a.Find) -> r.Read:
        return self._read(intention="find", matches=(await self._fresh(request)).find(request.query))

    async def wait(self, request: a.Wait) -> r.Read:
        watcher = self._watching(request)

        def newer() -> bool:
            return watcher.ready is not None and watcher.ready.id > request.after_snapshot_id

        if await watcher.until(newer, request.timeout_ms / 1000 if self._started else 0):
            return self._read(intention="wait", snapshot=watcher.current().snapshot)
        if watcher.ended or watcher.generation is None:
            watcher.current()
        return self._read(intention="wait", timed_out=True)

    async def journal(self, request: a.Addressed) -> r.Read:
        records = self._journal.of_session(self._guests.require(request.guest).id)
        return self._read(intention="journal", journal=records)

    async def wait_for_settlement(self, request: a.WaitForSettlement) -> r.Read:
        """Wait for an action's outcome. An action of an earlier session or host is still found in the journal."""
        self._guests.optional(request.guest)
        if request.operation_id in self._open_acts:
            await asyncio.wait([self._open_acts[request.operation_id][1]], timeout=request.timeout_ms / 1000)
        record = self._journal.get(request.operation_id)
        if record is None:
            raise Refusal("now-mirror-operation-not-found", "The journal has no act with that ID.")
        return self._read(intention="settlement", timed_out=not record.outcome.terminal, journal=[record])

    async def lifecycle(self, request: a.Addressed) -> r.Read:
        session = self._guests.require(request.guest)
        try:
            lifecycle = _lifecycle((await session.command("mirror")).details, self._started)
        except WIRE_ERRORS as error:
            raise Refusal("now-mirror-lifecycle-unavailable", str(error), "unknown") from None
        return self._read(intention="lifecycle", lifecycle=lifecycle)

    async def act(self, gesture: Gesture) -> r.Acted:
        watcher = self._watching(gesture)
        if gesture.gesture == "cancel":
            for act, _ in self._open_acts.values():
                act.record(
                    Event.CANCELLED, "A client cancelled it. If it was dispatched, it may have happened."
                )
            return _acted("cancel", ActOutcome.CANCELLED, f"{len(self._open_acts)} open acts were cancelled.")
        _require_same_session(gesture, watcher)
        await watcher.refresh()
        generation = _named_generation(gesture, watcher)
        try:
            steps = plan(gesture, generation)
        except Undeliverable as error:
            return _acted("not-dispatched", ActOutcome.REFUSED, str(error))
        session_id = watcher.session.id
        operation_id = self._journal.begin(session_id, generation.id, steps.target, steps.postcondition)
        act = Act(operation_id, steps, watcher, self._journal, self._deadlines)
        task = spawn(
            act.run(self._act_turn, lambda: gesture.snapshot_id and _named_generation(gesture, watcher))
        )
        self._open_acts[act.id] = act, task
        task.add_done_callback(lambda _: self._open_acts.pop(act.id))
        await watcher.until(lambda: act.outcome is not ActOutcome.QUEUED, DISPATCH_PATIENCE_SECONDS)
        return _acted(act.id, act.outcome, self._journal[act.id].reason)

    def _follow(self, session: Session) -> None:
        self._watcher = Watcher(session, self._store)
        if self._started:
            self._watcher.start()

    def _watching(self, request: a.Addressed) -> Watcher:
        self._guests.require(request.guest)
        assert self._watcher
        return self._watcher

    async def _fresh(self, request: a.Addressed) -> Generation:
        watcher = self._watching(request)
        await watcher.refresh()
        return watcher.current()

    def _read(self, **facts: Any) -> r.Read:
        """Return a reading of these facts, with the metadata of the current scene if there is one."""
        generation = self._watcher.ready if self._watcher and not self._watcher.ended else None
        return r.Read(value=r.Reading(current=generation.snapshot.metadata if generation else None, **facts))


def _require_same_session(gesture: Gesture, watcher: Watcher) -> None:
    kind, _, key = getattr(gesture, "entity_id", "").partition(":")
    tag, bound, _ = key.partition(".")
    old_entity = kind in ("process", "window") and bound and tag != session_tag(watcher.session.id)
    old_snapshot = gesture.snapshot_id is not None and gesture.snapshot_id < watcher.first_id
    if old_entity or old_snapshot:
        problem = f"That reference is from a guest session before {watcher.session.id}. Read the scene again."
        raise Refusal("now-mirror-session-changed", problem)


def _named_generation(gesture: Gesture, watcher: Watcher) -> Generation:
    latest = watcher.generation
    if latest and gesture.snapshot_id not in (None, latest.id):
        problem = (
            f"The act names snapshot {gesture.snapshot_id}, and the scene is now {latest.id}. Read it again."
        )
        raise Refusal("now-mirror-stale-reference", problem)
    return watcher.current()


def _acted(operation_id: str, outcome: ActOutcome, reason: str | None) -> r.Acted:
    operation = r.Operation(
        id=operation_id,
        outcome=outcome,
        reason=reason,
        settled=outcome.terminal,
        awaits_observation=not outcome.terminal,
    )
    return r.Acted(operation=operation)


def _lifecycle(mirror: Message, started: bool) -> r.Lifecycle:
    extension = required(mirror, "extension", dict)
    planes = [
        r.Plane(
            id=required(plane, "id", str),
            title=required(plane, "id", str),
            purpose=optional(plane, "purpose", str) or "",
            format=optional(plane, "format", int) or 0,
            generation=optional(plane, "generation", int) or 0,
            requested_by_host=started and bool(plane.get("requested")),
        )
        for plane in objects(mirror, "planes")
    ]
    return r.Lifecycle(
        lifecycle=required(extension, "lifecycle", str),
        resident_build=optional(extension, "buildFingerprint", str),
        resident_major=optional(extension, "residentMajor", int),
        resident_minor=optional(extension, "residentMinor", int),
        capabilities=optional(extension, "capabilities", int),
        requested=optional(extension, "requested", int),
        active=optional(extension, "active", int),
        reason=optional(extension, "reason", str),
        mirror_allowed=mirror_allowed(mirror),
        planes=planes,
    )
