"""What macOS does to a socket that is on its way to another process, imitated on Linux."""

import contextlib
import os
import socket
import stat
import sys
from pathlib import Path

import pytest

imitates_macos = pytest.mark.skipif(sys.platform != "linux", reason="The imitation reads Linux's /proc.")


def collect_garbage(copies, sender):
    """Empty and shut each socket in flight that the process `sender` no longer has open, as XNU's unp_gc does.

    `copies` are this process's own duplicates of the descriptors in flight. They do not count, and are closed.
    """
    ours = {Path(f"/proc/{os.getpid()}/fd/{copy}") for copy in copies}
    held = set()
    with contextlib.suppress(PermissionError):  # A process that has ended shows its folder only to root.
        for link in set(Path(f"/proc/{sender}/fd").iterdir()) - ours:
            with contextlib.suppress(FileNotFoundError):
                held.add(str(link.readlink()))
    for copy in copies:
        status = os.fstat(copy)
        if stat.S_ISSOCK(status.st_mode) and f"socket:[{status.st_ino}]" not in held:
            with socket.socket(fileno=copy) as garbage:
                garbage.shutdown(socket.SHUT_RD)
                while garbage.recv(65_536):
                    pass
        else:
            os.close(copy)
