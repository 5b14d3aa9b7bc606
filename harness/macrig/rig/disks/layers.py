"""The cached layer above a profile's bases that holds what was installed."""

import hashlib
import json
import shutil
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

from macrig import __version__
from macrig.cache.digests import file_digest
from macrig.cache.store import Cache, Entry
from macrig.profiles.profile import Profile
from macrig.rig.disks.bases import Base, measure

Installer = Callable[[], AbstractContextManager[list[Path]]]
"""Boots, installs, shuts down and gates. Its block gets the overlays of the writable disks, in their order."""


def layered_bases(
    profile: Profile,
    bases: list[Base],
    installed: list[dict[str, str]],
    install: Installer,
    cache: Cache,
    holds: ExitStack,
) -> list[Base]:
    facts = [
        __version__,
        profile.fault,
        [[str(base.path), base.digests, base.cdrom] for base in bases],
        installed,
    ]
    key = hashlib.sha256(json.dumps(facts).encode()).hexdigest()[:32]

    def layer(entry: Entry, number: int) -> Path:
        return entry.path / f"layer-{number}.qcow2"

    def digests(entry: Entry) -> dict[str, Any]:
        return {path.name: file_digest(path, cache) for path in entry.path.glob("layer-*")}

    def make(entry: Entry) -> dict[str, Any]:
        numbers = [number for number, base in enumerate(bases) if not base.cdrom]
        with install() as overlays:
            for number, overlay in zip(numbers, overlays, strict=True):
                shutil.move(overlay, layer(entry, number))
        return digests(entry)

    def is_sound(entry: Entry) -> bool:
        return digests(entry) == entry.manifest

    deadlines = profile.settings.deadlines
    entry = cache.obtain("layers", key, is_sound, make, patience=3600 + deadlines.boot + deadlines.shutdown)
    holds.callback(entry.release)

    def with_layer(base: Base, number: int) -> Base:
        chain, digests, signatures = measure(layer(entry, number), cache)
        return replace(base, chain=chain, digests=digests, signatures=signatures)

    return [base if base.cdrom else with_layer(base, number) for number, base in enumerate(bases)]
