"""A classic Mac file as a value: two forks and the Finder's type, creator and flags."""

import hashlib
import struct
from collections.abc import Mapping
from dataclasses import dataclass

MAX_ITEMS = 32767
"""The most files and folders that one HFS folder can hold, and so the most that macrig reads or packs at once."""
HAS_BUNDLE = 0x2000
"""The Finder flag without which an application has no icon and no documents."""


@dataclass(frozen=True)
class MacFile:
    """The contents of a classic Mac file. Users get the subclass `ClassicFile`, which can load and save."""

    data: bytes
    resource: bytes = b""
    type: str = "TEXT"
    creator: str = "MPS "
    flags: int = 0

    def __eq__(self, other: object) -> bool:
        # The generated method would hold a subclass's instance unequal, whatever it contained.
        return self.fields() == other.fields() if isinstance(other, MacFile) else NotImplemented

    def fields(self) -> tuple[bytes, bytes, str, str, int]:
        """Return the five fields, in the order in which the constructor takes them."""
        return self.data, self.resource, self.type, self.creator, self.flags


Tree = Mapping[str, MacFile]
"""Files by their path in a project, with `/` between components."""


def product_digest(file: MacFile) -> str:
    """Return the SHA-256 of a file's type, creator and both forks, by which a build is known."""
    identity = (file.type + file.creator).encode("mac_roman")
    lengths = struct.pack(">II", len(file.data), len(file.resource))
    digest = hashlib.sha256(identity + lengths)
    for fork in (file.data, file.resource):  # Joining them would copy a large file twice.
        digest.update(fork)
    return digest.hexdigest()
