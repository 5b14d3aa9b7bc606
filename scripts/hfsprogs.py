"""Finding Apple's fsck_hfs and newfs_hfs, for the tests and the benchmarks."""

import os
import shutil
from pathlib import Path

ABSENT = (
    "Apple's fsck_hfs and newfs_hfs (Debian's hfsprogs) are not installed. `make test-setup` fetches them."
)
_FETCHED = Path(__file__).resolve().parent.parent / ".hfsprogs/sbin"


def find(program: str) -> str | None:
    """Return the path of `fsck.hfsplus` or `mkfs.hfsplus`, or None if there is none."""
    return shutil.which(
        program, path=os.pathsep.join([str(_FETCHED), *os.get_exec_path(), "/usr/sbin", "/sbin"])
    )
