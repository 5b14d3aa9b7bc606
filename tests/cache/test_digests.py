"""Remembered digests of large files."""

import os

from macrig.cache import digests
from macrig.cache.store import Cache


def test_a_remembered_digest_is_not_used_for_a_changed_file(tmp_path, monkeypatch):
    monkeypatch.setattr(digests, "SETTLE_SECONDS", -1)
    cache, path = Cache(tmp_path / "cache"), tmp_path / "base"
    path.write_bytes(b"one")
    first, before = digests.file_digest(path, cache), path.stat()
    (note,) = cache.shelf("digests").iterdir()
    note.write_text("a" * 64)
    assert digests.file_digest(path, cache) == "a" * 64

    while path.stat().st_ctime_ns == before.st_ctime_ns:
        path.write_bytes(b"two")
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert digests.file_digest(path, cache) not in (first, "a" * 64)


def test_a_file_that_was_only_just_written_is_not_remembered(tmp_path, monkeypatch):
    monkeypatch.setattr(digests, "SETTLE_SECONDS", 3600)
    (tmp_path / "base").write_bytes(b"one")
    digests.file_digest(tmp_path / "base", cache := Cache(tmp_path / "cache"))
    assert list(cache.shelf("digests").iterdir()) == []
