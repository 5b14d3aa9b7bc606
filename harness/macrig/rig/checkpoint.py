"""What `vm.checkpoint()` returns."""

from dataclasses import dataclass, field

from macrig.rig.disks.saved_state import SavedState


@dataclass(frozen=True, eq=False)
class Checkpoint:
    """A saved moment of a test's machine. `vm.checkpoint()` returns it, and `vm.rewind(point)` goes back to it."""

    number: int
    _state: SavedState = field(repr=False)
