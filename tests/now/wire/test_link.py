"""One connection, with the guest's side played frame by frame."""

import asyncio
import functools
import json
import socket
import zlib

import pytest
from macrig.base.request_errors import NeverSent, OutcomeUnknown, Refused
from macrig.now.wire import link as link_module
from macrig.now.wire.errors import ProtocolError
from macrig.now.wire.frames import HEADER
from macrig.now.wire.link import GuestLink
from support.fake_guest import HELLO, frame


class Peer:
    def __init__(self, reader, writer):
        self.reader, self.writer = reader, writer

    def say(self, kind, **fields):
        self.writer.write(frame({"type": kind, **fields}))

    async def hear(self):
        channel, _, _, length = HEADER.unpack(await self.reader.readexactly(HEADER.size))
        payload = await self.reader.readexactly(length)
        return payload if channel else json.loads(payload)

    async def next_is_a_pong(self):
        """Shows that the host has read everything so far, and had nothing else to send."""
        self.say("ping", id=1)
        assert await self.hear() == {"type": "pong", "id": 1}


def played(scene):
    async def run():
        ours, theirs = [await asyncio.open_connection(sock=end) for end in socket.socketpair()]
        guest = Peer(*theirs)
        guest.writer.write(frame(HELLO, flags=1))
        async with asyncio.timeout(30):
            link = await GuestLink.accept(*ours)
            assert (await guest.hear())["side"] == "host"
            await scene(link, guest)
        link.close()
        guest.writer.close()

    test = functools.wraps(scene)(lambda: asyncio.run(run()))
    del test.__wrapped__  # Or pytest would take `link` and `guest` for fixtures.
    return test


@played
async def test_requests_take_turns_and_replies_match_on_type_and_id(link, guest):
    first, second = (asyncio.create_task(link.command(name)) for name in ("one", "two"))
    number = (await guest.hear())["id"]
    guest.say("mirror.invalidate", id=number)
    guest.say("command.result", id=number + 7, ok=False)
    await guest.next_is_a_pong()
    guest.say("command.result", id=number, ok=True, output={"one": [["A", "1"], ["A", "2"]]})
    assert (await first).rows == (("A", "1"), ("A", "2"))
    guest.say("error", id=(await guest.hear())["id"], code="not-implemented", message="No.")
    with pytest.raises(Refused, match="not-implemented"):
        await second


@played
async def test_unknown_and_never_sent_are_told_apart(link, guest):
    sent, queued = (asyncio.create_task(link.command(name)) for name in ("one", "two"))
    await guest.hear()
    guest.say("bye", code="normal")
    with pytest.raises(OutcomeUnknown, match="bye"):
        await sent
    with pytest.raises(NeverSent):
        await queued


@played
async def test_a_reply_after_the_timeout_is_still_delivered(link, guest):
    with pytest.raises(OutcomeUnknown) as raised:
        await link.command("slow", timeout=0.05)
    guest.say("command.result", id=(await guest.hear())["id"], ok=True)
    await guest.next_is_a_pong()
    assert raised.value.late.result()["ok"]


@played
async def test_an_oversized_frame_ends_the_connection(link, guest):
    guest.writer.write(HEADER.pack(0, 0, 0, 32_769))
    assert await guest.hear() == {"type": "bye", "code": "protocol-error"}
    await link.wait_closed()


async def accept_put(link, guest, stream, **first_report):
    put = asyncio.create_task(link.put("", "File", stream))
    number = (await guest.hear())["id"]
    guest.say("file.accept", id=number)
    if first_report:
        guest.say("file.progress", id=number, **first_report)
    assert (await guest.hear())["type"] == "file.begin"
    return put, number


def test_a_put_pauses_at_a_full_window_and_needs_no_aligned_report(monkeypatch):
    monkeypatch.setattr(link_module, "WINDOW_PAUSE_SECONDS", 60)

    @played
    async def scene(link, guest):
        stream = bytes(range(256)) * 160
        put, number = await accept_put(link, guest, stream, received=100)
        chunks = [await guest.hear() for _ in range(4)]
        await guest.next_is_a_pong()
        guest.say("file.progress", id=number, received=8300)
        assert b"".join([*chunks, await guest.hear()]) == stream
        assert (await guest.hear())["crc32"] == zlib.crc32(stream)
        guest.say("file.done", id=number, ok=True, received=len(stream), crc32=zlib.crc32(stream))
        assert (await put).progress_reports == 2

    scene()


@played
async def test_a_receipt_for_other_bytes_fails_the_put(link, guest):
    put, number = await accept_put(link, guest, b"abc")
    assert (await guest.hear(), (await guest.hear())["ok"]) == (b"abc", True)
    guest.say("file.done", id=number, ok=True, received=3, crc32=1)
    with pytest.raises(ProtocolError, match="does not match"):
        await put


@played
async def test_an_abandoned_put_is_ended_so_that_the_guest_is_not_left_busy(link, guest):
    with pytest.raises(OutcomeUnknown):
        await link.put("", "File", b"abc", timeout=0.05)
    await guest.hear()
    guest.say("ping", id=1)
    end = await guest.hear()
    assert (end["type"], end.get("ok")) == ("file.end", False)


@played
async def test_a_get_checks_its_length_and_checksum(link, guest):
    async def get(size, crc):
        getting = asyncio.create_task(link.get("File"))
        number = (await guest.hear())["id"]
        guest.say("file.begin", id=number, transfer=3, bytes=size)
        for payload, transfer in [(b"ab", 3), (b"stray", 2), (b"c", 3)]:
            guest.writer.write(frame(payload, channel=1, transfer=transfer) + frame({"type": "update"}))
        guest.say("file.end", id=number, transfer=3, ok=True, crc32=crc)
        return await getting

    assert await get(3, zlib.crc32(b"abc")) == b"abc"
    for size, crc in [(4, zlib.crc32(b"abc")), (3, 1)]:
        with pytest.raises(ProtocolError, match="damaged"):
            await get(size, crc)
