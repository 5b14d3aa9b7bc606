"""Keeping the disks of a machine that failed the disk check."""

from pathlib import Path

from macrig.base.errors import RigError
from macrig.cache.store import Cache
from macrig.disk.chain import UnreadableImage
from macrig.disk.overlay import rebase_overlay
from macrig.disk.pinning import Pin, pin_to_base
from macrig.rig.disks.bases import Base
from macrig.rig.disks.disk_check import ReleasedDisk


def keep_disks(disks: list[ReleasedDisk], name: str, cache: Cache) -> list[Path]:
    """Move the disks into the cache. They can hold licensed software, so they stay out of the uploaded run folder."""
    entry = cache.new("kept", name)
    try:
        kept = [
            disk.overlay.rename(entry.path / disk.overlay.name) for disk in disks if disk.overlay.exists()
        ]
        entry.publish({"disks": [path.name for path in kept]})
        for disk in disks:
            # The overlay's other backing files are in the cache, where gc may remove them.
            try:
                rebase_overlay(entry.path / disk.overlay.name, disk.base.users_file)
                if pins := _pins(disk.base):
                    pin_to_base(entry.path / disk.overlay.name, pins)
            except (RigError, UnreadableImage):
                continue  # Too damaged to rebase, and kept as it is.
        return kept
    finally:
        entry.release()


def _pins(base: Base) -> list[Pin]:
    """The user's own files in the chain, as they were when the machine started."""
    paths = [file.path for file in base.chain]
    pins = [Pin(str(p), d, list(s)) for p, d, s in zip(paths, base.digests, base.signatures, strict=True)]
    return pins[paths.index(base.users_file) :] if base.users_file else []
