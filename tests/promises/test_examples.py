"""The tests that 0.2.0's docs gave run unchanged."""

import shutil

import pytest
from macrig.classic import macbinary
from macrig.disk.reference import reference_files
from promises.kept import V2


@pytest.mark.long
def test_the_documented_tests_pass(user):
    shutil.copytree(V2 / "examples", user.path, dirs_exist_ok=True)
    (user.path / "build").mkdir()
    (user.path / "build/MyApp.bin").write_bytes(
        macbinary.encode("MyApp", reference_files()["Applications:Notes"])
    )
    # One of them needs a picture, which those docs say to record in this way.
    assert len(user.pytest("--macrig-update-screens").passed().rungs) == 15


def test_the_documented_script_runs(user):
    shutil.copy(V2 / "examples/note.py", user.path)
    assert user.finish(user.start("note")).passed().rung["name"] == "note"
