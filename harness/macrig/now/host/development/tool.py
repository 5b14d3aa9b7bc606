"""`now_development` and `now_development_environment`."""

import asyncio
import contextlib
import logging
from collections.abc import Awaitable, Callable
from typing import Any

from macrig.base.request_errors import NeverSent, OutcomeUnknown
from macrig.now.host.attempts import Attempts
from macrig.now.host.contract import arguments as a
from macrig.now.host.contract.base import Json, Model
from macrig.now.host.contract.results import Completed
from macrig.now.host.development import building, importing, staging
from macrig.now.host.development.candidates import Candidates
from macrig.now.host.development.operation import BUILD, PROJECT, STAGE, Bench, Work, envelope
from macrig.now.host.development.status import attempt_group, loop_groups
from macrig.now.host.guests import Guests, Session, identity_of
from macrig.now.host.projects.store import ProjectStore
from macrig.now.host.refusal import Refusal
from macrig.now.host.tasks import spawn
from macrig.now.wire.errors import WIRE_ERRORS

log = logging.getLogger(__name__)

_MUTATIONS: dict[type[a.GuestMutation], Callable[[Work, Any], Awaitable[None]]] = {
    a.Import: importing.import_project,
    a.Stage: staging.stage,
    a.StageDiscard: staging.discard,
    a.Promote: staging.promote,
    a.BuildProject: building.start,
    a.BuildCandidate: building.start,
    a.BuildCancel: building.cancel,
    a.RunProduct: building.run,
    a.TestProduct: building.test,
    a.OpenProject: building.open_project,
}
# A launch leaves nothing on the guest that proves it, so run, test and open are not here.
_RECONCILERS: dict[str, Callable[[Work, dict[str, str]], Awaitable[None]]] = {
    "stage": staging.reconcile_stage,
    "stage-discard": staging.reconcile_discard,
    "promote": staging.reconcile_promote,
    "build-start": building.reconcile_start,
    "build-cancel": building.reconcile_cancel,
}
ARGUMENTS: tuple[type[Model], ...] = (
    a.Catalog,
    a.LoopStatus,
    a.AttemptStatus,
    a.StageStatus,
    a.BuildStatus,
    *_MUTATIONS,
)
# How long a status call waits for a slow guest before it answers from the store alone.
STATUS_PATIENCE_SECONDS = 3.0


class DevelopmentTool:
    def __init__(
        self,
        projects: ProjectStore,
        candidates: Candidates,
        attempts: Attempts,
        guests: Guests,
        after_mutation: Callable[[], None],
    ) -> None:
        self._projects = projects
        self._candidates = candidates
        self._attempts = attempts
        self._guests = guests
        self._after_mutation = after_mutation
        self._one_at_a_time = asyncio.Lock()
        self._catching_up: asyncio.Task[None] | None = None
        guests.on_session.append(lambda _: spawn(self._try_to_reconcile()))

    async def environment(self, request: a.Addressed) -> Completed:
        bench = self._bench(self._guests.require(request.guest))
        return bench.report("development", (await bench.session.command("development")).rows)

    async def call(self, request: a.Addressed) -> Completed | Json:
        match request:
            case a.GuestMutation():
                if any(attempt.id == request.attempt_id for attempt in self._attempts.unresolved()):
                    await self._catch_up()
                return await self._attempts.run(request, envelope, lambda: self._mutate(request))
            case a.AttemptStatus():
                session = self._guests.optional(request.guest)
                await self._catch_up()
                group = attempt_group(self._attempts, request.attempt_id, "development-attempt")
                return Completed.of(identity_of(session), "development-attempt", group)
            case a.LoopStatus():
                return await self._loop_status(self._guests.optional(request.guest))
        return await self._query(self._bench(self._guests.require(request.guest)), request)

    async def _query(self, bench: Bench, request: a.Addressed) -> Completed:
        match request:
            case a.Catalog():
                result = await bench.session.command(PROJECT, {"action": "catalog", "cursor": request.cursor})
                return bench.report(PROJECT, result.rows)
            case a.StageStatus():
                result = await bench.session.command(
                    STAGE, {"action": "status", "candidateID": request.candidate_id}
                )
                return bench.report(STAGE, result.rows)
        _, result = await bench.build_status()
        return bench.report(BUILD, result.rows, bench.session.page_problem)

    async def _loop_status(self, session: Session | None) -> Completed:
        await self._catch_up()
        job = None
        if session:
            with contextlib.suppress(Refusal, *WIRE_ERRORS, TimeoutError):
                job = await asyncio.wait_for(self._bench(session).build_status(), session.timeout)
        groups = loop_groups(self._attempts, self._candidates.retained(), self._guests.current, job)
        return Completed.of(identity_of(session), "development-loop-status", *groups)

    async def _mutate(self, request: a.GuestMutation) -> None:
        async with self._one_at_a_time:
            session = self._guests.require(request.guest)
            # New work would destroy the evidence of what became of interrupted work.
            await self._reconcile(session)
            try:
                await _MUTATIONS[type(request)](self._work(session, request.attempt_id), request)
            finally:
                self._after_mutation()

    async def _catch_up(self) -> None:
        if self._attempts.unresolved() and self._guests.current:
            if self._catching_up is None or self._catching_up.done():
                self._catching_up = spawn(self._try_to_reconcile())
            await asyncio.wait([self._catching_up], timeout=STATUS_PATIENCE_SECONDS)

    async def _try_to_reconcile(self) -> None:
        async with self._one_at_a_time:
            session = self._guests.current
            if session and session.link.agent_access == "full":
                with contextlib.suppress(NeverSent, OutcomeUnknown):
                    await self._reconcile(session)

    async def _reconcile(self, session: Session) -> None:
        """Ask the guest about each interrupted attempt. What it cannot prove stays unknown."""
        for attempt in self._attempts.unresolved():
            try:
                if reconcile := _RECONCILERS.get(attempt.operation):
                    await reconcile(self._work(session, attempt.id), attempt.facts)
            except (NeverSent, OutcomeUnknown):
                raise
            except (Refusal, *WIRE_ERRORS) as error:
                log.warning("attempt %s stays unknown: %r", attempt.id, str(error))
            self._attempts.give_up(attempt.id)

    def _bench(self, session: Session) -> Bench:
        return Bench(session, self._projects, self._candidates)

    def _work(self, session: Session, attempt_id: str) -> Work:
        return Work(session, self._projects, self._candidates, self._attempts, attempt_id)
