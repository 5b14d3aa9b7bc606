"""`macrig`, with a stand-in for the person at `image new`, whose CD holds the Linux guest.

At each start it takes a line of its standard input. The word `install` copies system.img to the disk through
the running QEMU. `close` and `kill` end QEMU as its window and Ctrl-C do. Other words are commands for Linux.
"""

import sys
from pathlib import Path

from macrig.cli.main import main
from macrig.machine.qemu import Qemu
from macrig.machine.serial import Serial
from macrig.rig.emulated_mac import EmulatedMac


def show_screen(mac, real=EmulatedMac.show_screen):
    qemu, serial = mac.machine.qemu, Serial(lambda: mac.machine)
    shown = real(mac)
    for word in sys.stdin.readline().split():
        if word == "install":
            write = f"write -s system.img 0 {Path('system.img').stat().st_size}"
            qemu.wait(qemu.human(f'qemu-io ide0-hd0 "{write}"'))
        elif word == "close":
            Qemu.shutdown_reason = "host-ui"  # Only a real window gives this reason.
            qemu.quit()
        elif word == "kill":
            raise KeyboardInterrupt
        else:
            serial.expect("linux ready", timeout=120)
            serial.send(f"{word}\n")
    return shown


EmulatedMac.show_screen = show_screen
main()
