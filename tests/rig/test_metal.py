"""A real Mac that dials in."""

import contextlib
import shlex
import socket
import subprocess
import sys

from macrig.disk.reference import write_reference_disk
from macrig.machine.command import Drive, Hardware, Network, qemu_command
from support.processes import until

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
    command = qemu_command(Hardware(memory=256), Network(), [Drive(folder / "mac.img", "raw")], folder)
    bridge = shlex.join([sys.executable, "-IS", str(folder / "bridge.py"), str(port)])
    command[-1] += f",host=10.0.2.254,guestfwd=tcp:10.0.2.2:5250-cmd:{bridge.replace(',', ',,')}"
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as qemu:
        try:
            yield
        finally:
            qemu.kill()


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def test_a_mac_that_dials_in(user, tmp_path):
    port = free_port()
    for name in ("Reference Mac", "Lab G4"):
        user.write(
            f"vm-images/{name[:3]}.toml", f'format = 1\n[wire]\n[metal]\nname = "{name}"\nport = {port}'
        )
    with mac_dialling(port, tmp_path):
        result = user.ladder(
            "--image=Ref", "--rung=simple", "--rung=guest-home", "--rung=divergent-promotion"
        ).passed()
        assert {rung["cleanup"] for rung in result.run["rungs"]} == {"not-applicable"}
        assert result.run["level"] == "reference"
        assert result.events("qemu-started", "simple") == []
        assert user.ladder("--image=Lab", "--rung=simple").refused(1).cause == ("qualify", "wrong-machine")


def test_only_the_declared_real_mac_gives_metal_evidence(user):
    from macrig.wire.connection import control_frame

    port = free_port()
    user.write(
        "vm-images/lab.toml", f'format = 1\n[wire]\n[metal]\nname = "Lab G4"\nmodel = "G4"\nport = {port}'
    )
    process = user.tests("def test_it(vm): pass").start_pytest("--macrig-image=lab")
    hello = {
        "type": "hello",
        "contract": 2,
        "side": "guest",
        "version": "1",
        "name": "Lab G4",
        "machine": {"model": "G4"},
    }

    def dial():
        with contextlib.suppress(ConnectionRefusedError):
            return socket.create_connection(("127.0.0.1", port))

    with until(dial) as line:
        line.sendall(control_frame(hello))
        assert user.finish(process).passed().run["level"] == "metal"
