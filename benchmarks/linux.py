"""Saved states, on Linux. The reference guest is too small to show what they cost."""

import contextlib
import runpy
import shlex
import statistics
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import macrig
import psutil
from macrig.cache.store import Cache
from macrig.evidence.events import EventLog
from macrig.now.host_process.builtin import HostFactory
from macrig.profiles.profile import Profile, load_profile
from macrig.rig.launch import Launch, Preparation
from macrig.rig.rig import Rig

from benchmarks import bare, peers
from benchmarks.measuring import ONLY_MACRIG, PYTEST, ROOT, Row, command, side_by_side
from scripts import linux_images

run = runpy.run_path(str(ROOT / "examples/linux/guest.py"))["run"]

PROFILE = """
format = 1
extends = "firmware"
machine = {{ screen = true }}
disks = [{{ file = "{image}" }}]
worker = {{ probe = "serial", pattern = "linux ready", send = "echo linux ready\\n" }}
shutdown = {{ route = "function", function = "../steps.py:power_off" }}
deadlines = {{ boot = 120 }}
"""
STEPS = r"""
def power_off(vm):
    vm.serial.send("off\n")

def run(vm, command):
    vm.serial.send(f"{command}\n")
    vm.serial.expect(r"(?m)^ok.*\n")
"""
FIVE_TESTS = """
import pytest
from steps import run
@pytest.mark.parametrize("n", range(5))
def test_echo(vm, n): run(vm, "write /hd/Note hello")
"""
FIVE_TESTS_FOR_LABGRID = """
import pytest
@pytest.mark.parametrize("n", range(5))
def test_echo(target, n):
    qemu = target.get_driver("QEMUDriver")
    qemu.on()
    qemu.expect("linux ready", timeout=120)
    qemu.sendline("write /hd/Note hello")
    qemu.expect("ok")
    qemu.off()
    target.deactivate(qemu)
"""
SHARED_SET_UP = """
import time, pytest
from steps import run
def set_up(vm): run(vm, "write /hd/Note hello"); time.sleep(3)
@pytest.mark.parametrize("n", range(10))
class TestShared:
    def test_repeated(self, vm, n): set_up(vm); run(vm, "echo")
    @pytest.mark.macrig(prepare=set_up)
    def test_prepared(self, vm, n): run(vm, "echo")
# What prepared tests would cost if saving were free: one machine for the set-up, and one for each test.
def test_free_set_up(vm): set_up(vm)
@pytest.mark.parametrize("n", range(10))
def test_free(vm, n): run(vm, "echo")
"""
_TESTS = (*PYTEST, *ONLY_MACRIG, "--macrig-image=linux")


def _image() -> Path:
    return (linux_images.provide() or sys.exit(linux_images.ABSENT)) / "boot.img"


def _project(folder: Path) -> Profile:
    text = PROFILE.format(image=_image())
    (folder / "vm-images").mkdir(parents=True)
    (folder / "vm-images/linux.toml").write_text(text)
    (folder / "steps.py").write_text(STEPS)
    return load_profile("linux", folder)


def restores(folder: Path) -> Iterator[Row]:
    """Each is timed from the end of the last machine until the new one has answered a command."""
    profile = _project(folder)
    with macrig.open_vm("linux", root=folder) as vm:
        idle = vm.checkpoint()
        run(vm, "fill 200")
        full = vm.checkpoint()

        def rewind(point: macrig.Checkpoint) -> None:
            vm.rewind(point)
            run(vm, "echo")

        def by_hand() -> None:
            with bare.restored(profile, full._state, folder) as machine:
                machine.ask("echo")

        large, small, script = side_by_side([partial(rewind, full), partial(rewind, idle), by_hand], 21)
    yield Row("A restore with 200 MiB in use, against the same guest idle", large, small, at_most=1.25)
    yield Row("A rewind, against a bare restore", large, script, at_most=1.3)


def private_memory(folder: Path) -> Iterator[Row]:
    """Every machine has read all 200 MiB since it was restored."""
    profile = _project(folder)
    launch = Launch(
        Cache(), HostFactory(), preparation=Preparation(lambda vm: run(vm, "fill 200"), "0", "fill")
    )
    with contextlib.ExitStack() as machines:
        logs = [machines.enter_context(contextlib.closing(EventLog(folder / str(n)))) for n in range(8)]
        ours = [machines.enter_context(Rig(profile, events, launch)) for events in logs]
        sums = {run(vm, "sum") for vm in ours}
        mapped = _median_private([vm.pid for vm in ours])
        state = ours[0].checkpoint()._state
        bare.write_stream(profile, state, stream := folder / "stream")
        theirs = [
            machines.enter_context(bare.restored(profile, state, folder, stream=stream)) for _ in range(8)
        ]
        if len(sums | {machine.ask("sum") for machine in theirs}) != 1:
            sys.exit("A restored guest's memory has changed.")
        streamed = _median_private([machine.pid for machine in theirs])
    measure = "Private memory of each of eight such machines, against streaming it in"
    yield Row(measure, mapped, streamed, at_most=0.2, unit="MiB")


def _median_private(pids: list[int]) -> float:
    return float(statistics.median(psutil.Process(pid).memory_full_info().uss for pid in pids) / 2**20)


def labgrid(folder: Path) -> Iterator[Row]:
    _project(folder)
    (folder / "test_ours.py").write_text(FIVE_TESTS)
    (folder / "test_theirs.py").write_text(FIVE_TESTS_FOR_LABGRID)
    disk = shlex.quote(f"file={_image()},format=raw,snapshot=on")
    theirs = peers.labgrid(folder, f"-vga std -usb -drive {disk} -drive if=ide,index=1,media=cdrom")
    ours = command(folder, *_TESTS, "test_ours.py")
    ours()
    *restored, booted = side_by_side([ours, ours, ours, theirs], 1, warm_up=False)
    measure = "Five Linux tests with a fresh machine each, against labgrid"
    yield Row(measure, statistics.median(restored), booted, faster_by=20)


def prepared(folder: Path) -> Iterator[Row]:
    _project(folder)
    (folder / "test_shared.py").write_text(SHARED_SET_UP)
    kinds = ("test_prepared", "test_repeated", "test_free")
    jobs = [command(folder, *_TESTS, "-k", kind) for kind in kinds]
    jobs[0]()
    once, repeated, free = side_by_side(jobs, 2, warm_up=False)
    measure = (
        "Ten tests that share a 3 s set-up: prepared, against repeating it. "
        f"The target is 0.85 of the {repeated / free:.2f}x that a free save would give"
    )
    yield Row(measure, once, repeated, faster_by=round(0.85 * repeated / free, 2))
