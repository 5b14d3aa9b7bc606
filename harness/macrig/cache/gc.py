"""Bounding the cache, and removing what dead runs left. Whatever a live run holds is never touched."""

import contextlib
import fcntl
import os
import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from macrig.base.errors import InputError
from macrig.cache.store import Cache, Entry

MAX_GIB, MAX_DAYS = 10, 30
# Longest unused first within each, and in this order, so that what is dearest to make again goes last.
_BOUNDED = ("kept", "warm", "layers", "images")
_OF_ONE_RUN = ("scratch", "prepared")
_HOUR, _DAY = 3600, 24 * 3600
# A run holds an entry only while a test uses it, and a report names kept disks that nobody holds.
_RECENT_SECONDS = dict.fromkeys((*_BOUNDED, "scratch"), _HOUR) | {"prepared": _DAY, "kept": 7 * _DAY}
_STAMP = "last-tidied"


@dataclass
class Collection:
    removed: int = 0
    freed_bytes: int = 0
    remaining_bytes: int = 0
    in_use: int = 0


def tidy(cache: Cache) -> None:
    """Bring the cache within its default bounds at the end of a run, sparing what was used recently.

    It reads the entries only if one was added since the last time, or an hour has passed. It never waits and never
    fails: if another run is tidying, or the cache cannot be written, the next run does the work.
    """
    stamp = cache.root / _STAMP
    tidied = _last_used(stamp)
    has_grown = any(_last_used(cache.root / kind) >= tidied for kind in _BOUNDED)
    if has_grown or time.time() - tidied > _HOUR:
        with contextlib.suppress(OSError, InputError), stamp.open("ab") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            os.utime(stamp)
            collect(cache, MAX_GIB * 2**30, MAX_DAYS, _RECENT_SECONDS)


def collect(
    cache: Cache, max_bytes: int, max_days: float, spare_seconds: Mapping[str, float] | None = None
) -> Collection:
    """Remove dead and old entries, and then the longest unused until the rest fit.

    `spare_seconds` gives, for each kind of entry, how long after its last use it stays whatever the bounds are.
    """
    result, oldest = Collection(), time.time() - max_days * _DAY
    sizes = {
        path: _size(path) for kind in (*_OF_ONE_RUN, *_BOUNDED) for path in _oldest_first(cache.shelf(kind))
    }
    result.remaining_bytes = sum(sizes.values())

    def is_spared(path: Path) -> bool:
        return spare_seconds is not None and time.time() - _last_used(path) < spare_seconds[path.parent.name]

    def sweep(*, to_fit: bool) -> None:
        result.in_use = 0
        for path in (path for path in sizes if path.is_dir() and not is_spared(path)):
            if (entry := Entry.hold(path, alone=True)) is None:
                result.in_use += 1
                continue
            unwanted = path.parent.name in _OF_ONE_RUN or entry.manifest is None or _last_used(path) < oldest
            if unwanted or (to_fit and result.remaining_bytes > max_bytes):
                entry.remove()
                result.removed += 1
                result.freed_bytes += sizes[path]
                result.remaining_bytes -= sizes[path]
            entry.release()

    sweep(to_fit=False)
    if result.remaining_bytes > max_bytes:
        sweep(to_fit=True)
    for note in (*cache.shelf("digests").iterdir(), *cache.shelf("locks").iterdir()):
        if _last_used(note) < oldest:
            note.unlink(missing_ok=True)
    return result


def _oldest_first(shelf: Path) -> list[Path]:
    return sorted(shelf.iterdir(), key=_last_used)


def _last_used(path: Path) -> float:
    try:
        return path.stat().st_mtime
    except OSError:
        return 0


def _size(folder: Path) -> int:
    total = 0
    with contextlib.suppress(OSError):  # A live run's scratch changes as it is read.
        for path in folder.rglob("*"):
            total += path.lstat().st_blocks * 512
    return total
