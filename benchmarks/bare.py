"""What a script with no harness must do: plain sockets, no checks, no evidence."""

import contextlib
import json
import select
import shutil
import socket
import struct
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from macrig.machine.command import Drive, Network, qemu_command
from macrig.profiles.hardware import Hardware
from macrig.profiles.profile import Profile


@contextlib.contextmanager
def _qemu(command: list[str], folder: Path) -> Iterator[tuple[socket.socket, socket.socket]]:
    """Its monitor and its serial port. Leaving waits for it to exit."""
    (monitor, their_monitor), (serial, their_serial) = socket.socketpair(), socket.socketpair()
    ports = ["-chardev", f"socket,id=m,fd={their_monitor.fileno()}", "-mon", "chardev=m,mode=control"]
    ports += ["-chardev", f"socket,id=s,fd={their_serial.fileno()}", "-serial", "chardev:s"]
    descriptors = their_monitor.fileno(), their_serial.fileno()
    with (
        monitor,
        their_monitor,
        serial,
        their_serial,
        subprocess.Popen([*command, *ports], pass_fds=descriptors, cwd=folder),
    ):
        yield monitor, serial


def _tell(monitor: socket.socket, *commands: str) -> None:
    monitor.sendall(b"".join(json.dumps({"execute": name}).encode() for name in commands))


def boot_to_prompt(hardware: Hardware, folder: Path) -> None:
    with _qemu(qemu_command(hardware, Network(), []), folder) as (monitor, serial):
        said = b""
        while not said.endswith(b"0 > "):
            said += serial.recv(4096)
        _tell(monitor, "qmp_capabilities", "quit")


def restore_and_shut_down(profile: Profile, saved: Path, folder: Path) -> None:
    """The same guest from the same state: wait for its dial, choose Shut Down, and wait for QEMU to exit."""
    overlay, dial = shutil.copyfile(saved / "blank-0.qcow2", folder / "bare.qcow2"), folder / "dial"
    command = qemu_command(
        profile.settings.machine, Network(relays={("10.0.2.2", 5250): dial}), [Drive(overlay, "qcow2")]
    )
    dial.unlink(missing_ok=True)
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as inbox:
        inbox.bind(str(dial))
        inbox.settimeout(20)
        with _qemu([*command, "-incoming", "exec:cat state"], saved) as (monitor, serial):
            _tell(monitor, "qmp_capabilities")
            said = b""
            while b'"paused"' not in said:
                _tell(monitor, "query-status")
                time.sleep(0.002)
                said = monitor.recv(4096)
            _tell(monitor, "cont")
            with socket.socket(fileno=socket.recv_fds(inbox, 16, 1)[1][0]) as line:
                _shut_down(line)
                _drain_until_power_off(monitor, serial)


def _drain_until_power_off(monitor: socket.socket, serial: socket.socket) -> None:
    said = b""
    while b"guest-shutdown" not in said:
        for ready in select.select([monitor, serial], [], [])[0]:
            said += ready.recv(4096)


def _shut_down(line: socket.socket) -> None:
    line.setblocking(True)
    line.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def send(**message: object) -> None:
        payload = json.dumps(message).encode()
        line.sendall(struct.pack(">BBHI", 0, 0, 0, len(payload)) + payload)

    def receive(kind: str) -> Any:
        """The bulk data before a message of this type, as JSON."""
        bulk = b""
        while True:
            channel, _, _, length = struct.unpack(">BBHI", line.recv(8, socket.MSG_WAITALL))
            if hasattr(socket, "TCP_QUICKACK"):  # As the harness does, or each scene would cost 40 ms more.
                line.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)
            payload = line.recv(length, socket.MSG_WAITALL)
            if channel:
                bulk += payload
            elif json.loads(payload)["type"] == kind:
                return json.loads(bulk or "{}")

    receive("hello")
    send(type="hello", contract=2, side="host", version="0", name="bare", chunk=8192)
    send(type="command.request", id=1, name="front", args={"target": "Finder"})
    receive("command.result")
    scene: Any = {}
    while scene.get("menubar", {}).get("app") != "Finder":
        send(type="scene.request", id=2)
        scene = receive("scene.end")
    menu = next(menu for menu in scene["menubar"]["menus"] if menu["title"] == "Special")
    item = next(item for item in menu["items"] if item["title"] == "Shut Down")
    high, low = next(process["psn"] for process in scene["processes"] if process["front"]).split(".")
    where = {"menu": menu["id"], "item": item["index"], "titleLeft": menu["left"]}
    send(
        type="command.request",
        id=3,
        name="menuact",
        args=where | {"serialHi": int(high), "serialLo": int(low)},
    )
