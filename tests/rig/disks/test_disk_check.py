"""The gate's decisions, and what it is given by real machines."""

import hashlib

import pytest
from hypothesis import given
from hypothesis import strategies as st
from macrig.disk.check import ImageCheck
from macrig.disk.reference import write_reference_disk
from macrig.disk.volumes import Volume
from macrig.rig.disks.disk_check import judge
from support import disks

STATES = {
    "clean": ImageCheck((Volume("HD", "hfs", "clean"),)),
    "dirty": ImageCheck((Volume("HD", "hfs", "dirty"),)),
    "unknown": ImageCheck(problems=("unreadable",)),
    "empty": ImageCheck(),
}
AT_THE_PROMPT = """
    format = 1
    machine.screen = false
    machine.prom_env."auto-boot?" = "false"
    worker = { probe = "serial", pattern = "0 > " }
    shutdown.route = "test"
    deadlines.shutdown = 20
    [[disks]]
    file = "boot.img"
"""


@given(st.lists(st.sampled_from(sorted(STATES)), min_size=1, max_size=4), st.booleans())
def test_only_clean_disks_and_a_power_off_pass(states, powered_off):
    result = judge([STATES[state] for state in states], powered_off)
    assert (result.category is None) == (set(states) == {"clean"} and powered_off)


@pytest.fixture
def boot_disk(user):
    user.profile("own", '[[disks]]\nfile = "boot.img"')
    write_reference_disk(path := user.path / "vm-images/boot.img")
    return path


def test_the_base_is_never_written_and_a_copy_of_the_reference_disk_is_still_reference(user, boot_disk):
    before = hashlib.sha256(boot_disk.read_bytes()).hexdigest()
    result = (
        user.tests("def test_it(now): now.files.put('New', 'file')")
        .pytest("--macrig-image=own", "--macrig-cold")
        .passed()
    )
    assert hashlib.sha256(boot_disk.read_bytes()).hexdigest() == before
    assert result.rung["identity"]["disks"] == [{"name": "boot.img", "sha256": [before]}]
    assert result.run["level"] == "reference"


@pytest.mark.long
def test_a_base_that_changes_under_the_machine_is_no_proof(user, boot_disk):
    user.tests("""
        def test_it(vm):
            with open("vm-images/boot.img", "r+b") as base:
                base.seek(-1, 2)
                base.write(b"!")
    """)
    result = user.pytest("--macrig-image=own", "--macrig-cold").refused(1, "changed while the machine ran")
    assert result.rung["cleanup"] == "unknown"


def test_a_boot_disk_that_was_never_written_is_no_proof_of_a_shutdown(user, boot_disk):
    user.write("vm-images/prompt.toml", AT_THE_PROMPT)
    user.tests("def test_it(vm): vm.serial.send('power-off\\r')")
    result = user.pytest("--macrig-image=prompt", "--macrig-cold").refused(1, "never wrote to its boot disk")
    assert (result.rung["cleanup"], result.run["level"]) == ("unknown", "reference")


def test_a_reset_is_not_a_power_off(user):
    user.profile("resets", 'shutdown.route = "test"', extends="firmware")
    user.tests("def test_it(vm): vm.serial.send('reset-all\\r')")
    assert user.pytest("--macrig-image=resets").refused(1).cause == ("shutdown", "guest-reset")


@pytest.mark.parametrize("fault", ["dirty", "changed", "missing"])
def test_a_bad_base_is_refused_before_qemu_starts(user, boot_disk, fault):
    if fault == "dirty":
        second = disks.partitioned(disks.marked(disks.plus_volume(), 0))
        disks.write(boot_disk.with_name("second.img"), second)
    extra = {"changed": f'sha256 = "{"0" * 64}"'}.get(fault, '[[disks]]\nfile = "second.img"')
    user.profile("own", f'[[disks]]\nfile = "boot.img"\n{extra}')
    result = user.tests("def test_it(vm): pass").pytest("--macrig-image=own").refused(1)
    assert result.cause == ("prepare", f"base-{fault}")
    assert result.events("qemu-started") == []


def test_a_deep_gate_fails_a_volume_that_is_marked_clean_but_damaged(user, boot_disk):
    # The guest's own disk is sound, so the test damages the second one behind QEMU's back, through its monitor.
    disks.write(boot_disk.with_name("second.img"), disks.plus_volume())
    user.profile("own", 'gate.deep = true\n[[disks]]\nfile = "boot.img"\n[[disks]]\nfile = "second.img"')
    user.tests("""
        def test_it(vm):
            line = 'qemu-io ide0-hd1 "write -P 0 4096 512"'
            qemu = vm._machine().qemu  # vm.qmp refuses it.
            assert qemu.wait(qemu.human(line)) == ""
    """)
    result = user.pytest("--macrig-image=own", "--macrig-cold").refused(1)
    assert (result.cause, result.rung["cleanup"]) == (("gate", "volume-damaged"), "damaged")
