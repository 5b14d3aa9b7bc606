"""`vm.disk`: mishaps of the machine's hard disks."""

from macrig.rig.mac import Mac


class MachineDisk:
    """`vm.disk`: mishaps of the machine's hard disks. Each lasts for a `with` block, and affects every hard disk."""

    def __init__(self, mac: Mac) -> None:
        self._mac = mac

    def __repr__(self) -> str:
        return "vm.disk"
