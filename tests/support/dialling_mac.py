"""A stand-in for a real Mac."""

import contextlib
import shlex
import subprocess
import sys

from macrig.disk.reference import write_reference_disk
from macrig.machine.command import Drive, Network, qemu_command
from macrig.profiles.hardware import Hardware

BRIDGE = """
import os, socket, sys, threading
with socket.create_connection(("127.0.0.1", int(sys.argv[1]))) as host:
    def down():
        while data := host.recv(65536):
            os.write(1, data)
        os._exit(0)
    threading.Thread(target=down, daemon=True).start()
    while data := os.read(0, 65536):
        host.sendall(data)
"""


@contextlib.contextmanager
def mac_dialling(port, folder):
    """The reference guest in a QEMU that macrig knows nothing of."""
    write_reference_disk(folder / "mac.img")
    (folder / "bridge.py").write_text(BRIDGE)
    command = qemu_command(Hardware(memory=256), Network(), [Drive(folder / "mac.img", "raw")])
    bridge = shlex.join([sys.executable, "-IS", str(folder / "bridge.py"), str(port)])
    command[-1] = command[-1].replace("host=10.0.2.2", "host=10.0.2.254")
    command[-1] += f",guestfwd=tcp:10.0.2.2:5250-cmd:{bridge.replace(',', ',,')}"
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as qemu:
        try:
            yield
        finally:
            qemu.kill()
