"""Telling a copied guest that its TCP connections are gone. It would otherwise find out only when it next sent."""

import re
import socket
import struct

from macrig.machine.command import NETWORK
from macrig.machine.machine import Machine

_IPV4, _TCP, _ACK = b"\x08\x00", 6, 0x10
Address = tuple[str, int]


async def probes_for(machine: Machine, server: Address) -> list[bytes]:
    """Return an Ethernet frame for each connection that the guest has to `server`.

    Each holds a segment that is out of sequence. TCP answers that with an acknowledgement, and a QEMU that does not
    know the connection then resets it.
    """
    card = re.findall(r"macaddr=([0-9a-f:]+)", await machine.qemu.human("info network"))[0]
    pattern = rf"TCP\[\w+\] +\S+ +([\d.]+) +(\d+) +{re.escape(server[0])} +{server[1]}\b"
    ends = re.findall(pattern, await machine.qemu.human("info usernet"))
    # Whatever the guest expects next, one of the two sequence numbers is outside its window.
    return [
        _frame(bytes.fromhex(card.replace(":", "")), server, (address, int(port)), sequence)
        for address, port in ends
        for sequence in (0, 2**31)
    ]


async def send_to_guest(machine: Machine, frames: list[bytes]) -> None:
    """Give these frames to the guest's Ethernet card. This can be done once for each QEMU."""
    qemu, address = machine.qemu, str(machine.places.sockets / "frames")
    with socket.create_server(address, family=socket.AF_UNIX) as listener:
        where = {"addr": {"type": "unix", "data": {"path": address}}, "server": False}
        await qemu.execute("chardev-add", {"id": "frames", "backend": {"type": "socket", "data": where}})
        with listener.accept()[0] as connection:
            redirector = {"qom-type": "filter-redirector", "id": "frames", "queue": "tx", "indev": "frames"}
            await qemu.execute("object-add", redirector | {"netdev": NETWORK})
            connection.sendall(b"".join(len(frame).to_bytes(4) + frame for frame in frames))


def _frame(card: bytes, server: Address, guest: Address, sequence: int) -> bytes:
    ends = socket.inet_aton(server[0]) + socket.inet_aton(guest[0])
    segment = struct.pack(">HHIIBBH4x", server[1], guest[1], sequence, 0, 5 << 4, _ACK, 8192)
    segment = segment[:16] + _checksum(ends + struct.pack(">HH", _TCP, len(segment)) + segment) + segment[18:]
    header = struct.pack(">BxH4xBB", 0x45, 20 + len(segment), 64, _TCP)
    packet = header + _checksum(header + ends) + ends + segment
    # QEMU's own Ethernet addresses are 52:55 and the IP address.
    return (card + b"\x52\x55" + ends[:4] + _IPV4 + packet).ljust(60, b"\0")


def _checksum(data: bytes) -> bytes:
    return (-int.from_bytes(data) % 0xFFFF).to_bytes(2)
