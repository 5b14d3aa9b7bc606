"""How a request to a guest can end without success. Each asks for a different recovery."""

import asyncio
from typing import Any

from macrig.base.errors import GuestError


class WireError(GuestError):
    category = "wire"


class ProtocolError(WireError):
    """The guest sent something that the NOW wire does not allow."""

    category = "protocol"


class NeverSent(WireError):
    """The request did not leave this computer, so sending it again is safe."""

    category = "never-sent"


class Unsendable(NeverSent):
    """The guest would misread or discard this message."""


class OutcomeUnknown(WireError):
    """The request was sent and no answer came. The guest may have carried it out.

    `late` gives the reply if one still comes, and None once none can.
    """

    category = "outcome-unknown"

    def __init__(self, message: str, *, timed_out: bool, late: asyncio.Future[dict[str, Any] | None]) -> None:
        super().__init__(message)
        self.timed_out = timed_out
        self.late = late


class Refused(WireError):
    """The guest answered no. Some refusals carry rows."""

    category = "refused"

    def __init__(self, code: str, reason: str, rows: tuple[tuple[str, str], ...] = ()) -> None:
        super().__init__(f"{reason} ({code})")
        self.code = code
        self.reason = reason
        self.rows = rows
