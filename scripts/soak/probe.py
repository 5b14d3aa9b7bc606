"""The soak's plugin, inside each pytest process: it measures after each rung, and speaks for a mad guest."""

import asyncio
import contextlib
import json
import os
import select
import signal
import socket
import threading
from collections.abc import Generator
from pathlib import Path

import psutil
import pytest
from macrig.base import background
from macrig.machine import serial_port
from macrig.now.switchboard import line

GAUGES = "gauges.jsonl"
NOISE = "noise"
"""SIGUSR1 sends this file's bytes as the guest's own on the wire, and SIGUSR2 on the serial port."""
HEARD = "heard"

_AT_FIRST = pytest.StashKey[int]()
_wires: list[asyncio.StreamReader] = []
_serial_ends: list[socket.socket] = []
_floods: list[threading.Thread] = []


def pytest_configure(config: pytest.Config) -> None:
    # A shell that runs its jobs in the background makes them ignore SIGINT.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGUSR1, lambda *_: background.loop().call_soon_threadsafe(_talk_on_the_wire))
    signal.signal(signal.SIGUSR2, lambda *_: background.loop().call_soon_threadsafe(_start_flood))
    make_line, make_port = line.Line.__init__, serial_port.SerialPort.__init__

    def watched_line(self: line.Line, guest: line.Streams, tap: line.Tap) -> None:
        make_line(self, guest, tap)
        _wires.append(guest[0])

    def watched_port(
        self: serial_port.SerialPort, log: Path, earlier: bytes = b"", note: str | None = None
    ) -> None:
        make_port(self, log, earlier, note)
        _wires.clear()
        _serial_ends[:] = [self.qemu_end]

    patches = pytest.MonkeyPatch()
    patches.setattr(line.Line, "__init__", watched_line)
    patches.setattr(serial_port.SerialPort, "__init__", watched_port)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items: list[pytest.Item]) -> None:
    """Mix the many machines and the many loops."""
    numbers = {item: item.callspec.params["number"] if hasattr(item, "callspec") else 0 for item in items}
    # In a very short soak some kinds get no number, and pytest would report each of those as a skipped test.
    items[:] = sorted((item for item in items if isinstance(numbers[item], int)), key=numbers.__getitem__)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item: pytest.Item) -> Generator[None, object, object]:
    """An interrupted rung is not measured: its process is about to end."""
    at_first = item.config.stash.setdefault(_AT_FIRST, _descriptors())
    result = yield
    _wires.clear()
    while _floods:
        _floods.pop().join()
    gauge = {
        "rung": item.name,
        "at_first": at_first,
        "descriptors": _descriptors(),
        "threads": threading.active_count(),
        "resident": psutil.Process().memory_info().rss,
    }
    with Path(GAUGES).open("a") as file:
        file.write(json.dumps(gauge) + "\n")
    return result


def _descriptors() -> int:
    background.run(asyncio.sleep(0.001))  # asyncio closes a socket on the turn after it is told to.
    return psutil.Process().num_fds()


def _talk_on_the_wire() -> None:
    if Path(HEARD).exists():
        return
    for reader in _wires:
        if not vars(reader)["_eof"]:
            reader.feed_data(Path(NOISE).read_bytes())
            Path(HEARD).touch()
            return


def _start_flood() -> None:
    with contextlib.suppress(OSError, IndexError):
        if not Path(HEARD).exists():
            flood = threading.Thread(target=_flood, args=[os.dup(_serial_ends[0].fileno())])
            Path(HEARD).touch()
            flood.start()
            _floods.append(flood)


def _flood(descriptor: int) -> None:
    noise, left = Path(NOISE).read_bytes(), 2 * serial_port.MAX_LOG_BYTES
    with open(descriptor, "wb", buffering=0) as port, contextlib.suppress(ConnectionError):
        while left > 0:
            select.select([], [port], [])
            left -= port.write(noise) or 0
