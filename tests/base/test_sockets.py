"""Private folders for Unix sockets."""

import pytest


@pytest.mark.long
def test_folders_too_deep_for_a_socket(user, tmp_path):
    (deep := tmp_path / ("deep" * 40)).mkdir()
    user.cache, user.out, user.environment = deep / "cache", deep / "run", {"TMPDIR": str(deep)}
    result = user.tests("def test_it(vm): pass").pytest("--macrig-image=firmware").passed()
    assert result.rung["start"] == "warm"
