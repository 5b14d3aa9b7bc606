"""The disk check, against the usual way of reading a volume: converting the image to raw first."""

import os
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

from macrig import ClassicFile
from macrig.disk.check import check_image
from macrig.disk.pack import pack_disk
from macrig.disk.qemu_tools import qemu_img

from benchmarks.measuring import Row, command, side_by_side

MB = 1000 * 1000


def gate(folder: Path) -> Iterator[Row]:
    raw, small, large = folder / "disk.img", folder / "2.qcow2", folder / "20.qcow2"
    block = os.urandom(MB)
    pack_disk(
        raw, "Large", {f"File {n}": ClassicFile(block) for n in range(600)}, size=2000 * MB // 512 * 512
    )
    qemu_img("convert", "-f", "raw", "-O", "qcow2", str(raw), str(small))
    shutil.copyfile(small, large)
    qemu_img("resize", "-q", str(large), "20G")
    raw.unlink()

    def check(image: Path) -> None:
        if check_image(image).verdict != "clean":
            sys.exit(f"{image} did not read as clean.")

    def convert_first() -> None:
        qemu_img("convert", "-f", "qcow2", "-O", "raw", str(small), str(raw))
        with raw.open("rb") as file:
            file.read(64 * 1024)
        raw.unlink()

    words = (Path(sys.executable).with_name("macrig"), "volume", "check", small)
    command(folder, *words)()  # Under the cap, Python would cut its bytecode files short, and keep them.
    # It may write no file over a few KiB, so there can be no temporary copy.
    as_command = command(folder, "/bin/sh", "-c", 'ulimit -f 16; exec "$@"', "sh", *words)
    in_process, commanded, converted = side_by_side([lambda: check(small), as_command, convert_first], 9)
    what = "The disk check on a 2 GB qcow2 holding 600 MB"
    yield Row(f"{what}, in process, against converting it to raw", in_process, converted, faster_by=20)
    yield Row("The same as a command that may write no file", commanded, converted, faster_by=2)
    at_20, at_2 = side_by_side([lambda: check(large), lambda: check(small)], 41)
    yield Row("The disk check on that image grown to 20 GB, against 2 GB", at_20, at_2, at_most=1.1)
