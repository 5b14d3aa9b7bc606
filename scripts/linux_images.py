"""Provide the Linux guest's disk images, and print their folder. Exits 1 where they must be built first."""

import lzma
import sys
from pathlib import Path

from filelock import FileLock
from macrig.base.atomic import write_together

ROOT = Path(__file__).resolve().parent.parent
IMAGES = ("boot.img", "plus.img")
ABSENT = "The Linux guest's images are absent. `make test-linux` builds them."


def provide(root: Path = ROOT) -> Path | None:
    """The folder that holds both images, or None if they are neither built nor packed beside the checkout."""
    folder = root / "fixtures/linux/build"
    packed = {name: root.parent / f"shared/linux/{name}.xz" for name in IMAGES}
    folder.mkdir(parents=True, exist_ok=True)
    # Without the lock, one xdist worker could replace an image that another has already hashed.
    with FileLock(folder / "lock"):
        if all((folder / name).is_file() for name in IMAGES):
            return folder
        if not all(path.is_file() for path in packed.values()):
            return None
        write_together(folder, {name: lzma.decompress(path.read_bytes()) for name, path in packed.items()})
    return folder


if __name__ == "__main__":
    print(provide() or sys.exit(ABSENT))
