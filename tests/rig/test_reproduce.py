"""A failure from another computer, at this desk."""

import hashlib
import re
import shutil
import socket

import pytest
from macrig import ClassicFile
from macrig.disk.reference import reference_files, write_reference_disk
from support.projects import UserProject

DRAWING = """
    def test_fine(vm): pass
    @pytest.mark.macrig(image="firmware")
    def test_draw(vm): assert False, f"drew {vm.random.random()}"
"""


@pytest.fixture
def runner(user, tmp_path):
    """The computer that ran the night's tests."""
    project = UserProject(tmp_path / "runner", user.cache)
    yield project
    project.close()


def copied(runner, user):
    shutil.copytree(runner.out, user.path / "night")
    shutil.rmtree(runner.path)
    return "reproduce", "night", "--out", user.out


@pytest.mark.long
def test_a_users_failed_test_runs_again_with_its_seed_and_its_recorded_profile(runner, user):
    runner.profile("firmware", "machine.memory = 384", extends="firmware")
    failed = runner.tests(DRAWING).pytest("--macrig-image=firmware").rungs["test_draw"]
    again = (
        user.tests(DRAWING)
        .macrig(*(command := copied(runner, user)))
        .refused(1, "firmware here has other machine")
    )
    assert again.rung["failure"]["message"] == failed["failure"]["message"]
    assert "Memory: 384M" in (user.out / "test_draw/serial.log").read_text()
    assert list(user.macrig(*command, "test_fine").passed().rungs) == ["test_fine"]
    user.macrig(*command, "test_fin").refused(2, "Did you mean test_fine?")


@pytest.mark.long
def test_another_base_image_is_refused_unless_told(runner, user):
    for project, extra in ((runner, {}), (user, {"Extra": ClassicFile(b"x")})):
        project.profile("mine", '[[disks]]\nfile = "mac.img"')
        write_reference_disk(project.path / "vm-images/mac.img", reference_files() | extra)
    runner.ladder("--image=mine", "--rung=preflight", "--fault=dirty-shutdown").refused(1)
    user.macrig(*(command := copied(runner, user))).refused(
        1, "the base image mac.img had SHA-256", "--other-base"
    )
    assert not user.out.exists()
    assert user.macrig(*command, "--other-base").refused(1).cause == ("gate", "volume-dirty")


def test_a_copied_run_cannot_bring_a_command_with_it(runner, user):
    runner.profile("mine", 'host.command = ["sh", "-c", "touch ../ran", "{token_file}"]')
    runner.ladder("--image=mine", "--rung=simple").refused(1)
    user.profile("mine")
    user.macrig(*copied(runner, user)).refused(1, "host.command", "--trust")
    assert not (user.path / "ran").exists()


@pytest.mark.long
def test_holding_gives_a_screen_and_a_prompt_then_gates_and_marks_the_run(runner, user):
    failing = "def test_it(now): now.files.put(clue := 'Clue', 'x'); assert False"
    runner.tests(failing).pytest().refused(1)
    process = user.tests(failing).start("macrig", *copied(runner, user), "--hold", "--vnc")
    while not (
        address := re.search(
            r"vnc://127\.0\.0\.1:(\d+) with the password (\w+)", line := process.stderr.readline()
        )
    ):
        assert line
    with socket.create_connection(("127.0.0.1", int(address[1]))) as viewer:
        assert viewer.recv(4) == b"RFB "
    result = user.finish(
        process, "print(clue in now.files.names(), vm.qmp.execute('query-status')['status'])\n"
    )
    assert "True running" in result.out
    assert (result.status, result.rung["cleanup"], len(result.events("held"))) == (1, "clean", 1)
    assert address[2] not in (user.out / "test_it/events.jsonl").read_text()


@pytest.mark.long
def test_the_same_inputs_start_from_the_same_saved_state(user):
    user.write("vm-images/steps.py", "def is_up(vm): return True")
    write_reference_disk(disk := user.path / "vm-images/mac.img")
    disks = f'disks = [{{ file = "mac.img", sha256 = "{hashlib.sha256(disk.read_bytes()).hexdigest()}" }}]'
    worker = 'worker = { probe = "function", function = "steps.py:is_up" }'
    user.write(
        "vm-images/own.toml",
        f'format = 1\nmachine.type = "mac99,via=pmu,graphics=off"\n{disks}\n{worker}\n[wire]',
    )
    first = user.tests("def test_it(vm): assert False").pytest("--macrig-image=own").events("start")[-1]
    (again,) = user.macrig("reproduce", shutil.move(user.out, user.path / "night"), "--out", user.out).events(
        "start"
    )
    assert (again["mode"], again["key"]) == ("warm", first["key"])
    assert again["state_age"] > first["state_age"]
