"""A cache that 7e53b9e filled is harmless."""

import hashlib
import json
import os
import subprocess
import time

import pytest
from promises.kept import V1
from support.host_process import eventually


@pytest.fixture
def cache(tmp_path):
    (folder := tmp_path / "cache").mkdir()
    subprocess.run(["tar", "-xf", V1 / "cache.tar.xz", "-C", folder], check=True)
    return folder


def file_as_packed_from(folder, cache):
    """Give the cached disk of `Shared` the key that 7e53b9e would give this copy, which has other inodes."""
    key = hashlib.sha256(b"0.1.0 False")
    for path in sorted([folder, *folder.rglob("*")]):
        status = path.stat()
        signature = (status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
        key.update(os.fsencode(f"{path}{signature}"))
        eventually(
            lambda status=status: time.time() - status.st_ctime > 2, "a folder old enough to be cached"
        )
    for disk in sorted(cache.glob("v1/images/*/disk.img"), key=lambda disk: disk.stat().st_size):
        if not json.loads(disk.with_name("manifest.json").read_text())["pack_manifest"]:
            return disk.parent.rename(cache / f"v1/images/{key.hexdigest()[:32]}-old")
    pytest.fail("the cache holds no packed folder")


def test_a_run_gets_the_disks_that_it_would_get_without_it(old, cache):
    """7e53b9e packed folders in a way that hangs Linux, so taking its disk would bring that fault back."""
    without = old.pytest("test_attach.py", "--macrig-cold").passed().rung["identity"]["disks"]
    file_as_packed_from(old.path / "Shared", cache)
    (kept,) = cache.glob("v1/kept/*/*.qcow2")
    before = kept.read_bytes()

    old.cache = cache
    result = old.pytest("test_attach.py").passed()
    assert (result.rung["identity"]["disks"], result.rung["start"]) == (without, "warm")
    assert kept.read_bytes() == before


def test_gc_empties_it(user, cache):
    user.cache = cache
    assert list(cache.glob("v1/*/*/manifest.json"))
    user.macrig("gc", "--max-size=0").refused(0)
    assert list(cache.glob("v1/*/*/*")) == []
