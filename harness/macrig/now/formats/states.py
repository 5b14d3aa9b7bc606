"""The words for the states of builds, candidates, attempts and acts, as NOW spells them."""

from enum import StrEnum


class BuildState(StrEnum):
    """How far a build in the guest has got."""

    IDLE = "idle"
    QUEUED = "queued"
    RUNNING = "running"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    CANCELLED = "cancelled"

    @property
    def terminal(self) -> bool:
        """Whether the build has ended, so that its state will not change again."""
        return self in (BuildState.SUCCEEDED, BuildState.FAILED, BuildState.CANCELLED)


class CandidateState(StrEnum):
    HOST_STAGED = "hostStaged"
    GUEST_TRANSFERRED = "guestTransferred"
    GUEST_VERIFIED = "guestVerified"
    BUILD_SUCCEEDED = "buildSucceeded"
    BUILD_FAILED = "buildFailed"
    PROMOTED = "promoted"
    DISCARDED = "discarded"

    @property
    def terminal(self) -> bool:
        return self in (CandidateState.PROMOTED, CandidateState.DISCARDED)


class AttemptState(StrEnum):
    NEVER_DISPATCHED = "never-dispatched"
    RUNNING = "running"
    DISPATCHED_UNKNOWN = "dispatched-unknown"
    TERMINAL = "terminal"


class ActOutcome(StrEnum):
    QUEUED = "queued"
    DISPATCHED = "dispatched"
    AWAITING_EVIDENCE = "awaitingEvidenceAfterRefusal"
    TIMED_OUT = "timedOut"
    CONFIRMED = "confirmed"
    CONFIRMED_AFTER_TIMEOUT = "confirmedAfterTimeout"
    CONFIRMED_AFTER_REFUSAL = "confirmedAfterRefusal"
    UNCONFIRMED = "unconfirmed"
    REFUSED = "refused"
    CANCELLED = "cancelled"
    SESSION_CHANGED = "sessionChanged"

    @property
    def terminal(self) -> bool:
        """Whether the act has ended. `timedOut` does not count, since late evidence can still confirm the act."""
        return self not in (
            ActOutcome.QUEUED,
            ActOutcome.DISPATCHED,
            ActOutcome.AWAITING_EVIDENCE,
            ActOutcome.TIMED_OUT,
        )
