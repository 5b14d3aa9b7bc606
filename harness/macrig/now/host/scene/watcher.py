"""Polls one guest session for scenes, and publishes those that are complete and new."""

import asyncio
import contextlib
import time
from collections.abc import Callable

from macrig.now.host.contract.scene_results import NotReadyReason
from macrig.now.host.guests import Session
from macrig.now.host.refusal import NotNow
from macrig.now.host.scene.generation import Generation
from macrig.now.host.store import Store
from macrig.now.host.tasks import spawn
from macrig.now.host.traffic import correlation
from macrig.now.wire.errors import WIRE_ERRORS
from macrig.now.wire.scene import Scene

SNAPSHOTS = "snapshot"
QUICKEST_SECONDS = 0.01
WAITED_ON_SECONDS = 0.2
# The guest disarms its Extension after 10 s without a message.
IDLE_SECONDS = 4.0
BACK_OFF = 1.6
REFRESH_SECONDS = 2.0
# A guest whose transfer lane is busy refuses a scene at once, and may send the next.
REFRESH_TRIES = 3


class NotReady(NotNow):
    def __init__(self, reason: NotReadyReason, message: str) -> None:
        super().__init__("now-mirror-snapshot-unavailable", message)
        self.reason = reason


class Watcher:
    def __init__(self, session: Session, store: Store) -> None:
        self.session = session
        self.first_id = store.counter(SNAPSHOTS) + 1
        """Lower snapshot IDs belong to earlier sessions, of this host or of one before it."""
        self.generation: Generation | None = None
        self.on_scene: list[Callable[[Scene], None]] = []
        self._store = store
        self._problem: tuple[NotReadyReason, str] | None = (
            "not-started",
            "Call now_semantic_ui_start first.",
        )
        self._polling: asyncio.Task[None] | None = None
        self._polls_begun = self._polls_ended = 0
        self._pause = QUICKEST_SECONDS
        self._waiters = 0
        self._hurry = asyncio.Event()
        self._changed = asyncio.Event()
        spawn(self._end_with_session())

    @property
    def ended(self) -> bool:
        return self.session.link.close_reason is not None

    @property
    def ready(self) -> Generation | None:
        """The current generation, unless the latest look at the guest could not confirm it."""
        return None if self._problem else self.generation

    def current(self) -> Generation:
        if self.ended:
            problem = f"The guest session ended: {self.session.link.close_reason}."
            raise NotNow("now-mirror-session-changed", problem)
        if self._problem:
            raise NotReady(*self._problem)
        assert self.generation
        return self.generation

    def start(self) -> None:
        if self._polling is None:
            self._problem = "no-scene", "The guest has not sent a scene yet. Ask again."
            self._polling = spawn(self._poll())

    def hurry(self) -> None:
        """Poll now and often, since something may be about to change."""
        self._pause = QUICKEST_SECONDS
        self._hurry.set()

    def notify(self) -> None:
        self._changed.set()
        self._changed = asyncio.Event()

    async def refresh(self) -> None:
        """Wait for a scene asked for after this call. A slow guest leaves the last one standing."""
        for _ in range(REFRESH_TRIES) if self._polling else ():
            if not await self._next_poll() or not self._problem or self._problem[0] != "scene-failed":
                return

    async def _next_poll(self) -> bool:
        begun = self._polls_begun
        self._hurry.set()
        return await self.until(lambda: self._polls_ended > begun, REFRESH_SECONDS)

    async def until(self, done: Callable[[], bool], seconds: float) -> bool:
        """Whether `done` came true before the time ran out or the session ended."""
        if not done() and self._pause > WAITED_ON_SECONDS:
            self._hurry.set()
        self._waiters += 1
        try:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(seconds):
                    while not done() and not self.ended:
                        await self._changed.wait()
        finally:
            self._waiters -= 1
        return done()

    async def _end_with_session(self) -> None:
        await self.session.link.wait_closed()
        self._hurry.set()
        self.notify()

    async def _poll(self) -> None:
        correlation.set(None)  # Polling serves every call, not only the one that started it.
        while not self.ended:
            self._hurry.clear()
            self._polls_begun += 1
            began = time.monotonic()
            await self._look()
            self._polls_ended += 1
            self.notify()
            self._pause = min(self._pause * BACK_OFF, WAITED_ON_SECONDS if self._waiters else IDLE_SECONDS)
            # A guest is scheduled cooperatively: leave it as long for its own work as the scene took.
            pause = min(max(self._pause, time.monotonic() - began), IDLE_SECONDS)
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._hurry.wait(), pause)

    async def _look(self) -> None:
        if self.session.link.agent_access == "disabled":
            return
        try:
            scene = await self.session.link.scene(timeout=self.session.timeout)
        except WIRE_ERRORS as error:
            self._problem = "scene-failed", f"The guest's latest scene could not be read: {error}"
            return
        if scene.incomplete:
            problem = f"The guest's scene is incomplete: {scene.incomplete}. Ask again."
            self._problem = "scene-incomplete", problem
            return
        if self.generation is None or scene != self.generation.scene:
            self.generation = Generation.of(scene, self._store.count_up(SNAPSHOTS), self.session.id)
        self._problem = None
        for listener in list(self.on_scene):
            listener(scene)
