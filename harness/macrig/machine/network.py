"""TCP between a test and its guest. It works with `restrict` on, since only these ports are let through."""

import asyncio
import socket
from collections.abc import Awaitable, Callable
from contextlib import AbstractContextManager
from pathlib import Path

from macrig.base import background
from macrig.base.errors import InputError, MacrigError
from macrig.base.recording import Record
from macrig.base.sockets import accept, open_inbox
from macrig.base.steps import step
from macrig.machine.machine import Machine
from macrig.machine.mishaps import Mishap
from macrig.machine.network_faults import DOWN, NetworkFaults

MAX_EXPOSED = 8
"""QEMU takes relays only on its command line, so every machine starts with this many ready."""
_ADDRESS, _FIRST_PORT = "10.0.2.200", 8001
_LOOPBACK = "127.0.0.1"
_KNOCK_SECONDS = 0.02
_LONGEST_DELAY = 600

Streams = tuple[asyncio.StreamReader, asyncio.StreamWriter]


class GuestNetwork:
    """`vm.network`: TCP to and from the guest. Its addresses survive a restart; open connections do not."""

    def __init__(self, machine: Callable[[], Machine], sockets: Path, record: Record) -> None:
        self.relays = {(_ADDRESS, _FIRST_PORT + n): sockets / f"port-{n}" for n in range(MAX_EXPOSED)}
        self._machine = machine
        self._faults: NetworkFaults | None = None
        self._record = record
        self._exposed: dict[int, tuple[str, int]] = {}
        self._forwarded: dict[int, int] = {}
        self._sources: list[socket.socket] = []
        self._connections: set[asyncio.Task[None]] = set()
        self._one_knock = asyncio.Lock()

    @step
    def expose(self, port: int) -> tuple[str, int]:
        """Let the guest reach the test's server on 127.0.0.1:`port`. Return the (address, port) for the guest
        to dial.

        Raises InputError for a ninth port.
        """
        if _checked(port) not in self._exposed:
            if len(self._exposed) == MAX_EXPOSED:
                raise InputError(f"a machine can reach at most {MAX_EXPOSED} of the test's ports. Reuse one.")
            self._exposed[port], inbox = list(self.relays.items())[len(self._exposed)]
            self._serve(
                open_inbox(inbox), lambda: asyncio.open_connection(_LOOPBACK, port), f"to port {port}"
            )
            self._record("network", exposed=port, at=self._exposed[port])
        return self._exposed[port]

    @step
    def forward(self, guest_port: int) -> int:
        """Return a port on 127.0.0.1 that leads to `guest_port` in the guest: `port =
        vm.network.forward(80)`.

        The port accepts a connection even if nothing listens in the guest, and then closes it.
        """
        if _checked(guest_port) not in self._forwarded:
            listener = socket.create_server((_LOOPBACK, 0), backlog=socket.SOMAXCONN)
            self._forwarded[guest_port] = listener.getsockname()[1]
            self._serve(listener, lambda: self._reach_guest(guest_port), f"to the guest's port {guest_port}")
            self._record("network", forwarded=guest_port, at=(_LOOPBACK, self._forwarded[guest_port]))
        return self._forwarded[guest_port]

    @step
    def down(self) -> AbstractContextManager[None]:
        """Lose the guest's packets in a `with` block, as if its router were off. `now` goes on working."""
        return self._delaying("vm.network.down()", DOWN)

    @step
    def slow(self, seconds: float) -> AbstractContextManager[None]:
        """Delay each packet to or from the guest in a `with` block: `with vm.network.slow(0.5):`. `now` is not slowed.

        Raises InputError unless `seconds` is above 0 and at most 600.
        """
        if (
            isinstance(seconds, bool)
            or not isinstance(seconds, int | float)
            or not 0 < seconds <= _LONGEST_DELAY
        ):
            raise InputError(
                f"vm.network.slow takes a number of seconds above 0 and up to {_LONGEST_DELAY}, not {seconds!r}. "
                "For a network that never answers, use vm.network.down()."
            )
        return self._delaying(f"vm.network.slow({seconds:g})", seconds)

    def _delaying(self, call: str, seconds: float) -> Mishap:
        def effect(machine: Machine) -> AbstractContextManager[None]:
            if self._faults is None or self._faults.machine is not machine:
                # Any relay that is not one of the test's ports is macrig's own link to NOW.
                own = (address for address in machine.network.relays if address not in self.relays)
                self._faults = NetworkFaults(machine, next(own, None))
            return self._faults.delaying(seconds)

        return Mishap(self._machine, call, effect)

    async def _reach_guest(self, guest_port: int) -> Streams:
        """Connect to the guest, retrying quickly: QEMU's backlog is one, and TCP itself would retry only
        after a second."""
        async with self._one_knock:
            port, loop = await self._machine().forwarded_port(guest_port), asyncio.get_running_loop()
            while True:
                (knock := socket.socket()).setblocking(False)
                connecting = loop.create_task(loop.sock_connect(knock, (_LOOPBACK, port)))
                try:
                    await asyncio.wait([connecting], timeout=_KNOCK_SECONDS)
                    if _is_connected(knock) or connecting.done():
                        await connecting
                        return await asyncio.open_connection(sock=knock.dup())
                finally:
                    connecting.cancel()
                    await asyncio.wait([connecting])
                    knock.close()

    def _serve(self, source: socket.socket, reach: Callable[[], Awaitable[Streams]], where: str) -> None:
        def take() -> None:
            for connection in accept(source):
                task = asyncio.create_task(self._join(connection, reach, where))
                self._connections.add(task)
                task.add_done_callback(self._connections.discard)

        source.setblocking(False)
        self._sources.append(source)
        background.loop().call_soon_threadsafe(background.loop().add_reader, source, take)

    async def _join(
        self, connection: socket.socket, reach: Callable[[], Awaitable[Streams]], where: str
    ) -> None:
        ends = [await asyncio.open_connection(sock=connection)]
        try:
            ends.append(await reach())
            sent, received = await asyncio.gather(_copy(*ends), _copy(*reversed(ends)))
            self._record("connection", where=where, sent=sent, received=received)
        except (OSError, MacrigError) as error:
            self._record("connection", where=where, problem=str(error))
        finally:
            for _, writer in ends:
                writer.close()

    def close(self) -> None:
        """Close every port and connection. macrig calls this when the test ends."""

        async def finish() -> None:
            for source in self._sources:
                asyncio.get_running_loop().remove_reader(source)
                source.close()
            # A task that is cancelled before it starts would not close its connection.
            await asyncio.sleep(0)
            for task in self._connections:
                task.cancel()
            await asyncio.gather(*self._connections, return_exceptions=True)

        if self._sources:
            background.run(finish())
            self._sources = []


async def _copy(source: Streams, target: Streams) -> int:
    count = 0
    while data := await source[0].read(65_536):
        count += len(data)
        target[1].write(data)
        await target[1].drain()
    target[1].write_eof()
    return count


def _is_connected(knock: socket.socket) -> bool:
    try:
        return bool(knock.getpeername())
    except OSError:
        return False


def _checked(port: int) -> int:
    if type(port) is not int or not 0 < port < 65536:
        raise InputError(f"a port is a whole number from 1 to 65535, not {port!r}")
    return port
