"""`macrig run`, alone and as CTest's launcher."""

import json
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
        ("", ["--fail=^O", "--out=run"], 7, "macrig: Sums reported a failure: 'OK"),
        ("", ["--pass=^Done"], 7, "must match --pass '^Done'"),
        ("3 throw", [], 4, "macrig: Sums crashed with an error of type 3"),
        ("begin 100 pause again", ["--timeout=3"], 5, "macrig: Sums is still running"),
        ("", ["--fault=dirty-shutdown"], 6, "macrig: the released disk is dirty"),
    ],
    ids=["good", "failed", "unfinished", "crash", "timeout", "dirty"],
)
@pytest.mark.parametrize("image", ["reference", "reference-plain"])
@pytest.mark.long
def test_each_ending_has_its_status_and_keeps_the_output(user, image, body, flags, status, words):
    dirty = 'faults.dirty-shutdown.machine.prom_env.macrig-fault = "dirty-shutdown"'
    user.environment = {"MACRIG_IMAGE": user.profile("quick", f"deadlines.shutdown = 4\n{dirty}", image)}
    program(user.path / "Sums.bin", f'." OK" 27 emit cr {body}')
    result = user.macrig("run", "Sums.bin", *flags).refused(status, words)
    # Without NOW, a Mac that cannot shut down clean gives only what has reached its disk.
    assert result.out == "OK\\x1b\n" or (result.out, image, status) == ("", "reference-plain", 6)
    assert bool(result.err) == bool(status)
    if "--out=run" in flags:
        assert json.loads((user.path / "run/run.json").read_text())["verdict"] == "failed"


def test_a_program_that_is_not_a_test_is_not_judged_but_is_masked(user):
    user.environment = {"SHOP_PASSWORD": "hunter2-x9"}
    program(user.path / "Sums.bin", '." 3 files failed for hunter2-x9"')
    assert (
        user.macrig("run", "Sums.bin", "--any-output").refused(0, "").out.strip() == "3 files failed for ***"
    )


def test_what_cannot_run_is_refused_before_a_boot(user):
    user.write("notes.txt", "text")
    user.macrig("run", "notes.txt").refused(2, "not an application")
    user.macrig("run", "Absent.bin").refused(2, "Absent.bin")
    for flags, words in (
        (["--pass=("], "takes a regular expression"),
        (["--pass=OK|"], "matches even an empty line"),
        (["--any-output", "--fail=x"], "cannot go with"),
    ):
        user.macrig("run", program(user.path / "Sums.bin", ""), *flags).refused(2, words)
    assert not (user.path / "reports").exists()


@pytest.mark.long
@pytest.mark.parametrize("image", ["reference", "reference-plain"])
def test_the_cmake_example_passes_only_a_program_that_passed(user, image):
    """Retro68 is not here, so `add_application` does nothing, and the program is put where it would build it."""
    shutil.copytree(ROOT / "examples/ctest", user.path, dirs_exist_ok=True)
    retro68 = user.write("Retro68.cmake", "function(add_application)\nendfunction()\n")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    build, options = (
        user.path / "build",
        {"env": os.environ | {"PATH": path, "MACRIG_IMAGE": image}, "capture_output": True, "text": True},
    )
    subprocess.run(
        ["cmake", "-S", user.path, "-B", build, f"-DCMAKE_PROJECT_INCLUDE={retro68}"], check=True, **options
    )
    for rest, problem in (
        ('." 1 passed, 0 failed"', None),
        ('." test_b FAILED" cr ." OK"', "reported a failure: 'test_b FAILED'"),
        ('." OK" 3 throw', "crashed with an error of type 3"),
    ):
        program(build / "SumsTest.bin", f'." test_a OK" cr {rest}')
        result = subprocess.run(["ctest", "--output-on-failure"], cwd=build, timeout=200, **options)
        assert (result.returncode == 0) == (problem is None), result.stdout
        assert problem is None or problem in result.stdout
