"""Each way for a real machine to fail is reported with its stage and its cause."""

from pathlib import Path

import pytest
from macrig.disk.check import check_image
from PIL import Image
from support.projects import passing_cases


def with_fault(user, fault, fixture="vm", body="pass"):
    user.tests(f"@pytest.mark.macrig(fault={fault!r}, cold=True)\ndef test_it({fixture}): {body}")
    return user.pytest(f"--junitxml={user.path / 'pytest.xml'}").refused(1)


@pytest.mark.long
def test_no_worker(user):
    result = with_fault(user, "no-worker")
    assert result.cause == ("qualify", "no-worker")
    assert "the worker is missing" in result.out
    assert {check["name"]: check["ok"] for check in result.events("check")} == {
        "base": True,
        "worker": False,
        "guest": True,
    }


@pytest.mark.parametrize(
    ("fault", "words"), [("no-toolchain", "Compiler not found"), ("no-projects", "no Projects folder")]
)
@pytest.mark.long
def test_a_missing_part_is_named_and_the_guest_still_shuts_down(user, fault, words):
    result = with_fault(user, fault, "now")
    assert result.cause == ("qualify", fault)
    assert words in result.out
    assert result.rung["cleanup"] == "clean"
    assert sum(not check["ok"] for check in result.events("check")) == 1


@pytest.mark.parametrize(
    ("fault", "activity"), [("boot-alert", "waiting"), pytest.param("hang", "hung", marks=pytest.mark.long)]
)
@pytest.mark.long
def test_a_boot_that_never_ends(user, fault, activity):
    result = with_fault(user, fault)
    failure = result.rung["failure"]
    assert (failure["stage"], failure["activity"]) == ("boot", activity)
    assert "no hello from the NOW guest" in failure["message"]
    quoted = 'a dirty volume: "This computer was not shut down properly.' in failure["message"]
    assert quoted == (fault == "boot-alert")
    assert len(Image.open(user.out / "test_it" / failure["screenshot"]).getcolors()) > 2
    assert result.events("qmp") == result.events("keys") == []


@pytest.mark.long
def test_a_machine_that_boots_nothing_is_not_called_hung(user):
    result = user.tests("def test_it(vm): vm.serial.expect('never', timeout=0)").pytest(
        "--macrig-image=firmware"
    )
    assert result.refused(1, "is in its firmware").rung["failure"]["activity"] == "waiting"


def test_a_dirty_volume_is_passed_nowhere(user):
    result = with_fault(user, "dirty-shutdown")
    assert (result.rung["outcome"], result.rung["cleanup"]) == ("failed", "dirty")
    assert result.cause == ("gate", "volume-dirty")
    assert " passed" not in result.out
    assert passing_cases(user.out / "junit.xml") == passing_cases(user.path / "pytest.xml") == []
    (kept,) = result.rung["kept_disks"]
    assert kept in result.out
    assert check_image(Path(kept)).verdict == "dirty"


def test_catching_the_gates_error_does_not_pass_the_test(user):
    result = with_fault(user, "dirty-shutdown", body="pytest.raises(macrig.GateError, vm.shut_down)")
    assert result.rung["outcome"] == "failed"
    assert passing_cases(user.path / "pytest.xml") == []


def test_qemu_killed_mid_test(user):
    user.tests("""
        def test_it(vm):
            os.kill(vm.pid, signal.SIGKILL)
            vm.serial.expect("never", timeout=10_000)
    """)
    result = user.pytest().refused(1, "QEMU was killed by SIGKILL")
    assert result.cause == ("test", "qemu-killed")
    assert result.rung["cleanup"] != "clean"


def test_qemu_killed_behind_a_passing_body(user):
    result = user.tests("def test_it(vm): os.kill(vm.pid, signal.SIGTERM)").pytest().refused(1)
    assert result.rung["outcome"] == "failed"
    assert result.cause == ("shutdown", "qemu-killed")


def test_qemu_refusing_to_start_is_quoted(user):
    user.profile("huge", "machine.memory = 4096")
    result = (
        user.tests("def test_it(vm): pass")
        .pytest("--macrig-image=huge")
        .refused(1, "RAM size more than 2 GiB")
    )
    assert result.cause == ("boot", "qemu-refused")


def test_a_syntax_error_shows_the_guests_transcript_at_the_users_line(user):
    user.tests("""
        def test_it(now):
            now.create_project("Bad", {"Main.fth": ": main  no-such-word ;"}).stage().build()
    """)
    result = user.pytest().refused(1, 'File "Main.fth"; line 1', "no-such-word", "test_it.py:5")
    assert result.cause == ("test", "build-failed")
    assert result.rung["cleanup"] == "clean"
    assert "building.py" not in result.out


def test_a_host_that_dies_is_named_and_the_guest_still_shuts_down(user):
    user.tests("def test_it(now): os.kill(now.host.pid, signal.SIGKILL); now.projects()")
    result = user.pytest().refused(1)
    assert (result.cause, result.rung["cleanup"]) == (("test", "host-died"), "clean")


def test_an_image_that_twice_fails_to_boot_is_not_tried_again(user):
    user.profile("mute", 'worker.pattern = "never"\ndeadlines.boot = 0.2', extends="firmware")
    user.tests("@pytest.mark.parametrize('n', range(3))\ndef test_it(vm, n): pass")
    result = user.pytest("--macrig-image=mute").refused(1)
    assert [rung["failure"]["category"] for rung in result.run["rungs"]] == ["timeout", "timeout", "no-boot"]
