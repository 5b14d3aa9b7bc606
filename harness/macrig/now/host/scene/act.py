"""Running one UI action, from its place in the queue until its outcome is known."""

import asyncio
from collections.abc import Callable

from macrig.base.request_errors import NeverSent
from macrig.now.formats.states import ActOutcome
from macrig.now.host.config import Deadlines
from macrig.now.host.refusal import Refusal
from macrig.now.host.scene.plans import Plan
from macrig.now.host.scene.settlement import Event, Journal
from macrig.now.host.scene.watcher import Watcher
from macrig.now.host.tasks import spawn
from macrig.now.wire.errors import WIRE_ERRORS, NoReply
from macrig.now.wire.messages import CommandResult, Message
from macrig.now.wire.scene import Scene


class Act:
    def __init__(
        self, operation_id: str, plan: Plan, watcher: Watcher, journal: Journal, deadlines: Deadlines
    ) -> None:
        self.id = operation_id
        self._plan = plan
        self._watcher = watcher
        self._journal = journal
        self._deadlines = deadlines
        # What was true before the act is no evidence against the guest's refusal of it.
        self._true_before = bool(plan.holds and plan.holds(watcher.current().scene))
        self._all_sent = False

    @property
    def outcome(self) -> ActOutcome:
        return self._journal[self.id].outcome

    def record(self, event: Event, reason: str | None = None, sequence: int | None = None) -> None:
        self._journal.record(self.id, event, reason, sequence)
        self._watcher.notify()

    async def run(self, turn: asyncio.Lock, still_current: Callable[[], object]) -> None:
        """Send the action and watch for its effect. `still_current` raises `Refusal` if the scene changed meanwhile."""
        watcher = self._watcher
        watcher.on_scene.append(self._weigh)
        try:
            async with turn:
                sending = spawn(self._send(still_current))
                await asyncio.wait([sending], timeout=self._deadlines.act)
            await self._await_ending(self._deadlines.act if sending.done() else 0)
            if not watcher.ended:
                self.record(Event.TIMEOUT, f"Nothing settled the act in {self._deadlines.act:g} s.")
                await self._await_ending(self._deadlines.evidence)
            if watcher.ended:
                self.record(
                    Event.SESSION_ENDED, f"The guest session ended: {watcher.session.link.close_reason}."
                )
            self.record(Event.CANCELLED, "The host stopped watching for evidence. The act may have happened.")
        finally:
            watcher.on_scene.remove(self._weigh)

    async def _await_ending(self, seconds: float) -> None:
        await self._watcher.until(lambda: self.outcome.terminal, seconds)

    def _weigh(self, scene: Scene) -> None:
        if self._all_sent and self._plan.holds and self._plan.holds(scene):
            self.record(Event.EVIDENCE, sequence=scene.sequence)

    async def _send(self, still_current: Callable[[], object]) -> None:
        def before_send() -> None:
            if self.outcome is ActOutcome.QUEUED:
                still_current()
                self.record(Event.SENT)
            elif self.outcome.terminal:
                raise NeverSent("The act had ended.")
            self._all_sent = not unsent

        unsent = list(self._plan.commands)
        try:
            while unsent:
                await self._command(*unsent.pop(0), before_send)
        except (Refusal, *WIRE_ERRORS) as error:
            await self._refused(error)
        else:
            if self._plan.holds is None:
                self.record(
                    Event.DONE, "The guest dispatched it. It has no postcondition: read the scene again."
                )
        self._watcher.hurry()

    async def _command(self, name: str, args: Message, before_send: Callable[[], None]) -> None:
        try:
            await self._watcher.session.command(name, args, before_send)
        except NoReply as error:
            late = await error.late
            if late is None:
                raise
            CommandResult.parse(late)

    async def _refused(self, error: Exception) -> None:
        if self._watcher.ended:
            return
        if self._all_sent and self._plan.holds and not self._true_before:
            self.record(Event.DOUBTFULLY_REFUSED, str(error))
            self._watcher.hurry()
            await self._await_ending(self._deadlines.evidence_after_refusal)
        self.record(Event.REFUSED, str(error))
