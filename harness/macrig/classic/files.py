"""A classic Mac file, which is one thing: two forks and a Finder identity."""

import hashlib
import os
import struct
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from macrig.userfiles.notices import tell

MAX_ITEMS = 32767
"""The most files and folders that one HFS folder can hold, and so the most that macrig reads or packs at once."""
HAS_BUNDLE = 0x2000
"""The Finder flag without which an application has no icon and no documents."""


@dataclass(frozen=True)
class MacFile:
    """A file's data fork, resource fork, type, creator and Finder flags."""

    data: bytes
    resource: bytes = b""
    type: str = "TEXT"
    creator: str = "MPS "
    flags: int = 0
    _origins: tuple[dict[str, Any], ...] = field(default=(), compare=False, repr=False, kw_only=True)
    """The files that it was loaded from. They count as builds once it, or a changed copy, is given to a guest."""

    @staticmethod
    def load(path: str | os.PathLike[str], *, raw: bool = False) -> "MacFile":
        """A file of this computer in any form, or one inside a container: `App.bin`, `App.dsk/My App`.

        With `raw`, the data fork is the file's own bytes, and nothing is unwrapped or joined to it.
        """
        # These are built on this class, and take 40 ms to import.
        from macrig.classic.origins import reading
        from macrig.userfiles.reader import load_file

        with reading(path) as origins:
            file, notes = load_file(path, raw=raw)
        tell(notes)
        return replace(file, _origins=tuple(origins))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write MacBinary to `.bin`, BinHex to `.hqx`, AppleSingle to `.as`; else the data fork and `._NAME`."""
        from macrig.userfiles.saving import save_file  # It is built on this class.

        save_file(self, Path(path).expanduser())

    def fields(self) -> tuple[bytes, bytes, str, str, int]:
        """Return the five fields, in the order in which the constructor takes them."""
        return self.data, self.resource, self.type, self.creator, self.flags


ClassicFile = MacFile
Tree = Mapping[str, MacFile]
"""Files by their path in a project, with `/` between components."""


def product_digest(file: MacFile) -> str:
    """Return the SHA-256 of a file's type, creator and both forks, by which a build is known."""
    identity = (file.type + file.creator).encode("mac_roman")
    lengths = struct.pack(">II", len(file.data), len(file.resource))
    return hashlib.sha256(identity + lengths + file.data + file.resource).hexdigest()
