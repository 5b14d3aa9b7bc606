"""Reading the guest processor's registers."""

import re
from dataclasses import dataclass

from macrig.base.errors import RigError
from macrig.machine.qemu import Qemu

MSR_ASLEEP = 1 << 18
_FIRMWARE = 0xFFF00000


@dataclass(frozen=True)
class Registers:
    program_counter: int
    machine_state: int
    decrementer: int
    """Signed. It counts down, and interrupts the guest as it passes zero."""

    @property
    def is_asleep(self) -> bool:
        return bool(self.machine_state & MSR_ASLEEP)

    @property
    def is_in_firmware(self) -> bool:
        return self.program_counter >= _FIRMWARE


async def read_registers(qemu: Qemu) -> Registers:
    text = await qemu.human("info registers")
    found = re.search(r"(?s)\bNIP +([0-9a-f]+).*\bMSR +([0-9a-f]+).*\bDECR +(-?[0-9]+)", text)
    if found is None:
        raise RigError(f"QEMU lists the processor's registers in an unknown way:\n{text}")
    return Registers(int(found[1], 16), int(found[2], 16), (int(found[3]) + 2**31) % 2**32 - 2**31)
