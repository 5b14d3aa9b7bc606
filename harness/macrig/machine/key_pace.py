"""Sending keys as fast as the guest takes them. Two queues on the way silently drop what they have no room for."""

import asyncio
import contextlib
import json
import time
from collections import deque
from collections.abc import Sequence
from typing import cast

from macrig.base import background
from macrig.base.errors import GuestTimeout, MacrigError
from macrig.base.waiting import Deadline
from macrig.machine import low_memory
from macrig.machine.find_low_memory import find_low_memory
from macrig.machine.machine import Machine
from macrig.machine.processor import read_registers

Change = tuple[str, bool]
"""QEMU's name for a key, and whether the key goes down."""

BLIND_SECONDS = 0.03
"""How long to wait after each key event when macrig cannot see the guest read it."""
# QEMU queues 16 scan codes, and sends the guest one report for each. These keys have more than one code.
_TWO_CODES = "meta_l kp_enter kp_divide insert delete home end pgup pgdn left right up down"
_SCAN_CODES = dict.fromkeys(_TWO_CODES.split(), 2) | {"pause": 3}
_MOST_UNREAD = 10
_STALL_SECONDS = 1
_LOOK_SECONDS = 0.002
_TRACE = "usb_packet_state_change"
_TRACE_IDLE_SECONDS = 0.5
_TRACE_BYTES = 1 << 20
_OWN_LOGGING = {"-D", "-d", "-trace", "--trace"}
# Mac OS queues 20 events, and a program may ask for two of them for each key.
BURST = 8
_NEGLECT_SECONDS = 5


def pace_of(machine: Machine) -> "KeyPace":
    if machine.inputs.key_pace is None:
        machine.inputs.key_pace = KeyPace(machine)
    return cast(KeyPace, machine.inputs.key_pace)


class KeyPace:
    def __init__(self, machine: Machine) -> None:
        self._machine = machine
        self._usb = _UsbQueue(machine)
        self._burst = 0
        """How many keys may be waiting in Mac OS's event queue."""
        self._tail_before = 0
        """The last event that was in that queue before those keys. The program may never ask for it."""
        self._is_neglected = False

    def send(self, changes: Sequence[Change]) -> None:
        """Send key events that Mac OS does not queue, and return once the guest has them."""
        self._machine.qemu.wait(self._usb.send(changes))

    def strike(self, strokes: Sequence[Sequence[Change]]) -> None:
        """Send the events of each keystroke. Where low memory shows it, wait for a busy program to catch up."""
        page, sent = find_low_memory(self._machine), 0
        while sent < len(strokes):
            if page is not None:
                self._make_room(page, sent, len(strokes))
            burst = strokes[sent:] if page is None else strokes[sent : sent + BURST - self._burst]
            self.send([change for stroke in burst for change in stroke])
            sent += len(burst)
            self._burst += 0 if page is None else len(burst)

    def _make_room(self, page: int, sent: int, total: int) -> None:
        # A game may read only KeyMap and leave its events, so single keys go on after a while. Text does not.
        is_text, is_full = sent >= BURST, self._burst >= BURST
        patience = _NEGLECT_SECONDS if is_full and not self._is_neglected else 0
        deadline = self._machine.deadline(None) if is_text else Deadline(patience)
        for _ in deadline.tries(self._machine.qemu.pause, _LOOK_SECONDS):
            tail = low_memory.last_event(self._machine, page)
            if tail in (0, self._tail_before) or not self._burst:
                self._burst, self._tail_before, self._is_neglected = 0, tail, False
                return
        if is_text:
            raise GuestTimeout(
                f"the program in front had not taken its keys after {deadline}. macrig stopped typing after "
                f"{sent} of {total} keys, since Mac OS would have dropped some. The program may be busy or hung."
            )
        if is_full:
            self._burst, self._tail_before, self._is_neglected = 0, 0, True


class _UsbQueue:
    """QEMU's queue of scan codes. Its trace of USB packets shows each report that the guest takes from it."""

    def __init__(self, machine: Machine) -> None:
        self._machine = machine
        self._log = machine.places.sockets / f"usb-{machine.qemu.pid}.log"
        self._one_at_a_time = asyncio.Lock()
        self._is_tracing = False
        self._idle: asyncio.TimerHandle | None = None
        self._read_to = 0
        self._unread = 0
        self._is_answering = False

    async def send(self, changes: Sequence[Change]) -> None:
        least = self._machine.hardware.key_seconds
        async with self._one_at_a_time:
            if not await self._start_tracing():
                for change in changes:
                    await self._send([change])
                    await asyncio.sleep(max(least, BLIND_SECONDS))
                return
            try:
                await self._send_traced(deque(changes), least)
            finally:
                # Keys come in runs, and switching the trace costs more than sending one.
                self._idle = background.loop().call_later(
                    _TRACE_IDLE_SECONDS, lambda: background.start(self._stop_when_idle())
                )

    async def _send_traced(self, waiting: deque[Change], least_seconds: float) -> None:
        while waiting:
            await self._until_unread(_MOST_UNREAD - _codes(waiting[0]))
            batch: list[Change] = []
            while waiting and self._unread + _codes(waiting[0]) <= _MOST_UNREAD:
                self._unread += _codes(waiting[0])
                batch.append(waiting.popleft())
                if least_seconds:
                    break
            await self._send(batch)
            await asyncio.sleep(least_seconds)
        await self._until_unread(0)

    async def _send(self, changes: Sequence[Change]) -> None:
        events = [
            {"type": "key", "data": {"down": down, "key": {"type": "qcode", "data": key}}}
            for key, down in changes
        ]
        await self._machine.qemu.execute("input-send-event", {"events": events})

    async def _until_unread(self, most: int) -> None:
        """Wait for the guest to take reports. One that takes none is given `BLIND_SECONDS` for each."""
        seconds = BLIND_SECONDS * (self._unread - most) + _STALL_SECONDS * self._is_answering
        give_up_at = time.monotonic() + seconds
        while self._unread > most:
            is_last = time.monotonic() > give_up_at
            if taken := self._count_taken():
                self._unread, self._is_answering = max(0, self._unread - taken), True
            elif is_last:
                self._unread, self._is_answering = most, False
            else:
                await asyncio.sleep(_LOOK_SECONDS)

    def _count_taken(self) -> int:
        with self._log.open("rb") as trace:
            trace.seek(self._read_to)
            lines = [line for line in trace if line.endswith(b"\n")]
        self._read_to += sum(map(len, lines))
        return sum(b" port 1, ep 1," in line and line.endswith(b"complete\n") for line in lines)

    async def _start_tracing(self) -> bool:
        """Return whether the guest's reports can be counted."""
        machine, qemu = self._machine, self._machine.qemu
        if self._idle:
            self._idle.cancel()
        if machine.hardware.key_seconds >= BLIND_SECONDS or _OWN_LOGGING & set(machine.hardware.arguments):
            return False
        # OpenBIOS takes reports at once, and then drops the keys that it has no room for.
        is_past_firmware = self._is_tracing or machine.inputs.low_memory is not None
        if not is_past_firmware and (await read_registers(qemu)).is_in_firmware:
            return False
        if not self._is_tracing or self._read_to > _TRACE_BYTES:
            self._log.unlink(missing_ok=True)
            self._log.touch()
            await qemu.human(f"logfile {json.dumps(str(self._log), ensure_ascii=False)}")
            await qemu.human(f"trace-event {_TRACE} on")
            self._is_tracing = True
        self._read_to, self._unread = self._log.stat().st_size, 0
        return True

    async def _stop_when_idle(self) -> None:
        async with self._one_at_a_time:
            self._is_tracing = False
            if self._machine.qemu.running:
                with contextlib.suppress(MacrigError):
                    await self._machine.qemu.human(f"trace-event {_TRACE} off")


def _codes(change: Change) -> int:
    return _SCAN_CODES.get(change[0], 1)
