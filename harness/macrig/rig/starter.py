"""Getting from a profile to a running, qualified machine: warm where that works, cold otherwise."""

import contextlib
import shutil
from pathlib import Path
from typing import Any

from macrig.base.errors import GuestError, MacrigError, RigError
from macrig.base.sockets import socket_folder_name
from macrig.cache.digests import file_digest, signature
from macrig.cache.store import SOCKETS, Cache, Entry
from macrig.disk.overlay import create_overlay
from macrig.disk.qemu_tools import find_tool
from macrig.evidence.events import EventLog
from macrig.machine.command import QEMU, Drive, Viewer
from macrig.machine.machine import Machine, Places
from macrig.machine.states import restore_state
from macrig.profiles.profile import Profile
from macrig.rig.disks import warm
from macrig.rig.disks.bases import Base, find_bases, require_clean
from macrig.rig.qualify import REFERENCE_MARK, Identity, Qualifier
from macrig.rig.stages import RIG_FAULTS, Stages

MIN_FREE_BYTES = 256 * 1024 * 1024


def make_places(evidence: Path, cache: Cache, holds: contextlib.ExitStack) -> Places:
    scratch = cache.new("scratch")
    holds.callback(scratch.remove)
    for folder in (scratch.path, evidence):
        if (free := shutil.disk_usage(folder).free) < MIN_FREE_BYTES:
            message = f"only {free >> 20} MiB are free in {folder}. Make room, or run macrig gc."
            raise RigError(message, category="host-fault")
    sockets = socket_folder_name()
    (scratch.path / SOCKETS).symlink_to(sockets)  # First, so that gc finds it whenever we are killed.
    sockets.mkdir(mode=0o700)
    return Places(evidence, scratch.path, sockets)


def drives_of(bases: list[Base], overlays: dict[int, Path]) -> list[Drive]:
    return [
        Drive(base.path, base.chain[0].format, cdrom=True) if base.cdrom else Drive(overlays[number], "qcow2")
        for number, base in enumerate(bases)
    ]


class Starter:
    """What it takes is freed by `holds`. `stages.machine` is the machine that is running, if any."""

    def __init__(
        self,
        profile: Profile,
        cache: Cache,
        events: EventLog,
        stages: Stages,
        holds: contextlib.ExitStack,
        viewer: Viewer | None,
    ) -> None:
        self.bases: list[Base] = []
        self.overlays: dict[int, Path] = {}
        """By the number of the base under each."""
        self.saved_layers: dict[Path, tuple[int, ...]] = {}
        """The files of a warm state that lie between them and their bases, with their signatures."""
        self.installed: list[dict[str, str]] = []
        self._viewer = viewer
        self._profile = profile
        self._cache = cache
        self._events = events
        self._record = events.record
        self._stages = stages
        self._holds = holds

    def prepare(self) -> Path:
        """Returns this machine's scratch folder."""
        self._places = make_places(self._events.folder, self._cache, self._holds)
        self._stages.folders.append(self._places.scratch)
        self._qemu_digest = file_digest(Path(find_tool(QEMU)), self._cache)
        self.bases = find_bases(self._profile, self._cache, self._holds)
        facts = {
            "qemu_sha256": self._qemu_digest,
            "disks": [{"name": base.name, "sha256": base.digests} for base in self.bases],
            "pack_manifests": [base.pack_manifest for base in self.bases if base.pack_manifest],
            "installed": [],
        }
        self._record("identity", facts=facts)
        return self._places.scratch

    def start(self, cold_reason: str | None) -> Identity:
        if cold_reason is None:
            try:
                return self._start_warm()
            except _NoWarmStart as reason:
                cold_reason = str(reason)
        self._record("start", mode="cold", reason=cold_reason)
        return self._boot()

    def _start_warm(self) -> Identity:
        key = warm.warm_key(self._profile, self.bases, self._qemu_digest, self.installed)
        deadlines = self._profile.settings.deadlines
        patience = 2 * (deadlines.boot + deadlines.worker + deadlines.redial + 2 * deadlines.restore)
        try:
            entry = self._cache.obtain("warm", key, self._is_sound, self._make_warm_state, patience)
        except RigError as error:
            if error.category == "cache-busy":
                raise _NoWarmStart(error) from None
            raise
        self._holds.callback(entry.release)
        manifest = entry.manifest or {"unusable": "another run found the saved state damaged"}
        if "unusable" in manifest:
            raise _NoWarmStart(f"restoring does not work for this image: {manifest['unusable']}")
        self._record("start", mode="warm", key=key)
        try:
            saved = [warm.saved_overlay(entry, number) for number, _ in self._writable()]
            identity = self._restore(entry, manifest["identity"])
            self.saved_layers = {path: signature(path) for path in saved}
        except (MacrigError, OSError) as error:
            if isinstance(error, MacrigError) and warm.is_intact(entry, manifest, self._cache):
                self._give_up_machine(error)
            problem = f"did not restore: {error}"
        else:
            if warm.is_intact(entry, manifest, self._cache):
                return identity
            problem = "changed while it was being restored"
        self._discard_machine()
        entry.withdraw()
        raise _NoWarmStart(f"the saved state {problem}")

    def _is_sound(self, entry: Entry) -> bool:
        return warm.is_sound(entry, self._cache)

    def _make_warm_state(self, entry: Entry) -> dict[str, Any]:
        self._record("start", mode="cold", reason="no saved state yet")
        identity = self._boot()
        try:
            with self._stages.stage("save", explain=False):
                assert self._stages.machine is not None
                warm.save(self._stages.machine, self.overlays, self._profile, entry)
            self._restore(entry, identity)  # Nobody else is given a state that has not worked once.
        except MacrigError as error:
            self._give_up_machine(error)
            return warm.unusable(entry, str(error))
        self._discard_machine()
        return warm.describe(entry, identity, self._cache)

    def _boot(self) -> Identity:
        with self._stages.stage("prepare"):
            require_clean(self.bases, deep=self._profile.settings.gate.deep)
            self._record("check", name="base", ok=True)
            for number, base in self._writable():
                create_overlay(self._new_overlay(number), base.path)
        with self._stages.stage("boot"):
            machine = self._launch()
            machine.start_filming()
            qualifier = Qualifier(machine, self._profile, self._record)
            qualifier.wait_for_boot(self._profile.settings.deadlines.boot)
        with self._stages.stage("qualify"):
            identity = self._identified(qualifier.qualify())
        machine.screenshot("ready")
        return identity

    def _restore(self, entry: Entry, saved_identity: Identity) -> Identity:
        seconds = self._profile.settings.deadlines.restore
        with self._stages.stage("restore", explain=False):
            for number, _ in self._writable():
                shutil.copyfile(warm.blank_overlay(entry, number), self._new_overlay(number))
            # The boot's output comes first, so that a test reads the same on a warm machine as on a cold one.
            machine = self._launch(restoring=True, earlier_serial=(entry.path / warm.SERIAL).read_bytes())
            try:
                machine.qemu.wait(restore_state(machine, entry.path / warm.STATE), seconds)
            except TimeoutError:
                raise RigError(
                    f"QEMU had not loaded the state after {seconds:g} s", category="state"
                ) from None
            machine.start_filming("ready")  # While the guest redials.
            qualifier = Qualifier(machine, self._profile, self._record)
            qualifier.wait_for_restore(seconds)
        with self._stages.stage("qualify", explain=False):
            identity = qualifier.qualify()
            if identity != saved_identity:
                raise GuestError(f"it says that it is {identity}, and was saved as {saved_identity}")
            return self._identified(identity)

    def _launch(self, *, restoring: bool = False, earlier_serial: bytes = b"") -> Machine:
        if not self.bases or any(base.builtin for base in self.bases):
            self._record("level", level="reference")
        self._stages.machine = Machine(
            self._profile.settings.machine,
            self._profile.network,
            drives_of(self.bases, self.overlays),
            self._places,
            self._record,
            restoring=restoring,
            earlier_serial=earlier_serial,
            viewer=self._viewer,
            monitor_seconds=self._profile.settings.deadlines.monitor,
        )
        self._holds.callback(self._stages.machine.close)
        return self._stages.machine

    def _identified(self, identity: Identity) -> Identity:
        """The level follows from what the guest says, so a copy of the reference disk is still `reference`."""
        assert self._stages.machine is not None
        said = f"{self._stages.machine.serial.output.decode('mac_roman')} {identity.get('guest_model')}"
        self._record("level", level="reference" if REFERENCE_MARK in said else "emulator")
        self._record("identity", facts=identity | {"qemu_version": self._stages.machine.qemu.version})
        return identity

    def _writable(self) -> list[tuple[int, Base]]:
        return [(number, base) for number, base in enumerate(self.bases) if not base.cdrom]

    def _new_overlay(self, number: int) -> Path:
        self.overlays[number] = self._places.scratch / f"disk-{number}.qcow2"
        return self.overlays[number]

    def _give_up_machine(self, error: MacrigError) -> None:
        """A cold boot mends a bad state. It does not mend this computer, so that fails the test."""
        if error.category in RIG_FAULTS or self._stages.rig_fault():
            self._stages.explain(error)
            raise error
        self._discard_machine()

    def _discard_machine(self) -> None:
        if self._stages.machine:
            self._stages.machine.close()
        self._stages.machine = None
        for overlay in self.overlays.values():
            overlay.unlink(missing_ok=True)
        self.overlays, self.saved_layers = {}, {}


class _NoWarmStart(Exception):
    """Says why."""
