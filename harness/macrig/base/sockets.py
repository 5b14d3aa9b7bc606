"""Private folders for Unix sockets."""

import os
import tempfile
from pathlib import Path

SOCKET_FOLDER_PREFIX = "macrig-"
# A socket's whole path holds at most 104 bytes on macOS and 108 on Linux.
_LONGEST_PARENT = 64


def socket_folder_name() -> Path:
    """A name that nobody can guess, for a folder whose path is short enough to hold a socket."""
    parent = tempfile.gettempdir()
    if len(os.fsencode(parent)) > _LONGEST_PARENT:
        parent = "/tmp"
    return Path(parent, SOCKET_FOLDER_PREFIX + os.urandom(8).hex())


def make_socket_folder() -> Path:
    """A new one, which only this user can enter."""
    (folder := socket_folder_name()).mkdir(mode=0o700)
    return folder
