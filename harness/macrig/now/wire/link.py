"""What a host can ask of one connected guest.

Every request ends in its result, `Refused`, `NeverSent`, `OutcomeUnknown` or `ProtocolError`.
"""

import asyncio
import contextlib
import zlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Literal

from macrig.base.request_errors import OutcomeUnknown, Refused
from macrig.now.wire.connection import Connection, Exchange
from macrig.now.wire.errors import ProtocolError
from macrig.now.wire.frames import BULK, LAST, Frame
from macrig.now.wire.messages import (
    CHUNK,
    CommandResult,
    Message,
    decode_object,
    objects,
    optional,
    refusal,
    required,
)
from macrig.now.wire.scene import Psn, Scene

COMMAND_SECONDS = 20.0
WINDOW = 3 * CHUNK
# The guest may skip a progress report, so a full window is a pause and never a stop.
WINDOW_PAUSE_SECONDS = 1.0
SLOWEST_BYTES_PER_SECOND = 2048
MAX_PROCESS_PAGES = 16


@dataclass(frozen=True)
class ListedProcess:
    name: str
    kind: str
    code: str | None
    creator: str | None
    size_kb: int | None
    front: bool
    psn: Psn | None
    is_self: bool


@dataclass(frozen=True)
class PutResult:
    accept: Message
    done: Message
    progress_reports: int


class GuestLink(Connection):
    async def request(
        self,
        message: Message,
        *reply_types: str,
        timeout: float = COMMAND_SECONDS,
        before_send: Callable[[], None] | None = None,
    ) -> Message:
        """Send any message that has one reply, and return that reply as it came."""
        async with self.exchange(message, reply_types, timeout, before_send) as exchange:
            return await exchange.reply()

    async def command(
        self,
        name: str,
        args: Mapping[str, Any] | None = None,
        *,
        timeout: float = COMMAND_SECONDS,
        before_send: Callable[[], None] | None = None,
    ) -> CommandResult:
        """Run a command on the guest. After a timeout, `CommandResult.parse` reads the reply that
        `NoReply.late` gives."""
        message = {"type": "command.request", "name": name, "args": args or None}
        reply = await self.request(message, "command.result", timeout=timeout, before_send=before_send)
        return CommandResult.parse(reply)

    async def processes(self, *, timeout: float = COMMAND_SECONDS) -> list[ListedProcess]:
        found: list[ListedProcess] = []
        cursor = 1
        for _ in range(MAX_PROCESS_PAGES):
            page = await self.request(
                {"type": "process.list", "cursor": cursor}, "process.listing", timeout=timeout
            )
            found += map(_listed_process, objects(expect(page, "process.listing"), "processes"))
            if not page.get("more"):
                return found
            cursor = required(page, "cursor", int)
        raise ProtocolError(f"The guest's process list did not end after {MAX_PROCESS_PAGES} pages.")

    async def tell_process(
        self, verb: Literal["quit", "front"], psn: Psn, *, timeout: float = COMMAND_SECONDS
    ) -> Message:
        """Ask a process to quit or come to the front. The answer says only that the request was passed on."""
        message = {"type": f"process.{verb}", "psnHigh": psn.high, "psnLow": psn.low}
        return expect(await self.request(message, "process.result", timeout=timeout), "process.result")

    async def scene(self, *, timeout: float = COMMAND_SECONDS) -> Scene:
        """Read the guest's scene. The first request only arms the NOW Extension; see `Scene.incomplete`."""
        async with self.exchange(
            {"type": "scene.request"}, ("scene.begin", "scene.end"), timeout
        ) as exchange:
            begin = expect(await exchange.reply(), "scene.begin")
            return Scene.parse(decode_object(await _receive_bulk(exchange, begin, "scene.end")))

    async def get(self, path: str, *, project: str | None = None, timeout: float = COMMAND_SECONDS) -> bytes:
        """Fetch a file as MacBinary, from the share (`:` between names) or from a project (`/` between names)."""
        message = {"type": "file.get", "developmentProject": project, "container": "macbinary", "path": path}
        async with self.exchange(message, ("file.begin", "file.end", "file.refuse"), timeout) as exchange:
            begin = expect(await exchange.reply(), "file.begin")
            exchange.deadline += required(begin, "bytes", int) / SLOWEST_BYTES_PER_SECOND
            try:
                return await _receive_bulk(exchange, begin, "file.end")
            except (OutcomeUnknown, asyncio.CancelledError):
                self.send({"type": "file.cancel", "transfer": required(begin, "transfer", int)})
                raise

    async def put(
        self,
        folder: str,
        name: str,
        stream: bytes,
        *,
        container: str = "macbinary",
        options: Mapping[str, Any] | None = None,
        timeout: float = COMMAND_SECONDS,
    ) -> PutResult:
        """Send a file. It overwrites nothing and makes no parents, unless `options` to the offer say so."""
        described = {"container": container, "bytes": len(stream), "name": name}
        offer = {"type": "file.offer", "createParents": False, "overwrite": False, "path": folder}
        replies = ("file.accept", "file.refuse", "file.progress", "file.done")
        async with self.exchange({**offer, **described, **(options or {})}, replies, timeout) as exchange:
            exchange.deadline += len(stream) / SLOWEST_BYTES_PER_SECOND
            transfer = exchange.id % 0xFFFF + 1
            ids = {"id": exchange.id, "transfer": transfer}
            progress = _Progress(exchange)
            try:
                accept = expect(await exchange.reply(), "file.accept")
                self.send({"type": "file.begin", **ids, **described})
                for at in range(0, len(stream), CHUNK):
                    await progress.wait_for_room(at)
                    flags = LAST if at + CHUNK >= len(stream) else 0
                    self.write(Frame(BULK, flags, transfer, stream[at : at + CHUNK]).encode())
            except Refused:
                raise
            except BaseException:
                # A put never times out on the guest: left open, it would block every later transfer.
                self.send({"type": "file.end", **ids, "ok": False})
                raise
            crc = zlib.crc32(stream)
            self.send({"type": "file.end", **ids, "ok": True, "crc32": crc})
            done = await progress.wait_until_done()
        if done.get("received", len(stream)) != len(stream) or done.get("crc32", crc) != crc:
            raise ProtocolError(f"The guest's receipt for {name!r} does not match the bytes that were sent.")
        return PutResult(accept, done, progress.reports)


class _Progress:
    """The guest's reports during a put. They are cumulative, and do not fall on frame boundaries."""

    def __init__(self, exchange: Exchange) -> None:
        self.exchange = exchange
        self.received = 0
        self.reports = 0

    async def wait_for_room(self, sent: int) -> None:
        await asyncio.sleep(0)
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(WINDOW_PAUSE_SECONDS):
                while not self.exchange.replies.empty() or (self.reports and sent - self.received >= WINDOW):
                    self._note(await self.exchange.reply())

    async def wait_until_done(self) -> Message:
        while (reply := await self.exchange.reply())["type"] == "file.progress":
            self._note(reply)
        return expect(reply, "file.done")

    def _note(self, reply: Message) -> None:
        self.received = required(expect(reply, "file.progress"), "received", int)
        self.reports += 1


def expect(reply: Message, kind: str) -> Message:
    """Return `reply`. Raise Refused if it is a refusal, and ProtocolError if it is not of this type."""
    if reply["type"] in ("error", "file.refuse") or reply.get("ok") is False:
        raise refusal(reply)
    if reply["type"] != kind:
        raise ProtocolError(f"The guest sent {reply['type']} where {kind} belongs.")
    return reply


async def _receive_bulk(exchange: Exchange, begin: Message, end_type: str) -> bytes:
    end = expect(await exchange.reply(), end_type)
    data = bytes(exchange.bulk)
    if len(data) != begin.get("bytes") or end.get("crc32", zlib.crc32(data)) != zlib.crc32(data):
        raise ProtocolError(f"The answer to {exchange.what} is damaged: its length or checksum is wrong.")
    return data


def _listed_process(entry: Message) -> ListedProcess:
    high, low = optional(entry, "psnHigh", int), optional(entry, "psnLow", int)
    return ListedProcess(
        name=required(entry, "name", str),
        kind=optional(entry, "kind", str) or "unknown",
        code=optional(entry, "code", str),
        creator=optional(entry, "creator", str),
        size_kb=optional(entry, "sizeKB", int),
        front=bool(entry.get("front")),
        psn=None if high is None or low is None else Psn(high, low),
        is_self=bool(entry.get("isSelf")),
    )
