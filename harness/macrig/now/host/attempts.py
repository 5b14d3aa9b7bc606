"""The attempt journal, which makes it safe to send a mutation twice.

An attempt is stored as `never-dispatched` when it is accepted, as `dispatched-unknown` just before
its first byte goes to the guest, and as `terminal` in the transaction that records its effect.
`running` is never stored, so a killed host leaves nothing to repair.
"""

import json
import logging
from collections.abc import Awaitable, Callable

from pydantic import BaseModel

from macrig.now.formats.digests import sha256
from macrig.now.formats.states import AttemptState
from macrig.now.host.contract.arguments import Mutation
from macrig.now.host.contract.base import Json, Result
from macrig.now.host.refusal import NotNow, Refusal, as_refusal
from macrig.now.host.store import Store, Table
from macrig.now.host.traffic import correlation
from macrig.now.wire.errors import WIRE_ERRORS

log = logging.getLogger(__name__)
Envelope = Callable[[Refusal], Result]
UNRESOLVED = "unresolved"


class Attempt(BaseModel):
    id: str
    operation: str
    fingerprint: str
    correlation_id: str | None
    state: AttemptState = AttemptState.NEVER_DISPATCHED
    facts: dict[str, str] = {}
    """What is needed to ask the guest, later, whether the work happened."""
    result: Json | None = None
    code: str | None = None
    """The refusal's code, when the result is one."""
    unprovable: bool = False
    """Whether the guest was asked if the work happened, and could not tell."""

    @property
    def outcome(self) -> str | None:
        if self.state is AttemptState.TERMINAL:
            return "refused" if self.code else "completed"
        return "unknown" if self.state is AttemptState.DISPATCHED_UNKNOWN else None


class Attempts:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._table = Table(store, "attempt", Attempt)
        self._latest = Table(store, "latest-attempt", Attempt)
        self._running: dict[str, None] = {}

    def get(self, attempt_id: str) -> Attempt | None:
        return self._table.get(attempt_id)

    def state(self, attempt_id: str) -> AttemptState:
        stored = attempt.state if (attempt := self.get(attempt_id)) else AttemptState.NEVER_DISPATCHED
        running = attempt_id in self._running and stored is not AttemptState.TERMINAL
        return AttemptState.RUNNING if running else stored

    def running(self) -> list[Attempt]:
        return [self._table[attempt_id] for attempt_id in self._running]

    def unresolved(self) -> list[Attempt]:
        """Return the attempts that were sent and are no longer awaited, and about which the guest has not
        been asked."""
        return [attempt for attempt in self._table.tagged(UNRESOLVED) if attempt.id not in self._running]

    def last_terminal(self) -> Attempt | None:
        return self._latest.get("terminal")

    def last_dispatched(self) -> Attempt | None:
        latest = self._latest.get("dispatched")
        return latest and self._table[latest.id]

    async def run(self, request: Mutation, envelope: Envelope, work: Callable[[], Awaitable[None]]) -> Json:
        """Return the result of `request`, running `work` unless the attempt has run before. `work` must call
        `settle`."""
        arguments = {key: value for key, value in request.to_json().items() if key != "guest"}
        fingerprint = sha256(json.dumps(arguments, sort_keys=True).encode())
        attempt_id = request.attempt_id
        known = self.get(attempt_id)
        if known and known.fingerprint != fingerprint:
            problem = "This attempt ID was used with other arguments. Use a new ID for each mutation."
            raise NotNow("attempt-collision", problem)
        if self.state(attempt_id) is AttemptState.RUNNING:
            raise NotNow("attempt-pending", "This attempt is still running. Send it again later.")
        if known and known.state is not AttemptState.NEVER_DISPATCHED:
            lost = "The host stopped after it dispatched this attempt, and its outcome is not known."
            unknown = envelope(Refusal("now-development-outcome-unknown", lost, "unknown"))
            return (known.result or _stamped(known, unknown)) | {"replayed": True}

        self._put(
            Attempt(
                id=attempt_id,
                operation=request.operation,
                fingerprint=fingerprint,
                correlation_id=correlation.get(),
            )
        )
        self._running[attempt_id] = None
        try:
            await work()
        except (Refusal, *WIRE_ERRORS) as error:
            refusal = as_refusal(error)
            dispatched = self._table[attempt_id].state is not AttemptState.NEVER_DISPATCHED
            if not dispatched and (isinstance(refusal, NotNow) or refusal.delivery == "unknown"):
                # Only a preparatory read can have been lost, so the attempt may simply run again.
                raise NotNow(refusal.code, f"{error} The mutation itself was not sent.") from None
            self.fail(attempt_id, refusal, envelope)
        finally:
            del self._running[attempt_id]
        result = self._table[attempt_id].result
        assert result is not None
        return result

    def dispatch(self, attempt_id: str, **facts: str) -> None:
        attempt = self._table[attempt_id]
        attempt.state, attempt.facts = AttemptState.DISPATCHED_UNKNOWN, facts
        with self._store.transaction():
            self._latest.put("dispatched", self._put(attempt))

    def settle(self, attempt_id: str, effect: Callable[[], Result], code: str | None = None) -> None:
        """Apply `effect` and store its result, as one change. An attempt that has settled stays as it is."""
        attempt = self._table[attempt_id]
        if attempt.state is AttemptState.TERMINAL:
            return
        with self._store.transaction():
            attempt.result = _stamped(attempt, effect())
            attempt.state, attempt.code = AttemptState.TERMINAL, code
            self._latest.put("terminal", self._put(attempt))
        log.info(
            "attempt %s (%s) settled: %r correlation=%r",
            attempt.id,
            attempt.operation,
            code or "completed",
            attempt.correlation_id,
        )

    def fail(self, attempt_id: str, refusal: Refusal, envelope: Envelope) -> None:
        """Settle an attempt with a refusal. If the outcome is unknown, store the refusal and leave the attempt open."""
        attempt = self._table[attempt_id]
        if refusal.delivery != "unknown":
            self.settle(attempt_id, lambda: envelope(refusal), refusal.code)
        elif attempt.state is not AttemptState.TERMINAL:
            attempt.code, attempt.result = refusal.code, _stamped(attempt, envelope(refusal))
            self._put(attempt)

    def give_up(self, attempt_id: str) -> None:
        """Stop asking the guest. A late answer can still settle the attempt."""
        attempt = self._table[attempt_id]
        attempt.unprovable = True
        self._put(attempt)

    def _put(self, attempt: Attempt) -> Attempt:
        unresolved = attempt.state is AttemptState.DISPATCHED_UNKNOWN and not attempt.unprovable
        return self._table.put(attempt.id, attempt, UNRESOLVED if unresolved else "")


def _stamped(attempt: Attempt, result: Result) -> Json:
    return result.model_copy(
        update={"attempt_id": attempt.id, "correlation_id": attempt.correlation_id}
    ).to_json()
