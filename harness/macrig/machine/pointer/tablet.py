"""A USB tablet, which puts the pointer at an exact place, in a guest that has a driver for it."""

import re
import struct

from macrig.machine.machine import Machine

RANGE = 0x8000
_USB_CONTROLLER = 0x0C03
# OHCI: the register that points at the 32 lists of endpoints which are polled, and the bits of an endpoint.
_HCCA, _LISTS = 0x18, struct.Struct("<32I")
_ENDPOINT, _ADDRESS, _SKIP = struct.Struct("<4I"), 0x7F, 0x4000


def find_tablet(machine: Machine) -> int | None:
    """Return the tablet's index among QEMU's mice, or None if the machine has no tablet."""
    mice = machine.qemu.wait(machine.qemu.execute("query-mice"))
    return next((mouse["index"] for mouse in mice if mouse["absolute"]), None)


def is_polled(machine: Machine) -> bool:
    """Whether the guest reads the tablet. QEMU does not say, so this looks in the guest's USB schedule."""
    qemu, read = machine.qemu, machine.memory.read_device
    listed = re.search(r"Device \d+\.([1-9]\d*),.*Tablet", qemu.wait(qemu.human("info usb")))
    if listed is None:
        return False
    devices = [device for bus in qemu.wait(qemu.execute("query-pci")) for device in bus["devices"]]
    waiting: set[int] = set()
    for device in devices:
        if device["class_info"]["class"] == _USB_CONTROLLER and (base := device["regions"][0]["address"]) > 0:
            hcca = int.from_bytes(read(base + _HCCA, 4), "little")
            waiting |= set(_LISTS.unpack(read(hcca, _LISTS.size)))
    seen = {0}
    while (waiting := waiting - seen) and len(seen) < 256:
        seen.add(address := waiting.pop())
        flags, _, _, following = _ENDPOINT.unpack(read(address & ~0xF, _ENDPOINT.size))
        if flags & (_ADDRESS | _SKIP) == int(listed[1]):
            return True
        waiting.add(following)
    return False
