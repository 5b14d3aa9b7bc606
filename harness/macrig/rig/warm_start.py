"""Starting a machine from a saved state, and making that state if there is none."""

from typing import Any, Protocol

from macrig.base.errors import MacrigError, RigError
from macrig.cache.store import Entry
from macrig.rig.disks import warm
from macrig.rig.disks.saved import SavedState
from macrig.rig.failures import RIG_FAULTS
from macrig.rig.mac import Identity, Mac, Setup


class NoWarmStart(Exception):
    """The machine must boot instead. The message is the reason."""


class Restorable(Mac, Protocol):
    def boot(self) -> Identity: ...

    def restore(self, state: SavedState) -> Identity: ...


def start_warm(mac: Restorable, key: str, setup: Setup) -> Identity:
    cache, deadlines = setup.launch.cache, setup.profile.settings.deadlines
    patience = 2 * (deadlines.boot + deadlines.worker + deadlines.redial + 2 * deadlines.restore)
    try:
        entry = cache.obtain(
            "warm",
            key,
            lambda entry: warm.is_sound(entry, cache),
            lambda entry: _make(mac, entry, setup),
            patience,
        )
    except RigError as error:
        if error.category == "cache-busy":
            raise NoWarmStart(error) from None
        raise
    setup.holds.callback(entry.release)
    manifest = entry.manifest or {"unusable": "another run found the saved state damaged"}
    if "unusable" in manifest:
        raise NoWarmStart(f"restoring does not work for this image: {manifest['unusable']}")
    state = SavedState(entry.path, manifest)
    setup.events.record("start", mode="warm", key=key, clock_behind=state.age)
    try:
        identity = mac.restore(state)
    except MacrigError as error:
        if warm.is_intact(entry, manifest, cache):
            _raise_if_this_computers(error, mac)
        problem = f"did not restore: {error}"
    else:
        if warm.is_intact(entry, manifest, cache):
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
        mac.restore(state)  # Nobody else is given a state that has not worked once.
    except MacrigError as error:
        _raise_if_this_computers(error, mac)
        mac.discard()
        return warm.unusable(entry, str(error))
    mac.discard()
    return warm.describe(state, setup.launch.cache)


def _raise_if_this_computers(error: MacrigError, mac: Mac) -> None:
    """A cold boot mends a bad state. It does not mend this computer, so that fails the test."""
    if error.category in RIG_FAULTS:
        raise error
    if fault := mac.fault():  # Named now, since a full disk has room again once the half-made state has gone.
        raise RigError(f"{fault}\nThat led to: {error}", category=fault.category)
