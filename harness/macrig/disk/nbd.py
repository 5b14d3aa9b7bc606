"""Reading an image through QEMU's own block layer: qemu-nbd, and just enough of an NBD client."""

import io
import os
import shutil
import socket
import struct
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager

from macrig.base.child import Child
from macrig.base.sockets import make_socket_folder
from macrig.disk.chain import ImageFile, UnreadableImage
from macrig.disk.qemu_tools import find_tool, tool_environment

_REPLY_SECONDS = 30
_LARGEST_READ = 4 * 1024 * 1024
_FIXED_NEWSTYLE_NO_ZEROES = 3
_OPTION_EXPORT_NAME = 1
_WRITE, _FLUSH = 1, 3
_WRITE_SECONDS = 600
_REQUEST_MAGIC = 0x25609513
_REPLY_MAGIC = 0x67446698
# Socket activation: the server is handed a socket on which we are already waiting, so there is nothing to poll.
_ACTIVATE = 'LISTEN_PID=$$ LISTEN_FDS=1 exec "$@" 3<&0 </dev/null'


class NbdDisk:
    def __init__(self, connection: socket.socket) -> None:
        self._connection = connection
        self._receive(18)
        connection.sendall(
            struct.pack(">I8sII", _FIXED_NEWSTYLE_NO_ZEROES, b"IHAVEOPT", _OPTION_EXPORT_NAME, 0)
        )
        self.size = int.from_bytes(self._receive(10)[:8])

    def read(self, offset: int, length: int) -> bytes:
        data = io.BytesIO()  # Joining the pieces would hold a large file in memory twice.
        for at in range(offset, offset + length, _LARGEST_READ):
            data.write(self._request(at, min(_LARGEST_READ, offset + length - at)))
        return data.getvalue()

    def write(self, offset: int, data: bytes | bytearray) -> None:
        """Raise `OSError` if QEMU cannot write, as when this computer's disk is full."""
        if data:
            self._change(_WRITE, offset, data)

    def flush(self) -> None:
        """Make the writes last. The server is killed at the end, and would otherwise lose some."""
        self._change(_FLUSH, 0, b"")

    def _change(self, command: int, offset: int, data: bytes | bytearray) -> None:
        self._connection.sendall(
            struct.pack(">IHHQQI", _REQUEST_MAGIC, 0, command, 0, offset, len(data)) + data
        )
        if error := int.from_bytes(self._receive(16)[4:8]):
            raise OSError(error, os.strerror(error))

    def _request(self, offset: int, length: int) -> bytes:
        try:
            self._connection.sendall(struct.pack(">IHHQQI", _REQUEST_MAGIC, 0, 0, 0, offset, length))
            magic, error, _ = struct.unpack(">IIQ", self._receive(16))
            if magic == _REPLY_MAGIC and not error:
                return self._receive(length)
        except OSError as failure:
            raise UnreadableImage(f"qemu-nbd stopped answering: {failure}") from None
        raise UnreadableImage(f"QEMU cannot read {length} bytes at offset {offset} (error {error})")

    def _receive(self, length: int) -> bytes:
        data = bytearray()
        while len(data) < length:
            piece = self._connection.recv(length - len(data))
            if not piece:
                raise ConnectionError("the connection closed")
            data += piece
        return bytes(data)


@contextmanager
def open_through_qemu(image: ImageFile, *, writable: bool = False) -> Iterator[NbdDisk]:
    mode = "--cache=writeback" if writable else "--read-only"
    command = [find_tool("qemu-nbd"), mode, f"--format={image.format}", str(image.path)]
    with socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(_WRITE_SECONDS if writable else _REPLY_SECONDS)
        with _listener_dialled_by(connection) as listener:
            # By itself, qemu-nbd would wait for ever if we died before the handshake.
            server = Child(
                ["/bin/sh", "-c", _ACTIVATE, "sh", *command],
                stdin=listener.fileno(),
                output=subprocess.PIPE,
                environment=tool_environment(),
            )
        with server.process:
            try:
                try:
                    disk = NbdDisk(connection)
                except OSError:
                    server.kill()
                    words = server.process.communicate()[1].decode(errors="replace").strip()
                    raise UnreadableImage(words or f"qemu-nbd did not open {image.path}") from None
                yield disk
            finally:
                server.kill()


@contextmanager
def _listener_dialled_by(connection: socket.socket) -> Iterator[socket.socket]:
    with socket.socket(socket.AF_UNIX) as listener:
        folder = make_socket_folder()
        try:
            listener.bind(str(folder / "nbd"))
            listener.listen()
            connection.connect(str(folder / "nbd"))
        finally:
            shutil.rmtree(folder)
        yield listener
