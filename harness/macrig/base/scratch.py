"""A hidden folder beside an output, in which the output is made before it takes its name."""

import fcntl
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

_PREFIX = ".macrig-unfinished-"


@contextmanager
def scratch_beside(output: Path) -> Iterator[Path]:
    """Make a folder beside `output` for the length of the block, and remove any that a killed process left there.

    A folder is locked while it is in use, and the lock ends with its process.
    """
    for old in output.parent.glob(f"{_PREFIX}*"):
        with suppress(OSError), _opened(old) as descriptor:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            shutil.rmtree(old)
    with ExitStack() as stack:
        folder = None
        # Until a new folder is locked, another process may take it for a leftover and remove it.
        while not (folder and folder.exists()):
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix=_PREFIX, dir=output.parent)))
            with suppress(OSError):  # Where folders cannot be locked, none is removed either.
                fcntl.flock(stack.enter_context(_opened(folder)), fcntl.LOCK_EX)
        yield folder


@contextmanager
def _opened(folder: Path) -> Iterator[int]:
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        yield descriptor
    finally:
        os.close(descriptor)
