"""Disks that macrig makes on first use and then keeps in the cache."""

import hashlib
import os
import secrets
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from macrig import __version__
from macrig.cache.digests import file_digest, has_settled, signature
from macrig.cache.store import Cache, Entry

_DISK = "disk.img"
_PATIENCE_SECONDS = 600


def reference_disk(cache: Cache, holds: ExitStack) -> Path:
    from macrig.disk.reference import reference_disk_key, write_reference_disk

    return _obtain(reference_disk_key(), write_reference_disk, cache, holds).path / _DISK


def packed_disk(folder: Path, cache: Cache, holds: ExitStack, *, is_pack: bool) -> tuple[Path, str | None]:
    """The image of a folder, and for a starter pack the digest of its manifest."""

    def write(image: Path) -> str | None:
        from macrig.disk.folders import pack_folder
        from macrig.disk.starter_pack import build_pack

        if is_pack:
            return build_pack(folder, image).manifest_digest
        pack_folder(folder, image)
        return None

    entry = _obtain(_folder_key(folder, is_pack), write, cache, holds)
    return entry.path / _DISK, (entry.manifest or {}).get("pack_manifest")


def _folder_key(folder: Path, is_pack: bool) -> str:
    """From the files' signatures, which a change to a native fork alters too."""
    key = hashlib.sha256(f"{__version__} {is_pack}".encode())
    for path in sorted([folder, *folder.rglob("*")]):
        if path.exists():
            key.update(os.fsencode(f"{path}{signature(path) if has_settled(path) else secrets.token_hex()}"))
    return key.hexdigest()


def _obtain(key: str, write: Callable[[Path], str | None], cache: Cache, holds: ExitStack) -> Entry:
    def is_sound(entry: Entry) -> bool:
        disk = entry.path / _DISK
        return disk.exists() and file_digest(disk, cache) == (entry.manifest or {}).get("sha256")

    def make(entry: Entry) -> dict[str, str | None]:
        pack_manifest = write(entry.path / _DISK)
        (entry.path / _DISK).chmod(0o400)
        return {"sha256": file_digest(entry.path / _DISK, cache), "pack_manifest": pack_manifest}

    entry = cache.obtain("images", key[:32], is_sound, make, _PATIENCE_SECONDS)
    holds.callback(entry.release)
    return entry
