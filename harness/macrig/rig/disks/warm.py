"""Warm states: a qualified machine, saved once, that any number of later machines start from."""

import asyncio
import hashlib
import json
import shutil
import time
from dataclasses import asdict
from pathlib import Path
from typing import Any

from macrig import __version__
from macrig.base.errors import RigError
from macrig.cache.digests import file_digest
from macrig.cache.store import Cache, Entry
from macrig.disk.overlay import create_overlay
from macrig.machine.machine import Machine
from macrig.machine.states import save_state
from macrig.profiles.profile import Profile
from macrig.profiles.settings import Wire
from macrig.rig.disks.bases import Base

STATE = "state"
SERIAL = "serial.log"
# What stopped a restore may have been passing, such as an overloaded computer.
_TRY_AGAIN_SECONDS = 6 * 3600
# How long before the guest's next dial it is stopped. A busy computer can miss the first margins.
_DIAL_MARGINS = (0.025, 0.05, 0.1, 0.2, 0.4, 0.8)


def warm_key(profile: Profile, bases: list[Base], qemu_digest: str, installed: list[dict[str, str]]) -> str:
    """Covers all that could make a saved state wrong. The guest's build is part of its disk's digest."""
    settings = asdict(profile.settings)
    for no_effect in ("description", "deadlines", "shutdown", "gate", "install", "expect", "host"):
        del settings[no_effect]
    worker = profile.settings.worker
    probe_files = [
        profile.locate(name.rpartition(":")[0] or name) for name in (worker.image, worker.function) if name
    ]
    facts = {
        "macrig": __version__,
        "qemu": qemu_digest,
        "settings": settings,
        "fault": profile.fault,
        "installed": installed,
        # The saved overlays name their bases by path.
        "disks": [[str(base.path), base.digests] for base in bases],
        "probe": [hashlib.sha256(path.read_bytes()).hexdigest() for path in probe_files if path.is_file()],
    }
    return hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()[:32]


def saved_overlay(entry: Entry, number: int) -> Path:
    return entry.path / f"saved-{number}.qcow2"


def blank_overlay(entry: Entry, number: int) -> Path:
    """An empty layer over the saved one. Copying it is quicker than running qemu-img for each machine."""
    return entry.path / f"blank-{number}.qcow2"


def is_sound(entry: Entry, cache: Cache) -> bool:
    manifest = entry.manifest or {}
    if "unusable" in manifest:
        return isinstance(since := manifest.get("since"), float) and time.time() - since < _TRY_AGAIN_SECONDS
    return is_intact(entry, manifest, cache)


def is_intact(entry: Entry, manifest: dict[str, Any], cache: Cache) -> bool:
    try:
        files = manifest["files"]
        whole = STATE in files and isinstance(manifest["identity"], dict)
        return whole and all(file_digest(entry.path / name, cache) == files[name] for name in files)
    except (OSError, KeyError, TypeError, RigError):
        return False


def describe(entry: Entry, identity: dict[str, Any], cache: Cache) -> dict[str, Any]:
    return {
        "identity": identity,
        "files": {path.name: file_digest(path, cache) for path in entry.path.iterdir()},
    }


def unusable(entry: Entry, reason: str) -> dict[str, Any]:
    """The manifest of an image that cannot be restored, so that later tests boot cold without trying."""
    for path in entry.path.iterdir():
        path.unlink()
    return {"unusable": reason, "since": time.time()}


def save(machine: Machine, overlays: dict[int, Path], profile: Profile, entry: Entry) -> None:
    """Save a qualified machine into `entry`. That is the end of the machine."""
    qemu, deadlines = machine.qemu, profile.settings.deadlines

    async def stop_and_save() -> None:
        if profile.settings.wire:
            await _stop_before_redial(machine, profile.settings.wire)
        else:
            await qemu.execute("stop")
        await save_state(machine, entry.path / STATE)

    try:
        qemu.wait(stop_and_save(), deadlines.redial + deadlines.restore)
    except TimeoutError:
        raise RigError("the machine's state was not saved in time", category="state") from None
    qemu.quit()
    machine.close()
    if machine.serial.overflowed:  # Each restored machine would begin with its log full.
        raise RigError("the guest flooded its serial port while it booted", category="state")
    (entry.path / SERIAL).write_bytes(machine.serial.output)
    for number, overlay in overlays.items():
        shutil.move(overlay, saved_overlay(entry, number))
        create_overlay(blank_overlay(entry, number), saved_overlay(entry, number))


async def _stop_before_redial(machine: Machine, wire: Wire) -> None:
    """No TCP connection survives a restore, and each restored guest sits out what is left of its wait."""
    switchboard = machine.switchboard
    for margin in _DIAL_MARGINS:
        await switchboard.wait_for_line()
        await asyncio.sleep(4 * margin)  # The NOW Extension dials just after the application does.
        dials = switchboard.dials
        await switchboard.hang_up()
        await asyncio.sleep(wire.redial_seconds - margin)
        await machine.qemu.execute("stop")
        if switchboard.dials == dials and not await machine.has_open_connections():
            return
        await machine.qemu.execute("cont")
    raise RigError(
        f"the guest was never without a connection {wire.redial_seconds:g} s after a hang-up. "
        "Is wire.redial_seconds right?",
        category="state",
    )
