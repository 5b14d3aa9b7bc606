"""Masking secrets in events and in a test's folder, without changing what any verdict is worked out from."""

import contextlib
import fcntl
import json
import re
from pathlib import Path
from typing import Any

from macrig.base.atomic import write_whole
from macrig.base.masked_logs import mask_file
from macrig.base.masking import SECRETS, masked, masked_bytes
from macrig.evidence.keystrokes import Keystrokes, without_keystrokes

# These fields hold what a test or a guest said. In all others, only a secret that cannot be there by chance is masked.
_FREE_TEXT = {
    *("message", "details", "reason", "problem", "by", "source", "on"),
    *("text", "chord", "arguments", "result", "facts", "data", "button"),
    *("part", "unread", "program"),
}
_WITHOUT_FREE_TEXT = ("identity", "profile", "gate")
_DIGEST = re.compile("[0-9a-f]{40}|[0-9a-f]{64}")


def masked_json(value: Any, *, is_text: bool = False, may_have_text: bool = True) -> Any:
    """Return a copy of parsed JSON with the same shape, and with secrets masked in its strings."""
    if isinstance(value, str):
        is_digest = _DIGEST.fullmatch(value) and value not in (*SECRETS.names, *SECRETS.tokens)
        return value if is_digest else masked(value, only_distinctive=not is_text)
    if isinstance(value, list):
        return [masked_json(item, is_text=is_text, may_have_text=may_have_text) for item in value]
    if isinstance(value, dict):
        return {
            masked(key, only_distinctive=True) if is_text else key: masked_json(
                item, is_text=is_text or (may_have_text and key in _FREE_TEXT), may_have_text=may_have_text
            )
            for key, item in value.items()
        }
    return value


def masked_line(line: bytes) -> bytes:
    """Mask one line of JSON. Most hold no secret, and are not parsed."""
    if not SECRETS.spans(line.decode("latin-1")):
        return line
    event = json.loads(line)
    if event.get("event") == "rung":  # It must match the run's plan, whose names were masked at collection.
        return line
    return _line(masked_json(event, may_have_text=event.get("event") not in _WITHOUT_FREE_TEXT))


def _line(event: object) -> bytes:
    return json.dumps(event).encode() + b"\n"


def masked_lines(lines: list[bytes]) -> list[bytes]:
    """Mask the lines of an event log that was written before a secret was known."""
    result: list[bytes] = []
    keystrokes = Keystrokes()
    for number, line in enumerate(lines):
        try:
            kind = (event := json.loads(line))["event"]
        except (ValueError, LookupError, TypeError):  # A kill can cut the last line short.
            result.append(masked_bytes(line))
            continue
        if (first := keystrokes.follow(number, kind, event)) is not None:
            result[first:] = map(without_keystrokes, result[first:])
        if kind == "prepared":
            inputs = masked_lines([_line(each) for each in event.get("input") or ()])
            line = _line(event | {"input": [json.loads(each) for each in inputs]})
        result.append(masked_line(without_keystrokes(line) if keystrokes.is_spelling else line))
    return result


def mask_folder(folder: Path, events_name: str) -> None:
    """Mask every file under a test's folder but its pictures, and the event logs that are still being written."""
    for path in folder.rglob("*"):
        if path.suffix == ".png" or path.is_symlink() or not path.is_file():
            continue
        with contextlib.suppress(FileNotFoundError, BlockingIOError):
            if path.name == events_name:
                _mask_finished_events(path)
            elif path.suffix in (".json", ".jsonl"):
                _mask_json_file(path)
            else:
                mask_file(path)


def _mask_finished_events(path: Path) -> None:
    with path.open("rb") as file:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)  # An open `EventLog` holds this, and masks itself.
        if (safe := masked_lines(lines := file.readlines())) != lines:
            write_whole(path, b"".join(safe))


def _mask_json_file(path: Path) -> None:
    """Stars in place could break an escape or a key, so a file that parses is masked string by string."""
    if SECRETS.spans((data := path.read_bytes()).decode("latin-1")):
        try:
            values = [json.loads(text) for text in (data.splitlines() if path.suffix == ".jsonl" else [data])]
        except ValueError:
            mask_file(path)
        else:
            write_whole(path, b"".join(_line(masked_json(value, is_text=True)) for value in values))
