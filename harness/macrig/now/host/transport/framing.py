"""HTTP/1.1 with one request per connection, refusing whatever two parsers could read differently."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from http import HTTPStatus

import h11

MAX_HEAD = 16 * 1024
MAX_BODY = 65_536
LINGER_SECONDS = 1.0


@dataclass(frozen=True)
class Request:
    method: str
    target: str
    headers: dict[str, str]
    """By lower-case name."""
    body: bytes


@dataclass(frozen=True)
class Response:
    status: int
    headers: dict[str, str] = field(default_factory=dict)
    body: bytes = b""

    def encode(self) -> bytes:
        headers = self.headers | {"Content-Length": str(len(self.body)), "Connection": "close"}
        lines = [f"HTTP/1.1 {self.status} {HTTPStatus(self.status).phrase}", *map(": ".join, headers.items())]
        return "\r\n".join([*lines, "", ""]).encode("latin-1") + self.body


class Rejected(Exception):
    def __init__(self, status: int, headers: dict[str, str] | None = None) -> None:
        self.response = Response(status, headers or {})


async def serve_one(
    reader: asyncio.StreamReader,
    writer: asyncio.StreamWriter,
    answer: Callable[[Request], Awaitable[Response]],
    seconds: float,
) -> None:
    with contextlib.closing(writer), contextlib.suppress(OSError):
        try:
            response = await answer(await _read_request(reader, writer, seconds))
        except Rejected as rejection:
            response = rejection.response
        writer.write(response.encode())
        writer.write_eof()
        async with asyncio.timeout(seconds):
            await writer.drain()
        # Closing with unread input resets the connection, and the client could lose the response.
        async with asyncio.timeout(LINGER_SECONDS):
            while await reader.read(MAX_BODY):
                pass


async def _read_request(
    reader: asyncio.StreamReader, writer: asyncio.StreamWriter, seconds: float
) -> Request:
    try:
        async with asyncio.timeout(seconds):
            received = b""
            while b"\r\n\r\n" not in received[:MAX_HEAD]:
                if len(received) >= MAX_HEAD:
                    raise Rejected(413)
                received += await _more(reader)
            head, _, body = received.partition(b"\r\n\r\n")
            method, target, headers = _parse_head(head)
            length = int(headers.get("content-length", "0"))
            if length > MAX_BODY:
                raise Rejected(413)
            if headers.get("expect", "").lower() == "100-continue" and len(body) < length:
                writer.write(b"HTTP/1.1 100 Continue\r\n\r\n")
            while len(body) < length:
                body += await _more(reader)
    except TimeoutError:
        raise Rejected(400) from None
    if len(body) > length:
        raise Rejected(400)
    return Request(method, target, headers, body)


async def _more(reader: asyncio.StreamReader) -> bytes:
    if data := await reader.read(MAX_HEAD + MAX_BODY):
        return data
    raise Rejected(400)


def _parse_head(head: bytes) -> tuple[str, str, dict[str, str]]:
    parser = h11.Connection(h11.SERVER)
    parser.receive_data(head + b"\r\n\r\n")
    try:
        request = parser.next_event()
    except h11.RemoteProtocolError:
        raise Rejected(400) from None
    if not isinstance(request, h11.Request) or request.http_version != b"1.1":
        raise Rejected(400)
    headers = {name.decode(): value.decode("latin-1") for name, value in request.headers}
    # The parser merges repeated and folded lines, which shows as fewer headers than lines.
    repeated = not len(headers) == head.count(b"\r\n") == head.count(b"\n")
    odd_names = not all(name.replace("-", "").isalnum() for name in headers)
    unmeasured = "transfer-encoding" in headers or (
        request.method == b"POST" and "content-length" not in headers
    )
    if repeated or odd_names or unmeasured:
        raise Rejected(400)
    return request.method.decode(), request.target.decode("latin-1"), headers
