"""A test's timed events, one JSON object a line. Everything else said about the test is derived from them."""

import contextlib
import fcntl
import json
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from macrig.base.masking import SECRETS
from macrig.evidence.keystrokes import Keystrokes, without_keystrokes
from macrig.evidence.levels import LEVELS
from macrig.evidence.masked_events import mask_folder, masked_line, masked_lines

EVENTS = "events.jsonl"
MAX_TRAFFIC_BYTES = 32 * 1024 * 1024
MAX_EVENT_BYTES = 64 * 1024 * 1024
# A guest or a test can cause any number of these. No verdict depends on them.
TRAFFIC = ("wire", "wire-closed", "wire-problem", "mcp", "qemu-event", "connection")
# These get the number of the step that caused them, as `step`.
_OF_A_STEP = ("receipt", "mcp")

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
    "clock": {"state": str, "behind": _NUMBER},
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
    """Writes each event at once, with secrets masked, so that a killed run still says how far it got."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.write_error: OSError | None = None
        self.failed_at: float | None = None
        """The time of the first `failure` event."""
        self.before_close: list[Callable[[], None]] = []
        """Called once each, when the test has nothing more to record."""
        folder.mkdir(parents=True, exist_ok=True)
        self._file = (folder / EVENTS).open("w+b", buffering=0)
        fcntl.flock(self._file, fcntl.LOCK_EX)  # `mask_folder` leaves a locked log alone.
        self._lock = threading.Lock()
        self._start = time.monotonic()
        self.began = round(time.time(), 4)
        self._traffic_bytes = 0
        self._unwritten = bytearray()
        self._count = 0
        self._step_of_thread: dict[int, int] = {}
        self._keystrokes = Keystrokes()
        self._secrets_known = SECRETS.count()
        SECRETS.on_new.append(self._mask_what_is_written)

    def record(self, event: str, /, **fields: Any) -> None:
        with self._lock:
            line = self._line(event, fields | self._step_of(event, fields))
            if event == "failure" and self.failed_at is None:
                self.failed_at = self.seconds()
            if event in TRAFFIC:
                if self._traffic_bytes > MAX_TRAFFIC_BYTES:
                    return
                self._traffic_bytes += len(line)
                if self._traffic_bytes > MAX_TRAFFIC_BYTES:
                    line = self._line("traffic-limit", {"bytes": MAX_TRAFFIC_BYTES})
            self._catch_up_with_secrets()
            if (first := self._keystrokes.follow(self._count, event, fields)) is not None:
                self._rewrite(first, lambda lines: [without_keystrokes(each) for each in lines])
            self._unwritten += masked_line(without_keystrokes(line) if self._keystrokes.is_spelling else line)
            self._count += 1
            self._flush()

    def _step_of(self, event: str, fields: dict[str, Any]) -> dict[str, int | None]:
        """Follow the steps, and return the field that ties this event to the one that its thread is in."""
        thread = threading.get_ident()
        if event == "step":
            self._step_of_thread[thread] = fields["number"]
        elif event == "step-end":
            self._step_of_thread.pop(thread, None)
        return {"step": self._step_of_thread.get(thread)} if event in _OF_A_STEP else {}

    def _catch_up_with_secrets(self) -> None:
        if self._secrets_known != (known := SECRETS.count()):
            self._secrets_known = known
            self._rewrite(0, masked_lines)

    def _rewrite(self, first: int, change: Callable[[list[bytes]], list[bytes]]) -> None:
        """Replace the events from number `first` on. The file is cut only where it begins to differ."""
        if self._file.closed:
            return
        self._file.seek(0)
        written = self._file.readall()
        old = (written + self._unwritten).splitlines(keepends=True)
        new = old[:first] + change(old[first:])
        same = next((number for number, line in enumerate(new) if line != old[number]), len(new))
        kept = min(sum(map(len, old[:same])), len(written))
        self._file.truncate(self._file.seek(kept))
        self._unwritten = bytearray(b"".join(new)[kept:])

    def _mask_what_is_written(self) -> None:
        """Mask this log, and the logs beside it, some of which other programs write."""
        with self._lock:
            self._catch_up_with_secrets()
            self._flush()
        with contextlib.suppress(OSError):
            mask_folder(self.folder, EVENTS)

    def _flush(self) -> None:
        """Write what is pending. What a full disk refuses stays pending, so that the log never has a gap."""
        try:
            while self._unwritten and not self._file.closed:
                del self._unwritten[: self._file.write(self._unwritten)]
        except OSError as error:
            self.write_error = error.with_traceback(None)

    def seconds(self) -> float:
        """Return the time that an event would be given now."""
        return round(time.monotonic() - self._start, 4)

    def _line(self, event: str, fields: dict[str, Any]) -> bytes:
        return json.dumps({"t": self.seconds(), "event": event, **fields}, default=str).encode() + b"\n"

    def close(self) -> None:
        try:
            while self.before_close:
                self.before_close.pop()()
        finally:
            self._close()

    def _close(self) -> None:
        if not self._file.closed:
            SECRETS.on_new.remove(self._mask_what_is_written)
            self._mask_what_is_written()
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
