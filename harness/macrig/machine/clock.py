"""Keeping the guest's date right through a saved state, in which its clocks stand still.

There are two clocks. The clock chip is in the saved device state. Mac OS reads that chip at boot, and then counts
the seconds itself in the low-memory global `Time`. A restore moves both on by the time that has passed, before the
guest runs. Any other system's own clock cannot be found, and stays behind.
"""

import json
import time
from dataclasses import dataclass, replace
from pathlib import Path

from macrig.base.categories import Category
from macrig.base.errors import RigError
from macrig.base.waiting import Deadline, pauses
from macrig.machine.low_memory import SEARCHED, pages_with_point, read_memory
from macrig.machine.machine import Machine, RestoredClock
from macrig.profiles.arguments import clock_base

_TIME = 0x20C
_WORD = 2**32
# Time may differ from the chip by a time zone, and by what the guest has miscounted.
_ZONE_STEP, _FARTHEST_ZONE, _DRIFT = 15 * 60, 14 * 3600, 120
_TICK_SECONDS, _LONGEST_RESTORE = 3, 1800


@dataclass(frozen=True)
class SavedClock:
    """A saved machine's clocks. A reading is in seconds since 1904."""

    chip_right_at: float
    """This computer's time when the chip's reading was right."""
    guest_right_at: float
    """This computer's time when the guest's own clock was right. It is earlier if a restore could not set
    that clock."""
    is_fixed: bool
    """Whether the profile fixes the date at power-on, in which case a boot would not show today's date either."""
    chip_place: int
    """The position in the state file of the offset that QEMU adds to the running time to get the chip's reading."""
    chip_offset: int
    time_address: int | None
    """The physical address of Mac OS's Time, if the guest has it."""
    time_reading: int
    chip_reading: int = 0

    def setting(self) -> "ClockSetting":
        """How to set the clocks for a restore that begins now."""
        return ClockSetting(self, 0 if self.is_fixed else round(time.time() - self.chip_right_at))

    def set_to(self, date: int) -> "SavedClock":
        """Return clocks that show `date` at every restore. The guest must have Mac OS's Time."""
        leap = date - self.time_reading
        return replace(
            self,
            is_fixed=True,
            chip_offset=self.chip_offset + leap,
            chip_reading=self.chip_reading + leap,
            time_reading=date,
        )

    def older_by(self, seconds: float) -> "SavedClock":
        return replace(
            self, chip_right_at=self.chip_right_at - seconds, guest_right_at=self.guest_right_at - seconds
        )

    @property
    def gives_right_day(self) -> bool:
        """Whether a guest restored now would have today's date, in UTC and in this computer's time zone."""
        is_today = all(
            in_zone(self.guest_right_at)[:3] == in_zone(time.time())[:3]
            for in_zone in (time.gmtime, time.localtime)
        )
        return self.is_fixed or self.time_address is not None or is_today


@dataclass(frozen=True)
class ClockSetting:
    saved: SavedClock
    advance: int
    """The seconds by which the clocks move on."""

    @property
    def chip_bytes(self) -> bytes:
        """The bytes to write at `chip_place` in the state file."""
        return ((self.saved.chip_offset + self.advance) % _WORD).to_bytes(4)

    @property
    def time_reading(self) -> int:
        return (self.saved.time_reading + self.advance) % _WORD

    @property
    def options(self) -> list[str]:
        """For QEMU's command line. Its loader writes Time as it starts, and loading the state touches no memory."""
        if (address := self.saved.time_address) is None:
            return []
        # Asked for big-endian data, the loader writes the top half of a 64-bit number, so the bytes are swapped here.
        data = int.from_bytes(self.time_reading.to_bytes(4), "little")
        return ["-device", f"loader,addr={address:#x},data={data:#x},data-len=4"]

    def note_running(self, machine: Machine) -> None:
        """Record how far behind the clocks are, on a machine that has just resumed."""
        saved, now = self.saved, time.time()
        if saved.is_fixed:
            machine.record("clock", state="fixed", behind=0)
            return
        chip_lag = now - saved.chip_right_at - self.advance
        if saved.time_address is None:
            machine.restored_clock = RestoredClock(chip_lag, now - saved.guest_right_at, None)
            machine.record("clock", state="chip-only", behind=round(now - saved.guest_right_at, 1))
        else:
            machine.restored_clock = RestoredClock(chip_lag, chip_lag, self.time_reading)
            machine.record("clock", state="set", behind=0)


def read_saved_clock(machine: Machine, stopped_at: float, state: Path, memory: Path) -> SavedClock:
    """Find the clocks in the two files that `machine` was saved to. It was stopped at `stopped_at`."""
    stream = state.read_bytes()
    _, running_nanoseconds = _saved_field(stream, ("timer",), "cpu_clock_offset")
    chip_place, chip_offset = _saved_field(stream, ("pmu", "cuda"), "tick_offset")
    with memory.open("rb") as file:
        low = file.read(SEARCHED)
    chip_reading = chip_offset + running_nanoseconds // 10**9
    address = find_time(low, chip_reading)
    is_fixed = clock_base(machine.hardware.arguments) not in ("utc", "localtime")
    # A guest whose Time could not be set at an earlier restore is not trusted now.
    if (earlier := machine.restored_clock) and earlier.time_given is None:
        address = None
    reading = 0 if address is None else int.from_bytes(low[address : address + 4])
    return SavedClock(
        chip_right_at=stopped_at - (earlier.chip_lag if earlier else 0) - machine.paused_seconds,
        guest_right_at=stopped_at - (earlier.guest_lag if earlier else 0) - machine.paused_seconds,
        is_fixed=is_fixed,
        chip_place=chip_place,
        chip_offset=chip_offset,
        time_address=address,
        # A restore moves it on as far as the chip, which includes the pauses, unless the date is fixed.
        time_reading=reading if is_fixed else reading - machine.seconds_given_back,
        chip_reading=chip_reading,
    )


def find_time(memory: bytes, chip_reading: int) -> int | None:
    """The address of Mac OS's Time, if exactly one page looks like low memory and agrees with the chip there."""

    def agrees(address: int) -> bool:
        ahead = (int.from_bytes(memory[address : address + 4]) - chip_reading) % _WORD
        difference = min(ahead, _WORD - ahead) + _DRIFT  # One of them may have passed the clock's end.
        return difference <= _FARTHEST_ZONE + 2 * _DRIFT and difference % _ZONE_STEP <= 2 * _DRIFT

    points = pages_with_point(memory)
    found = [page + _TIME for page in points if agrees(page + _TIME)]
    if len(found) > 1:  # At the start of 1904 every page of zeros agrees.
        found = [address for address in found if any(points[address - _TIME])]
    return found[0] if len(found) == 1 else None


def counts_on(machine: Machine, saved: SavedClock) -> bool:
    """Return whether a restored guest keeps counting from the Time that it was given, instead of replacing it."""
    address, given = saved.time_address, machine.restored_clock.time_given if machine.restored_clock else None
    if address is None or given is None:
        return False
    deadline = Deadline(_TICK_SECONDS)
    for pause in pauses(0.05):
        counted = (int.from_bytes(read_memory(machine, address, 4)) - given) % _WORD
        if counted or deadline.expired:
            break
        machine.qemu.pause(pause)
    return 0 < counted < _LONGEST_RESTORE


def _saved_field(stream: bytes, devices: tuple[str, ...], name: str) -> tuple[int, int]:
    """Return the position and value of a field in a saved state, which ends with QEMU's description of its layout."""
    try:
        # The mark for the end of the devices, the mark for the description, and the top of its length.
        described_at = stream.rindex(b"\x00\x06\x00")
        layout = json.loads(stream[described_at + 6 :])
        device = next(each for each in layout["devices"] if each["name"] in devices)
        header = bytes([len(device["name"])]) + device["name"].encode()
        header += device["instance_id"].to_bytes(4) + device["version"].to_bytes(4)
        place = stream.rindex(header, 0, described_at) + len(header)
        for field in device["fields"]:
            if field["name"] == name:
                return place, int.from_bytes(stream[place : place + field["size"]])
            place += field["size"] * field.get("array_len", 1)
    except (ValueError, KeyError, StopIteration):
        pass
    raise RigError(
        f"this QEMU's saved state has no {name} of a {' or '.join(devices)}, so a restored guest's date "
        "could not be put right. Use --cold.",
        category=Category.STATE,
    )
