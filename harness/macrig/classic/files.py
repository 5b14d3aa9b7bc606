"""A classic Mac file, which is one thing: two forks and a Finder identity."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from macrig.classic.notes import tell

HAS_BUNDLE = 0x2000
"""The Finder flag without which an application has no icon and no documents."""


@dataclass(frozen=True)
class ClassicFile:
    data: bytes
    resource: bytes = b""
    type: str = "TEXT"
    creator: str = "MPS "
    flags: int = 0

    @staticmethod
    def load(path: str | os.PathLike[str], *, raw: bool = False) -> "ClassicFile":
        """A file of this computer in any form, or one inside a container: `App.bin`, `App.dsk/My App`.

        With `raw`, the data fork is the file's own bytes, and nothing is unwrapped or joined to it.
        """
        from macrig.classic.reader import load_file  # It is built on this class, and takes 40 ms to import.

        file, notes = load_file(path, raw=raw)
        tell(notes)
        return file

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write MacBinary to `.bin`, BinHex to `.hqx`, AppleSingle to `.as`; else the data fork and `._NAME`."""
        from macrig.classic.saving import save_file  # It is built on this class.

        save_file(self, Path(path).expanduser())


Tree = Mapping[str, ClassicFile]
"""Files by their path in a project, with `/` between components."""
