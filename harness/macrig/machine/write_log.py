"""A log of the writes that a guest makes, in their order across all of its disks.

QEMU's `blklogwrites` filter logs each write before the guest is told that it is done. A file for each disk would lose
the order between disks, so each filter's log is a network block device that is served here.
"""

import asyncio
import contextlib
import os
import struct
import time
from collections.abc import Iterator
from functools import partial
from typing import Any, BinaryIO, NamedTuple

from macrig.base import background
from macrig.base.errors import GuestTimeout
from macrig.disk.image import SECTOR
from macrig.machine.block_filters import filtered, hard_disks
from macrig.machine.machine import Machine

# NBD's oldest handshake, which asks for no answer: two marks, the device's size, and its flags.
_GREETING = struct.pack(">8sQQI124x", b"NBDMAGIC", 0x420281861253, 2**50, 1)
_REQUEST = struct.Struct(">6xH8sQI")
_DONE = struct.pack(">II", 0x67446698, 0)
_WRITE = 1
# The log has a sector for each request, followed by a write's data. Only a write has no flags.
_ENTRY = struct.Struct("<QQQ")


class LoggedWrite(NamedTuple):
    disk: int
    offset: int
    length: int
    kept_at: int
    """Where its data begins in the log's file."""


class WriteLog:
    def __init__(self, file: BinaryIO) -> None:
        """`file` is an empty file, to keep the data in."""
        self.writes: list[LoggedWrite] = []
        self.error: OSError | None = None
        """Why the log is incomplete, if it is. The guest is not told, since the fault is this computer's."""
        self._file = file
        self._last_write_at = 0.0

    def data(self, write: LoggedWrite, start: int, length: int) -> bytes:
        return os.pread(self._file.fileno(), length, write.kept_at + start)

    @contextlib.contextmanager
    def attached(self, machine: Machine) -> Iterator[None]:
        """Log the writes that `machine` makes during the block."""
        sockets = [machine.places.sockets / f"log-{disk}" for disk in range(len(hard_disks(machine)))]

        def options(disk: int, under: str) -> dict[str, Any]:
            log = {"driver": "nbd", "server": {"type": "unix", "path": str(sockets[disk])}}
            return {"driver": "blklogwrites", "file": under, "log": log, "log-sector-size": SECTOR}

        async def close(server: asyncio.Server) -> None:
            server.close()

        with contextlib.ExitStack() as servers:
            for disk, path in enumerate(sockets):
                server = background.run(asyncio.start_unix_server(partial(self.serve, disk), path))
                servers.callback(lambda server: background.run(close(server)), server)
            with filtered(machine, "writes", options):
                yield

    def wait_until_quiet(self, machine: Machine, seconds: float) -> None:
        """Wait until the guest has written nothing for `seconds`, counting from now, or until QEMU has stopped."""
        began, deadline = time.monotonic(), machine.deadline(None)
        while (left := max(began, self._last_write_at) + seconds - time.monotonic()) > 0:
            if self._last_write_at > began + deadline.seconds:
                raise GuestTimeout(
                    f"the guest was still writing to its disk {deadline} after the recording's block ended. "
                    "Wait for the save in the block, and give vm.disk.recording a shorter quiet_seconds."
                )
            if machine.qemu.wait_for_exit(left) or not machine.qemu.running:
                return

    async def serve(self, disk: int, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        """Take one filter's log, until QEMU hangs up."""
        place = left = 0
        with contextlib.closing(writer), contextlib.suppress(asyncio.IncompleteReadError, ConnectionError):
            writer.write(_GREETING)
            while (request := _REQUEST.unpack(await reader.readexactly(_REQUEST.size)))[0] == _WRITE:
                _, cookie, log_offset, length = request
                data = await reader.readexactly(length)
                if log_offset:  # The first sector only counts the entries.
                    if not left:  # Otherwise this is more of a write that was too long for one request.
                        sector, sectors, flags = _ENTRY.unpack_from(data)
                        place, left, data = sector * SECTOR, 0 if flags else sectors * SECTOR, data[SECTOR:]
                    if data:
                        self.add(disk, place, data)
                    place, left = place + len(data), left - len(data)
                writer.write(_DONE + cookie)

    def add(self, disk: int, offset: int, data: bytes) -> None:
        self._last_write_at = time.monotonic()
        try:
            kept_at = self._file.tell()
            self._file.write(data)
            self._file.flush()
        except OSError as error:
            self.error = error.with_traceback(None)
        else:
            self.writes.append(LoggedWrite(disk, offset, len(data), kept_at))
