"""One connection from the guest, passed to a host frame by frame so that it can change hands."""

import asyncio
import contextlib
import socket
from collections.abc import AsyncIterator, Callable

from macrig.now.wire.connection import control_frame
from macrig.now.wire.errors import ProtocolError
from macrig.now.wire.frames import CONTROL, Frame, FrameDecoder
from macrig.now.wire.messages import Hello, Message, decode_message, host_hello

Streams = tuple[asyncio.StreamReader, asyncio.StreamWriter]
# Sees each control message with its sender, and returns False to cut the line instead of passing it on.
Tap = Callable[[str, Message], bool]


async def frames_from(reader: asyncio.StreamReader) -> AsyncIterator[Frame]:
    decoder = FrameDecoder()
    with contextlib.suppress(OSError):
        while data := await reader.read(65_536):
            for frame in decoder.feed(data):
                yield frame


class Line:
    """One guest connection. While it has no host, it answers the guest's hello and pings by itself."""

    def __init__(self, guest: Streams, tap: Tap) -> None:
        self._frames = frames_from(guest[0])
        self._guest = guest[1]
        self._tap = tap
        self._host: asyncio.StreamWriter | None = None
        self._host_task: asyncio.Task[None] | None = None
        self._answered = False
        self._putting = False

    @property
    def is_open(self) -> bool:
        return not self._guest.is_closing()

    async def read_hello(self) -> Hello:
        frame = await anext(self._frames, None)
        if frame is None or frame.channel != CONTROL:
            raise ProtocolError("The guest dialled and sent no hello.")
        message = decode_message(frame.payload)
        self._tap("guest", message)
        self.hello, self._hello_frame = Hello.parse(message), frame
        return self.hello

    def answer_hello(self) -> None:
        if not self._answered:
            self._answered = True
            self._say(host_hello())

    async def serve(self) -> None:
        """Pass the guest's frames to the host until the guest hangs up."""
        async for frame in self._frames:
            self._acknowledge()
            message = decode_message(frame.payload) if frame.channel == CONTROL else None
            if message:
                if not self._tap("guest", message):
                    return
                self._putting &= message["type"] not in ("file.done", "file.refuse")
            if self._host:
                await _send(self._host, frame)
            elif message and message["type"] == "ping" and type(message.get("id")) is int:
                self._say({"type": "pong", "id": message["id"]})

    def _acknowledge(self) -> None:
        """Acknowledge at once. QEMU holds back the rest of a reply until then, and Linux would wait 40 ms."""
        if hasattr(socket, "TCP_QUICKACK"):
            with contextlib.suppress(OSError):
                self._guest.get_extra_info("socket").setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)

    def lend(self, host: Streams, *, introduce: bool) -> None:
        """Give the line to `host`, in place of any other. `introduce` repeats the guest's hello to it."""
        self._drop_host()
        if self._putting:
            self._putting = False
            self._say({"type": "file.cancel", "transfer": 0})  # An open put would block every scene.
        self._host = host[1]
        if introduce:
            self._host.write(self._hello_frame.encode())
        self._host_task = asyncio.create_task(self._serve_host(host[0]))

    async def _serve_host(self, reader: asyncio.StreamReader) -> None:
        with contextlib.suppress(ProtocolError):
            async for frame in frames_from(reader):
                if frame.channel == CONTROL:
                    message = decode_message(frame.payload)
                    if message["type"] == "hello":
                        if self._answered:
                            continue
                        self._answered = True
                    if not self._tap("host", message):
                        break
                    self._putting |= message["type"] == "file.offer"
                await _send(self._guest, frame)
        self.close()

    def _say(self, message: Message) -> None:
        self._tap("harness", message)
        if self.is_open:
            self._guest.write(control_frame(message))

    def _drop_host(self) -> None:
        if self._host and self._host_task:
            self._host_task.cancel()
            self._host.close()
        self._host = self._host_task = None

    def close(self) -> None:
        self._guest.close()
        self._drop_host()


async def _send(writer: asyncio.StreamWriter, frame: Frame) -> None:
    if not writer.is_closing():
        writer.write(frame.encode())
        with contextlib.suppress(OSError):
            await writer.drain()
