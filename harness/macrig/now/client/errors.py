"""How a call to a host can end other than well. Transport and domain are kept apart."""

from macrig.base.errors import GuestError, RigError
from macrig.base.text import printable

ANSWER_WAS_LOST = (
    "timeout",
    "session-changed",
    "now-development-outcome-unknown",
    "now-files-outcome-unknown",
)
"""The codes by which a host says that it does not know what the guest did."""


class NeverSent(RigError):
    """The host did not take the request, so nothing was done."""

    category = "never-sent"


class OutcomeUnknown(RigError):
    """The request was sent and no answer says how it ended. The work may have happened."""

    category = "outcome-unknown"


class Refused(GuestError):
    """The host or the guest said no. `code` is its own word for why, such as `guest-diverged`."""

    def __init__(self, what: str, code: str, message: str) -> None:
        how = "got no answer" if code in ANSWER_WAS_LOST else "was refused"
        super().__init__(printable(f"{what} {how} ({code}): {message}"), category=printable(code))
        self.code = code
        self.reason = message


class BuildFailed(GuestError):
    """A build ended without a product. `state` is `failed` or `cancelled`."""

    def __init__(self, name: str, state: str, transcript: str) -> None:
        self.state = state
        self.transcript = printable(transcript).strip()
        ending = "failed" if state == "failed" else f"was {state}"
        said = f":\n{self.transcript}" if self.transcript else ", with no transcript"
        super().__init__(f"the build of {name} {ending} in the guest{said}", category=f"build-{state}")
