"""Cutting a machine's power, so that its disks hold every write that the guest has made, and no more."""

from macrig.base.categories import Category
from macrig.base.errors import RigError
from macrig.base.steps import FRESH_SECONDS
from macrig.machine.machine import Machine


def cut_power(machine: Machine) -> None:
    """End QEMU without telling the guest. If anything else ended it first, raise the error that says what."""
    qemu = machine.qemu
    # QEMU finishes the writes that it has accepted, and writes out each overlay's tables, whenever it pauses.
    qemu.wait(qemu.execute("stop"))
    machine.recent_screenshot("power-cut", FRESH_SECONDS)
    try:
        qemu.wait(qemu.execute("quit"))
    except RigError:
        if not qemu.has_quit:  # QEMU may exit before its answer is read.
            raise
    if not qemu.wait_for_exit(qemu.monitor_seconds):
        qemu.check()
        raise RigError(f"QEMU (process {qemu.pid}) is frozen: it did not quit", category=Category.HOST_FAULT)
    if not qemu.has_quit:
        raise qemu.stop_error()
    qemu.was_cut = True
    machine.record("power-cut")
