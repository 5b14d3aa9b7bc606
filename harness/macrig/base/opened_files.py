"""Noting which files this process reads.

A run uses this to list the files that are in no commit. A cached state uses it to list the files that a profile's
function read, so that the state is made again when one changes.
"""

import contextlib
import os
import sys
import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from types import FrameType
from typing import Any

from macrig.base.audit_hook import listen

_READING = ("open", "os.listdir", "os.scandir")
_SEARCHERS = ("importlib._bootstrap", "_frozen_importlib", "importlib.metadata", "importlib_metadata")
_STARTING = ("subprocess.Popen", "os.system", "os.posix_spawn", "os.fork")


@dataclass(eq=False)
class Reads:
    """The files and modules that a piece of code was seen to use."""

    paths: set[str] = field(default_factory=set)
    """Files and folders, as the code named them."""
    modules: set[str] = field(default_factory=set)
    """The modules that the code was the first to import."""
    started_program: bool = False
    """Whether the code started another program, whose reads cannot be seen."""


_read: set[str] = set()
_digested: set[str] = set()
_thread = threading.local()
_noting: list[Reads] = []
_at_import: dict[str, Reads] = defaultdict(Reads)


@cache
def start_watching() -> tuple[float, frozenset[str]]:
    """Note each file that is read, from now until the process ends.

    Returns when the watch began, and the modules that had been imported by then.
    """
    listen(_on_event, *_READING, *_STARTING)
    return time.time(), frozenset(sys.modules)


def _on_event(event: str, arguments: tuple[Any, ...], caller: FrameType | None) -> None:
    if event == "open" and not isinstance(arguments[0], int) and not getattr(_thread, "unwatched", False):
        with contextlib.suppress(OSError):  # The current folder has gone.
            # The file is looked for now, since it may be gone again by the time that the run asks about it.
            if arguments[2] & os.O_ACCMODE != os.O_WRONLY and os.path.isfile(arguments[0]):  # noqa: PTH113
                _read.add(os.path.abspath(os.fsdecode(arguments[0])))  # noqa: PTH100 (this runs for every open)
    if event in _STARTING:
        for reads in _readers(caller):
            reads.started_program = True
    elif not isinstance(arguments[0], int):
        only_writes = event == "open" and arguments[2] & os.O_ACCMODE == os.O_WRONLY
        # Python's own search for a module, or for a package's version, lists every folder on its path.
        is_import = caller and str(caller.f_globals.get("__name__")).startswith(_SEARCHERS)
        if not (only_writes or is_import or (path := os.fsdecode(arguments[0] or ".")).endswith(".pyc")):
            for reads in _readers(caller):
                reads.paths.add(path)


def _readers(frame: FrameType | None) -> Iterator[Reads]:
    """Yield the `Reads` of each open `noting` block, and of the innermost module that is being imported."""
    yield from tuple(_noting)
    while frame:
        # Python sets this while it imports a module. Asking each frame for its code takes several times as long.
        if getattr(frame.f_globals.get("__spec__"), "_initializing", False):
            yield _at_import[frame.f_globals.get("__file__", "")]
            return
        frame = frame.f_back


@contextlib.contextmanager
def noting(reads: Reads) -> Iterator[None]:
    """Add to `reads` what any thread uses during the block."""
    start_watching()
    earlier = set(sys.modules)
    _noting.append(reads)
    try:
        yield
    finally:
        _noting.remove(reads)
        reads.modules |= sys.modules.keys() - earlier


def reads_at_import(file: str) -> Reads:
    """What the module in this file used while it was being imported."""
    return _at_import[file]


def saw_import(module: str, file: str) -> bool:
    """Whether this module's import was watched, and its file is still as it was then."""
    began, earlier = start_watching()
    with contextlib.suppress(OSError):
        return module not in earlier and os.stat(file).st_mtime < began  # noqa: PTH116 (pathlib is slow to import)
    return False


@contextlib.contextmanager
def unwatched() -> Iterator[None]:
    """Leave this thread's reads out of `take_read` during the block. Builds and keys need not be in a commit."""
    earlier, _thread.unwatched = getattr(_thread, "unwatched", False), True
    try:
        yield
    finally:
        _thread.unwatched = earlier


def accounted_for(path: os.PathLike[str]) -> None:
    """Leave this file out of `take_read`, because a receipt already names it by its digest."""
    _digested.add(os.path.normpath(path))


def take_read() -> set[str]:
    """The files that were opened for reading since the last call."""
    taken = set()
    while _read:
        taken.add(_read.pop())
    return taken - _digested
