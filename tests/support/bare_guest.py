"""The reference guest in QEMU without the rig, and a blocking host that sends what it is told."""

import contextlib
import json
import re
import socket
import struct
import subprocess
import tempfile
import threading
import time
import zlib
from pathlib import Path

import pytest
from macrig.base.sockets import accept
from macrig.classic import macbinary
from macrig.machine.command import Drive, Hardware, Network, qemu_command
from PIL import Image

PATIENCE = 60
HOST_HELLO = {"type": "hello", "contract": 2, "side": "host", "version": "0.1.0"}
SERVER = "10.0.2.200", 8001
"""Where a program in a `BareGuest` reaches the test."""
HEADER = struct.Struct(">BBHI")


class Refusal(Exception):
    def __init__(self, reply):
        super().__init__(reply)
        self.code = reply.get("error", reply).get("code")


def frame(message, channel=0):
    payload = message if isinstance(message, bytes) else json.dumps(message).encode()
    return HEADER.pack(channel, 0, channel, len(payload)) + payload


def accepted(reply):
    if reply.get("ok") is False or reply["type"] == "file.refuse":
        raise Refusal(reply)
    return reply


class Host:
    """One connection of the guest, over anything with a socket's `sendall`, `recv` and `close`."""

    def __init__(self, channel, answer=HOST_HELLO):
        self.channel = channel
        self.bulk = b""
        self.progress = []
        self.last_id = 0
        self.hello = self.receive()
        if answer:
            self.send(answer)

    def send(self, message, channel=0):
        self.channel.sendall(frame(message, channel))

    def _read(self, size):
        data = b""
        while len(data) < size:
            if not (piece := self.channel.recv(size - len(data))):
                raise EOFError
            data += piece
        return data

    def receive(self):
        while True:
            channel, _, _, length = HEADER.unpack(self._read(HEADER.size))
            if channel == 0:
                return json.loads(self._read(length).decode("ascii"))
            self.bulk += self._read(length)

    def reply(self):
        """The next message that is not a ping or a progress report."""
        while (message := self.receive())["type"] in ("ping", "file.progress"):
            if message["type"] == "ping":
                self.send({**message, "type": "pong"})
            else:
                self.progress.append(message["received"])
        return message

    def tell(self, kind, **fields):
        self.last_id += 1
        self.send({"type": kind, "id": self.last_id, **fields})

    def ask(self, kind, **fields):
        self.tell(kind, **fields)
        reply = self.reply()
        assert reply["id"] == self.last_id, reply
        return accepted(reply)

    def command(self, name, **args):
        return dict(self.ask("command.request", name=name, args=args)["output"][name])

    def fetch(self, kind, **fields):
        self.bulk = b""
        begin = self.ask(kind, **fields)
        end = accepted(self.reply())
        assert (len(self.bulk), zlib.crc32(self.bulk)) == (
            begin["bytes"],
            end.get("crc32", zlib.crc32(self.bulk)),
        )
        return self.bulk

    def get(self, path, **fields):
        return macbinary.decode(self.fetch("file.get", container="macbinary", path=path, **fields))[1]

    def put_stream(self, path, stream, crc=None, **fields):
        folder, _, name = path.rpartition(":")
        self.progress = []
        self.ask(
            "file.offer", **{"container": "macbinary", "bytes": len(stream), **fields}, path=folder, name=name
        )
        for at in range(0, len(stream), 8192):
            self.send(stream[at : at + 8192], channel=1)
        self.send({"type": "file.end", "id": self.last_id, "ok": True, "crc32": crc or zlib.crc32(stream)})
        return accepted(self.reply())

    def put(self, path, file, **fields):
        return self.put_stream(path, macbinary.encode("Unused", file), **fields)

    def scene(self):
        return json.loads(self.fetch("scene.request"))

    def processes(self):
        return {process["name"]: process for process in self.ask("process.list")["processes"]}

    def until(self, look):
        """Ask again, with growing pauses, until `look` gives something."""
        pause, deadline = 0.005, time.monotonic() + PATIENCE
        while not (found := look()):
            assert time.monotonic() < deadline, "the guest never got there"
            getattr(self.channel, "sleep", time.sleep)(pause)
            pause = min(pause * 1.5, 0.2)
        return found

    def show_projects(self):
        own = self.processes()["New Old World"]["psnLow"]
        self.command("menuact", menu=141, item=13, titleLeft=110, serialHi=0, serialLo=own)

    def shut_down(self, restart=False):
        self.command("front", target="Finder")
        self.until(lambda: self.scene().get("menubar"))
        finder = self.processes()["Finder"]["psnLow"]
        self.command(
            "menuact", menu=260, item=7 if restart else 8, titleLeft=218, serialHi=0, serialLo=finder
        )


class BareGuest:
    """QEMU, started as the harness starts it, writing straight to `disk`."""

    def __init__(self, disk, fault=None, habits=None):
        self._folder = tempfile.TemporaryDirectory(prefix="guest-")
        folder = Path(self._folder.name)
        self._dials, self._clients = (socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) for _ in range(2))
        for inbox, name in [(self._dials, "dial"), (self._clients, "server")]:
            inbox.bind(str(folder / name))
            inbox.settimeout(PATIENCE)
        self._serial, serial = socket.socketpair()
        self._monitor, monitor = socket.socketpair()
        self._sockets = [self._dials, self._clients, self._serial, self._monitor]
        self.log = ""
        choices = {"macrig-fault": fault, "macrig-habits": habits}
        command = qemu_command(
            Hardware(
                type="mac99,via=pmu,graphics=off",
                memory=256,
                prom_env={name: value for name, value in choices.items() if value},
            ),
            Network(relays={("10.0.2.2", 5250): folder / "dial", SERVER: folder / "server"}),
            [Drive(disk, "qcow2" if disk.suffix == ".qcow2" else "raw")],
        )
        command += ["-chardev", f"socket,id=serial,fd={serial.fileno()}", "-serial", "chardev:serial"]
        command += ["-chardev", f"socket,id=qmp,fd={monitor.fileno()}", "-mon", "qmp,mode=control"]
        with serial, monitor:
            self.qemu = subprocess.Popen(command, pass_fds=[serial.fileno(), monitor.fileno()])
        self._monitor.settimeout(PATIENCE)
        self._events = self._monitor.makefile()
        self._logged = threading.Condition()
        threading.Thread(target=self._drain_serial, daemon=True).start()
        self.execute("qmp_capabilities")
        self.execute("human-monitor-command", **{"command-line": "hostfwd_add tcp:127.0.0.1:0-:1400"})

    def _drain_serial(self):
        with contextlib.suppress(OSError):
            while data := self._serial.recv(4096):
                with self._logged:
                    self.log += data.decode("latin-1")
                    self._logged.notify_all()

    def wait_for_log(self, text):
        with self._logged:
            assert self._logged.wait_for(lambda: text in self.log, PATIENCE), f"no {text!r} in:\n{self.log}"

    def execute(self, name, **arguments):
        self._monitor.sendall(json.dumps({"execute": name, "arguments": arguments}).encode())
        while not {"return", "error"} & (message := json.loads(self._events.readline())).keys():
            pass
        assert "return" in message, message
        return message["return"]

    def _next_connection(self, inbox):
        [channel] = accept(inbox)
        self._sockets.append(channel)
        channel.settimeout(PATIENCE)
        return channel

    def accept(self):
        """The next connection that a program makes to `SERVER`."""
        return self._next_connection(self._clients)

    def answer(self):
        return Host(self._next_connection(self._dials))

    def connect(self):
        """The application's connection, which is the first. The extension's follows 5 s later."""
        return self.answer()

    def ask_worker(self, verb, patience=PATIENCE):
        network = self.execute("human-monitor-command", **{"command-line": "info usernet"})
        port = int(re.search(r"HOST_FORWARD\]\s+\d+\s+127\.0\.0\.1\s+(\d+)", network)[1])
        with socket.create_connection(("127.0.0.1", port), patience) as worker:
            worker.sendall(json.dumps({"proto": 1, "id": 7, "verb": verb, "args": {}}).encode() + b"\n")
            with contextlib.suppress(ConnectionResetError), worker.makefile() as lines:
                return json.loads(lines.readline() or "null")
        return None

    def screen(self):
        path = Path(self._folder.name) / "screen.ppm"
        self.execute("screendump", filename=str(path))
        with Image.open(path) as image:
            return image.copy()

    def wait_for_exit(self):
        """The reason that QEMU gave."""
        assert self.qemu.wait(PATIENCE) == 0
        events = [json.loads(line) for line in self._events]
        return next((event["data"]["reason"] for event in events if event.get("event") == "SHUTDOWN"), None)

    def close(self):
        self.qemu.kill()
        self.qemu.wait()
        self._events.close()
        for channel in self._sockets:
            channel.close()
        self._folder.cleanup()


@contextlib.contextmanager
def refused(code):
    with pytest.raises(Refusal) as refusal:
        yield
    assert refusal.value.code == code
