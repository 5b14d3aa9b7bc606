"""Remembered digests of large files."""

import errno
import os
import sys

from hypothesis import given, settings
from hypothesis import strategies as st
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


@settings(max_examples=20)
@given(st.dictionaries(st.integers(0, 2**20), st.integers(1, 255), max_size=3), st.integers(0, 2**20))
def test_a_sparse_digest_is_of_the_contents_and_not_of_the_holes(tmp_path_factory, spots, other):
    def digest(spots, *, with_holes):
        with (path := tmp_path_factory.mktemp("sparse") / "memory").open("wb") as file:
            file.truncate(2**20 + 1) if with_holes else file.write(bytes(2**20 + 1))
            for at, byte in spots.items():
                file.seek(at)
                file.write(bytes([byte]))
        return digests.file_digest(path, Cache(), mostly_holes=True)

    assert digest(spots, with_holes=True) == digest(spots, with_holes=False)
    assert digest(spots, with_holes=True) != digest(spots | {other: spots.get(other, 0) ^ 1}, with_holes=True)


def test_what_macos_calls_a_hole_is_read_all_the_same(tmp_path, monkeypatch):
    def no_more_data(*_):
        raise OSError(errno.ENXIO, "the rest is a hole")

    with (path := tmp_path / "memory").open("wb") as file:
        file.seek(300_000)
        file.write(b"written through mapped memory")
    monkeypatch.setattr(digests, "SETTLE_SECONDS", 3600)  # So that neither digest is remembered.
    right = digests.file_digest(path, cache := Cache(tmp_path / "cache"), mostly_holes=True)
    with monkeypatch.context() as macos:
        macos.setattr(sys, "platform", "darwin")
        macos.setattr(os, "lseek", no_more_data)
        assert digests.file_digest(path, cache, mostly_holes=True) == right
