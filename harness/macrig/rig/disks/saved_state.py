"""A saved machine in its folder: a warm state, a prepared one, or a checkpoint."""

import os
import time
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from macrig.cache.digests import is_unchanged, signature
from macrig.machine.clock import SavedClock
from macrig.machine.states import MEMORY

SERIAL = "serial.log"
_DAY = 24 * 3600


@dataclass(frozen=True)
class SavedState:
    folder: Path
    facts: dict[str, Any]
    """What restoring needs, as JSON."""

    @classmethod
    def seal(cls, folder: Path, facts: dict[str, Any]) -> "SavedState":
        """Finish a saved state. Its files are dated back, so that even an immediate write changes their signatures."""
        files, now = [path for path in folder.iterdir() if path.is_file()], time.time()
        for path in files:
            os.utime(path, (now, now - _DAY))
        return cls(
            folder, facts | {"saved_at": now, "signatures": {path.name: signature(path) for path in files}}
        )

    @property
    def is_untouched(self) -> bool:
        signatures = self.facts["signatures"]
        return MEMORY in signatures and all(
            is_unchanged(self.folder / name, tuple(signatures[name])) for name in signatures
        )

    @property
    def age(self) -> float:
        """The seconds since the state was saved."""
        return round(time.time() - float(self.facts["saved_at"]), 1)

    @property
    def clock(self) -> SavedClock:
        return SavedClock(**self.facts["clock"])

    def with_clock(self, clock: SavedClock) -> "SavedState":
        return replace(self, facts=self.facts | {"clock": asdict(clock)})


def saved_overlay(folder: Path, number: int) -> Path:
    return folder / f"saved-{number}.qcow2"


def blank_overlay(folder: Path, number: int) -> Path:
    """Return the path of an empty layer over the saved one. Copying it is quicker than running qemu-img."""
    return folder / f"blank-{number}.qcow2"
