"""One call to a Files tool, which ends in a receipt whether it succeeds or not."""

import unicodedata
import uuid
from collections.abc import Awaitable, Callable
from typing import Any

from macrig.base.errors import MacrigError
from macrig.base.request_errors import NeverSent, Refused
from macrig.now.host.contract import file_results as r
from macrig.now.host.contract.base import Model, timestamp
from macrig.now.host.guests import Session
from macrig.now.host.refusal import Refusal
from macrig.now.wire.errors import WIRE_ERRORS
from macrig.now.wire.link import expect
from macrig.now.wire.messages import MAX_PATH, Message

MAX_NAME = 31
_GUEST_REFUSALS: dict[str, tuple[r.Outcome, str]] = {
    "not-found": ("notFound", "not-found"),
    "exists": ("conflict", "exists"),
    "bad-path": ("refused", "path-invalid"),
    "too-big": ("refused", "insufficient-guest-space"),
    "corrupt": ("failed", "integrity-failed"),
    "io-error": ("failed", "io-error"),
}


def envelope(refusal: Refusal) -> r.FilesUnavailable:
    return r.FilesUnavailable(unavailable=refusal.problem)


class FilesFailure(Exception):
    def __init__(self, outcome: r.Outcome, code: str, message: str, *, family: str = "files") -> None:
        super().__init__(message)
        self.outcome = outcome
        self.code = "now-session-stale" if outcome == "staleSession" else f"now-{family}-{code}"


def share_path(path: str) -> str:
    """Check `path` and return it as the guest spells it. A leading or doubled colon would leave the share."""
    path = unicodedata.normalize("NFC", path)
    try:
        names = path.encode("mac_roman").split(b":") if path else []
    except UnicodeEncodeError:
        raise FilesFailure("refused", "path-invalid", "A path must be MacRoman text.") from None
    if len(path) > MAX_PATH or not all(
        0 < len(name) <= MAX_NAME and not set(name) & {0, 10} for name in names
    ):
        problem = (
            f"A path is names of 1 to {MAX_NAME} characters joined by colons, with none leading or trailing."
        )
        raise FilesFailure("refused", "path-invalid", problem)
    return path


class Errand:
    def __init__(self, session: Session, operation: str) -> None:
        self.session = session
        self.operation = operation
        self.wire_requests = 0
        self.affected: list[str] = []

    async def ask(self, message: Message, reply_type: str) -> Message:
        self.wire_requests += 1
        reply = await self.session.link.request(
            message, reply_type, "file.refuse", timeout=self.session.timeout
        )
        return expect(reply, reply_type)

    async def run(self, work: Callable[["Errand"], Awaitable[Model]]) -> r.FilesAnswer[Any]:
        started_at = timestamp()
        value = failure = None
        try:
            value = await work(self)
        except FilesFailure as error:
            failure = error
        except WIRE_ERRORS as error:
            failure = _wire_failure(error)
        receipt = r.Receipt(
            command_id=str(uuid.uuid4()).upper(),
            session_id=self.session.uuid,
            operation=self.operation,
            started_at=started_at,
            completed_at=timestamp(),
            outcome=failure.outcome if failure else "success",
            wire_request_count=self.wire_requests,
            affected_paths=self.affected,
        )
        problem = r.Failure(code=failure.code, message=str(failure)) if failure else None
        return r.FilesAnswer[Any](receipt=receipt, value=value, failure=problem)


def _wire_failure(error: MacrigError) -> FilesFailure:
    if isinstance(error, Refused):
        return FilesFailure(*_GUEST_REFUSALS.get(error.code, ("refused", error.code)), error.reason)
    if isinstance(error, NeverSent):
        return FilesFailure("failed", "not-sent", str(error))
    return FilesFailure("failed", "outcome-unknown", f"{error} Use stat to see what the guest has.")
