"""`macrig run`, alone and as CTest's launcher."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from macrig import ClassicFile
from macrig.classic import macbinary

ROOT = Path(__file__).parents[2]


def program(path, body):
    path.write_bytes(
        macbinary.encode("Sums", ClassicFile(f"\\ Test\n: main console {body} ;".encode(), type="APPL"))
    )
    return path


@pytest.mark.parametrize(
    ("body", "flags", "status", "words"),
    [
        ("", [], 0, ""),
        ("3 throw", [], 4, "macrig: Sums crashed with an error of type 3"),
        ("begin 100 pause again", ["--timeout=0.5", "--image=quick"], 5, "macrig: Sums is still running"),
        ("", ["--fault=dirty-shutdown"], 6, "macrig: the released disk is dirty"),
    ],
    ids=["good", "crash", "timeout", "dirty"],
)
def test_each_ending_has_its_status_and_keeps_the_output(user, body, flags, status, words):
    user.profile("quick", "deadlines.shutdown = 2")
    program(user.path / "Sums.bin", f'." OK" 27 emit cr {body}')
    result = user.macrig("run", "Sums.bin", *flags).refused(status, words)
    assert result.out == "OK\\x1b\n"
    assert bool(result.err) == bool(status)


def test_what_cannot_run_is_refused_before_a_boot(user):
    user.write("notes.txt", "text")
    user.macrig("run", "notes.txt").refused(2, "not an application")
    user.macrig("run", "Absent.bin").refused(2, "Absent.bin")
    assert not (user.path / "reports").exists()


def test_the_cmake_example_fails_on_a_crash_after_its_ok(user):
    """Retro68 is not here, so `add_application` does nothing, and the program is put where it would build it."""
    shutil.copytree(ROOT / "examples/ctest", user.path, dirs_exist_ok=True)
    retro68 = user.write("Retro68.cmake", "function(add_application)\nendfunction()\n")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    build, options = (
        user.path / "build",
        {"env": os.environ | {"PATH": path}, "capture_output": True, "text": True},
    )
    subprocess.run(
        ["cmake", "-S", user.path, "-B", build, f"-DCMAKE_PROJECT_INCLUDE={retro68}"], check=True, **options
    )
    for ending, passes in (("", True), ("3 throw", False)):
        program(build / "SumsTest.bin", f'." OK" {ending}')
        result = subprocess.run(["ctest", "--output-on-failure"], cwd=build, timeout=200, **options)
        assert (result.returncode == 0) == passes, result.stdout
    assert "crashed with an error of type 3" in result.stdout
