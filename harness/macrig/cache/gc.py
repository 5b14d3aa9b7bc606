"""Bounding the cache, and removing what dead runs left. Whatever a live run holds is never touched."""

import contextlib
import time
from dataclasses import dataclass
from pathlib import Path

from macrig.cache.store import Cache, Entry

# Longest unused first within each, and in this order, so that what is dearest to make again goes last.
_BOUNDED = ("kept", "warm", "layers", "images")
_OF_ONE_RUN = ("scratch", "prepared")
_DAY = 24 * 3600


@dataclass
class Collection:
    removed: int = 0
    freed_bytes: int = 0
    remaining_bytes: int = 0
    in_use: int = 0


def collect(cache: Cache, max_bytes: int, max_days: float) -> Collection:
    result, oldest = Collection(), time.time() - max_days * _DAY
    sizes = {
        path: _size(path) for kind in (*_OF_ONE_RUN, *_BOUNDED) for path in _oldest_first(cache.shelf(kind))
    }
    result.remaining_bytes = sum(sizes.values())

    def sweep(*, to_fit: bool) -> None:
        result.in_use = 0
        for path in [path for path in sizes if path.is_dir()]:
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
    sweep(to_fit=True)
    for note in cache.shelf("digests").iterdir():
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
