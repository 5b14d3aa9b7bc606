"""Bounding the cache."""

import os
import time

from macrig.cache.gc import collect
from macrig.cache.store import Cache


def test_gc_removes_the_dead_then_the_longest_unused_and_never_the_held(tmp_path):
    cache, entries = Cache(tmp_path), {}
    for name, kind, days in [
        ("held", "warm", 99),
        ("stale", "warm", 40),
        ("older", "warm", 2),
        ("newer", "warm", 1),
        ("dead", "scratch", 0),
    ]:
        entries[name] = entry = cache.new(kind, name)
        (entry.path / "data").write_bytes(os.urandom(2**20))
        entry.publish({})
        os.utime(entry.path, (time.time() - days * 86400,) * 2)
        if name != "held":
            entry.release()
    result = collect(cache, max_bytes=int(2.5 * 2**20), max_days=30)
    assert {name for name, entry in entries.items() if entry.path.exists()} == {"held", "newer"}
    assert (result.removed, result.in_use) == (3, 1)
