"""Warm states: a booted and checked machine, saved once, from which later machines start."""

import hashlib
import json
import time
from dataclasses import asdict
from pathlib import Path
from typing import Any

from macrig import __version__
from macrig.base.errors import RigError
from macrig.cache.digests import file_digest
from macrig.cache.store import Cache, Entry
from macrig.machine.states import MEMORY, STATE
from macrig.profiles.arguments import clock_base
from macrig.profiles.profile import Profile
from macrig.rig.disks.bases import Base
from macrig.rig.disks.saved_state import SavedState
from macrig.rig.function_inputs import source_of

_FACTS = {
    "identity": dict,
    "clock": dict,
    "decrementer": int,
    "memory_name": str,
    "memory_bytes": int,
    "saved_at": float,
    "serial_matched": int,
}
# A restore may have failed for a passing reason, such as an overloaded computer.
_TRY_AGAIN_SECONDS = 6 * 3600


def warm_key(
    profile: Profile,
    bases: list[Base],
    qemu: object,
    installed: list[dict[str, str]],
    date: int | None = None,
) -> str:
    """Return a cache key for all that could make a saved state wrong, by content and not by the profile's
    spelling.

    `qemu` holds the digests of QEMU and of the files that it reads. What a probe's function imports and reads
    is known only once it has run, so the state's manifest lists that. `date` is the clock's at power-on.
    """
    settings = profile.settings
    has_local_time = clock_base(settings.machine.arguments) == "localtime"
    facts = {
        "macrig": __version__,
        "qemu": qemu,
        "machine": asdict(settings.machine) | dict.fromkeys(["program", "kernel", "initrd", "key_seconds"]),
        "network": asdict(settings.network),
        "wire": settings.wire and [settings.wire.address, settings.wire.port, settings.wire.redial_seconds],
        "worker": asdict(settings.worker) | _probe_files(profile),
        "zone": time.localtime().tm_gmtoff if has_local_time else 0,
        "date": date,
        "fault": profile.fault,
        "installed": installed,
        # A saved overlay names its base by path.
        "disks": [[base.cdrom or str(base.path), base.digests] for base in bases],
    }
    return hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()[:32]


def may_share_across_dates(profile: Profile, installed: list[dict[str, str]]) -> bool:
    """Return whether a state that was booted today is worth trying for a test that asks for another date.

    Only Mac OS's clock can be set. What is installed in the System Folder may read the date as the Mac starts up.
    """
    settings = profile.settings
    is_mac_os = (
        settings.wire or settings.worker.probe == "finder" or settings.shutdown.route in ("finder", "menu")
    )
    return bool(is_mac_os) and not any(
        "system" in file["path"].lower().rpartition(":")[0] for file in installed
    )


def _probe_files(profile: Profile) -> dict[str, object]:
    def contents(name: str) -> str:
        path = profile.locate(name)
        return hashlib.sha256(path.read_bytes()).hexdigest() if name and path.is_file() else name

    # The function's place counts too: the same source in another checkout has other files beside it.
    worker = profile.settings.worker
    source, name = source_of(worker.function, profile), (worker.function or "").rpartition(":")[2]
    function = [source, contents(source), name] if source else worker.function
    return {"image": contents(worker.image or ""), "function": function}


def is_sound(entry: Entry, cache: Cache) -> bool:
    manifest = entry.manifest or {}
    if "unusable" in manifest:
        return isinstance(since := manifest.get("since"), float) and time.time() - since < _TRY_AGAIN_SECONDS
    return is_intact(entry, manifest, cache) and SavedState(entry.path, manifest).clock.gives_right_day


def is_intact(entry: Entry, manifest: dict[str, Any], cache: Cache) -> bool:
    """Return whether a state's files are whole. Only files that were touched, as by a CI cache, are hashed again."""
    try:
        state, files = SavedState(entry.path, manifest), manifest["files"]
        whole = (
            all(isinstance(manifest[key], kind) for key, kind in _FACTS.items())
            and {STATE, MEMORY} <= files.keys()
            and isinstance(state.clock.chip_place, int)
        )
        return whole and (
            state.is_untouched or all(_digest(entry.path / name, cache) == files[name] for name in files)
        )
    except (OSError, KeyError, TypeError, AttributeError, RigError):
        return False


def describe(state: SavedState, cache: Cache) -> dict[str, Any]:
    """Return the cache manifest of a state."""
    return state.facts | {"files": {path.name: _digest(path, cache) for path in state.folder.iterdir()}}


def _digest(path: Path, cache: Cache) -> str:
    return file_digest(path, cache, mostly_holes=path.name == MEMORY)


def unusable(entry: Entry, reason: str) -> dict[str, Any]:
    """Empty the entry, and return a manifest that tells later tests to boot without trying a restore."""
    for path in entry.path.iterdir():
        path.unlink()
    return {"unusable": reason, "since": time.time()}
