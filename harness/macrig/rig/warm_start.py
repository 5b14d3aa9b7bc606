"""Starting a machine from a saved state, and making that state if there is none."""

from dataclasses import replace
from typing import Any, Protocol

from macrig.base.categories import Category
from macrig.base.errors import MacrigError, RigError
from macrig.cache.store import Entry
from macrig.machine.clock import counts_on
from macrig.rig.disks import warm_state
from macrig.rig.disks.saved_state import SavedState
from macrig.rig.failures import RIG_FAULTS
from macrig.rig.function_inputs import are_unchanged, list_inputs
from macrig.rig.mac import Identity, Mac, Setup

# A new state is first restored as if it were this old, to see whether the guest takes the time that it is given.
_TRIAL_AGE_SECONDS = 3600


class NoWarmStart(Exception):
    """The machine must boot instead. The message is the reason."""


class DateNotSettable(NoWarmStart):
    """The saved state's guest has a clock that macrig cannot set."""


class Restorable(Mac, Protocol):
    def boot(self) -> Identity: ...

    def restore(self, state: SavedState) -> Identity: ...


def start_warm(mac: Restorable, key: str, setup: Setup, date: int | None = None) -> Identity:
    """Restore the state that `key` names. With a `date`, the guest's clocks are set to it, and not to today's."""
    cache, deadlines = setup.launch.cache, setup.profile.settings.deadlines
    patience = 2 * (deadlines.boot + deadlines.worker + deadlines.redial + 2 * deadlines.restore)
    try:
        entry = cache.obtain(
            "warm",
            key,
            lambda entry: warm_state.is_sound(entry, cache) and _has_same_probe(entry, setup),
            lambda entry: _make(mac, entry, setup) | {"function_inputs": _probe_inputs(setup)},
            patience,
        )
    except RigError as error:
        if error.category == Category.CACHE_BUSY:
            raise NoWarmStart(error) from None
        raise
    setup.holds.callback(entry.release)
    manifest = entry.manifest or {"unusable": "another run found the saved state damaged"}
    if "unusable" in manifest:
        raise NoWarmStart(f"restoring does not work for this image: {manifest['unusable']}")
    state = SavedState(entry.path, manifest)
    if date is not None:
        if state.clock.time_address is None:
            raise DateNotSettable
        state = state.with_clock(state.clock.set_to(date))
    setup.events.record("start", mode="warm", key=key, state_age=state.age)
    try:
        identity = mac.restore(state)
    except MacrigError as error:
        if warm_state.is_intact(entry, manifest, cache):
            _raise_if_this_computers(error, mac)
        problem = f"did not restore: {error}"
    else:
        if warm_state.is_intact(entry, manifest, cache):
            return identity
        problem = "changed while it was being restored"
    mac.discard()
    entry.withdraw()
    raise NoWarmStart(f"the saved state {problem}")


def _make(mac: Restorable, entry: Entry, setup: Setup) -> dict[str, Any]:
    setup.events.record("start", mode="cold", reason="no saved state yet")
    mac.boot()
    try:
        state = SavedState.seal(entry.path, mac.save(entry.path))
        clock = state.clock
        # Prove that the state restores before any other machine is given it.
        mac.restore(state.with_clock(clock.older_by(_TRIAL_AGE_SECONDS)))
        if not counts_on(mac.machine, clock):
            state = state.with_clock(replace(clock, time_address=None))
    except MacrigError as error:
        _raise_if_this_computers(error, mac)
        mac.discard()
        return warm_state.unusable(entry, str(error))
    mac.discard()
    return warm_state.describe(state, setup.launch.cache)


def _probe_inputs(setup: Setup) -> dict[str, Any]:
    worker = setup.profile.settings.worker
    references = [worker.function] if worker.probe == "function" and worker.function else []
    return list_inputs(references, setup.profile, setup.launch, setup.events.folder)


def _has_same_probe(entry: Entry, setup: Setup) -> bool:
    return are_unchanged((entry.manifest or {}).get("function_inputs"), setup.launch)


def _raise_if_this_computers(error: MacrigError, mac: Mac) -> None:
    """Raise if the failure is this computer's fault. A cold boot would mend only a bad state."""
    if error.category in RIG_FAULTS:
        raise error
    if fault := mac.fault():  # Named now, since a full disk has room again once the half-made state has gone.
        raise RigError(f"{fault}\nThat led to: {error}", category=Category(fault.category))
