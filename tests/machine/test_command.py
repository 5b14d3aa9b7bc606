"""QEMU's command line."""

import hashlib
import shutil
import tempfile

import psutil
import pytest
from macrig import InputError
from macrig.disk.reference import write_reference_disk
from macrig.machine.command import Drive, Network, qemu_command
from macrig.profiles.hardware import Hardware


def test_the_guest_has_no_way_out_and_no_fixed_port(vm):
    network = vm.qmp.execute("human-monitor-command", {"command-line": "info network"})
    assert "restrict=on" in network
    assert "hostfwd" not in (vm.evidence / "qemu-command.log").read_text()


@pytest.mark.parametrize("count", range(5))
def test_no_ide_channel_has_a_lone_drive(tmp_path, count):
    drives = [Drive(tmp_path / f"a,{n}", "raw", cdrom=n == 1) for n in range(count)]
    options = [word for word in qemu_command(Hardware(), Network(), drives) if word.startswith("if=ide")]
    assert [option.split(",")[1] for option in options] == [f"index={n}" for n in range(count + count % 2)]
    assert sum("/a,," in option for option in options) == count


def test_commas_and_colons_in_every_path(user, tmp_path):
    user.profile("odd", 'disks = [{ file = "os9:1,a.img" }]')
    write_reference_disk(user.path / "vm-images/os9:1,a.img")
    user.cache = tmp_path / "a,b:c"
    with tempfile.TemporaryDirectory(prefix="a,b:c '", dir="/tmp") as sockets:
        user.environment = {"TMPDIR": sockets}
        user.tests("def test_it(vm): pass").pytest("--macrig-image=odd", "--macrig-cold").passed()
    assert "a,,b:c " in (user.out / "test_it/qemu-command.log").read_text()


def test_qemu_listens_only_for_the_worker_on_a_loopback_port_of_its_own_choice(vm):
    (listener,) = [each for each in psutil.Process(vm.pid).net_connections("tcp") if each.status == "LISTEN"]
    assert listener.laddr.ip == "127.0.0.1"
    assert listener.laddr.port != 1400
    assert [
        device["filename"] for device in vm.qmp.execute("query-chardev") if "server" in device["filename"]
    ] == []


def test_a_profile_names_its_own_qemu(user):
    real = shutil.which("qemu-system-ppc")
    (own := user.write("vm-images/bin/qemu-screamer", f'#!/bin/sh\nexec {real} -name ours "$@"\n')).chmod(
        0o755
    )
    with user.open_vm(user.profile("own", 'machine.program = "bin/qemu-screamer"', extends="firmware")) as vm:
        assert vm.qmp.execute("query-name") == {"name": "ours"}
    assert user.result.rung["identity"]["qemu_sha256"] == hashlib.sha256(own.read_bytes()).hexdigest()
    own.unlink()
    with pytest.raises(InputError, match=r"no program .* to run"), user.open_vm("own"):
        pass
