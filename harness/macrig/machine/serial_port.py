"""The harness's end of the serial port. It is drained from launch to exit, since an unread port freezes QEMU."""

import asyncio
import contextlib
import socket
from pathlib import Path

from macrig.base import background
from macrig.base.masked_logs import MaskedLog
from macrig.base.text import printable

MAX_LOG_BYTES = 16 * 1024 * 1024
_TAIL = 120


class SerialPort:
    def __init__(self, log: Path, earlier: bytes = b"", note: str | None = None) -> None:
        """`earlier` is a restored guest's past output. With a `note`, the log already has it and is appended to."""
        self.output = bytearray(earlier)
        self.matched = 0
        """How much of the output the test has read past."""
        self._ours, self.qemu_end = socket.socketpair()
        self._ours.setblocking(False)
        self._log = MaskedLog(log, append=bool(note))
        self._log.write(f"\r\n[macrig: {note}]\r\n".encode() if note else earlier)
        self._arrived = asyncio.Event()
        self._closed = False
        background.loop().call_soon_threadsafe(background.loop().add_reader, self._ours, self._drain)

    @property
    def overflowed(self) -> bool:
        return len(self.output) >= MAX_LOG_BYTES

    @property
    def tail(self) -> str:
        return printable(self.output[-_TAIL:].decode("mac_roman")).strip().rsplit("\n", 1)[-1]

    async def read_from(self, position: int) -> bytes:
        while len(self.output) <= position:
            self._arrived.clear()
            await self._arrived.wait()
        return bytes(self.output[position:])

    async def write(self, data: bytes) -> None:
        with contextlib.suppress(ConnectionError):  # QEMU has gone, and the next wait says why.
            await asyncio.get_running_loop().sock_sendall(self._ours, data)

    def _drain(self) -> bool:
        try:
            data = self._ours.recv(65536)
        except BlockingIOError:
            return False
        except ConnectionError:
            data = b""
        if not data:
            asyncio.get_running_loop().remove_reader(self._ours)
            return False
        kept = data[: MAX_LOG_BYTES - len(self.output)]
        self.output += kept
        self._arrived.set()
        with contextlib.suppress(OSError):  # A full disk must not stop the draining.
            self._log.write(kept)
        return True

    def close(self) -> None:
        async def finish() -> None:
            while self._drain():
                pass
            asyncio.get_running_loop().remove_reader(self._ours)

        if not self._closed:
            self._closed = True
            background.run(finish())
            self.qemu_end.close()
            self._ours.close()
            self._log.close()
