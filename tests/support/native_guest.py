"""The reference guest's portable C, built for this computer under sanitizers, with a network around it.

Its clock moves only while a test waits, so minutes pass at once and "no reply" is a certain result.
"""

import contextlib
import hashlib
import os
import struct
import subprocess
from collections import deque
from pathlib import Path

from support.bare_guest import HOST_HELLO, Host

ROOT = Path(__file__).parents[2]
GUEST, HOST = bytes([10, 0, 2, 15]), bytes([10, 0, 2, 2])
HARDWARE = bytes([2, 0, 0, 0, 0, 2])
FIN, SYN, RST, ACK = 1, 2, 4, 16
TCP = struct.Struct(">HHIIBBHHH")


def compile_native(program):
    sources = ROOT / "fixtures/reference-guest/src"
    units = [path for path in sources.glob("*/*.c") if path.parent.name != "hardware"]
    flags = [
        "-std=gnu11",
        "-g",
        "-funsigned-char",
        "-fsanitize=address,undefined",
        "-fno-sanitize-recover=all",
    ]
    machine = [ROOT / "tests/guest/platform.c", ROOT / "tests/guest/tasks.c"]
    shared = hashlib.sha256(subprocess.check_output(["cc", "--version"]) + " ".join(flags).encode())
    for header in sorted(sources.rglob("*.h")):
        shared.update(hashlib.sha256(header.read_bytes()).digest())
    # Objects are kept between runs, each named by the digest of all that it is compiled from.
    (kept := ROOT / ".native_cache").mkdir(exist_ok=True)
    objects = []
    for unit in (*units, *machine):
        digest = hashlib.sha256(shared.digest() + unit.read_bytes()).hexdigest()
        objects.append(compiled := kept / f"{unit.parent.name}-{unit.stem}-{digest[:32]}.o")
        if not compiled.exists():
            partial = compiled.with_suffix(f".{os.getpid()}")
            subprocess.run(["cc", *flags, f"-I{sources}", "-c", unit, "-o", partial], check=True)
            partial.replace(compiled)
    subprocess.run(["cc", *flags, *objects, "-o", program], check=True)


ASKS = (  # noqa: SIM905
    "- emit pause alert - - - - exit console event window part show close front-window menu item "
    "text set-text value set-value enable read write exchange "
    "key items-to watch-menu-bar limits row move edit param-text is-running"
).split()


def ask(request, text="", first=0, second=0, box=(0, 0, 0, 0)):
    """One step of a program for the native build, which has no Forth. A `first` of "@N" is step N's answer."""
    return f"\\ ask {ASKS.index(request)} {second} {' '.join(map(str, box))} {first} |{text}"


def checksum(data):
    return struct.pack(">H", -int.from_bytes(data + b"\0" * (len(data) % 2)) % 0xFFFF)


def ip_frame(protocol, payload):
    """With true checksums, so that even a nonsensical payload gets past them."""
    if protocol == 6 and len(payload) >= 18:
        covered = HOST + GUEST + struct.pack(">HH", 6, len(payload)) + payload[:16] + payload[18:]
        payload = payload[:16] + checksum(covered) + payload[18:]
    start = struct.pack(">BBHIBB", 0x45, 0, 20 + len(payload), 0, 64, protocol)
    return HARDWARE * 2 + b"\x08\x00" + start + checksum(start + HOST + GUEST) + HOST + GUEST + payload


class Channel:
    """The far end of one of the guest's TCP connections."""

    def __init__(self, guest, guest_port, port, expected):
        self.guest, self.ports, self.expected = guest, (port, guest_port), expected
        self.dialled_at = guest.now
        self.acknowledged, self.window = 2**32 - 5000, 0  # the numbers soon wrap
        self.unsent, self.received, self.ended, self.open = b"", b"", False, False

    def segment(self, flags, offset=0, data=b""):
        numbers = (self.acknowledged + offset) % 2**32, self.expected
        return ip_frame(6, TCP.pack(*self.ports, *numbers, 0x50, flags, 65535, 0, 0) + data)

    def take(self, sequence, acknowledged, flags, window, data):
        if flags & SYN:
            return self.guest.deliver(self.segment(SYN | ACK))
        count = (acknowledged - self.acknowledged) % 2**32
        if count < 2**31:
            self.unsent = self.unsent[count if self.open else 0 :]
            self.acknowledged, self.window, self.open = acknowledged, window, True
        if sequence == self.expected:
            self.received += data
            self.ended |= bool(flags & (FIN | RST))
            self.expected = (sequence + len(data) + (flags & FIN)) % 2**32
        return self.guest.deliver(self.segment(ACK)) if data or flags & FIN else None

    def sendall(self, data):
        self.unsent += data
        deadline = self.guest.now + 20_000
        while self.unsent and not self.ended:
            assert self.guest.now < deadline, "the guest stopped taking data"
            before, burst = len(self.unsent), self.unsent[: self.window]
            for at in range(0, len(burst), 1460):
                self.guest.deliver(self.segment(ACK, at, burst[at : at + 1460]))
            self.guest.run(0)
            if len(self.unsent) == before:
                self.guest.run(100)

    def recv(self, size):
        self.guest.wait(lambda: self.received or self.ended, 20)
        data, self.received = self.received[:size], self.received[size:]
        return data

    def sleep(self, seconds):
        self.guest.sleep(seconds)

    def close(self):
        self.guest.deliver(self.segment(FIN | ACK))
        self.guest.run(0)


class NativeGuest:
    def __init__(self, program, disk, fault=None, keep=False, habits="", ram=None, full_screen=False):
        """With `ram`, the guest keeps Mac OS's records, and that file is its physical memory."""
        choices = {"GUEST_HABITS": habits} | ({"GUEST_RAM": str(ram)} if ram else {})
        choices |= {"GUEST_FULL_SCREEN": "1"} if full_screen else {}
        self.process = subprocess.Popen(
            [program, disk, "keep" if keep else "forget", *([fault] if fault else [])],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            env=os.environ | {"ASAN_OPTIONS": "detect_leaks=0"} | choices,
        )
        self.now, self.log, self.off = 0, [], False
        self.channels, self.dials = {}, deque()
        self.copies = lambda: 1
        """How many times the next frame arrives, in either direction."""
        self._pending = []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.communicate()
        assert self.process.returncode == 0, "the guest crashed, or a sanitizer stopped it"

    def deliver(self, frame):
        self._pending += [f"frame {frame.hex()}\n"] * self.copies()

    def report_keys(self, modifiers, *keys):
        """What the USB keyboard says is down."""
        self._pending.append(f"keys {bytes([modifiers, 0, *keys]).ljust(8, bytes(1)).hex()}\n")

    def report_mouse(self, x, y, pressed):
        """Takes the mouse there. The pointer follows at the next tick."""
        self._pending.append(f"mouse {x} {y} {pressed:d}\n")

    def run(self, milliseconds):
        """Until the guest and the network have nothing more to say to each other."""
        while True:
            with contextlib.suppress(BrokenPipeError):
                self.process.stdin.write("".join(self._pending) + f"run {milliseconds}\n")
                self.process.stdin.flush()
            self._pending, milliseconds = [], 0
            while (line := self.process.stdout.readline()) and not line.startswith("time"):
                kind, _, rest = line.strip().partition(" ")
                if kind == "log":
                    self.log.append(rest)
                for _ in range(self.copies() if kind == "frame" else 0):
                    self._take(bytes.fromhex(rest))
            self.off = not line
            self.now = int(line.split()[1]) if line else self.now
            if self.off or not self._pending:
                return

    def wait(self, condition, seconds):
        deadline = self.now + round(seconds * 1000)
        while not condition():
            if self.off or self.now >= deadline:
                raise TimeoutError(self.log)
            self.run(deadline - self.now)

    def sleep(self, seconds):
        end = self.now + round(seconds * 1000)
        self.wait(lambda: self.now >= end, seconds)

    def answer(self, answer=HOST_HELLO):
        self.wait(lambda: self.dials, 60)
        return Host(self.dials.popleft(), answer)

    def connect(self):
        """The application's next connection. The extension's are answered, and left alone."""
        while "role" in (host := self.answer()).hello:
            pass
        return host

    def _take(self, frame):
        if frame[12:14] == b"\x08\x06":
            if frame[21] == 1:
                self.deliver(frame[:21] + b"\x02" + HARDWARE + frame[38:42] + frame[22:32])
            return
        payload = frame[34 : 14 + int.from_bytes(frame[16:18])]
        if frame[23] == 17:
            self._lease(payload[8:])
            return
        guest_port, port, sequence, acknowledged, length, flags, window, _, _ = TCP.unpack_from(payload)
        if flags == SYN and guest_port not in self.channels:
            self.channels[guest_port] = Channel(self, guest_port, port, (sequence + 1) % 2**32)
            self.dials.append(self.channels[guest_port])
        if guest_port in self.channels:
            self.channels[guest_port].take(sequence, acknowledged, flags, window, payload[length // 4 :])

    def _lease(self, request):
        kind = {1: 2, 3: 5}[request[242]]
        options = bytes([53, 1, kind, 1, 4, 255, 255, 255, 0, 255])
        reply = request[:16] + GUEST + request[20:240] + options
        self.deliver(ip_frame(17, struct.pack(">HHHH", 67, 68, 8 + len(reply), 0) + reply))
