"""The guest's serial port. It is drained from launch to exit, since an unread port freezes QEMU."""

import asyncio
import contextlib
import re
import socket
from pathlib import Path

from macrig.base import background
from macrig.base.errors import GuestError, GuestTimeout, RigError
from macrig.base.text import printable
from macrig.machine.qemu import Qemu, Record

MAX_LOG_BYTES = 16 * 1024 * 1024
_TAIL = 120


class SerialPort:
    """The harness's end of the port, and all that has come out of it."""

    def __init__(self, log: Path, earlier: bytes = b"") -> None:
        self.output = bytearray(earlier)
        self._ours, self.qemu_end = socket.socketpair()
        self._ours.setblocking(False)
        self._log = log.open("wb", buffering=0)
        self._log.write(earlier)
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


class Serial:
    """Text is MacRoman. Each `expect` goes on from the end of the last match."""

    def __init__(self, port: SerialPort, qemu: Qemu, record: Record) -> None:
        # Imported here, so that a test that never reads the port does not load pexpect.
        from macrig.machine.expecter import Expecter

        self._port = port
        self._qemu = qemu
        self._record = record
        self._expecter = Expecter(self._read)

    @property
    def text(self) -> str:
        """All output since the machine was turned on."""
        return self._port.output.decode("mac_roman")

    def expect(self, pattern: str | re.Pattern[str], timeout: float = 30) -> re.Match[str]:
        """Wait for a regular expression: `vm.serial.expect(r"(\\d+) MB")[1]`."""
        compiled = re.compile(pattern)
        match = self._expecter.search(compiled, timeout)
        if match is None:
            raise GuestTimeout(f"no {compiled.pattern!r} on the serial port after {timeout:g} s")
        return match

    def send(self, text: str) -> None:
        self._record("serial-input", text=text)
        try:
            self._qemu.wait(self._port.write(text.encode("mac_roman")), 30)
        except TimeoutError:
            raise GuestTimeout("the guest has not read its serial port for 30 s") from None

    def _read(self, position: int, timeout: float) -> bytes:
        if len(self._port.output) <= position:
            if self._port.overflowed:
                message = f"the guest wrote more than {MAX_LOG_BYTES >> 20} MiB to its serial port"
                raise GuestError(message, category="serial-flood")
            try:
                self._qemu.wait(self._port.read_from(position), timeout)
            except RigError:
                # Its last words may be what the test is waiting for.
                self._port.close()
                if len(self._port.output) <= position:
                    raise
        return bytes(self._port.output[position:])
