"""What a rig needs of a Mac, whether it is emulated or real."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from macrig.base.errors import MacrigError
from macrig.evidence.events import EventLog
from macrig.machine.diagnosis import Activity
from macrig.machine.machine import Machine
from macrig.machine.network import GuestNetwork
from macrig.now.switchboard.switchboard import Switchboard
from macrig.profiles.profile import Profile
from macrig.rig.disks.overlays import Disks
from macrig.rig.disks.saved_state import SavedState
from macrig.rig.launch import Launch
from macrig.rig.stages import Stages
from macrig.rig.watching import Watching

Identity = dict[str, Any]
"""What a guest has said about itself, by the names that a receipt gives those facts."""


@dataclass(frozen=True)
class Setup:
    """What the parts of one rig share."""

    profile: Profile
    launch: Launch
    events: EventLog
    stages: Stages
    holds: ExitStack
    """Frees what the parts have acquired, when the rig closes."""
    new_rig: Callable[[Profile, EventLog, Launch], Any]
    """Makes another rig, for the machine that prepares a state."""


class Mac(Protocol):
    """An emulated or real Mac. Each method records its own stages. Call `prepare` once; the rest can recur
    after `gate`."""

    setup: Setup
    switchboard: Switchboard
    scratch: Path

    # A real Mac has none of these three, and raises an InputError that says so.

    @property
    def machine(self) -> Machine: ...

    @property
    def disks(self) -> Disks: ...

    @property
    def network(self) -> GuestNetwork: ...

    def prepare(self) -> None: ...

    def power_on(self) -> Identity:
        """Start the guest, wait until it is up and has passed its checks, and return its identity."""

    def save(self, folder: Path) -> dict[str, Any]:
        """Save the machine into `folder`, which ends its QEMU. Return the facts that `resume` needs."""

    def resume(self, state: SavedState, why: str | None) -> Identity:
        """Replace the running machine with a saved state. `why` is noted in the serial log, which continues."""

    def discard(self) -> None:
        """Stop the machine, with no disk check."""

    def shut_down(self, vm: Any, watching: Watching) -> None:
        """Shut the guest down, and wait until it has powered off. `vm` is passed to a profile's shutdown function."""

    def gate(self) -> None:
        """Cut the power if it is still on, and raise unless the volumes are clean."""

    def pause(self, seconds: float) -> None:
        """Sleep, and raise at once if the machine stops."""

    def screenshot(self, name: str) -> Path | None:
        """Save a screenshot in the run folder, if the screen can be seen. This never raises."""

    def recent_screenshot(self, seconds: float) -> str | None:
        """Return the file name of a screenshot at most `seconds` old, taking one if need be."""

    def diagnose(self) -> tuple[Activity, str] | None:
        """Return what the guest is doing, as a word and as a sentence, or None if that cannot be seen."""

    def show_screen(self) -> str | None:
        """Return a sentence that tells a person where to see the screen, or None."""

    def fault(self) -> MacrigError | None:
        """Return any fault of this computer or of QEMU. Such a fault causes other errors, which would mislead."""
