"""The three ways in which a request to a host or a guest can end without success. Each needs its own recovery."""

from macrig.base.categories import Category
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
    """The request was not delivered, so it did nothing and is safe to send again."""

    category = Category.NEVER_SENT


class OutcomeUnknown(RigError):
    """The request was sent and no answer came, so it may or may not have been carried out."""

    category = Category.OUTCOME_UNKNOWN


class Refused(GuestError):
    """The host or the guest refused a request, or the host reported that the guest did not answer it.

    `code` is its word for why, such as `"now-files-exists"`, and is also the error's category. `reason` is its
    sentence.
    """

    def __init__(self, what: str, code: str, reason: str, rows: tuple[tuple[str, str], ...] = ()) -> None:
        how = "got no answer" if code in ANSWER_WAS_LOST else "was refused"
        super().__init__(printable(f"{what} {how} ({code}): {reason}" if what else f"{reason} ({code})"))
        self.category = printable(code)
        self.code = code
        self.reason = reason
        self.rows = rows
