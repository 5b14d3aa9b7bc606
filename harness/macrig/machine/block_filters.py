"""Putting one of QEMU's block filters between the guest and its disks, while the machine runs."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

from macrig.machine.command import SLOTS, Slot, disk_node
from macrig.machine.machine import Machine


def hard_disks(machine: Machine) -> list[str]:
    """Return QEMU's name for the drive of each hard disk, such as `ide0-hd0`, in the order of their numbers."""
    drives = machine.qemu.wait(machine.qemu.execute("query-block"))
    tops = {drive.get("inserted", {}).get("node-name"): drive["device"] for drive in drives}
    return [tops[top] for number in range(len(drives)) if (top := disk_node(number, SLOTS[0])) in tops]


@contextlib.contextmanager
def filtered(machine: Machine, slot: Slot, options: Callable[[int, str], dict[str, Any]]) -> Iterator[None]:
    """Put a filter into `slot` of each disk for the block. A slot holds one filter at a time.

    `options(number, under)` returns the arguments of `blockdev-add` for the disk of that number, where `under`
    names the node that the filter is to pass requests to. The filters end with this machine's QEMU.
    """
    qemu = machine.qemu

    def undo(command: str, arguments: dict[str, Any]) -> None:
        if qemu.running:
            qemu.wait(qemu.execute(command, arguments))

    with contextlib.ExitStack() as undoing:
        for number in range(len(hard_disks(machine))):
            over, under = disk_node(number, slot), disk_node(number, (*SLOTS, None)[SLOTS.index(slot) + 1])
            name = f"{over}-filter"
            node = options(number, under) | {"node-name": name, "cache": {"no-flush": True}}
            qemu.wait(qemu.execute("blockdev-add", node))
            undoing.callback(undo, "blockdev-del", {"node-name": name})
            qemu.wait(qemu.execute("blockdev-reopen", _pointing(over, name)))
            undoing.callback(undo, "blockdev-reopen", _pointing(over, under))
        yield


def _pointing(node: str, child: str) -> dict[str, Any]:
    return {"options": [{"driver": "raw", "node-name": node, "file": child, "cache": {"no-flush": True}}]}
