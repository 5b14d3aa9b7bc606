"""The cached layer above a profile's bases that holds what was installed."""

import hashlib
import json
import shutil
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from macrig.cache.digests import file_digest
from macrig.cache.store import Entry
from macrig.rig.disks.bases import Base, measure
from macrig.rig.disks.warm_state import warm_key
from macrig.rig.function_inputs import are_unchanged, list_inputs, source_of
from macrig.rig.mac import Setup
from macrig.rig.qemu_inputs import QemuInputs

Installer = Callable[[], AbstractContextManager[list[Path]]]
"""Boots, installs, shuts down and checks the disks. Its block gets the writable disks' overlays, in order."""


def layered_bases(
    bases: list[Base], installed: list[dict[str, str]], install: Installer, setup: Setup
) -> list[Base]:
    """Return the bases with the install layer on top. Its cache key covers all that could change what it holds."""
    profile, cache = setup.profile, setup.launch.cache
    worker, shutdown = profile.settings.worker, profile.settings.shutdown
    facts = [
        warm_key(profile, bases, QemuInputs.of(profile.hardware, cache).facts, installed),
        asdict(shutdown),
        source_of(shutdown.function, profile),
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
        functions = filter(None, [worker.function, shutdown.function])
        inputs = list_inputs(functions, profile, setup.launch, setup.events.folder)
        return {"files": digests(entry), "function_inputs": inputs}

    def is_sound(entry: Entry) -> bool:
        manifest = entry.manifest or {}
        is_intact = digests(entry) == manifest.get("files")
        return is_intact and are_unchanged(manifest.get("function_inputs"), setup.launch)

    deadlines = profile.settings.deadlines
    entry = cache.obtain("layers", key, is_sound, make, patience=3600 + deadlines.boot + deadlines.shutdown)
    setup.holds.callback(entry.release)

    def with_layer(base: Base, number: int) -> Base:
        chain, digests, signatures = measure(layer(entry, number), cache)
        return replace(base, chain=chain, digests=digests, signatures=signatures)

    return [base if base.cdrom else with_layer(base, number) for number, base in enumerate(bases)]
