"""The cached layer above a profile's bases that holds what was installed."""

import hashlib
import json
import shutil
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

from macrig import __version__
from macrig.cache.digests import file_digest
from macrig.cache.store import Cache, Entry
from macrig.profiles.profile import Profile
from macrig.rig.disks.bases import Base, measure

Installer = Callable[[Callable[[dict[int, Path]], None]], None]
"""Boots, installs, shuts down and gates, then hands its overlays, by disk number, to its argument."""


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
        def keep(overlays: dict[int, Path]) -> None:
            for number, overlay in overlays.items():
                shutil.move(overlay, layer(entry, number))

        install(keep)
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
