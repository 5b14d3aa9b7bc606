"""The registers of mac99's two IDE channels, as QEMU's monitor reads them."""

from macrig.machine.qemu import Qemu

STATUS, INTERRUPTS = 0x70, 0x300
_QUIET_STATUS = 0x160
"""The same bits as `STATUS`, but reading them withdraws no interrupt."""
_BUSY, _TRANSFERRING = 0x80, 0x08
_MAC_IO = {"vendor": 0x106B, "device": 0x22}
_FIRST_CHANNEL, _CHANNEL_STEP = 0x20000, 0x1000


async def channel_addresses(qemu: Qemu) -> list[int]:
    devices = (device for bus in await qemu.execute("query-pci") for device in bus["devices"])
    mac_io = next(each for each in devices if _MAC_IO.items() <= each["id"].items())
    return [mac_io["regions"][0]["address"] + _FIRST_CHANNEL + number * _CHANNEL_STEP for number in (0, 1)]


async def read_register(qemu: Qemu, address: int, size: str = "b") -> int:
    """`size` is the monitor's letter: `b` for a byte and `w` for four."""
    return int((await qemu.human(f"xp /1{size}x {address:#x}")).split()[-1], 16)


async def is_waiting_for_a_drive(qemu: Qemu) -> bool:
    """Return whether a drive has a request of the guest's that it has not finished."""
    statuses = [await read_register(qemu, each + _QUIET_STATUS) for each in await channel_addresses(qemu)]
    return any(status & (_BUSY | _TRANSFERRING) for status in statuses)
