"""The errors that only the NOW wire has."""

import asyncio
from typing import Any

from macrig.base.categories import Category
from macrig.base.errors import GuestError
from macrig.base.request_errors import NeverSent, OutcomeUnknown, Refused


class ProtocolError(GuestError):
    """The guest sent something that the NOW wire does not allow."""

    category = Category.PROTOCOL


class Unsendable(NeverSent):
    """The guest would misread or discard this message."""


class NoReply(OutcomeUnknown):
    """The guest did not answer in time, or its connection ended first.

    `late` gives the reply if one still comes, and None once none can.
    """

    def __init__(self, message: str, *, timed_out: bool, late: asyncio.Future[dict[str, Any] | None]) -> None:
        super().__init__(message)
        self.timed_out = timed_out
        self.late = late


WIRE_ERRORS = (NeverSent, OutcomeUnknown, Refused, ProtocolError)
"""Every error that a request to the guest can raise."""
