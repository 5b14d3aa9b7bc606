"""A rung's timed events, one JSON object a line. Everything else said about the rung is derived from them."""

import json
import threading
import time
from pathlib import Path
from typing import Any

from macrig.evidence.levels import LEVELS

EVENTS = "events.jsonl"
MAX_TRAFFIC_BYTES = 32 * 1024 * 1024
MAX_EVENT_BYTES = 64 * 1024 * 1024
# A guest or a test can cause any number of these. No verdict depends on them.
TRAFFIC = ("wire", "wire-closed", "wire-problem", "mcp", "qemu-event", "connection")

Event = dict[str, Any]

_NUMBER, _TEXT_OR_NONE = int | float, str | None
# The fields that verdicts are worked out from. One that may be None may also be absent.
_FIELDS: dict[str, dict[str, Any]] = {
    "rung": {
        "name": str,
        "nodeid": _TEXT_OR_NONE,
        "time": _NUMBER | None,
        "image": _TEXT_OR_NONE,
        "number": int | None,
    },
    "untracked": {"files": list},
    "profile": {"image": _TEXT_OR_NONE, "fault": _TEXT_OR_NONE},
    "start": {"mode": str, "reason": _TEXT_OR_NONE},
    "warning": {"message": str},
    "identity": {"facts": dict},
    "stage-end": {"stage": str, "seconds": _NUMBER, "ok": bool},
    "failure": {
        "stage": str,
        "category": str,
        "message": str,
        "screenshot": _TEXT_OR_NONE,
        "activity": _TEXT_OR_NONE,
    },
    "crash": {"number": int, "stage": str, "message": str},
    "gate": {"cleanup": str, "passed": bool, "kept": list | None},
    "report": {"when": str, "outcome": str, "reason": _TEXT_OR_NONE, "details": _TEXT_OR_NONE},
}


class EventLog:
    """Each event is written at once, so that a killed run still says how far it got."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.write_error: OSError | None = None
        folder.mkdir(parents=True, exist_ok=True)
        self._file = (folder / EVENTS).open("wb", buffering=0)
        self._lock = threading.Lock()
        self._start = time.monotonic()
        self.began = round(time.time(), 4)
        self._traffic_bytes = 0
        self._unwritten = bytearray()

    def record(self, event: str, /, **fields: Any) -> None:
        with self._lock:
            line = self._line(event, fields)
            if event in TRAFFIC:
                if self._traffic_bytes > MAX_TRAFFIC_BYTES:
                    return
                self._traffic_bytes += len(line)
                if self._traffic_bytes > MAX_TRAFFIC_BYTES:
                    line = self._line("traffic-limit", {"bytes": MAX_TRAFFIC_BYTES})
            self._unwritten += line
            self._flush()

    def _flush(self) -> None:
        """What a full disk refuses waits here for room, so that the log never has a gap."""
        try:
            while self._unwritten and not self._file.closed:
                del self._unwritten[: self._file.write(self._unwritten)]
        except OSError as error:
            self.write_error = error.with_traceback(None)

    def _line(self, event: str, fields: dict[str, Any]) -> bytes:
        seconds = round(time.monotonic() - self._start, 4)
        return json.dumps({"t": seconds, "event": event, **fields}, default=str).encode() + b"\n"

    def close(self) -> None:
        with self._lock:
            self._flush()
            self._file.close()


def read_events(folder: Path) -> list[Event]:
    """The events up to the first line that is cut off or damaged."""
    events = []
    with (folder / EVENTS).open("rb") as file:
        while line := file.readline(MAX_EVENT_BYTES):
            try:
                event = json.loads(line.decode())
            except (ValueError, RecursionError):
                break
            if not _is_whole(event):
                break
            events.append(event)
    return events


def _is_whole(event: object) -> bool:
    if not isinstance(event, dict) or not isinstance(kind := event.get("event"), str):
        return False
    if not isinstance(seconds := event.get("t"), _NUMBER) or not 0 <= seconds < 1e9:
        return False
    if kind == "level":
        return event.get("level") in LEVELS
    return kind not in _FIELDS or all(
        isinstance(event.get(name), types) for name, types in _FIELDS[kind].items()
    )
