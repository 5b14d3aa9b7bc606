"""A cache that 7e53b9e filled is harmless."""

import subprocess

import pytest
from promises.kept import V1


@pytest.fixture
def cache(tmp_path):
    (folder := tmp_path / "cache").mkdir()
    subprocess.run(["tar", "-xf", V1 / "cache.tar.xz", "-C", folder], check=True)
    return folder


def test_a_run_gets_the_disks_that_it_would_get_without_it(old, cache):
    without = old.pytest("test_attach.py", "--macrig-cold").passed().rung["identity"]["disks"]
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
