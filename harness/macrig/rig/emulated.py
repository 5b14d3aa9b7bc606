"""A Mac in QEMU. It owns the running process, and starts a new one on the same disks for each life."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

from macrig.base import background
from macrig.base.errors import GuestError, InputError, MacrigError, RigError
from macrig.base.opened import unwatched
from macrig.base.sockets import open_inbox
from macrig.cache.store import Entry
from macrig.machine.command import Network
from macrig.machine.diagnosis import Activity
from macrig.machine.liveness import has_left_firmware
from macrig.machine.machine import Machine
from macrig.machine.network import GuestNetwork
from macrig.machine.states import restore_state
from macrig.rig import saving
from macrig.rig.disks import warm
from macrig.rig.disks.bases import find_bases
from macrig.rig.disks.overlays import Disks
from macrig.rig.failures import RIG_FAULTS, storage_fault
from macrig.rig.mac import Identity, Setup
from macrig.rig.places import make_places
from macrig.rig.qemu_inputs import QemuInputs
from macrig.rig.qualify import REFERENCE_MARK, Qualifier
from macrig.rig.shutdown import shut_down
from macrig.rig.vm import VM
from macrig.rig.warm_start import NoWarmStart, start_warm
from macrig.switchboard.switchboard import Switchboard


class EmulatedMac:
    disks: Disks
    network: GuestNetwork

    def __init__(self, setup: Setup) -> None:
        self._setup = setup
        self._profile = setup.profile
        self._record = setup.events.record
        self._stage = setup.stages.stage
        self._folders = [setup.events.folder]
        self._latest: Machine | None = None
        self._awaits_gate = False
        self._life = 0

    @property
    def machine(self) -> Machine:
        """The latest life's, which may have ended."""
        if self._latest is None:
            raise InputError("this machine never started")
        return self._latest

    def prepare(self) -> None:
        settings, cache, holds = self._profile.settings, self._setup.launch.cache, self._setup.holds
        with self._stage("prepare"):
            self._places = places = make_places(self._setup.events.folder, cache, holds)
            self.scratch = places.scratch
            self._folders.append(places.scratch)
            self._qemu = QemuInputs.of(self._profile.hardware, cache)
            with unwatched():
                bases = find_bases(self._profile, cache, holds)
            self.disks = Disks(bases, self.scratch, self._qemu.signatures, deep=settings.gate.deep)
            self.switchboard = Switchboard(open_inbox(places.sockets / "dial"), self._record)
            holds.callback(lambda: background.run(self.switchboard.close()))
            self.network = GuestNetwork(lambda: self.machine, places.sockets, self._record)
            holds.callback(self.network.close)
            dial = (
                {(settings.wire.address, settings.wire.port): places.sockets / "dial"}
                if settings.wire
                else {}
            )
            self._wiring = Network(settings.network.restrict, self.network.relays | dial)
            facts = {
                **self._qemu.facts,
                "disks": [{"name": base.name, "sha256": base.digests} for base in self.disks.bases],
                "pack_manifests": [base.pack_manifest for base in self.disks.bases if base.pack_manifest],
                "installed": None if settings.install else [],
            }
            self._record("identity", facts=facts)

    def power_on(self) -> Identity:
        self._life += 1
        if self._life > 1:
            self._record("life", number=self._life)
            return self._boot_overlays()
        if (reason := self._setup.launch.cold_reason) is None:
            key = warm.warm_key(self._profile, self.disks.bases, self._qemu.facts, self.disks.installed)
            try:
                return start_warm(self, key, self._setup)
            except NoWarmStart as refusal:
                reason = str(refusal)
        self._record("start", mode="cold", reason=reason)
        return self.boot()

    def boot(self) -> Identity:
        with self._stage("prepare"):
            self.disks.lay_over_bases()
            self._record("check", name="base", ok=True)
        return self._boot_overlays()

    def _boot_overlays(self) -> Identity:
        with self._stage("boot"):
            self._launch().start_filming()
            qualifier = Qualifier(self, self._setup)
            qualifier.wait_for_boot()
        with self._stage("qualify"):
            identity = self._identified(qualifier.qualify())
        self.machine.screenshot("ready")
        return identity

    def save(self, entry: Entry) -> int:
        with self._stage("save"):
            return saving.save(
                self.machine, self.switchboard, self.disks.overlays, self._profile.settings, entry
            )

    def restore(self, entry: Entry, saved: dict[str, Any]) -> Identity:
        seconds = self._profile.settings.deadlines.restore
        with self._stage("restore"):
            self.disks.lay_over_state(entry)
            # The boot's output comes first, so that a test reads the same on a warm machine as on a cold one.
            machine = self._launch(restoring=True, earlier_serial=(entry.path / warm.SERIAL).read_bytes())
            try:
                machine.qemu.wait(
                    restore_state(machine, entry.path / warm.STATE, saved["decrementer"]), seconds
                )
            except TimeoutError:
                raise RigError(
                    f"QEMU had not loaded the state after {seconds:g} s", category="state"
                ) from None
            machine.start_filming("ready")  # While the guest redials.
            qualifier = Qualifier(self, self._setup)
            qualifier.wait_for_restore()
        with self._stage("qualify"):
            if (identity := qualifier.qualify()) != saved["identity"]:
                raise GuestError(f"it says that it is {identity}, and was saved as {saved['identity']}")
            return self._identified(identity)

    def _launch(self, *, restoring: bool = False, earlier_serial: bytes = b"") -> Machine:
        if self._latest:
            self._latest.close()
            background.run(self.switchboard.start_afresh())
        if any(base.builtin for base in self.disks.bases):
            self._record("level", level="reference")
        self._awaits_gate = False
        self._latest = machine = Machine(
            self._profile.hardware,
            self._wiring,
            self.disks.drives,
            self._places,
            self._record,
            life=self._life,
            restoring=restoring,
            earlier_serial=earlier_serial,
            viewer=self._setup.launch.viewer,
            monitor_seconds=self._profile.settings.deadlines.monitor,
        )
        self._awaits_gate = True
        self._setup.holds.callback(machine.close)
        machine.when_stopped(self.switchboard.hang_up)  # A frozen QEMU keeps its connections open.
        return machine

    def _identified(self, identity: Identity) -> Identity:
        """The level follows from what booted: not from the disks, which may be copies or may never have been read."""
        said = f"{self.machine.serial.output.decode('mac_roman')} {identity.get('guest_model')}"
        has_system = self.switchboard.hello is not None or has_left_firmware(self.machine)
        self._record("level", level="emulator" if has_system and REFERENCE_MARK not in said else "reference")
        self._record("identity", facts=identity | {"qemu_version": self.machine.qemu.version})
        return identity

    def discard(self) -> None:
        """End a machine that no test was given, with no gate."""
        if self._latest:
            self._latest.close()
        self._awaits_gate = False
        self.disks.discard()

    def shut_down(self, vm: VM, launched: Collection[str]) -> None:
        with self._stage("shutdown"):
            self.machine.screenshot("end", only_if_changed=True)
            shut_down(self.machine, self.switchboard, vm, self._profile, launched, self._record)

    def gate(self) -> None:
        if self._awaits_gate:
            qemu = self.machine.qemu
            with self._stage("release"):
                self._record(
                    "release", powered_off=qemu.powered_off, reset=qemu.was_reset, forced=qemu.running
                )
                qemu.quit()
                self._awaits_gate = False
            with self._stage("gate"):
                self._check_disks()
                if fault := self.fault():
                    raise fault

    def _check_disks(self) -> None:
        qemu = self.machine.qemu
        self.disks.gate(
            self._setup.events, self._setup.launch.cache, powered_off=qemu.powered_off or qemu.was_reset
        )

    def pause(self, seconds: float) -> None:
        self.machine.qemu.pause(seconds)

    def screenshot(self, name: str) -> Path | None:
        return self.machine.screenshot(name) if self._awaits_gate else None

    def diagnose(self) -> tuple[Activity, str] | None:
        return self.machine.diagnose() if self._awaits_gate else None

    def show_screen(self) -> str | None:
        return self.machine.show_screen() if self._awaits_gate and self.machine.qemu.running else None

    def fault(self) -> MacrigError | None:
        if fault := storage_fault(self._setup.events, self._folders):
            return fault
        if self._awaits_gate and not self.machine.qemu.running:
            stop = self.machine.qemu.stop_error()
            return stop if stop.category in RIG_FAULTS else None
        return None
