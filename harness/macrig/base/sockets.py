"""Unix sockets: private folders for them, and connections that are handed over through one."""

import os
import socket
import tempfile
from pathlib import Path

SOCKET_FOLDER_PREFIX = "macrig-"
# A socket's whole path holds at most 104 bytes on macOS and 108 on Linux.
_LONGEST_PARENT = 64


def socket_folder_name() -> Path:
    """Return a path for a new folder that nobody can guess, and that is short enough to hold a socket."""
    parent = tempfile.gettempdir()
    if len(os.fsencode(parent)) > _LONGEST_PARENT:
        parent = "/tmp"
    return Path(parent, SOCKET_FOLDER_PREFIX + os.urandom(8).hex())


def open_inbox(path: Path) -> socket.socket:
    """A socket at `path` to which another process can hand its connections."""
    path.unlink(missing_ok=True)
    inbox = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
    inbox.bind(str(path))
    return inbox


def accept(source: socket.socket) -> list[socket.socket]:
    """Accept the connections that are waiting at an inbox or a listener. `source` must be non-blocking."""
    try:
        if source.type == socket.SOCK_STREAM:
            return [source.accept()[0]]
        descriptors = socket.recv_fds(source, 16, 2)[1]
    except (BlockingIOError, ConnectionError):
        return []
    if not descriptors:
        return []
    os.set_inheritable(descriptors[0], False)
    for token in descriptors[1:]:
        os.close(token)  # This tells the relay that the connection has arrived.
    return [socket.socket(fileno=descriptors[0])]


def make_socket_folder() -> Path:
    """Make a folder for sockets that only this user can enter."""
    (folder := socket_folder_name()).mkdir(mode=0o700)
    return folder
