"""Each mishap, met by a real operating system's own drivers, on each QEMU."""

import errno
import time

import macrig
import pytest
from macrig.machine.block_filters import filtered
from support import linux
from support.linux import run

LEAP_DAY = 1_582_934_400
pytestmark = [pytest.mark.long, pytest.mark.usefixtures("linux_images")]


def seconds_taken(vm, command):
    began = time.monotonic()
    run(vm, command)
    return time.monotonic() - began


def failed(vm, counter):
    return sum(drive["stats"][f"failed_{counter}_operations"] for drive in vm.qmp.execute("query-blockstats"))


def mount_cd(vm):
    """QEMU's drive reports "no disc" and then "new disc", which takes Linux two tries."""
    try:
        run(vm, "mount /dev/sr0 /cd hfs ro")
    except AssertionError:
        run(vm, "mount /dev/sr0 /cd hfs ro")


def try_disks(vm):
    with vm.disk.failing("read"), pytest.raises(AssertionError, match=r"I/O error|Input/output"):
        run(vm, "cat /dev/sdb")
    run(vm, "cat /dev/sdb")
    with vm.disk.failing("write"):
        run(vm, "write /dev/sdb1 lost")
        assert failed(vm, "wr")
    with vm.disk.slow(2000):
        run(vm, "write /hd/Slow slow")
        assert seconds_taken(vm, "sync") > 1
    with pytest.raises(AssertionError):
        run(vm, "churn /hd/Many 3")
    for name in ("a", "b"):
        vm.serial.send(f"remove /hd/Many/{name}\n")
        vm.serial.expect(r"(?m)^(ok|error).*\n")


def try_network(vm):
    with linux.greeting_server() as port:
        dial = "connect {} {}".format(*vm.network.expose(port))
        with vm.network.down(), pytest.raises(AssertionError):
            run(vm, dial)
        with vm.network.slow(0.2):
            assert seconds_taken(vm, dial) > 0.8
        assert run(vm, dial) == "hello linux"


def try_cd(vm, folder):
    folder.mkdir()
    (folder / "ReadMe").write_text("hello")
    empty, disabled_at_boot = vm.checkpoint(), vm.serial.text.count("Disabling IRQ")
    vm.cdrom.insert(folder)
    mount_cd(vm)
    vm.checkpoint()
    assert run(vm, "cat /cd/ReadMe") == "hello"
    with pytest.raises(macrig.GuestError, match="locked the tray"):
        vm.cdrom.eject()
    run(vm, "umount /cd")
    vm.cdrom.eject()
    with pytest.raises(AssertionError, match="No medium"):
        mount_cd(vm)
    assert vm.serial.text.count("Disabling IRQ") == disabled_at_boot
    vm.rewind(empty)


def test_linux_meets_each_mishap(user, tmp_path, each_qemu):
    """One boot serves them all."""
    with user.open_vm(linux.PROFILE, clock="2020-02-29", free_space="20K", cold=True) as vm:
        try_disks(vm)
        try_network(vm)
        try_cd(vm, tmp_path / "CD")
        own, _, chip = map(float, run(vm, "time").split())
        assert 0 < own - LEAP_DAY < 600 and abs(chip - own) < 10


def test_a_real_error_that_makes_no_event_is_this_computers_fault(user):
    """Linux transfers by DMA, so only QEMU's counts tell this error from a staged one."""
    real = {"driver": "blkdebug", "inject-error": [{"event": "none", "iotype": "write", "errno": errno.EIO}]}
    with (
        pytest.raises(macrig.RigError, match="the test had not staged that"),
        user.open_vm(linux.PROFILE) as vm,
        vm.disk.failing("read"),
        filtered(vm._machine(), "writes", lambda _, under: real | {"image": under}),
    ):
        run(vm, "write /hd/Note lost")
        run(vm, "sync")
    assert user.result.cause == ("test", "host-fault")
