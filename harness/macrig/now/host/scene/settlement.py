"""How a UI action reaches its outcome: a pure state machine, and the journal that records each step."""

import logging
import uuid
from enum import Enum, auto

from macrig.now.formats.states import ActOutcome as O
from macrig.now.host.contract.scene_results import Record
from macrig.now.host.store import Store, Table
from macrig.now.host.traffic import correlation

log = logging.getLogger(__name__)
MAX_RECORDS = 128
OPEN = "open"


class Event(Enum):
    SENT = auto()
    DONE = auto()
    """The guest accepted an act that has no postcondition."""
    REFUSED = auto()
    DOUBTFULLY_REFUSED = auto()
    """The guest said no, but the postcondition may come true all the same."""
    EVIDENCE = auto()
    """A scene taken after dispatch shows the postcondition."""
    TIMEOUT = auto()
    CANCELLED = auto()
    SESSION_ENDED = auto()


_AFTER_DISPATCH = {
    Event.DONE: O.UNCONFIRMED,
    Event.REFUSED: O.REFUSED,
    Event.DOUBTFULLY_REFUSED: O.AWAITING_EVIDENCE,
}
_ANY_TIME = {Event.CANCELLED: O.CANCELLED, Event.SESSION_ENDED: O.SESSION_CHANGED}
_TRANSITIONS = {
    O.QUEUED: _ANY_TIME | {Event.SENT: O.DISPATCHED, Event.REFUSED: O.REFUSED},
    O.DISPATCHED: _ANY_TIME | _AFTER_DISPATCH | {Event.EVIDENCE: O.CONFIRMED, Event.TIMEOUT: O.TIMED_OUT},
    O.TIMED_OUT: _ANY_TIME | _AFTER_DISPATCH | {Event.EVIDENCE: O.CONFIRMED_AFTER_TIMEOUT},
    O.AWAITING_EVIDENCE: _ANY_TIME | {Event.EVIDENCE: O.CONFIRMED_AFTER_REFUSAL, Event.REFUSED: O.REFUSED},
}


def advance(outcome: O, event: Event) -> O:
    """Return the next outcome. A final outcome never changes, and an event that does not apply changes nothing."""
    return _TRANSITIONS.get(outcome, {}).get(event, outcome)


class Journal:
    def __init__(self, store: Store) -> None:
        self._table = Table(store, "act", Record)
        self.get = self._table.get
        for record in self._table.tagged(OPEN):
            self.record(record.id, Event.SESSION_ENDED, "The host stopped before the act settled.")

    def __getitem__(self, operation_id: str) -> Record:
        return self._table[operation_id]

    def begin(self, session_id: str, snapshot_id: int, target: str, postcondition: str) -> str:
        record = Record(
            id=str(uuid.uuid4()),
            outcome=O.QUEUED,
            target=target,
            postcondition=postcondition,
            displayed_snapshot_id=snapshot_id,
            session=session_id,
            correlation_id=correlation.get(),
        )
        return self._table.put(record.id, record, OPEN).id

    def record(
        self, operation_id: str, event: Event, reason: str | None = None, sequence: int | None = None
    ) -> None:
        old = self._table[operation_id]
        outcome = advance(old.outcome, event)
        if outcome is not old.outcome:
            changed = {"outcome": outcome, "reason": reason or old.reason, "settled_sequence": sequence}
            self._table.put(old.id, old.model_copy(update=changed), old.session if outcome.terminal else OPEN)
            log.info("act %s is %s correlation=%r", old.id, outcome, old.correlation_id)

    def of_session(self, session_id: str) -> list[Record]:
        """Settled acts, oldest first, then those that are still open."""
        still_open = [record for record in self._table.tagged(OPEN) if record.session == session_id]
        return (self._table.tagged(session_id, MAX_RECORDS) + still_open)[-MAX_RECORDS:]
