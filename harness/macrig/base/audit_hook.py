"""macrig's one audit hook. Python calls a hook for every audited event, and cannot remove one."""

import sys
from collections.abc import Callable
from types import FrameType
from typing import Any

Listener = Callable[[str, tuple[Any, ...], FrameType | None], None]
"""Called with an event's name, its arguments, and the frame that caused it."""

_listeners: dict[str, list[Listener]] = {}


def listen(listener: Listener, *events: str) -> None:
    """Call `listener` for each of these events until the process ends. Asking a second time changes nothing."""
    if not _listeners:
        sys.addaudithook(_on_event)
    for event in events:
        if listener not in _listeners.setdefault(event, []):
            _listeners[event].append(listener)


def _on_event(event: str, arguments: tuple[Any, ...]) -> None:
    for listener in _listeners.get(event, ()):
        listener(event, arguments, sys._getframe().f_back)
