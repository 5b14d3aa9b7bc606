"""The files that a test gave to its guest."""

from typing import Any

from macrig.evidence.events import Event

_FIELDS = {"given": "files", "prepared": "given"}


def given_files(events: list[Event]) -> list[dict[str, Any]]:
    """Return each once, with those of the test's `prepare` function. A path with two digests is listed twice."""
    lists = (event.get(_FIELDS[event["event"]]) for event in events if event["event"] in _FIELDS)
    files = (file for each in lists if isinstance(each, list) for file in each if isinstance(file, dict))
    return list({repr(file): file for file in files}.values())
