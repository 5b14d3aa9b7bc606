"""The CD that a test has inserted. Every later QEMU of its machine starts with it in the drive."""

from dataclasses import dataclass
from pathlib import Path

from macrig.base.categories import Category
from macrig.base.errors import GuestError
from macrig.cache.digests import is_unchanged


@dataclass(frozen=True)
class Disc:
    """Its fields are all JSON, since a saved state holds them."""

    name: str
    path: str
    format: str
    signatures: dict[str, list[int]]
    """Those of the image and of its backing files, when it was inserted."""
    volumes: list[str]
    """What Mac OS mounted from it."""

    def require_unchanged(self) -> None:
        for path, signature in self.signatures.items():
            if not is_unchanged(Path(path), tuple(signature)):
                raise GuestError(
                    f"the CD {self.name} has changed since it was inserted: {path} was written to or removed. "
                    "Eject a CD before you rebuild it.",
                    category=Category.BASE_CHANGED,
                )
