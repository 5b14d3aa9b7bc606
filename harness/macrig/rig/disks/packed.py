"""Disks that macrig makes on first use and then keeps in the cache."""

import hashlib
import os
import secrets
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from macrig import __version__
from macrig.cache.digests import file_digest, has_settled, signature
from macrig.cache.store import Cache, Entry
from macrig.profiles.profile import Profile
from macrig.profiles.settings import Disk
from macrig.userfiles.notices import tell
from macrig.userfiles.paths import as_path, on_this_computer

WRITABLE_FREE_MIB = 64
_DISK = "disk.img"
_PATIENCE_SECONDS = 600


def reference_disk(cache: Cache, holds: ExitStack) -> Path:
    from macrig.disk.reference import reference_disk_key, write_reference_disk

    return _obtain(reference_disk_key(), write_reference_disk, cache, holds).path / _DISK


def packed_disk(disk: Disk, profile: Profile, cache: Cache, holds: ExitStack) -> tuple[Path, str | None]:
    """The image of a disk's `folder` or `pack`, and for a starter pack the digest of its manifest."""
    source = as_path(disk.folder or disk.pack or "", profile.folder)
    usual = 0 if profile.settings.is_cdrom(disk) else WRITABLE_FREE_MIB
    free = (usual if disk.free is None else disk.free) << 20

    def write(image: Path) -> dict[str, Any]:
        from macrig.userfiles.packing import pack_folder
        from macrig.userfiles.starter_pack import build_pack

        if disk.pack:
            facts = build_pack(source, image, free=free)
            return {"pack_manifest": facts.manifest_digest, "notes": facts.notes}
        return {"notes": pack_folder(source, image, free=free)}

    entry = _obtain(_source_key(source, bool(disk.pack), free), write, cache, holds)
    made = entry.manifest or {}
    tell(made.get("notes", ()))
    return entry.path / _DISK, made.get("pack_manifest")


def _source_key(source: Path, is_pack: bool, free: int) -> str:
    """Make a cache key from the files' signatures, which also change when a native fork does."""
    key = hashlib.sha256(os.fsencode(f"{__version__} {is_pack} {free} {source}"))
    if (outer := on_this_computer(source) or source).is_dir():
        paths = [outer, *outer.rglob("*")]
    else:
        from macrig.userfiles.reader import plain_files  # The reader takes 10 ms to import.

        paths = plain_files(outer)
    for path in sorted(paths):
        if path.exists():
            key.update(os.fsencode(f"{path}{signature(path) if has_settled(path) else secrets.token_hex()}"))
    return key.hexdigest()


def _obtain(
    key: str, write: Callable[[Path], dict[str, Any] | None], cache: Cache, holds: ExitStack
) -> Entry:
    def is_sound(entry: Entry) -> bool:
        disk = entry.path / _DISK
        return disk.exists() and file_digest(disk, cache) == (entry.manifest or {}).get("sha256")

    def make(entry: Entry) -> dict[str, Any]:
        facts = write(entry.path / _DISK) or {}
        (entry.path / _DISK).chmod(0o400)
        return {"sha256": file_digest(entry.path / _DISK, cache), **facts}

    entry = cache.obtain("images", key[:32], is_sound, make, _PATIENCE_SECONDS)
    holds.callback(entry.release)
    return entry
