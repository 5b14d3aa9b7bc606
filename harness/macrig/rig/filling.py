"""Leaving a machine's boot volume nearly full, in a cached layer above its base."""

import hashlib
import json
from dataclasses import replace
from typing import Any

from macrig import __version__
from macrig.base.categories import Category
from macrig.base.errors import GuestError, InputError
from macrig.base.opened_files import unwatched
from macrig.cache.digests import file_digest
from macrig.cache.store import Entry
from macrig.disk.files import open_volumes
from macrig.disk.layer import edit_image
from macrig.rig.disks.bases import Base, measure, require_clean
from macrig.rig.mac import Setup

FILLER = "macrig filler"
_LAYER = "filled.qcow2"
_PATIENCE_SECONDS = 600


def with_free_space(bases: list[Base], free: int, setup: Setup) -> list[Base]:
    """Return `bases` with a layer in which invisible files take all but `free` bytes of the boot volume."""
    cache = setup.launch.cache
    # A layer names its base by path.
    facts = [__version__, "filled", free, [base.cdrom or [str(base.path), base.digests] for base in bases]]

    def is_sound(entry: Entry) -> bool:
        layer = entry.path / _LAYER
        return layer.exists() and file_digest(layer, cache) == (entry.manifest or {}).get("sha256")

    def make(entry: Entry) -> dict[str, Any]:
        require_clean(bases, deep=setup.profile.settings.gate.deep)
        number, name = _boot_volume(bases)
        try:
            with edit_image(bases[number].path, entry.path / _LAYER) as disk:
                disk.volume(name).fill(FILLER, free)
        except InputError as error:
            raise InputError(
                f'free_space cannot be used on the image "{setup.profile.name}": {error}'
            ) from None
        if not bases[number].unchanged:
            raise GuestError(
                f"{bases[number].name} changed while it was being read. Stop whatever is writing to it.",
                category=Category.BASE_CHANGED,
            )
        return {"sha256": file_digest(entry.path / _LAYER, cache), "disk": number}

    with unwatched():
        key = hashlib.sha256(json.dumps(facts).encode()).hexdigest()[:32]
        entry = cache.obtain("layers", key, is_sound, make, _PATIENCE_SECONDS)
        setup.holds.callback(entry.release)
        chain, digests, signatures = measure(entry.path / _LAYER, cache)
    number = (entry.manifest or {})["disk"]
    filled = replace(bases[number], chain=chain, digests=digests, signatures=signatures)
    return [*bases[:number], filled, *bases[number + 1 :]]


def _boot_volume(bases: list[Base]) -> tuple[int, str]:
    """Return the index of the base and the name of the first volume with a System Folder, or else of the first."""
    found = []
    for number, base in enumerate(bases):
        if not base.cdrom:
            with open_volumes(base.path, blank=[]) as volumes:
                found += [(not volume.header.blessed_id, number, volume.name) for volume in volumes]
    if not found:
        raise InputError("free_space needs a boot disk with an HFS or HFS+ volume")
    return min(found, key=lambda volume: volume[0])[1:]
