"""`traffic.jsonl`: one line for each tool call and each wire control message. Names only, never contents."""

import json
import logging
import time
from contextvars import ContextVar
from pathlib import Path
from typing import Any

from macrig.now.wire.connection import Direction, Observer
from macrig.now.wire.messages import Message

log = logging.getLogger(__name__)
FORMAT = 1
FILE_NAME = "traffic.jsonl"
MAX_BYTES = 32 * 1024 * 1024
MAX_TEXT = 256
REQUESTS_REMEMBERED = 64

correlation: ContextVar[str | None] = ContextVar("correlation", default=None)
"""The correlation ID of the tool call that the running task works for."""


class Traffic:
    """Writes the traffic log. A full file becomes `traffic.jsonl.1`, and a failed write never stops the host."""

    def __init__(self, root: Path, max_bytes: int = MAX_BYTES) -> None:
        self._path = root / FILE_NAME
        self._max_bytes = max_bytes
        self._warned = False

    def record(self, direction: str, **fields: Any) -> None:
        entry = {"format": FORMAT, "time": round(time.time(), 6), "direction": direction}
        for key, value in fields.items():
            if isinstance(value, str | int | float):
                entry[key] = value[:MAX_TEXT] if isinstance(value, str) else value
        try:
            with self._path.open("ab", buffering=0) as file:
                file.write(json.dumps(entry).encode() + b"\n")
                if file.tell() > self._max_bytes:
                    self._path.replace(self._path.with_name(f"{FILE_NAME}.1"))
        except OSError as error:
            if not self._warned:
                log.warning("%s is incomplete: %s", FILE_NAME, error.strerror)
            self._warned = True

    def observer(self) -> Observer:
        """Return an observer for one connection, which records each reply with its request's verb and
        correlation ID."""
        requests: dict[int, Message] = {}

        def observe(direction: Direction, message: Message) -> None:
            kind, number = message["type"], message.get("id")
            about: Message = {}
            # The guest numbers its pings by itself.
            if type(number) is int and kind not in ("ping", "pong"):
                if direction == "to-guest" and number not in requests:
                    requests[number] = _about(message)
                    requests.pop(number - REQUESTS_REMEMBERED, None)
                about = requests.get(number, {})
            error = message.get("error")
            code = (error if isinstance(error, dict) else message).get("code")
            self.record(direction, type=kind, id=number, **about, ok=message.get("ok"), code=code)

        return observe


def _about(request: Message) -> Message:
    return {
        "verb": request["name"] if request["type"] == "command.request" else None,
        "action": (request.get("args") or {}).get("action"),
        "correlationID": correlation.get(),
    }
