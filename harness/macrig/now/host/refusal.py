"""The host's refusal of a request, with a code. Each tool wraps it in its own kind of result."""

from collections.abc import Mapping
from typing import Literal

from macrig.base.errors import MacrigError
from macrig.base.request_errors import NeverSent, Refused
from macrig.now.host.contract.base import Json, Problem
from macrig.now.wire.errors import NoReply, Unsendable

Delivery = Literal["never-sent", "unknown", "answered"]


class Refusal(Exception):
    def __init__(self, code: str, message: str, delivery: Delivery = "never-sent") -> None:
        super().__init__(message)
        self.code = code
        self.message = message
        self.delivery = delivery

    @property
    def problem(self) -> Problem:
        reach: Literal["notSent", "unknown"] = "notSent" if self.delivery == "never-sent" else "unknown"
        return Problem(code=self.code, message=self.message, reach=reach, delivery=self.delivery)

    def as_outcome(self, special: Mapping[str, str]) -> Json:
        """Return an outcome, and the problem under that outcome's name. `special` has the outcomes of some codes."""
        outcome = special.get(self.code, "unavailable" if isinstance(self, NotNow) else "refused")
        return {"outcome": outcome, outcome: self.problem}


class NotNow(Refusal):
    """Nothing was tried, and the same request may work later."""


def as_refusal(error: Refusal | MacrigError) -> Refusal:
    match error:
        case Refusal():
            return error
        case Refused() if error.code.endswith("outcome-unknown"):
            return Refusal(error.code, error.reason, "unknown")
        case Refused():
            return Refusal(error.code, error.reason, "answered")
        case Unsendable():
            return Refusal("unsendable", str(error))
        case NeverSent():
            return NotNow("not-connected", str(error))
        case NoReply():
            code = "timeout" if error.timed_out else "session-changed"
            return Refusal(code, f"{error} The guest may have carried it out.", "unknown")
    return Refusal("protocol-error", str(error), "unknown")
