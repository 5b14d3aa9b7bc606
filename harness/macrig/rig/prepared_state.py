"""Prepared states: a function sets a machine up once in a run, and each of its tests starts from there."""

import contextlib
import hashlib
import json
import shutil
from dataclasses import replace
from functools import partial
from typing import Any

from macrig.base.categories import Category
from macrig.base.errors import GuestError, MacrigError
from macrig.cache.store import Cache, Entry
from macrig.evidence.events import EventLog, read_events
from macrig.evidence.receipts import summary_of_preparation
from macrig.rig.disks.overlays import Disks
from macrig.rig.disks.saved_state import SavedState
from macrig.rig.launch import Preparation
from macrig.rig.mac import Setup
from macrig.rig.stages import own_work

SHELF = "prepared"
_EVIDENCE = "prepare"
# The function may take any time, so this is long. Each wait on its machine has a deadline of its own.
_PATIENCE_SECONDS = 24 * 3600


def prepared_state(preparation: Preparation, disks: Disks, setup: Setup) -> SavedState:
    """Return the prepared state. The first test to ask runs the function and gets its error, if any; the rest wait."""
    # The rest of a profile is the same throughout a run. The folder is where the function's stored images are.
    inputs = [str(setup.profile.path), setup.profile.fault, str(setup.launch.images)]
    inputs += [f"{base.cdrom} {base.digests}" for base in disks.bases]
    inputs.append(str(setup.profile.settings.clock))
    key = f"{preparation.key}-{hashlib.sha256(json.dumps(inputs).encode()).hexdigest()[:16]}"
    raised: list[Exception] = []
    make = partial(_make, preparation, setup, raised)
    with own_work():
        entry = setup.launch.cache.obtain(SHELF, key, _gives_right_day, make, _PATIENCE_SECONDS)
    setup.holds.callback(entry.release)
    manifest, folder = entry.manifest or {}, setup.events.folder / _EVIDENCE
    if "failed" in manifest and not raised:
        message = f"prepare={preparation.name} failed for {manifest['rung']}, which has the details"
        raise GuestError(f"{message}: {manifest['failed']}", category=Category.PREPARE_FAILED)
    with own_work():
        if not folder.exists():
            shutil.copytree(entry.path / _EVIDENCE, folder)
        facts = summary_of_preparation(read_events(folder))
    setup.events.record(
        "prepared", function=preparation.name, folder=_EVIDENCE, ran_for=manifest["rung"], **facts
    )
    if raised:
        raise raised[0]
    return SavedState(entry.path, manifest)


def _gives_right_day(entry: Entry) -> bool:
    manifest = entry.manifest or {}
    return "clock" not in manifest or SavedState(entry.path, manifest).clock.gives_right_day


def _make(preparation: Preparation, setup: Setup, raised: list[Exception], entry: Entry) -> dict[str, Any]:
    events, rung = EventLog(setup.events.folder / _EVIDENCE), setup.events.folder.name
    launch = replace(
        setup.launch, preparation=None, seed=f"{setup.launch.seed.partition(' ')[0]} {preparation.name}"
    )
    try:
        with contextlib.closing(events), (rig := setup.new_rig(setup.profile, events, launch)) as vm:
            preparation.function(vm)
            state = rig.save_into(entry.path)
    except Exception as error:
        raised.append(error)
        words = str(error) if isinstance(error, MacrigError) else f"{type(error).__name__}: {error}"
        return {"rung": rung, "failed": words.partition("\n")[0]}
    shutil.copytree(events.folder, entry.path / _EVIDENCE)
    return {**state.facts, "rung": rung}


def forget_prepared(cache: Cache, run_id: str) -> None:
    """Remove a run's prepared states when it ends, since no other run can use them."""
    for path in cache.root.glob(f"{SHELF}/{run_id}-*"):
        if entry := Entry.hold(path, alone=True):
            entry.remove()
    for lock in cache.root.glob(f"locks/{run_id}-*"):
        lock.unlink(missing_ok=True)
