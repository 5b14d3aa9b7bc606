"""QEMU's process and its monitor."""

import asyncio
import contextlib
import gc
import socket

import macrig
import pytest
from macrig import RigError
from macrig.base import background
from macrig.evidence.events import read_events
from macrig.machine.qemu import Qemu
from support.processes import survivors

COLD_FIRMWARE = ("--macrig-image=firmware", "--macrig-cold")

firmware = pytest.mark.macrig(image="firmware")


def recorded(vm, kind):
    return [event for event in read_events(vm.evidence) if event["event"] == kind]


@firmware
def test_qmp_is_recorded_and_its_errors_are_quoted(vm):
    with pytest.raises(RigError, match="no-such-command has not been found"):
        vm.qmp.execute("no-such-command")
    assert [event["command"] for event in recorded(vm, "qmp")] == ["no-such-command"]


def test_the_monitors_end_after_quit_is_no_error(user):
    result = user.tests("def test_it(vm): pass").pytest(*COLD_FIRMWARE, "-s").passed()
    assert result.events("qemu-event")[-1]["data"]["reason"] == "host-qmp-quit"
    assert "EOFError" not in result.text


def test_a_monitor_that_never_greets_is_given_up(tmp_path):
    with socket.socket(socket.AF_UNIX) as serial:
        mute = ["sh", "-c", "exec sleep 1000"]
        qemu = Qemu(mute, serial, tmp_path / "log", lambda *_, **__: None, monitor_seconds=0.1)
        try:
            with pytest.raises(RigError, match="passed without its greeting"):
                qemu.connect()
        finally:
            qemu.close()
    assert survivors([qemu.pid], 0) == set()


def test_a_guest_paused_by_a_failed_write_is_this_computers_fault(user):
    user.tests("""
        import errno, subprocess

        def test_it(vm):
            disk = vm.qmp.execute("query-block")[0]
            size = disk["inserted"]["image"]["virtual-size"]
            subprocess.run(["qemu-img", "create", "-qf", "qcow2", "full", str(size)], check=True)
            file = {"driver": "file", "filename": os.path.abspath("full")}
            no_room = {"event": "write_aio", "errno": errno.ENOSPC}
            full = {"driver": "blkdebug", "image": file, "inject-error": [no_room]}
            qemu = vm._machine().qemu  # vm.qmp refuses these.
            node = {"driver": "qcow2", "node-name": "full", "backing": None, "file": full}
            qemu.wait(qemu.execute("blockdev-add", node))
            qemu.wait(qemu.execute("blockdev-snapshot", {"node": disk["device"], "overlay": "full"}))
    """)
    result = user.pytest().refused(1, "QEMU cannot use the guest's disk: No space left")
    assert result.cause == ("shutdown", "host-fault")


@pytest.mark.long
def test_a_frozen_qemu_is_named_hung_up_on_and_killed(user):
    user.profile("hasty", "deadlines.monitor = 2")
    user.tests("""
        def test_it(vm, now):
            os.kill(vm.pid, signal.SIGSTOP)
            now.guest_session()
    """)
    result = user.pytest("--macrig-image=hasty").refused(1, "is frozen: 2 s passed")
    assert result.cause == ("test", "host-fault")
    assert survivors([result.events("qemu-started")[-1]["pid"]], 0) == set()
    kinds = [event["event"] for event in read_events(user.out / "test_it")]
    assert "wire-closed" in kinds[kinds.index("host-started") : kinds.index("failure")]


def test_a_qemu_that_is_killed_as_it_starts_is_not_taken_for_a_bad_image(user):
    user.write("bin/qemu-system-ppc", "#!/bin/sh\nkill -s TERM $$").chmod(0o755)
    user.tests("""
        os.environ["PATH"] = f"{Path.cwd()}/bin:{os.environ['PATH']}"
        def test_it(vm): pass
    """)
    assert user.pytest("--macrig-image=firmware").refused(1).cause == ("boot", "qemu-killed")


@pytest.mark.macrig(image="firmware")
def test_work_that_fails_as_it_is_given_up_prints_no_traceback(vm, caplog):
    async def stubborn():
        try:
            await asyncio.Event().wait()
        finally:
            raise RuntimeError("as qemu.qmp does when its handshake is cancelled")

    with contextlib.suppress(TimeoutError):
        vm._machine().qemu.wait(stubborn(), 0.01)
    vm.qmp.execute("query-status")
    gc.collect()
    assert "never retrieved" not in caplog.text


def test_a_power_off_is_seen_though_a_command_was_sent_as_qemu_ended(tmp_path):
    with macrig.open_vm(image="firmware", root=tmp_path) as vm:
        machine = vm._mac.machine
        qemu = machine.qemu

        async def ask_too_late():
            machine.serial._ours.sendall(b"power-off\r")
            qemu._child.process.wait(30)  # The loop stands still, so SHUTDOWN stays unread.
            qemu._client._writer.write(b'{"execute": "query-status"}')

        vm.firmware.run("1 drop")
        background.run(ask_too_late())
        assert qemu.wait_for_exit(30) and qemu.powered_off
