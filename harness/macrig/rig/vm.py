"""The `VM` object that a test gets from the `vm` fixture or from `open_vm`."""

import random
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from macrig.base.errors import InputError
from macrig.base.steps import step
from macrig.evidence.events import EventLog
from macrig.machine.firmware import Firmware
from macrig.machine.keyboard import Keyboard
from macrig.machine.machine import Machine
from macrig.machine.network import GuestNetwork
from macrig.machine.qmp import Qmp
from macrig.machine.screenshots import Recording
from macrig.machine.serial import Serial
from macrig.now.switchboard.tap import WireTap
from macrig.rig.checkpoint import Checkpoint
from macrig.rig.clipboard import Clipboard
from macrig.rig.disks.overlays import Disks
from macrig.rig.disks.released import ReleasedDisks
from macrig.rig.mac import Mac
from macrig.rig.machine_disk import MachineDisk

if TYPE_CHECKING:
    from macrig.machine.pointer.mouse import Mouse
    from macrig.machine.screen import Screen
    from macrig.now.api import Now
    from macrig.rig.cdrom import Cdrom
    from macrig.rig.machine_files import MachineFiles
    from macrig.rig.outside import Outside
    from macrig.rig.recorded_writes import Recordings
    from macrig.ui.applications import Application
    from macrig.ui.files import GuestPath
    from macrig.userfiles.classic_file import ClassicFile


class Lifecycle(Protocol):
    """The rig, as its `VM` sees it."""

    has_now: bool

    def now(self) -> "Now": ...

    @property
    def outside(self) -> "Outside": ...

    def shut_down(self) -> ReleasedDisks: ...

    def cut_power(self) -> ReleasedDisks: ...

    def recordings(self) -> "Recordings": ...

    def clean_disks(self) -> AbstractContextManager[tuple[Disks, range]]: ...

    def restart(self) -> None: ...

    def restarting(self, timeout: float | None) -> AbstractContextManager[None]: ...

    def checkpoint(self) -> Checkpoint: ...

    def rewind(self, point: Checkpoint) -> None: ...


class VM:
    """A booted machine for one test. A real Mac has only `now`, `wire`, `evidence` and `random`."""

    def __init__(
        self,
        mac: Mac,
        events: EventLog,
        images: Path,
        recording: Callable[[Path], Recording],
        rig: Lifecycle | None = None,
        seed: str = "",
    ) -> None:
        """Without `rig`, it is a probe's view of a machine that is still starting."""
        self.evidence = events.folder
        """This test's folder in the run folder. Files written here are kept with the run."""
        self.random = random.Random(seed)
        """A `random.Random` seeded by the run's seed and the test's name, so a reproduced test draws the same
        numbers."""
        self._mac = mac
        self._record = events.record
        self._images = images
        self._recording = recording
        self._given_rig = rig

    @property
    def now(self) -> "Now":
        """The guest's NOW (New Old World) interface. The first use starts a private host and checks the guest."""
        return self._rig.now()

    @property
    def has_now(self) -> bool:
        """Whether the image's profile is for a guest that runs NOW, so that `vm.now` can be used."""
        return self._rig.has_now

    @step
    def launch(self, program: "GuestPath") -> "Application":
        """Open an application in the Finder, and return it: `vm.launch("Applications:Notes")`.

        `program` is a path in the guest, a name that only one application has, or the `Path` of a build that has
        been installed. Raises `GuestError` if it cannot be found or launched.
        """
        return self._rig.outside.launch(program)

    @step
    def application(self, name: str, timeout: float | None = None) -> "Application":
        """Wait until an application with this name is running, and return it. Raises `GuestTimeout` if none is."""
        return self._rig.outside.application(name, timeout)

    @step
    def run(self, file: "GuestPath | ClassicFile", timeout: float | None = None) -> str:
        """Run an installed application to its end, and return what it wrote to the file `out` beside it.

        `@pytest.mark.macrig(run="build/Tests.bin")` installs a build for this, with an empty `out`. Raises `Crashed`
        if it crashes, and `GuestTimeout` if it has not ended after `timeout` seconds.
        """
        return self._rig.outside.run(file, timeout)

    @cached_property
    def clipboard(self) -> Clipboard:
        """What the guest's programs have cut or copied: `vm.clipboard.text`."""
        return Clipboard(lambda: self._rig.outside.clipboard_text())

    @property
    def pid(self) -> int:
        """QEMU's process ID, which a restart changes."""
        return self._machine().qemu.pid

    @cached_property
    def qmp(self) -> Qmp:
        """QEMU's monitor: `vm.qmp.execute("query-status")`."""
        return Qmp(self._machine)

    @cached_property
    def screen(self) -> "Screen":
        """The screen: `vm.screen.wait_for_text("Welcome")`, `vm.screen.save("name")`."""
        from macrig.machine.screen import Screen  # It needs Pillow, which takes 14 ms.

        return Screen(self._machine, self._images, self._recording)

    @cached_property
    def mouse(self) -> "Mouse":
        """The mouse: `vm.mouse.click((320, 240))`. Raises InputError if the machine has no screen."""
        from macrig.machine.pointer.mouse import Mouse  # It needs Pillow too.

        return Mouse(self._machine)

    @step
    def menu(self, title: str, *items: str, nth: int | None = None, timeout: float | None = None) -> None:
        """Choose from the menu bar by pointer: `vm.menu("Special", "Shut Down")`. It needs the extra `ocr`.

        If several items have the last name, `nth` says which, counting from 0 at the top.
        """
        self.mouse._choose((title, *items), nth, timeout)

    @cached_property
    def keyboard(self) -> Keyboard:
        """The keyboard: `vm.keyboard.press("command-q")`. Raises InputError if the machine has no screen."""
        return Keyboard(self._machine)

    @cached_property
    def serial(self) -> Serial:
        """The serial port: `vm.serial.expect("login:")`, `vm.serial.send("root\\n")`."""
        return Serial(self._machine)

    @cached_property
    def firmware(self) -> Firmware:
        """The Open Firmware prompt: `vm.firmware.run("2 3 + .")`."""
        return Firmware(self._machine)

    @property
    def network(self) -> GuestNetwork:
        """TCP to and from the guest: `vm.network.forward(80)`, `vm.network.expose(port)`."""
        return self._mac.network

    @cached_property
    def disk(self) -> MachineDisk:
        """Mishaps of the hard disks: `with vm.disk.failing("write"):`."""
        return MachineDisk(self._mac, lambda: self._rig.recordings())

    @cached_property
    def cdrom(self) -> "Cdrom":
        """A CD-ROM drive: `vm.cdrom.insert("Install CD")`, `vm.cdrom.eject()`."""
        from macrig.rig.cdrom import Cdrom

        return Cdrom(self._mac)

    @cached_property
    def files(self) -> "MachineFiles":
        """The guest's files, to read while it runs: `vm.files.get("Note").data`. The guest needs nothing installed."""
        from macrig.rig.machine_files import MachineFiles

        return MachineFiles(self._rig.clean_disks)

    @cached_property
    def wire(self) -> WireTap:
        """The connection between the NOW guest and its host, which a test can watch or break."""
        return WireTap(self._mac.switchboard, self._record)

    @step
    def shut_down(self) -> ReleasedDisks:
        """Shut down and check the disks now, and return them for reading. Raises GateError if a disk is not clean."""
        return self._rig.shut_down()

    @step
    def cut_power(self) -> ReleasedDisks:
        """Cut the power, and return the disks as that left them: without what the guest still had in its cache.

        `vm.restart()` or `vm.rewind(point)` goes on. An unnoticed crash, or a reset, is raised instead. Reading
        raises GuestError if the cut left the answer unreadable.
        """
        return self._rig.cut_power()

    @step
    def restart(self) -> None:
        """Shut down, check the disks, and boot them again in a new QEMU. Raises GateError if a disk is not clean."""
        self._rig.restart()

    def restarting(self, timeout: float | None = None) -> AbstractContextManager[None]:
        """Expect the guest to restart itself in a `with` block. The disks are then checked and booted, as by
        `restart`.

        The reset ends the block, so make what causes it the last line. `timeout` is how long it may take to
        come after that, by default the profile's `deadlines.shutdown`.
        """
        return self._rig.restarting(timeout)

    @step
    def checkpoint(self) -> Checkpoint:
        """Save the memory, the disks and the host's store, and return a point for `rewind`. Open connections end."""
        return self._rig.checkpoint()

    @step
    def rewind(self, point: Checkpoint) -> None:
        """Go back to `point`, from `vm.checkpoint()`, any number of times. An unnoticed crash is raised instead."""
        self._rig.rewind(point)

    def _machine(self) -> Machine:
        return self._mac.machine

    @property
    def _rig(self) -> Lifecycle:
        if self._given_rig is None:
            raise InputError("a probe can only look at the machine and type: it is still starting")
        return self._given_rig

    def __repr__(self) -> str:
        return f"<VM of {self.evidence.name}>"
