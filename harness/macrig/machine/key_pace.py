"""Sending keys as fast as the guest reads them. QEMU queues 16 key events, and silently drops the rest."""

import asyncio
import contextlib
import json
import time
from collections.abc import AsyncIterator
from typing import BinaryIO

from macrig.machine.machine import Machine
from macrig.machine.processor import read_registers

BLIND_SECONDS = 0.03
"""How long to wait after each key event when macrig cannot see the guest read it."""
_UNREAD = 6
_LOOK_SECONDS = 0.004
_TRACE = "usb_packet_state_change"
_OWN_LOGGING = {"-D", "-d", "-trace", "--trace"}


class KeyPace:
    """QEMU's trace of USB packets shows each report that the guest takes from the keyboard."""

    def __init__(self, trace: BinaryIO | None, least_seconds: float) -> None:
        self._trace = trace
        self._least_seconds = least_seconds
        self._unread = 0

    async def sent(self) -> None:
        """Count a key event that was just sent, and wait until the queue has room for the next."""
        self._unread += 1
        blind_until = time.monotonic() + BLIND_SECONDS
        await asyncio.sleep(self._least_seconds)
        await self._until_unread(_UNREAD, blind_until)

    async def drain(self) -> None:
        await self._until_unread(0, time.monotonic() + BLIND_SECONDS * min(self._unread, _UNREAD))

    async def _until_unread(self, most: int, blind_until: float) -> None:
        while self._count_unread() > most and time.monotonic() < blind_until:
            await asyncio.sleep(_LOOK_SECONDS)

    def _count_unread(self) -> int:
        lines = self._trace.readlines() if self._trace else ()
        taken = sum(b" port 1, ep 1," in line and line.endswith(b"complete\n") for line in lines)
        self._unread = max(0, self._unread - taken)
        return self._unread


@contextlib.asynccontextmanager
async def pacing(machine: Machine) -> AsyncIterator[KeyPace]:
    qemu, hardware, log = machine.qemu, machine.hardware, machine.places.sockets / "usb.log"
    can_trace = hardware.key_seconds < BLIND_SECONDS and not _OWN_LOGGING & set(hardware.arguments)
    # OpenBIOS takes reports at once, and then drops the keys that it has no room for.
    if not can_trace or (await read_registers(qemu)).is_in_firmware:
        yield KeyPace(None, max(hardware.key_seconds, BLIND_SECONDS))
        return
    log.write_bytes(b"")
    await qemu.human(f"logfile {json.dumps(str(log), ensure_ascii=False)}")
    await qemu.human(f"trace-event {_TRACE} on")
    with log.open("rb") as trace:
        yield (pace := KeyPace(trace, hardware.key_seconds))
        await pace.drain()
    await qemu.human(f"trace-event {_TRACE} off")
