"""Writing files so that a reader, or a kill, finds the old content or the new."""

import os
from pathlib import Path


def write_whole(path: Path, data: bytes) -> None:
    write_together(path.parent, {path.name: data})


def write_together(folder: Path, files: dict[str, bytes]) -> None:
    """Write several files into `folder`, and put none of them in place until all have been written."""
    unfinished = {name: folder / f".{name}.{os.getpid()}" for name in files}
    try:
        for name, data in files.items():
            unfinished[name].write_bytes(data)
        for name in files:
            unfinished[name].replace(folder / name)
    finally:
        for path in unfinished.values():
            path.unlink(missing_ok=True)
