"""Reading a file of a running machine, against doing so by a checkpoint, a shutdown and a rewind."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import macrig

from benchmarks.linux import _project, run
from benchmarks.measuring import Row, side_by_side


def by_hand(vm: macrig.VM, path: str) -> None:
    point = vm.checkpoint()
    vm.shut_down().read(path)
    vm.rewind(point)


def compared(vm: macrig.VM, path: str, guest: str) -> Row:
    ours, theirs = side_by_side([partial(vm.files.get, path), partial(by_hand, vm, path)], 3)
    measure = f"`vm.files.get` {guest}, against a checkpoint, a shutdown, a read and a rewind"
    return Row(measure, ours, theirs, at_most=1.1)


def live_files(folder: Path) -> Iterator[Row]:
    with macrig.open_vm("reference", root=folder, out=folder / "reference") as vm:
        vm.now.files.put("Note", "hello")
        yield compared(vm, "Macintosh HD:Note", "with NOW")
    _project(folder)
    with macrig.open_vm("linux", root=folder, out=folder / "linux") as vm:
        run(vm, "write /hd/Note hello")
        yield compared(vm, "Linux HD:Note", "on Linux")
