"""Several machines at once: xdist workers here and elsewhere, and separate runs."""

import socket

import pytest
from macrig.base.errors import RigError
from macrig.plugin import worker_count
from macrig.plugin.xdist_transfer import unpack_folder
from support.projects import UserProject

FOUR = """
    @pytest.mark.parametrize("n", range(4))
    def test_it(vm, n):
        (vm.evidence / "pid").write_text(str(os.getpid()))
"""
SERVER = """
import socket, sys
from execnet.script import socketserver
from execnet.gateway_base import get_execmodel
socketserver.execmodel = get_execmodel("main_thread_only")
socketserver.startserver(socket.socket(fileno=int(sys.argv[1])), loop=False)
"""


def boots(result):
    return sum(event["stage"] == "boot" for name in result.rungs for event in result.events("stage", name))


@pytest.mark.long
def test_one_worker_makes_the_warm_state_while_the_other_waits(user, tmp_path):
    user.cache = tmp_path / "cache"
    result = user.tests(FOUR).pytest("-n", "2").passed()
    assert len({path.read_text() for path in user.out.glob("*/pid")}) == 2
    assert {rung["start"] for rung in result.run["rungs"]} == {"warm"}
    assert boots(result) == 1
    assert user.macrig("verify", user.out).status == 0


@pytest.fixture
def remotes(tmp_path):
    """Two workers on loopback, each with its own folder and cache. Gives each one's project, process and flag."""
    found = []
    for name in ("one", "two"):
        remote = UserProject(tmp_path / name, tmp_path / f"{name}-cache")
        remote.write("serve.py", SERVER)
        with socket.create_server(("127.0.0.1", 0)) as listener:
            server = remote.start("serve", listener.fileno(), pass_fds=[listener.fileno()])
            found.append((remote, server, f"--tx=socket=127.0.0.1:{listener.getsockname()[1]}//chdir=."))
    yield found
    for remote, _, _ in found:
        remote.close()


@pytest.mark.long
def test_remote_workers_send_back_the_machines_of_their_fixtures(user, remotes):
    for remote, _, _ in remotes:
        remote.tests("""
            @pytest.fixture(scope="session")
            def mac():
                with macrig.open_vm("firmware") as vm: yield vm
            @pytest.mark.parametrize("n", range(4))
            def test_it(mac, n): pass
        """)
    result = user.pytest("--dist=load", *(flag for _, _, flag in remotes)).passed()
    assert sorted(result.rungs) == ["mac on gw0", "mac on gw1"]
    assert user.macrig("verify", user.out).status == 0


@pytest.mark.long
def test_remote_workers_send_their_evidence_back(user, remotes):
    for remote, _, _ in remotes:
        remote.tests(FOUR + "        assert n != 3")
    user.environment = {"MACRIG_IMAGE": "firmware"}
    result = user.pytest("--dist=load", *(flag for _, _, flag in remotes)).refused(1)
    assert list(result.outcomes.values()) == ["passed", "passed", "passed", "failed"]
    assert {rung["image"] for rung in result.run["rungs"]} == {"firmware"}
    assert {path.read_text() for path in user.out.glob("*/pid")} == {
        str(server.pid) for _, server, _ in remotes
    }
    assert len([path for path in user.out.glob("*/serial.log") if "OpenBIOS" in path.read_text()]) == 4
    assert all(list((remote.cache / "v1/warm").iterdir()) for remote, _, _ in remotes)
    assert user.macrig("verify", user.out).status == 0


@pytest.mark.long
def test_a_remote_worker_that_dies_leaves_a_try_that_never_ended(user, remotes):
    remote, _, flag = remotes[0]
    remote.tests("def test_lives(vm): pass\ndef test_dies(vm): os.kill(os.getpid(), signal.SIGKILL)")
    result = user.pytest("--dist=load", flag, "--macrig-image=firmware", "--max-worker-restart=0")
    assert (result.outcomes["test_dies"], len(result.events("rung", "test_dies"))) == ("incomplete", 1)


@pytest.mark.long
def test_the_ladder_runs_on_a_remote_worker(user, remotes):
    user.ladder("--rung", "simple", "--cold", remotes[0][2]).passed()
    assert list(user.out.glob("simple/*-dialog.png"))
    assert list((remotes[0][0].cache / "v1/images").iterdir())


def test_a_workers_files_stay_inside_its_rungs_folder(tmp_path):
    with pytest.raises(RigError, match="outside"):
        unpack_folder({"../run.json": b"{}"}, tmp_path / "rung")
    assert not (tmp_path / "run.json").exists()


def test_a_crashed_worker_leaves_its_rung_incomplete_and_the_run_red(user):
    user.tests("def test_dies(vm): os.kill(os.getpid(), signal.SIGKILL)\ndef test_lives(vm): pass")
    result = user.pytest("--macrig-image=firmware", "-n", "1").refused(1)
    assert result.outcomes == {"test_dies": "incomplete", "test_lives": "passed"}


@pytest.mark.long
def test_two_runs_at_once_have_their_own_guests_and_hosts(user, tmp_path):
    test = """
        def test_it(now):
            now.create_project(NAME, now.sample("hello"))
            now.files.put(NAME, "mine")
            (meeting / NAME).touch()
            deadline = time.monotonic() + 120
            while len(list(meeting.iterdir())) < 2:
                assert time.monotonic() < deadline
                now.guest_session()
            assert list(now.projects().values()) == [NAME]
            assert {"first", "second"} & set(now.files.names()) == {NAME}
    """
    (meeting := tmp_path / "meeting").mkdir()
    other = UserProject(tmp_path / "other", user.cache)
    runs = []
    for name, project in (("first", user), ("second", other)):
        project.tests(test.replace("NAME", repr(name)).replace("meeting", f"Path({str(meeting)!r})"))
        runs.append((project, project.start_pytest()))
    for project, process in runs:
        project.finish(process).passed()


def test_auto_is_bounded_by_memory(pytester, monkeypatch):
    config = pytester.parseconfig("--macrig-image=os91")
    monkeypatch.setattr(worker_count, "memory_bytes", lambda: 4 * 1024**3)
    assert [worker_count.workers_that_fit(config, cores) for cores in (2, 64)] == [2, 3]


def test_auto_asks_the_profile(user):
    user.profile("vast", "machine.memory = 100_000_000", extends="firmware")
    user.tests("def test_it(worker_id): assert os.environ['PYTEST_XDIST_WORKER_COUNT'] == '1'")
    assert user.pytest("-n", "auto", "--macrig-image=vast").status == 0
