"""Why a guest has not dialled, told from the Ethernet frames of its boot."""

import struct
from collections.abc import Iterator
from ipaddress import IPv4Address

from macrig.base.categories import Category

_PCAP_HEADER, _ARP, _IP = 24, 0x0806, 0x0800
_TCP, _UDP, _SYN, _ACK = 6, 17, 0x02, 0x10
_DHCP_SERVER, _DHCP_OPTIONS, _DHCP_KIND, _DHCP_REQUEST = 67, 248, 53, 3
_LEASED, _NAME_SERVER = "10.0.2.15", "10.0.2.3"
_QEMU_PREFIX = b"\x52\x55"


def frames_in(pcap: bytes) -> Iterator[bytes]:
    """Yield the frames of a capture. QEMU writes it in this computer's byte order."""
    at = _PCAP_HEADER
    while at + 16 <= len(pcap):
        (length,) = struct.unpack_from("=I", pcap, at + 8)
        yield pcap[at + 16 : at + 16 + length]
        at += 16 + length


def why_no_dial(pcap: bytes, wanted: tuple[str, int], gateway: str) -> tuple[Category, str]:
    """Return the likely cause's category, and a sentence with the remedy. `gateway` is QEMU's own address."""
    sent = asked_for_lease = took_lease = False
    own_addresses: set[str] = set()
    sought: list[str] = []
    dialled: list[tuple[str, int]] = []
    for frame in frames_in(pcap):
        if len(frame) < 42 or frame[6:8] == _QEMU_PREFIX:
            continue
        sent = True
        kind = int.from_bytes(frame[12:14])
        if kind == _ARP:
            sender, target = _address(frame, 28), _address(frame, 38)
            own_addresses.add(sender)
            if frame[21] == 1 and sender not in (target, "0.0.0.0") and target not in (gateway, _NAME_SERVER):
                sought.append(target)
        elif kind == _IP:
            own_addresses.add(_address(frame, 26))
            segment = frame[14 + (frame[14] & 15) * 4 :].ljust(14, b"\0")
            port = int.from_bytes(segment[2:4])
            if frame[23] == _UDP and port == _DHCP_SERVER:
                asked_for_lease, took_lease = True, _dhcp_kind(segment) == _DHCP_REQUEST
            if frame[23] == _TCP and segment[13] & (_SYN | _ACK) == _SYN:
                dialled.append((_address(frame, 30), port))

    address, port = wanted
    local = [own for own in own_addresses if own.startswith("10.0.2.")] or [_LEASED] * took_lease
    if not sent:
        cause = "It sent nothing on Ethernet: it has not booted that far, or TCP/IP is not on Ethernet."
        return Category.NO_NETWORK, cause
    if not local and asked_for_lease:
        cause = "It asked for a DHCP lease and never used one. Try restrict = false under [network]."
        return Category.NO_LEASE, cause
    if not local:
        cause = "It never asked for a DHCP lease. In its TCP/IP control panel, choose Using DHCP Server."
        return Category.NO_LEASE, cause
    if wanted in dialled:
        return Category.NO_DIAL, "It dialled that address and port, and then sent no hello."
    if ports := [other for host, other in dialled if host == address]:
        cause = f"It dials port {ports[-1]}, not {port}. Set port = {ports[-1]} under [wire]."
        return Category.WRONG_PORT, cause
    if others := [host for host, _ in dialled] or [host for host in sought if host != address]:
        remedy = f"Enter {address} in New Old World, or change address under [wire]."
        return Category.WRONG_ADDRESS, f"It tries to reach {others[-1]}, not {address}. {remedy}"
    return (
        Category.NO_DIAL,
        f"Its network is up ({local[0]}), and it dials nothing. Is New Old World in Startup Items? "
        "For a guest without NOW, set wire = false in its profile.",
    )


def _dhcp_kind(datagram: bytes) -> int | None:
    options = datagram[_DHCP_OPTIONS:]
    while len(options) > 2 and options[0] != _DHCP_KIND:
        options = options[2 + options[1] :] if options[0] else options[1:]
    return options[2] if len(options) > 2 else None


def _address(frame: bytes, at: int) -> str:
    return str(IPv4Address(frame[at : at + 4]))
