"""The files that this process has opened, so that a run can say which of them no commit holds."""

import contextlib
import os
import sys
import threading
from collections.abc import Iterator
from functools import cache
from typing import Any

_read: set[str] = set()
_digested: set[str] = set()
_thread = threading.local()


@cache
def start_watching() -> None:
    """From now until the process ends, since Python cannot take an audit hook back."""
    sys.addaudithook(_on_event)


def _on_event(event: str, arguments: tuple[Any, ...]) -> None:
    if event == "open" and not isinstance(arguments[0], int) and not getattr(_thread, "unwatched", False):
        with contextlib.suppress(OSError):  # The current folder has gone.
            _read.add(os.path.abspath(os.fsdecode(arguments[0])))  # noqa: PTH100 (this runs for every open)


@contextlib.contextmanager
def unwatched() -> Iterator[None]:
    """For reading the builds that a receipt names by their digests, and keys. No commit need hold those."""
    earlier, _thread.unwatched = getattr(_thread, "unwatched", False), True
    try:
        yield
    finally:
        _thread.unwatched = earlier


def accounted_for(path: os.PathLike[str]) -> None:
    """A receipt names this file by its digest, so it does not count whoever opens it."""
    _digested.add(os.path.normpath(path))


def take_read() -> set[str]:
    """The files that were opened since the last call."""
    taken = set()
    while _read:
        taken.add(_read.pop())
    return taken - _digested
