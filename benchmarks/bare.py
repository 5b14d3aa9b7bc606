"""What a script with no harness must do: plain sockets, no checks, no evidence."""

import contextlib
import json
import select
import shutil
import socket
import struct
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from macrig.base.sockets import accept
from macrig.machine.command import Drive, Network, qemu_command
from macrig.machine.states import STATE, memory_of
from macrig.profiles.hardware import Hardware
from macrig.profiles.profile import Profile
from macrig.rig.disks.saved_state import SavedState, blank_overlay


class Machine:
    def __init__(
        self, pid: int, monitor: socket.socket, serial: socket.socket, debugger: socket.socket
    ) -> None:
        self.pid, self.monitor, self.serial, self.debugger = pid, monitor, serial, debugger

    def tell(self, command: str, **arguments: object) -> None:
        self.monitor.sendall(json.dumps({"execute": command, "arguments": arguments}).encode())

    def migrate(self, command: str, uri: str, *, mapped: bool) -> None:
        wanted = {"events": True, "x-ignore-shared": mapped}
        capabilities = [{"capability": name, "state": state} for name, state in wanted.items()]
        self.tell("migrate-set-capabilities", capabilities=capabilities)
        self.tell(command, uri=uri)
        _read_until(self.monitor, b'"completed"')

    def set_timer(self, ticks: int) -> None:
        """QEMU 7.2 loses the decrementer, and the guest would sleep for 42 s. Only an instruction can set it."""

        def ask(request: str) -> str:
            self.debugger.sendall(f"+${request}#{sum(request.encode()) % 256:02x}".encode())
            return _read_until(self.debugger, b"#").rpartition(b"$")[2].partition(b"#")[0].decode()

        ask("qXfer:features:read:target.xml:0,1")
        borrowed = {"p41": 0, "p40": 0, "p3": max(ticks, 100), "m0,4": 0x7C7603A6}
        held = {}
        for place, value in borrowed.items():
            held[place] = ask(place)
            ask(f"{place.upper()}{':' if ',' in place else '='}{value:08x}")
        ask("Qqemu.sstep=7")
        ask("s")
        for place, word in reversed(held.items()):
            ask(f"{place.upper()}{':' if ',' in place else '='}{word}")

    def ask(self, command: str) -> str:
        """Linux's answer to a command."""
        self.serial.sendall(f"{command}\n".encode())
        said = _read_until(self.serial, b"ok").partition(b"ok")[2]
        return (said if b"\n" in said else said + _read_until(self.serial, b"\n")).decode().strip()


def _read_until(line: socket.socket, end: bytes) -> bytes:
    said = b""
    while end not in said:
        said += line.recv(4096) or sys.exit(f"QEMU ended after {said!r}")
    return said


@contextlib.contextmanager
def _qemu(command: list[str], folder: Path) -> Iterator[Machine]:
    """Leaving kills it."""
    ours, theirs = zip(*(socket.socketpair() for _ in range(3)), strict=True)
    descriptors = [end.fileno() for end in theirs]
    for name, descriptor in zip("msg", descriptors, strict=True):
        command = [*command, "-chardev", f"socket,id={name},fd={descriptor}"]
    command += ["-mon", "chardev=m,mode=control", "-serial", "chardev:s"]
    with contextlib.ExitStack() as holds:
        for end in ours:
            holds.enter_context(end).settimeout(60)
        process = holds.enter_context(subprocess.Popen(command, pass_fds=descriptors, cwd=folder))
        holds.callback(process.kill)
        for end in theirs:
            end.close()
        (machine := Machine(process.pid, *ours)).tell("qmp_capabilities")
        yield machine


def boot_to_prompt(hardware: Hardware, folder: Path) -> None:
    with _qemu(qemu_command(hardware, Network(), []), folder) as machine:
        _read_until(machine.serial, b"0 > ")


@contextlib.contextmanager
def restored(
    profile: Profile,
    state: SavedState,
    folder: Path,
    *,
    stream: Path | None = None,
    network: Network | None = None,
) -> Iterator[Machine]:
    """The same guest from the same state: its memory mapped, or else read from `stream`."""
    with tempfile.NamedTemporaryFile(dir=folder) as overlay:
        shutil.copyfile(blank_overlay(state.folder, 0), overlay.name)
        command = qemu_command(profile.hardware, network or Network(), [Drive(Path(overlay.name), "qcow2")])
        command += [] if stream else memory_of(state.folder, state.facts).options
        with _qemu([*command, "-S", "-incoming", "defer", "-gdb", "chardev:g"], state.folder) as machine:
            machine.migrate("migrate-incoming", f"exec:cat {stream or STATE}", mapped=not stream)
            machine.set_timer(state.facts["decrementer"])
            machine.tell("cont")
            yield machine


def write_stream(profile: Profile, state: SavedState, stream: Path) -> None:
    """The state with its memory inside, as QEMU saves one by default."""
    with restored(profile, state, stream.parent) as machine:
        machine.tell("stop")
        machine.migrate("migrate", f"exec:cat > {stream}", mapped=False)


def restore_and_shut_down(profile: Profile, state: SavedState, folder: Path) -> None:
    """Wait for the reference guest's dial, choose Shut Down, and wait for the power to go off."""
    (dial := folder / "dial").unlink(missing_ok=True)
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as inbox:
        inbox.bind(str(dial))
        inbox.settimeout(20)
        with (
            restored(profile, state, folder, network=Network(relays={("10.0.2.2", 5250): dial})) as machine,
            accept(inbox)[0] as line,
        ):
            _shut_down(line)
            said = b""
            while b"guest-shutdown" not in said:
                for ready in select.select([machine.monitor, machine.serial], [], [])[0]:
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
    item = next(item for item in menu["items"] if item["title"].strip() == "Shut Down")
    high, low = next(process["psn"] for process in scene["processes"] if process["front"]).split(".")
    where = {"menu": menu["id"], "item": item["index"], "titleLeft": menu["left"]}
    send(
        type="command.request",
        id=3,
        name="menuact",
        args=where | {"serialHi": int(high), "serialLo": int(low)},
    )
