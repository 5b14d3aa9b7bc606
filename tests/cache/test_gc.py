"""Bounding the cache."""

import fcntl
import os
import time

import pytest
from macrig.cache import digests, gc
from macrig.cache.gc import collect, tidy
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


def last_used(path, days):
    os.utime(path, (time.time() - days * 86400,) * 2)


def add(cache, kind, days):
    entry = cache.new(kind)
    (entry.path / "data").write_bytes(b"x" * 4096)
    entry.publish({})
    entry.release()
    last_used(entry.path, days)
    return entry.path


def test_tidying_a_full_cache_spares_what_runs_and_fresh_reports_need(tmp_path, monkeypatch):
    monkeypatch.setattr(gc, "MAX_GIB", 0)
    cache = Cache(tmp_path)
    needed = [add(cache, "warm", 0), add(cache, "prepared", 0.5), add(cache, "kept", 6)]
    unneeded = [add(cache, "warm", 0.1), add(cache, "prepared", 2), add(cache, "kept", 8)]
    tidy(cache)
    assert [path for path in (*needed, *unneeded) if path.exists()] == needed


def test_the_entries_are_read_only_once_the_cache_has_grown_or_an_hour_has_passed(tmp_path):
    cache = Cache(tmp_path)
    first, second = add(cache, "warm", 0), add(cache, "warm", 0)
    tidy(cache)

    def tidied(days_ago):
        for shelf in cache.root.iterdir():
            last_used(shelf, 1)
        last_used(cache.root / "last-tidied", days_ago)

    last_used(first, 40)
    tidied(0.01)
    tidy(cache)
    assert first.exists()
    add(cache, "layers", 0)
    tidy(cache)
    assert not first.exists()
    last_used(second, 40)
    tidied(0.1)
    tidy(cache)
    assert not second.exists()


def test_tidying_is_left_to_a_run_that_is_already_at_it(tmp_path):
    cache = Cache(tmp_path)
    stale = add(cache, "warm", 40)
    with (cache.root / "last-tidied").open("ab") as lock:
        last_used(lock.name, 1)
        fcntl.flock(lock, fcntl.LOCK_EX)
        tidy(cache)
        assert stale.exists()
    tidy(cache)
    assert not stale.exists()


def test_tidying_makes_no_cache_and_ignores_a_broken_one(tmp_path):
    tidy(cache := Cache(tmp_path))
    assert not cache.root.exists()
    cache.shelf("warm").with_name("layers").touch()
    tidy(cache)


def test_the_digest_of_a_base_in_daily_use_is_never_dropped(tmp_path, monkeypatch):
    monkeypatch.setattr(digests, "SETTLE_SECONDS", -1)
    (base := tmp_path / "base").touch()
    digests.file_digest(base, cache := Cache(tmp_path))
    (note,) = cache.shelf("digests").iterdir()
    last_used(note, 40)
    digests.file_digest(base, cache)
    tidy(cache)
    assert note.exists()


@pytest.mark.parametrize("way", ["pytest", "command"])
def test_whatever_fills_the_cache_tidies_it(user, tmp_path, way):
    user.cache = tmp_path / "cache"
    stale = add(Cache(user.cache), "layers", 40)
    if way == "pytest":
        user.tests("@pytest.mark.macrig\ndef test_it(): pass").pytest().passed()
    else:
        user.macrig("image", "check", "reference")
    assert not stale.exists()
