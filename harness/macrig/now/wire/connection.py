"""One socket to a guest: the handshake, keepalive, and replies matched to their requests."""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator, Callable
from typing import Literal, Self

from macrig.base.request_errors import NeverSent, OutcomeUnknown
from macrig.now.wire.errors import NoReply, ProtocolError
from macrig.now.wire.frames import BULK, CONTROL, HEADER, MAX_PAYLOAD, Frame, FrameDecoder
from macrig.now.wire.messages import CONTRACT, Hello, Message, decode_message, encode_message, host_hello

HELLO_SECONDS = 8.0
MAX_ID = 2**31 - 1
MAX_TRANSFER = 64 * 1024 * 1024

Direction = Literal["to-guest", "from-guest"]
Observer = Callable[[Direction, Message], None]
"""A function that is called with every control message."""


def _unobserved(direction: Direction, message: Message) -> None:
    pass


def control_frame(message: Message) -> bytes:
    return Frame(CONTROL, 0, 0, encode_message(message)).encode()


class Exchange:
    """One request and what has come back for it."""

    def __init__(self, request_id: int, what: str, reply_types: tuple[str, ...], deadline: float) -> None:
        self.id = request_id
        self.what = what
        self.reply_types = (*reply_types, "error")
        self.deadline = deadline
        self.started = time.monotonic()
        self.transfer: int | None = None
        self.bulk = bytearray()
        self.replies: asyncio.Queue[Message | str] = asyncio.Queue()
        """The replies so far. A string in place of a reply is the reason why the connection ended."""
        self.late: asyncio.Future[Message | None] = asyncio.get_running_loop().create_future()

    async def reply(self) -> Message:
        try:
            async with asyncio.timeout(self.deadline - time.monotonic()):
                reply = await self.replies.get()
        except TimeoutError:
            if self.replies.empty():
                problem = f"The guest did not answer {self.what} in {time.monotonic() - self.started:.1f} s."
                raise NoReply(problem, timed_out=True, late=self.late) from None
            reply = self.replies.get_nowait()
        if isinstance(reply, str):
            problem = f"The connection ended before the guest answered {self.what}: {reply}."
            raise NoReply(problem, timed_out=False, late=self.late)
        return reply

    def finish(self, reply: Message | None) -> None:
        if not self.late.done():
            self.late.set_result(reply)


class Connection:
    """Reads from the guest for as long as it is open. Anything that was not asked for is ignored.

    Construct it directly for a socket whose handshake is over and that is at a frame boundary.
    """

    def __init__(
        self,
        reader: asyncio.StreamReader,
        writer: asyncio.StreamWriter,
        hello: Hello,
        *,
        first_id: int = 1,
        observe: Observer = _unobserved,
    ) -> None:
        self.hello = hello
        self.agent_access = hello.agent or "full"
        self.last_traffic = time.monotonic()
        self.pings_answered = 0
        self.frames_received = 0
        self.close_reason: str | None = None
        self._writer = writer
        self._observe = observe
        self._next_id = first_id
        # The guest drops the link when its small reply queue overflows, so requests take turns.
        self._turn = asyncio.Lock()
        self._current: Exchange | None = None
        self._overdue: dict[int, Exchange] = {}
        self._closed = asyncio.Event()
        self._reading = asyncio.create_task(self._read(reader))

    @classmethod
    async def accept(
        cls, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, *, observe: Observer = _unobserved
    ) -> Self:
        """Exchange hellos with a guest that has just dialled, or hang up and raise `ProtocolError`."""
        farewell: Message = {"type": "bye", "code": "protocol-error"}
        try:
            first = await _first_message(reader)
            observe("from-guest", first)
            hello = Hello.parse(first)
            if problem := _unacceptable(hello):
                farewell = {"type": "refuse", "contract": CONTRACT, "reason": problem}
                raise ProtocolError(f"The guest was refused: {problem}.")
        except ProtocolError:
            observe("to-guest", farewell)
            writer.write(control_frame(farewell))
            writer.close()
            raise
        connection = cls(reader, writer, hello, observe=observe)
        connection.send(host_hello())
        return connection

    def close(self, reason: str = "the host closed it", *, bye: str | None = None) -> None:
        """Close the connection, first sending a `bye` message with this code if one is given."""
        if self.close_reason is not None:
            return
        if bye:
            self.send({"type": "bye", "code": bye})
        self.close_reason = reason
        self._writer.close()
        self._reading.cancel()
        if self._current:
            self._current.replies.put_nowait(reason)
        for exchange in self._overdue.values():
            exchange.finish(None)
        self._overdue.clear()
        self._closed.set()

    async def wait_closed(self) -> None:
        await self._closed.wait()

    def write(self, frame: bytes) -> None:
        if not self._writer.is_closing():
            self._writer.write(frame)

    def send(self, message: Message) -> None:
        if not self._writer.is_closing():
            self._writer.write(control_frame(message))
            self._observe("to-guest", message)

    @contextlib.asynccontextmanager
    async def exchange(
        self,
        request: Message,
        reply_types: tuple[str, ...],
        timeout: float,
        before_send: Callable[[], None] | None = None,
    ) -> AsyncIterator[Exchange]:
        """Wait for the turn, send `request` with a new ID, and keep the turn until the block ends.

        `before_send` runs when nothing else can stop the request, and can stop it by raising.
        """
        what = str(request["name"] if request["type"] == "command.request" else request["type"])
        try:
            async with asyncio.timeout(timeout):
                await self._turn.acquire()
        except TimeoutError:
            raise NeverSent(f"{what} was not sent: the guest was busy for {timeout:g} s.") from None
        exchange = Exchange(self._next_id, what, reply_types, time.monotonic() + timeout)
        self._next_id = self._next_id % MAX_ID + 1
        try:
            if self.close_reason is not None:
                raise NeverSent(f"{what} was not sent: the connection has ended, as {self.close_reason}.")
            request = {**request, "id": exchange.id}
            encode_message(request)  # An unsendable message is refused before anything records it as sent.
            if before_send:
                before_send()
            self._current = exchange
            self.send(request)
            yield exchange
        except OutcomeUnknown:
            # Only a reply that is complete in one message is worth having late.
            if self.close_reason is None and len(reply_types) == 1:
                self._overdue[exchange.id] = exchange
            else:
                exchange.finish(None)
            raise
        finally:
            self._current = None
            self._turn.release()

    async def _read(self, reader: asyncio.StreamReader) -> None:
        decoder = FrameDecoder()
        try:
            while data := await reader.read(65_536):
                self.last_traffic = time.monotonic()
                for frame in decoder.feed(data):
                    self._receive(frame)
        except ProtocolError as error:
            self.close(f"the guest broke the protocol ({error})", bye="protocol-error")
        except OSError as error:
            self.close(f"the socket failed ({error.strerror})")
        finally:
            self.close("the guest hung up")

    def _receive(self, frame: Frame) -> None:
        self.frames_received += 1
        if frame.channel == CONTROL:
            self._route(decode_message(frame.payload))
        elif frame.channel == BULK and self._current and self._current.transfer == frame.transfer:
            self._current.bulk += frame.payload
            if len(self._current.bulk) > MAX_TRANSFER:
                raise ProtocolError(f"A transfer passed the limit of {MAX_TRANSFER} bytes.")

    def _route(self, message: Message) -> None:
        self._observe("from-guest", message)
        kind, current = message["type"], self._current
        number = message["id"] if type(message.get("id")) is int else 0
        if kind == "ping":
            self.send({"type": "pong", "id": number})
            self.pings_answered += 1
        elif kind in ("bye", "refuse"):
            self.close(f"the guest said {kind} ({message.get('code') or message.get('reason')!r})")
        elif kind == "agent.access":
            self.agent_access = str(message.get("agent") or self.agent_access)
        elif current and number == current.id and kind in current.reply_types:
            if kind.endswith(".begin"):
                current.transfer = message.get("transfer")
            current.replies.put_nowait(message)
        elif number in self._overdue and kind in self._overdue[number].reply_types:
            self._overdue.pop(number).finish(message)


async def _first_message(reader: asyncio.StreamReader) -> Message:
    try:
        async with asyncio.timeout(HELLO_SECONDS):
            channel, _, _, length = HEADER.unpack(await reader.readexactly(HEADER.size))
            if channel != CONTROL or length > MAX_PAYLOAD:
                raise ProtocolError("The first bytes are not a NOW control frame.")
            return decode_message(await reader.readexactly(length))
    except (asyncio.IncompleteReadError, OSError):
        raise ProtocolError(f"The caller hung up, or sent no hello in {HELLO_SECONDS:g} s.") from None


def _unacceptable(hello: Hello) -> str | None:
    if hello.contract != CONTRACT:
        return f"it speaks contract revision {hello.contract} and this host speaks {CONTRACT}"
    if hello.role not in (None, "session", "resident"):
        return "its role is unknown"
    return None
