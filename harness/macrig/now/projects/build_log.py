"""A build's whole log. The `Transcript` row holds only its start, which a compiler's banner can fill."""

import re

from macrig.base.errors import GuestError, InputError, RigError
from macrig.now.client.files import GuestFiles
from macrig.now.client.session import Session

MAX_CHARACTERS = 64 * 1024
_FULL_ROW = 100
"""The row holds 219 bytes with its escapes, so it can be full at far fewer characters."""
_STAGE_MARK = re.compile(r"\[\[NOW:[^\r]*\]\]\r")


def build_log(session: Session, candidate_id: str, row: str) -> str:
    """Fetch a build's log from the guest. A line in brackets marks each place where some of it is missing."""
    path = f"{session.context.projects_folder}:.NOW Candidates:{candidate_id}:Build:NOW Build.log"
    try:
        log = GuestFiles(session).get(path).data.decode("mac_roman")
    except (GuestError, InputError, RigError) as error:
        warning = f"[This may be cut: the whole log could not be fetched. {error}]"
        return f"{row}\r{warning}" if len(row) >= _FULL_ROW else row
    return bounded(_STAGE_MARK.sub("", log)) or row


def bounded(log: str) -> str:
    if len(log) > _FULL_ROW and not log.endswith(("\r", "\n")):
        log += "\r[The guest's log is cut here.]"
    if (surplus := len(log) - MAX_CHARACTERS) > 0:
        half = MAX_CHARACTERS // 2
        return f"{log[:half]}\r[{surplus} characters are cut here.]\r{log[-half:]}"
    return log
