"""What a test that stages nothing pays for the places where a mishap can be put."""

import contextlib
import itertools
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from unittest import mock

import macrig

from benchmarks.measuring import Row, side_by_side

_RUNS = itertools.count()


@contextlib.contextmanager
def without_mishaps() -> Iterator[None]:
    """Give QEMU its disks directly, with no place for a filter and no spare CD-ROM drive."""
    with (
        mock.patch("macrig.machine.command._disk_nodes", lambda _, kind, path: f"file={path},format={kind}"),
        mock.patch("macrig.rig.emulated_mac._has_spare_drive", lambda _: False),
    ):
        yield


def compared(measure: str, folder: Path, body: Callable[[macrig.VM], object], rounds: int) -> Row:
    def test(cache: str) -> None:
        # With a second drive there is no empty one to use, so the spare drive is an addition.
        with (
            mock.patch.dict(os.environ, MACRIG_CACHE=str(folder / cache)),
            macrig.open_vm(
                "reference", attach=folder / "CD", root=folder, out=folder / f"run-{next(_RUNS)}"
            ) as vm,
        ):
            body(vm)

    ours, theirs = side_by_side([lambda: test("ours"), without_mishaps()(lambda: test("theirs"))], rounds)
    return Row(
        f"{measure} that stages nothing, against a machine with no room for mishaps",
        ours,
        theirs,
        at_most=1.05,
    )


def mishaps(folder: Path, rounds: int = 21) -> Iterator[Row]:
    (folder / "CD").mkdir()
    (folder / "CD/Read Me.txt").write_text("hello")
    yield compared("An empty test", folder, lambda vm: None, rounds)
    yield compared(
        "A test of 1 MB of writes", folder, lambda vm: vm.now.files.put("Large", bytes(2**20)), rounds
    )
