"""The date on a machine whose clock does not follow this computer's."""

import time
from dataclasses import replace

from macrig.base.errors import InputError
from macrig.base.quantities import MacDate
from macrig.machine.machine import Machine
from macrig.profiles.arguments import clock_base
from macrig.profiles.hardware import Hardware

_FROM_1904_TO_1970 = 2_082_844_800


def starting_at(hardware: Hardware, date: int) -> Hardware:
    """Return `hardware` with a clock chip that shows `date`, in seconds since 1904, when QEMU starts."""
    # To QEMU, the last second of 1969 is -1, which it takes for an error.
    reading = MacDate(date + (date == _FROM_1904_TO_1970 - 1))
    return replace(hardware, arguments=(*hardware.arguments, "-rtc", f"base={reading.text}"))


def date_now(machine: Machine) -> int:
    """Return what the machine's clock chip would show if it had never been paused, give or take a time zone."""
    try:
        at_launch = MacDate.parse(clock_base(machine.hardware.arguments), "the clock")
    except InputError:  # The chip follows this computer's clock.
        return int(time.time()) + _FROM_1904_TO_1970
    # Rounded up, so that a restart never finds an earlier date than the guest last saw.
    return at_launch + int(time.monotonic() - machine.qemu.launched_at) + 2
