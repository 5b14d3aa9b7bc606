"""What a rig needs of a Mac, whether it is emulated or real."""

from collections.abc import Callable, Collection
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
    """Frees all that they take, when the rig closes."""
    new_rig: Callable[[Profile, EventLog, Launch], Any]
    """Makes another rig, for the machine that installs files or prepares a state."""


class Mac(Protocol):
    """Each method enters its own stages. `prepare` comes first, and the rest can come round again after `gate`."""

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
        """Returns once the guest is up and qualified."""

    def save(self, folder: Path) -> dict[str, Any]:
        """Save it as it is, which ends its QEMU. Returns what `resume` needs to know."""

    def resume(self, state: SavedState, why: str | None) -> Identity:
        """Go on from a saved state, in place of whatever runs. `why` is noted in a serial log that goes on."""

    def discard(self) -> None:
        """End what runs, with no gate."""

    def shut_down(self, vm: Any, launched: Collection[str]) -> None:
        """Returns once the guest has powered off. `vm` is for a profile's own function."""

    def gate(self) -> None:
        """Cut the power if it is still on, and raise unless the volumes are clean."""

    def pause(self, seconds: float) -> None:
        """Sleep, and raise at once if the machine stops."""

    def screenshot(self, name: str) -> Path | None:
        """Keep one in the evidence, if there is a screen to see. It never raises."""

    def recent_screenshot(self, seconds: float) -> str | None:
        """The file of one that is at most so old, which is taken now if there is none."""

    def diagnose(self) -> tuple[Activity, str] | None:
        """What the guest is doing, in a word and in a line, if that can be seen."""

    def show_screen(self) -> str | None:
        """Where a person can see the screen, if anywhere."""

    def fault(self) -> MacrigError | None:
        """What has gone wrong with this computer or with QEMU. Much else then fails, and misleads."""
