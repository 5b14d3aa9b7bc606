"""The object that a test gets: the `vm` fixture's, and `open_vm`'s."""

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
from macrig.rig.disks.released import ReleasedDisks
from macrig.rig.mac import Mac

if TYPE_CHECKING:
    from macrig.machine.pointer.mouse import Mouse
    from macrig.machine.screen import Screen
    from macrig.now.api import Now


class Lifecycle(Protocol):
    """The rig, as its `VM` sees it."""

    def now(self) -> "Now": ...

    def shut_down(self) -> ReleasedDisks: ...

    def restart(self) -> None: ...

    def restarting(self, timeout: float | None) -> AbstractContextManager[None]: ...

    def checkpoint(self) -> Checkpoint: ...

    def rewind(self, point: Checkpoint) -> None: ...


class VM:
    """A booted, qualified machine for one test. A real Mac has only `now`, `wire`, `evidence` and `random`."""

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
        """This rung's folder in the run folder."""
        self.random = random.Random(seed)
        """Seeded by the run's seed and the rung's name, so that a reproduced rung draws the same numbers."""
        self._mac = mac
        self._record = events.record
        self._images = images
        self._recording = recording
        self._given_rig = rig

    @property
    def now(self) -> "Now":
        """The guest's NOW, through a host of its own. The first use starts that host and qualifies it."""
        return self._rig.now()

    @property
    def pid(self) -> int:
        """QEMU's process ID, which a restart changes."""
        return self._machine().qemu.pid

    @cached_property
    def qmp(self) -> Qmp:
        return Qmp(self._machine)

    @cached_property
    def screen(self) -> "Screen":
        from macrig.machine.screen import Screen  # It needs Pillow, which takes 14 ms.

        return Screen(self._machine, self._images, self._recording)

    @cached_property
    def mouse(self) -> "Mouse":
        from macrig.machine.pointer.mouse import Mouse  # It needs Pillow too.

        return Mouse(self._machine)

    @step
    def menu(self, title: str, *items: str, nth: int | None = None, timeout: float = 30) -> None:
        """Choose from the menu bar by pointer: `vm.menu("Special", "Shut Down")`. It needs the extra `ocr`.

        If several items have the last name, `nth` says which, counting from 0 at the top.
        """
        self.mouse._choose((title, *items), nth, timeout)

    @cached_property
    def keyboard(self) -> Keyboard:
        return Keyboard(self._machine)

    @cached_property
    def serial(self) -> Serial:
        return Serial(self._machine)

    @cached_property
    def firmware(self) -> Firmware:
        return Firmware(self._machine)

    @property
    def network(self) -> GuestNetwork:
        return self._mac.network

    @cached_property
    def wire(self) -> WireTap:
        return WireTap(self._mac.switchboard, self._record)

    @step
    def shut_down(self) -> ReleasedDisks:
        """Shut down and gate now instead of after the test, to read files from the disks."""
        return self._rig.shut_down()

    @step
    def restart(self) -> None:
        """Shut down, gate, boot the same disks in a new QEMU, and qualify the guest again."""
        self._rig.restart()

    def restarting(self, timeout: float | None = None) -> AbstractContextManager[None]:
        """A block in which the guest restarts itself. After it the disks are gated and booted, as by `restart`.

        The reset ends the block, so make what causes it the last line. `timeout` is how long it may take to come
        after that, by default the profile's `deadlines.shutdown`.
        """
        return self._rig.restarting(timeout)

    @step
    def checkpoint(self) -> Checkpoint:
        """Save the memory, the disks and the host's store as they are now. Open connections end."""
        return self._rig.checkpoint()

    @step
    def rewind(self, point: Checkpoint) -> None:
        """Go back to a checkpoint, any number of times. A crash that went unnoticed is raised instead."""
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
