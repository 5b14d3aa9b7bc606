"""However pytest ends, nothing that it started lives on."""

import signal
import stat

import pytest
from macrig.evidence.verify import verify
from support.processes import descendants, survivors, until

WAITING = """
    def test_it(vm, now):
        Path("started").write_text(str(vm.pid))
        vm.serial.expect("never", timeout=10_000)
"""


def start_waiting(user, *arguments, **options):
    process = user.tests(WAITING).start_pytest(*arguments, **options)
    started = user.path / "started"
    assert until(lambda: started.exists() and started.read_text())
    family = descendants(process.pid)
    assert int(started.read_text()) in family
    return process, family


@pytest.mark.parametrize("workers", ["0", "1"])
@pytest.mark.parametrize(
    "number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL], ids=lambda number: number.name
)
@pytest.mark.long
def test_nothing_is_alive_five_seconds_later(user, number, workers):
    # A shell that runs its jobs in the background makes them ignore SIGINT.
    hears_sigint = {"preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}
    process, family = start_waiting(user, "-n", workers, **hears_sigint)
    process.send_signal(number)
    assert survivors(family, 5) == set()
    result = user.finish(process)
    assert result.status != 0
    assert result.run["status"] == ("incomplete" if number == signal.SIGKILL else "interrupted")
    assert result.rung["outcome"] in ("incomplete", "interrupted")


@pytest.mark.long
def test_a_killed_runs_scratch_is_private_and_the_next_run_removes_it(user, tmp_path):
    user.cache = tmp_path / "cache"
    process, family = start_waiting(user)
    (scratch,) = (user.cache / "v1/scratch").iterdir()
    sockets = (scratch / "sockets").readlink()
    assert {stat.S_IMODE(folder.stat().st_mode) for folder in (scratch, sockets)} == {0o700}

    assert user.macrig("gc", "--max-size", "0").status == 0
    assert (scratch / "disk-0.qcow2").exists()
    assert list((user.cache / "v1/warm").iterdir()), "a live run's warm state was removed"

    process.kill()
    assert survivors(family) == set()
    user.tests("def test_it(vm): pass").pytest().passed()
    assert not scratch.exists()
    assert not sockets.exists()


@pytest.mark.parametrize(
    "hook",
    [
        'worker = { probe = "function", function = "%s" }',
        'shutdown = { route = "function", function = "%s" }',
    ],
    ids=["set-up", "teardown"],
)
def test_ctrl_c_outside_the_body_leaves_nothing(user, tmp_path, hook):
    user.cache = tmp_path / "cache"
    user.write("vm-images/keys.py", "def press(vm): raise KeyboardInterrupt")
    user.profile("pressed", hook % "keys.py:press", extends="firmware")
    result = user.tests("def test_it(vm): pass").pytest("--macrig-image=pressed", "--macrig-cold").refused(2)
    assert (result.run["status"], result.rung["outcome"]) == ("interrupted", "interrupted")
    assert survivors([result.events("qemu-started")[0]["pid"]], 0) == set()
    assert list((user.cache / "v1/scratch").iterdir()) == []


def test_a_signal_while_the_run_is_sealed_does_not_cost_its_report(user):
    user.tests("""
        from macrig.evidence import run_folder

        digests = run_folder.file_digests
        run_folder.file_digests = lambda path: signal.raise_signal(signal.SIGTERM) or digests(path)

        @pytest.mark.macrig
        def test_it(): pass
    """)
    user.pytest().passed()
    assert verify(user.out).verdict == "verified"


def test_a_signal_that_lands_in_a_destructor_still_stops_the_run(user):
    user.tests("""
        class Unlucky:
            def __del__(self): signal.raise_signal(signal.SIGTERM)

        def test_it(vm):
            Unlucky()
            vm.serial.expect("never", timeout=20)
    """)
    assert user.pytest("--macrig-image=firmware").refused(2, "SIGTERM").run["status"] == "interrupted"
