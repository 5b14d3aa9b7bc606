"""One QEMU process, from power on to power off, with its serial port and its camera."""

import contextlib
import re
import secrets
import shlex
import time
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from macrig.base import background
from macrig.base.errors import MacrigError, RigError
from macrig.base.masking import masked
from macrig.base.recording import Record
from macrig.base.waiting import Deadline
from macrig.machine.command import NETWORK, Drive, MappedMemory, Network, Viewer, qemu_command
from macrig.machine.diagnosis import Activity, activity, take_samples
from macrig.machine.film_feed import FilmFeed, Reel, film_options
from macrig.machine.input_state import InputState
from macrig.machine.memory import PhysicalMemory
from macrig.machine.qemu import MONITOR_SECONDS, Qemu
from macrig.machine.screenshots import Camera
from macrig.machine.serial_port import SerialPort
from macrig.machine.watcher import Watcher
from macrig.profiles.hardware import Hardware

_CAPTURE = "boot.pcap"
_CAPTURE_BYTES = 4 * 1024 * 1024

_SHORTEST_DEFAULT_SECONDS = 30.0


@dataclass(frozen=True)
class Places:
    evidence: Path
    """Logs and screenshots, which are kept."""
    scratch: Path
    sockets: Path


@dataclass(frozen=True)
class RestoredClock:
    """How far behind a restore left a machine's clocks. The next save carries that lag forward."""

    chip_lag: float
    """The clock chip's lag in seconds. The chip is set in whole seconds, so it is off by a fraction."""
    guest_lag: float
    """The lag of the guest's own clock, in seconds."""
    time_given: int | None
    """What Mac OS's Time was set to, if it was."""


class Machine:
    def __init__(
        self,
        hardware: Hardware,
        network: Network,
        drives: list[Drive],
        places: Places,
        record: Record,
        *,
        life: int = 1,
        memory: MappedMemory | None = None,
        restore_options: Sequence[str] = (),
        earlier_serial: bytes = b"",
        serial_note: str | None = None,
        viewer: Viewer | None = None,
        monitor_seconds: float = MONITOR_SECONDS,
        timeout: float = 0,
        film: Reel | None = None,
    ) -> None:
        """Start QEMU. Given the `memory` of a saved state, it waits for the device state instead of booting.

        `life` counts the boots. Each boot after the first has logs of its own, such as serial-2.log.
        """
        self.places = places
        self.network = network
        self.record = record
        self._timeout = max(timeout, _SHORTEST_DEFAULT_SECONDS)
        self._viewer = viewer
        self._film = film if hardware.screen else None
        self.hardware = hardware
        self.restored_clock: RestoredClock | None = None
        """None if the machine was booted, or if its profile fixes the date."""
        self.paused_seconds = 0.0
        """How long macrig has paused this machine to copy it. The clock chip is behind by that much more."""
        self.seconds_given_back = 0
        """What has been added to Mac OS's Time to make up for those pauses."""
        self.temporary_changes: set[str] = set()
        """What a test has changed through the monitor, which the next QEMU would not have."""
        self.unused_mishaps: dict[object, str] = {}
        """The mishaps that the test has asked for and not yet staged. All of a test's QEMUs share them."""
        self.inputs = InputState()
        self.desktop_reader: object = None
        """Set by `toolbox.reader.reader_of`, so that what it learns lasts as long as this QEMU."""
        self.watcher: Watcher | None = None
        """Is told of the test's input. It is None while the input is macrig's own."""
        self._drives = drives
        self._forwards: dict[int, int] = {}
        command = qemu_command(hardware, network, drives, viewer)
        if memory:
            command += [*memory.options, *restore_options, "-incoming", "defer"]

        def log(name: str) -> Path:
            return places.evidence / (f"{name}.log" if life == 1 else f"{name}-{life}.log")

        log("qemu-command").write_text(masked(shlex.join(command)) + "\n", errors="surrogateescape")
        with contextlib.ExitStack() as undo:
            self.serial = SerialPort(log("serial"), earlier_serial, serial_note)
            undo.callback(self.serial.close)
            self.qemu = Qemu(
                command + (film_options(places.sockets) if self._film else []),
                self.serial.qemu_end,
                log("qemu"),
                record,
                needs_desktop=viewer == "window",
                monitor_seconds=monitor_seconds,
            )
            undo.callback(self.qemu.close)
            record("qemu-started", pid=self.qemu.pid)
            self.qemu.connect()
            self.memory = PhysicalMemory(self.qemu, places.scratch)
            undo.callback(self.memory.close)
            self.camera = (
                Camera(self.qemu, places.scratch, places.evidence, record) if hardware.screen else None
            )
            if self.camera:
                undo.callback(self.camera.close)
            self._undo = undo.pop_all()

    def deadline(self, timeout: float | None) -> Deadline:
        """Start a wait of `timeout` seconds, or by default of the profile's `deadlines.scene` and at least 30."""
        return Deadline(self._timeout if timeout is None else timeout)

    def twin(self, memory: MappedMemory) -> "Machine":
        """Start a second QEMU that this machine can migrate into. It writes no logs to the run folder."""
        return Machine(
            self.hardware,
            self.network,
            self._drives,
            replace(self.places, evidence=self.places.sockets),
            lambda *_, **__: None,
            memory=memory,
            monitor_seconds=self.qemu.monitor_seconds,
        )

    def when_stopped(self, work: Callable[[], Awaitable[None]]) -> None:
        """Run `work` on the background loop once QEMU has exited, frozen or lost its disk."""

        async def watch() -> None:
            await self.qemu.stopped()
            await work()

        self._undo.callback(background.start(watch()).cancel)

    def while_running(self, work: Coroutine[Any, Any, None]) -> None:
        """Run `work` on the background loop, until it returns or the machine is closed."""
        self._undo.callback(background.start(work).cancel)

    def start_filming(self, first: str | None = None) -> None:
        """Start the film, and the screenshots of a screen that changes. `first` names one to take at once."""
        if feed := FilmFeed(self.places.sockets, self._film) if self._film else None:
            self._undo.callback(feed.close)
        if self.camera:
            watching = self.camera.watch(first, lambda: feed.frames if feed else None)
            self._undo.callback(background.start(watching).cancel)

    def screenshot(self, name: str, *, only_if_changed: bool = False) -> Path | None:
        """Save a screenshot in the run folder. This never raises, so it cannot hide the error that it illustrates."""
        if self.camera:
            was_told = self.qemu.has_told_of_stop
            try:
                return self.qemu.wait(self.camera.keep(name, only_if_changed=only_if_changed))
            except MacrigError:
                self.qemu.has_told_of_stop = was_told
        return None

    def recent_screenshot(self, name: str, seconds: float) -> str | None:
        """Return the file name of a screenshot at most `seconds` old, taking one called `name` if need be."""
        if self.camera is None:
            return None
        if time.monotonic() - self.camera.newest_at > seconds:
            self.screenshot(name, only_if_changed=True)
        return self.camera.newest

    def diagnose(self) -> tuple[Activity, str] | None:
        """Return what the guest is doing, as a word and as a sentence, or None if QEMU cannot say."""
        try:
            if not self.qemu.wait(self.qemu.execute("query-status"))["running"]:
                return "waiting", "the machine is paused"
            samples = self.qemu.wait(take_samples(self.qemu, self.camera))
        except (MacrigError, OSError):
            return None
        word, sentence = activity(samples)
        facts = [sentence]
        if self.camera and (alert := self.camera.alert()):
            facts.insert(0, alert)
        if self.camera and word != "busy":
            facts.append(f"screen unchanged for {self.camera.still_for:.0f} s")
        facts.append(f'serial ends "{self.serial.tail}"' if self.serial.tail else "nothing on serial")
        return word, "; ".join(facts)

    def show_screen(self) -> str | None:
        """Return a sentence on where to see the screen. Each call sets a new VNC password, which is not recorded."""
        if self.camera is None or self._viewer is None:
            return None
        if self._viewer == "window":
            return "The screen is in QEMU's window."
        password = secrets.token_hex(4)
        self.qemu.wait(self.qemu.execute("set_password", {"protocol": "vnc", "password": password}))
        port = self.qemu.wait(self.qemu.execute("query-vnc"))["service"]
        return f"The screen is at vnc://127.0.0.1:{port} with the password {password}"

    def start_capture(self) -> None:
        """Record the start of each Ethernet frame. The firmware runs for a second or so before any is sent."""
        dump = {"qom-type": "filter-dump", "id": "capture", "netdev": NETWORK, "maxlen": 400}
        self.qemu.wait(self.qemu.execute("object-add", dump | {"file": str(self.places.scratch / _CAPTURE)}))

    def stop_capture(self, *, keep: bool) -> bytes:
        self.qemu.wait(self.qemu.execute("object-del", {"id": "capture"}))
        with (self.places.scratch / _CAPTURE).open("rb") as file:
            pcap = file.read(_CAPTURE_BYTES)
        if keep:
            (self.places.evidence / _CAPTURE).write_bytes(pcap)
        return pcap

    async def forwarded_port(self, guest_port: int) -> int:
        """A loopback port of QEMU's choice that leads to this port in the guest."""
        if guest_port not in self._forwards:
            said = await self.qemu.human(f"hostfwd_add {NETWORK} tcp:127.0.0.1:0-:{guest_port}")
            table = await self.qemu.human("info usernet")
            match = re.search(rf"HOST_FORWARD\]\s+\d+\s+\S+\s+(\d+)\s+\S+\s+{guest_port}\b", table)
            if match is None:
                raise RigError(f"QEMU made no forward to the guest's port {guest_port}: {said}\n{table}")
            self._forwards[guest_port] = int(match[1])
        return self._forwards[guest_port]

    async def has_open_connections(self) -> bool:
        """Return whether the guest has a TCP connection. An incoming attempt that it has not answered does
        not count."""
        table = await self.qemu.human("info usernet")
        return bool(re.search(r"TCP\[(SYN_RCVD|ESTABLISHED)", table))

    def close(self) -> None:
        """Kill QEMU if it still runs, and free everything. Safe to call again."""
        self._undo.close()
