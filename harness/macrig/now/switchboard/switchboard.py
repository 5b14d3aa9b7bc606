"""Where one machine's connections arrive. They are joined to that machine's host, or held if it has none."""

import asyncio
import contextlib
import socket
from collections import deque
from collections.abc import Callable
from typing import TYPE_CHECKING

from macrig.base import background
from macrig.base.recording import Record
from macrig.base.sockets import accept
from macrig.now.switchboard.line import Line, Streams
from macrig.now.wire.errors import ProtocolError
from macrig.now.wire.messages import Hello, Message

if TYPE_CHECKING:
    from macrig.now.wire.link import GuestLink

MAX_LINES = 16
_SENT_KEPT = 100_000
# Far from any host's IDs, so that a late reply to one of its requests is not taken for ours.
_FIRST_OWN_ID = 2**30


class Switchboard:
    """Its methods run on the background loop. `dials` is an inbox for QEMU's relay, or a real Mac's TCP listener."""

    def __init__(self, dials: socket.socket, record: Record) -> None:
        self.sent: deque[Message] = deque(maxlen=_SENT_KEPT)
        """The messages sent to the guest. The guest's own are not kept, since they could fill any amount of memory."""
        self.hello: Hello | None = None
        """The hello of the NOW application's latest connection."""
        self.problem: str | None = None
        self.dials = 0
        self.cut_when: Callable[[str, Message], bool] | None = None
        self.admits: Callable[[Hello], bool] = lambda hello: True
        self._record = record
        self._lines: list[Line] = []
        self._tasks: set[asyncio.Task[None]] = set()
        self._attached: tuple[str, int] | None = None
        self._host: tuple[str, int] | None = None
        self._changed = asyncio.Event()
        self._socket = dials
        self._socket.setblocking(False)
        background.loop().call_soon_threadsafe(background.loop().add_reader, self._socket, self._take_dial)

    @property
    def application_line(self) -> Line | None:
        """The newest connection that is not the NOW Extension's."""
        return next((line for line in self._lines[::-1] if line.is_open and not line.hello.resident), None)

    async def wait_for_hello(self) -> Hello:
        while self.hello is None:
            await self._next_change()
        return self.hello

    async def wait_for_line(self) -> Line:
        while (line := self.application_line) is None:
            await self._next_change()
        return line

    async def attach(self, address: tuple[str, int]) -> bool:
        """Give this host the lines that are open now and every later dial. False if it is not listening."""
        self._attached = self._host = address
        return all(
            [await self._offer(line) for line in sorted(self._lines, key=lambda line: line.hello.resident)]
        )

    def detach(self) -> None:
        """Forget a host that has ended, since its port may pass to another machine's host."""
        self._attached = self._host = None

    async def take_over(self) -> "GuestLink":
        """Take the application's line for macrig's own use. No host gets a connection until `start_afresh`."""
        from macrig.now.wire.link import GuestLink  # 12 ms, which a guest without NOW is spared.

        self._host = self.cut_when = None
        line = await self.wait_for_line()
        ours, theirs = socket.socketpair()
        line.lend(await asyncio.open_connection(sock=theirs), introduce=False)
        return GuestLink(*await asyncio.open_connection(sock=ours), line.hello, first_id=_FIRST_OWN_ID)

    async def hang_up(self) -> None:
        for line in self._lines:
            line.close()

    async def close(self) -> None:
        if self._socket.fileno() != -1:
            asyncio.get_running_loop().remove_reader(self._socket)
            self._socket.close()
        await self._drop_all()

    async def start_afresh(self) -> None:
        """Forget a guest whose machine is off. The next one's dials go to the host that was attached."""
        while stale := accept(self._socket):
            stale[0].close()
        await self._drop_all()
        self.hello = self.problem = None
        self._host = self._attached

    async def _drop_all(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    async def _next_change(self) -> None:
        self._changed.clear()
        await self._changed.wait()

    def _take_dial(self) -> None:
        for connection in accept(self._socket):
            self._answer(connection)

    def _answer(self, connection: socket.socket) -> None:
        self.dials += 1
        if len(self._tasks) >= MAX_LINES:
            connection.close()
            return
        task = asyncio.create_task(self._serve(connection))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        task.add_done_callback(lambda _: connection.close())

    async def _serve(self, connection: socket.socket) -> None:
        if connection.family != socket.AF_UNIX:
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        line = Line(await asyncio.open_connection(sock=connection.dup()), self._tap)
        connection.close()
        try:
            hello = await line.read_hello()
            if not self.admits(hello):
                raise ProtocolError(f"Another machine, {hello.name!r}, dialled and was turned away.")
            # Listed first, so that a host that attaches during the offer is given this line too.
            self._lines.append(line)
            await self._offer(line)
            if not hello.resident:
                self.hello = hello
            self._changed.set()
            await line.serve()
        except ProtocolError as error:
            self.problem = str(error)
            self._record("wire-problem", problem=self.problem)
        finally:
            line.close()
            if line in self._lines:
                self._lines.remove(line)
                self._record("wire-closed", resident=line.hello.resident)

    async def _offer(self, line: Line) -> bool:
        address, host = self._host, await self._reach_host()
        if host and address == self._host and line.is_open:
            line.lend(host, introduce=True)
            return True
        if host:
            host[1].close()
        line.answer_hello()
        return host is not None

    async def _reach_host(self) -> Streams | None:
        if self._host is not None:
            with contextlib.suppress(OSError):
                return await asyncio.wait_for(asyncio.open_connection(*self._host), 5)
        return None

    def _tap(self, sender: str, message: Message) -> bool:
        if self.cut_when and self.cut_when(sender, message):
            self.cut_when = None
            self._record("wire-cut", sender=sender, message=message)
            return False
        if sender != "guest":
            self.sent.append(message)
        self._record("wire", sender=sender, message=message)
        return True
