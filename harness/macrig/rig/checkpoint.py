"""What `vm.checkpoint()` returns."""

from dataclasses import dataclass, field

from macrig.rig.disks.saved_state import SavedState


@dataclass(frozen=True, eq=False)
class Checkpoint:
    """A moment of one test's machine. Give it to `vm.rewind`."""

    number: int
    _state: SavedState = field(repr=False)
