"""The tests that the soak runs. Each leaves a mark as its last act, which is how a false green is seen."""

import os
from pathlib import Path

import pytest
from macrig import VM, Now, Refused

LEAP_DAY = 42_428
"""29 February 2020, in days since 1904."""


def machine(vm: VM) -> None:
    vm.serial.expect("desktop ready")
    assert vm.qmp.execute("query-status")["running"]
    Path("finished", vm.evidence.name).touch()


def loop(vm: VM, now: Now) -> None:
    app = now.create_project("Hello", now.sample("hello")).stage().build().test()
    app.dialog().press("OK")
    app.wait_for_exit()
    Path("finished", vm.evidence.name).touch()


def with_a_file(vm: VM) -> None:
    vm.now.files.put("Prepared", "")


def states(vm: VM, now: Now) -> None:
    point = vm.checkpoint()
    for _ in range(3):
        now.files.put("Rewound", "")
        vm.rewind(point)
    vm.restart()
    assert {"Prepared", "Rewound"} & set(now.files.names()) == {"Prepared"}
    Path("finished", vm.evidence.name).touch()


def test_first(vm: VM) -> None:
    machine(vm)


def test_loop(vm: VM, now: Now) -> None:
    loop(vm, now)


@pytest.mark.macrig(prepare=with_a_file)
def test_states(vm: VM, now: Now) -> None:
    states(vm, now)


def test_cuts(vm: VM, now: Now) -> None:
    with vm.disk.recording(quiet_seconds=0) as writes:
        now.files.put("Saved", "whole")
        vm.shut_down()
    for disks in writes.power_cuts():
        assert not disks.exists("Macintosh HD:Saved") or disks.read("Macintosh HD:Saved").data == b"whole"
    vm.restart()
    assert vm.cut_power().exists("Macintosh HD:Saved")
    vm.restart()
    Path("finished", vm.evidence.name).touch()


@pytest.mark.macrig(clock="2020-02-29", free_space="200K")
def test_mishaps(vm: VM, now: Now) -> None:
    with vm.disk.slow("100K"), vm.network.slow(0.1):
        now.files.put("Slow", bytes(50_000))
    assert now.files.stat("Slow")["modified"] // 86_400 == LEAP_DAY  # type: ignore[index]
    with vm.network.down(), vm.disk.failing("read"), pytest.raises(Refused):
        now.files.get("Slow")
    with vm.disk.failing("write"), pytest.raises(Refused):
        now.files.put("Failing", "lost")
    with pytest.raises(Refused):
        now.files.put("Large", bytes(200_000))
    Path("Disc").mkdir(exist_ok=True)  # Whatever is left in tmp_path would count as macrig's litter.
    Path("Disc/Read Me.txt").write_text("hello")
    vm.cdrom.insert("Disc")
    vm.cdrom.eject()
    Path("finished", vm.evidence.name).touch()


def test_last(vm: VM) -> None:
    machine(vm)


LIFECYCLES = range(int(os.environ.get("SOAK_LIFECYCLES", "0")))
WITH_STATES = LIFECYCLES[3::100]


@pytest.mark.parametrize(
    "number", [number for number in LIFECYCLES if number % 5 and number not in WITH_STATES]
)
def test_many_machines(vm: VM, number: int) -> None:
    machine(vm)


@pytest.mark.parametrize("number", LIFECYCLES[::5])
def test_many_loops(vm: VM, now: Now, number: int) -> None:
    loop(vm, now)


@pytest.mark.macrig(prepare=with_a_file)
@pytest.mark.parametrize("number", WITH_STATES)
def test_many_states(vm: VM, now: Now, number: int) -> None:
    states(vm, now)
