"""Feeding a film with each change of one QEMU's screen. QEMU sends the changes over VNC, and nothing otherwise."""

import contextlib
import io
import select
import socket
import threading
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Protocol

from macrig.machine.vnc import Box, VncClient

SOCKET = "film"
FRAME_SECONDS = 0.05
PIXELS_A_SECOND = 500_000
"""The film's allowance, which is about one whole screen. It keeps the cost to a small share of a test's time."""
SAVED_SECONDS, FIRST_SECONDS = 10.0, 3.0
"""How much of the allowance a quiet screen can save up for a rush of drawing, and how much it starts with."""
_AWAKE_MILLISECONDS = 200
_BUFFER_BYTES = 64 * 1024


class Reel(Protocol):
    """What takes the frames. It is called on the feed's thread."""

    def add(self, screen: bytes | bytearray, size: tuple[int, int], boxes: Sequence[Box]) -> None: ...

    def stop(self, problem: str | None = None) -> None: ...


def film_options(sockets: Path) -> list[str]:
    """QEMU's options for a VNC server of the film's own, in a folder that only this user can enter."""
    return ["-vnc", f"vnc=unix:{str(sockets / SOCKET).replace(',', ',,')},id={SOCKET}"]


def is_about_film(event: dict[str, Any]) -> bool:
    """Whether a QMP event only says that the film's feed has come or gone."""
    server = event["data"].get("server", {}) if event["event"].startswith("VNC_") else {}
    return any(str(value).endswith(f"/{SOCKET}") for value in server.values())


class FilmFeed:
    """Films until QEMU ends or `close` is called. It never raises: what goes wrong is told to the reel."""

    def __init__(self, sockets: Path, reel: Reel) -> None:
        self.frames: int | None = None
        """How many frames have come. None before the first, and once the feed has ended."""
        self._reel = reel
        self._closing = threading.Event()
        self._socket: socket.socket | None = None
        self._thread = threading.Thread(target=self._run, name="macrig-film", daemon=True)
        try:
            self._socket = socket.socket(socket.AF_UNIX)
            self._socket.setblocking(True)  # Whatever default timeout a test has set.
            self._socket.connect(str(sockets / SOCKET))
            (sockets / SOCKET).unlink()  # VNC also takes keys, so nobody else may connect.
            self._thread.start()
        except (OSError, RuntimeError) as error:
            reel.stop(f"QEMU's screen could not be watched: {error}")

    def _run(self) -> None:
        assert self._socket is not None
        try:
            self._watch(self._socket)
        except (EOFError, ConnectionError):
            self._reel.stop()
        except Exception as error:
            self._reel.stop(f"QEMU's screen could not be followed: {str(error) or repr(error)}")
        self.frames = None
        self._hang_up()

    def _watch(self, connection: socket.socket) -> None:
        incoming = _Incoming(connection)
        client = VncClient(io.BufferedReader(incoming, _BUFFER_BYTES), connection.sendall)
        client.greet()
        incoming.when_idle = client.keep_awake
        try:
            self._follow(client)
        finally:
            del incoming.when_idle  # The cycle would keep a copy of the screen until the collector runs.

    def _follow(self, client: VncClient) -> None:
        paid_until = time.monotonic() - FIRST_SECONDS
        while True:
            if boxes := client.read_change():
                self._reel.add(client.screen, client.size, boxes)
                now, self.frames = time.monotonic(), (self.frames or 0) + 1
                cost = sum(width * height for _, _, width, height in boxes) / PIXELS_A_SECOND
                paid_until = max(paid_until, now - SAVED_SECONDS) + cost
                # QEMU gathers what changes meanwhile, and sends it as one frame.
                self._closing.wait(pause := max(paid_until - now, FRAME_SECONDS))
            client.ask()
            if not boxes or pause == FRAME_SECONDS:  # Each look at a screen that is all new takes QEMU 4 ms.
                client.keep_awake()

    def _hang_up(self) -> None:
        if self._socket:
            with contextlib.suppress(OSError):  # It may never have connected, or QEMU has gone.
                self._socket.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        self._hang_up()  # This ends a read or a write that a frozen QEMU would hold for ever.
        self._closing.set()
        if self._thread.is_alive():
            self._thread.join()
        if self._socket:
            self._socket.close()


class _Incoming(io.RawIOBase):
    """Reads a socket, and calls `when_idle` again and again while nothing comes."""

    def __init__(self, connection: socket.socket) -> None:
        self.when_idle: Callable[[], None] = lambda: None
        self._connection = connection
        self._poll = select.poll()
        self._poll.register(connection, select.POLLIN)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while not self._poll.poll(_AWAKE_MILLISECONDS):
            self.when_idle()
        # Only pixels that are sure to come are read past the buffer. One call takes the interpreter's lock once.
        return self._connection.recv_into(buffer, 0, socket.MSG_WAITALL if len(buffer) > _BUFFER_BYTES else 0)
