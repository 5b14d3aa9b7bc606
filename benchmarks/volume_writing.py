"""Writing files into an existing volume, from reading the user's files to the finished layer."""

import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

from macrig.classic import macbinary
from macrig.classic.files import MacFile
from macrig.disk.layer import edit_image
from macrig.userfiles.putting import put_files
from macrig.userfiles.reader import Reader

from benchmarks.measuring import ROOT, Row, side_by_side
from scripts import hfsprogs

_MB = 1000 * 1000
_INSTALL = """
import sys, macrig
with macrig.open_vm(sys.argv[1], install=f"{sys.argv[2]}=Disk:", out=sys.argv[3], cold=True): pass
"""
_PROFILE = """
format = 1
extends = "reference"
disks = [{ builtin = "reference" }, { file = "small.img" }]
wire.share = "Disk"
"""
# A process's peak starts at its parent's, so the one that is measured is started by a small one.
_PRINT_PEAK = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True); "
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)


def volume_writing(folder: Path) -> Iterator[Row]:
    if (newfs := hfsprogs.find("mkfs.hfsplus")) is None:
        print(f"Writing to a volume is not measured: {hfsprogs.ABSENT}", file=sys.stderr)
        return
    small, large = folder / "small.img", folder / "large.img"
    for image, size in ((small, 200 << 20), (large, 20 << 30)):
        image.touch()
        os.truncate(image, size)
        subprocess.run([newfs, "-v", "Disk", image], check=True, capture_output=True)

    def job(image: Path, count: int) -> Callable[[], None]:
        (source := folder / f"{count} files").mkdir(exist_ok=True)
        for number in range(count):
            file = MacFile(os.urandom(3000), os.urandom(1000))
            (source / f"{number}.bin").write_bytes(macbinary.encode(f"File {number}", file))
        return lambda: write_layer(image, source)

    hundred, thousand, on_large = side_by_side([job(small, 100), job(small, 1000), job(large, 1000)], 7)
    yield Row("Writing 1,000 files into a volume, against 100", thousand, hundred, at_most=12)
    yield Row("Writing 1,000 files into a 20 GB volume, against 200 MB", on_large, thousand, at_most=1.3)

    (big := folder / "Big.bin").write_bytes(
        macbinary.encode("Big", MacFile(os.urandom(100 * _MB), b"resources"))
    )
    (profile := folder / "two-disks.toml").write_text(_PROFILE)
    install = [sys.executable, "-c", _INSTALL, str(profile), str(big), str(folder / "run")]
    environment = os.environ | {"MACRIG_CACHE": str(folder / "empty-cache")}
    output = subprocess.check_output([sys.executable, "-c", _PRINT_PEAK, *install], cwd=ROOT, env=environment)
    peak = int(output) * (1 if sys.platform == "darwin" else 1024)
    yield Row(
        "Peak memory to install a MacBinary file, against its size", peak / _MB, 100, at_most=2, unit="MB"
    )


def write_layer(image: Path, source: Path) -> None:
    contents = Reader().read(source)
    with edit_image(image, image.with_suffix(".qcow2")) as disk:
        put_files(disk.volume(), *contents.placed(""))
