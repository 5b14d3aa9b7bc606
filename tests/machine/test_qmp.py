"""What a test may send to QEMU's monitor."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from macrig import InputError, RigError
from macrig.machine.qmp import refusal

HUMAN = "human-monitor-command"
firmware = pytest.mark.macrig(image="firmware")


@firmware
def test_a_medium_is_refused_before_it_reaches_qemu(vm, tmp_path):
    (disc := tmp_path / "disc.img").write_bytes(bytes(2048))
    drives = vm.qmp.execute("query-block")
    with pytest.raises(InputError, match=r"'blockdev-add'.*no digest.*attach="):
        vm.qmp.execute("blockdev-add", {"driver": "file", "node-name": "disc", "filename": str(disc)})
    with pytest.raises(InputError, match=r"'drive_add'.*attach="):
        vm.qmp.execute(HUMAN, {"command-line": f"drive_add 0 if=none,format=raw,file={disc}"})
    assert vm.qmp.execute("query-block") == drives
    assert vm.qmp.execute("query-named-block-nodes") == []


@pytest.mark.parametrize(
    ("commands", "remedy"),
    [
        (
            "blockdev-change-medium blockdev-insert-medium eject block-commit block_resize drive-mirror",
            "attach=",
        ),
        (
            "transaction add-fd getfd nbd-server-add change-backing-file change commit qemu-io drive_del",
            "attach=",
        ),
        (
            "blockdev-snapshot-sync snapshot-load savevm loadvm migrate xen-load-devices-state",
            "vm.checkpoint()",
        ),
        ("device_add device_del object-add chardev-add qom-set set-action gdbserver", "machine.arguments"),
        ("netdev_add hostfwd_add", "vm.network"),
        ("a-command-of-a-later-qemu", "attach="),
    ],
)
def test_each_refusal_names_the_way_that_works(commands, remedy):
    for command in commands.split():
        assert remedy in refusal(command, {})
        assert remedy in refusal(HUMAN, {"command-line": f"{command} this"})


@given(st.text(" \t\n", max_size=3), st.sampled_from(["", " ", "\t", "/x ", "\n"]), st.text(max_size=9))
def test_a_line_for_the_human_monitor_is_judged_by_its_first_word(before, between, rest):
    after = between and between + rest
    assert refusal(HUMAN, {"command-line": f"{before}loadvm{after}"})
    assert refusal(HUMAN, {"command-line": f"{before}xp{after}"}) is None


def test_looking_and_input_are_allowed():
    for command in ("query-status", "qom-get", "screendump", "stop", "cont", "send-key", "system_powerdown"):
        assert refusal(command, {}) is None


@pytest.mark.parametrize("call", ["checkpoint", "restart"])
def test_a_link_that_is_down_is_not_brought_up_in_silence(user, call):
    with (
        pytest.raises(InputError, match=r"would drop vm\.qmp's set_link on net"),
        user.open_vm("firmware") as vm,
    ):
        vm.qmp.execute("set_link", {"name": "net", "up": False})
        getattr(vm, call)()


@firmware
def test_a_change_that_was_undone_or_failed_does_not_stop_a_checkpoint(vm):
    for up in (False, True):
        vm.qmp.execute("set_link", {"name": "net", "up": up})
    with pytest.raises(RigError, match="not found"):
        vm.qmp.execute("set_link", {"name": "other", "up": False})
    assert vm.checkpoint().number == 1
