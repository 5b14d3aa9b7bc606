"""A host's settings. Cheap to import, unlike the server."""

import os
import secrets
from dataclasses import dataclass, field
from pathlib import Path

from macrig.base.errors import InputError


@dataclass(frozen=True)
class Deadlines:
    """The host's time limits, in seconds. The defaults are the NOW app's, where it has one."""

    command: float = 20
    """How long the guest may take to answer one request."""
    silence: float = 75
    """How long the guest may be silent on both its connections before it is dropped."""
    act: float = 15
    """How long a UI action may go unsettled before it is `timedOut`."""
    evidence: float = 60
    """How much longer a timed-out action is watched for its effect."""
    evidence_after_refusal: float = 2
    http_request: float = 15
    mcp_session: float = 30 * 60
    process_reference: float = 30
    upload: float = 10 * 60


@dataclass(frozen=True)
class HostConfig:
    root: Path
    """The one folder that the host writes to."""
    token: str = field(repr=False)
    port: int = 0
    """The MCP port, always on 127.0.0.1. Zero picks a free port."""
    wire_port: int = 0
    wire_address: str = "127.0.0.1"
    deadlines: Deadlines = Deadlines()


def read_token(path: Path, *, create: bool = False) -> str:
    """The bearer token in `path`. With `create`, a missing file is made, readable by its owner only."""
    try:
        if create and not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w") as file:
                file.write(secrets.token_hex(32) + "\n")
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            token = file.read(4096).strip()
    except OSError as error:
        raise InputError(f"The token file {path} cannot be used: {error.strerror}.") from None
    if not (32 <= len(token) <= 512 and all("!" <= letter <= "~" for letter in token)):
        raise InputError(
            f"The token file {path} must hold 32 to 512 ASCII characters with no spaces. "
            "Remove it, and `macrig host serve` makes a new one."
        )
    return token
