"""Trying every power cut of a save from one recording, against rewinding and cutting the power for each."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import macrig

from benchmarks.linux import _project, run
from benchmarks.measuring import Row, side_by_side

NOTE = "Linux HD:Note"


def save(vm: macrig.VM, times: int) -> None:
    for number in range(times):
        run(vm, f"write /hd/Note {number}")
        run(vm, "sync")


def record(vm: macrig.VM, point: macrig.Checkpoint, saves: int) -> macrig.RecordedWrites:
    vm.rewind(point)
    with vm.disk.recording() as writes:
        save(vm, saves)
    return writes


def try_all(writes: macrig.RecordedWrites) -> None:
    for disks in writes.power_cuts():
        disks.read(NOTE)


def cut_once(vm: macrig.VM, point: macrig.Checkpoint) -> None:
    """The least that one real cut costs: it stops after the first save, and a later cut must wait for more."""
    vm.rewind(point)
    save(vm, 1)
    vm.cut_power().read(NOTE)


def power_cuts(folder: Path) -> Iterator[Row]:
    _project(folder)
    with macrig.open_vm("linux", root=folder, out=folder / "linux") as vm:
        save(vm, 1)
        point = vm.checkpoint()
        few, many = record(vm, point, 40), record(vm, point, 400)
        ours, one_cut = side_by_side(
            [lambda: try_all(record(vm, point, 40)), partial(cut_once, vm, point)], 3
        )
        measure = f"Recording {len(few)} writes and trying every cut, against a rewind and a cut for each"
        yield Row(measure, ours, one_cut * (len(few) + 1), faster_by=10)
        long, short = side_by_side([partial(try_all, many), partial(try_all, few)], 3)
        measure = f"Trying every cut of {len(many):,} writes, against {len(few)}"
        yield Row(measure, long, short, at_most=round(1.2 * len(many) / len(few), 1))
