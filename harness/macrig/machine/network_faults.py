"""Dropping or delaying the guest's Ethernet frames, all but those of macrig's own connection to NOW.

QEMU's own filters treat all frames alike. So during a mishap it hands each frame to macrig, which gives back those
that are to arrive. At other times the frames do not come here.
"""

import asyncio
import contextlib
import math
import socket
from collections import deque
from typing import Any

from macrig.machine.command import NETWORK
from macrig.machine.machine import Machine
from macrig.machine.mishaps import overlapping

DOWN = math.inf
"""The delay of a network that is down."""
_ARP, _IPV4, _TCP = b"\x08\x06", b"\x08\x00", 6
_HEADER = 14
_MOST_HELD = 4096
# Frames for the guest pass QEMU's filters from head to tail, and frames from it the other way.
_FIRST_POSITION = {"tx": "head", "rx": "tail"}

Address = tuple[str, int]


class NetworkFaults:
    """The network faults that are staged on one QEMU. `spared` is where the guest dials NOW's host."""

    def __init__(self, machine: Machine, spared: Address | None) -> None:
        self.machine = machine
        self._spared = spared
        self._delays: list[float] = []
        self._lanes: dict[str, _Lane] = {}

    def delaying(self, seconds: float) -> contextlib.AbstractContextManager[None]:
        return overlapping(self._delays, seconds, self._apply)

    def _apply(self, seconds: float | None) -> None:
        if self.machine.qemu.running:
            self.machine.qemu.wait(self._set_delay(seconds))

    async def _set_delay(self, seconds: float | None) -> None:
        for queue in _FIRST_POSITION:
            if queue not in self._lanes:
                self._lanes[queue] = await self._open_lane(queue)
            self._lanes[queue].set_delay(seconds or 0)
            # The filter that gives frames back stays on, so that none is lost on its way.
            status = {
                "path": f"/objects/take-{queue}",
                "property": "status",
                "value": "on" if seconds else "off",
            }
            await self.machine.qemu.execute("qom-set", status)

    async def _open_lane(self, queue: str) -> "_Lane":
        given = await self._add_filter(f"give-{queue}", "indev", {"queue": queue})
        first = {"queue": queue, "position": _FIRST_POSITION[queue], "status": "off"}
        # QEMU walks its filters in the order of the frame's direction, so `take` must be put before `give`.
        taken = await self._add_filter(f"take-{queue}", "outdev", first)
        return _Lane(
            await asyncio.open_connection(sock=taken), await asyncio.open_connection(sock=given), self._spared
        )

    async def _add_filter(self, name: str, end: str, options: dict[str, Any]) -> socket.socket:
        qemu, address = self.machine.qemu, self.machine.places.sockets / name
        address.unlink(missing_ok=True)
        with socket.create_server(str(address), family=socket.AF_UNIX) as listener:
            where = {"addr": {"type": "unix", "data": {"path": str(address)}}, "server": False}
            await qemu.execute("chardev-add", {"id": name, "backend": {"type": "socket", "data": where}})
            redirector = {"qom-type": "filter-redirector", "id": name, "netdev": NETWORK, end: name}
            await qemu.execute("object-add", redirector | options)
            return listener.accept()[0]


class _Lane:
    """Carries the frames of one direction, until QEMU exits. On both sockets a frame follows its length."""

    def __init__(
        self,
        taken: tuple[asyncio.StreamReader, asyncio.StreamWriter],
        given: tuple[asyncio.StreamReader, asyncio.StreamWriter],
        spared: Address | None,
    ) -> None:
        self._back, self._delay = given[1], 0.0
        self._held: deque[tuple[float, bytes]] = deque()
        self._timer: asyncio.TimerHandle | None = None
        self._task = asyncio.create_task(self._carry(*taken, spared))

    def set_delay(self, seconds: float) -> None:
        self._delay = seconds
        self._release()

    async def _carry(
        self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, spared: Address | None
    ) -> None:
        with contextlib.suppress(asyncio.IncompleteReadError, OSError):
            while True:
                frame = await reader.readexactly(int.from_bytes(await reader.readexactly(4)))
                if is_spared(frame, spared):
                    self._give_back(frame)
                elif len(self._held) < _MOST_HELD:
                    self._held.append((asyncio.get_running_loop().time(), frame))
                    self._release()
        self.set_delay(DOWN)
        writer.close()
        self._back.close()

    def _release(self) -> None:
        """Give back the frames that have waited long enough, and set a timer for the next."""
        loop = asyncio.get_running_loop()
        if self._timer:
            self._timer.cancel()
        if self._delay == DOWN:
            self._held.clear()
        while self._held and self._held[0][0] + self._delay <= loop.time():
            self._give_back(self._held.popleft()[1])
        if self._held:
            self._timer = loop.call_at(self._held[0][0] + self._delay, self._release)

    def _give_back(self, frame: bytes) -> None:
        if not self._back.is_closing():
            self._back.write(len(frame).to_bytes(4) + frame)


def is_spared(frame: bytes, spared: Address | None) -> bool:
    """Return whether a frame is ARP, without which no connection lasts, or is TCP to or from `spared`."""
    kind, packet = frame[_HEADER - 2 : _HEADER], frame[_HEADER:]
    if kind != _IPV4 or spared is None or len(packet) < 20 or packet[9] != _TCP:
        return kind == _ARP
    ports = packet[4 * (packet[0] & 15) :]
    ends = packet[12:16] + ports[:2], packet[16:20] + ports[2:4]
    return socket.inet_aton(spared[0]) + spared[1].to_bytes(2) in ends
