"""A Mac in QEMU. Each boot (a "life") is a new QEMU process on the same disks."""

import contextlib
import time
from dataclasses import asdict
from functools import cached_property
from pathlib import Path
from typing import Any

from macrig.base import background
from macrig.base.categories import Category
from macrig.base.errors import GuestError, InputError, MacrigError, RigError
from macrig.base.opened_files import unwatched
from macrig.base.sockets import open_inbox
from macrig.base.steps import FRESH_SECONDS
from macrig.base.waiting import Deadline
from macrig.machine.command import Network
from macrig.machine.dates import date_now, starting_at
from macrig.machine.diagnosis import Activity
from macrig.machine.keyboard import hold_again, let_go
from macrig.machine.liveness import has_left_firmware
from macrig.machine.machine import Machine
from macrig.machine.network import GuestNetwork
from macrig.machine.qmp import refuse_to_drop_changes
from macrig.machine.states import memory_of, restore_state
from macrig.now.guest_identity import REFERENCE_MARK
from macrig.now.switchboard.switchboard import Switchboard
from macrig.profiles.arguments import adds_ide_drive
from macrig.profiles.rules import MAX_DISKS
from macrig.profiles.settings import Settings
from macrig.rig import saving
from macrig.rig.disks import warm_state
from macrig.rig.disks.bases import find_bases
from macrig.rig.disks.disc import Disc
from macrig.rig.disks.overlays import Disks
from macrig.rig.disks.saved_state import SERIAL, SavedState
from macrig.rig.failures import RIG_FAULTS, storage_fault
from macrig.rig.filming import Filming
from macrig.rig.mac import Identity, Setup
from macrig.rig.private_folders import make_places
from macrig.rig.qemu_inputs import QemuInputs
from macrig.rig.qualify import Qualifier
from macrig.rig.shutdown import shut_down
from macrig.rig.vm import VM
from macrig.rig.warm_start import DateNotSettable, NoWarmStart, start_warm
from macrig.rig.watching import Watching


class EmulatedMac:
    disks: Disks
    network: GuestNetwork

    def __init__(self, setup: Setup) -> None:
        self.setup = self._setup = setup
        self._profile = setup.profile
        self._record = setup.events.record
        self._stage = setup.stages.stage
        self._folders = [setup.events.folder]
        self._latest: Machine | None = None
        self._awaits_gate = False
        self._keys_to_hold: list[str] = []
        self._unused_mishaps: dict[object, str] = {}
        self._life = 0
        self._boot_date: int | None = setup.profile.settings.clock
        """What the clock chip shows at the next boot, if the profile gives a date."""
        self._is_gated = False
        self._qualified: dict[str, Any] = {}
        """The `identity` and `level` recorded since the last boot."""

    @property
    def machine(self) -> Machine:
        """The latest QEMU, which may have exited."""
        if self._latest is None:
            raise InputError("this machine never started")
        return self._latest

    @cached_property
    def _filming(self) -> Filming:
        return Filming(self._setup.events, self._setup.launch)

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
            self.disks.has_spare_drive = _has_spare_drive(settings)
            self.switchboard = Switchboard(open_inbox(places.sockets / "dial"), self._record)
            holds.callback(lambda: background.run(self.switchboard.close()))
            self.network = GuestNetwork(lambda: self.machine, places.sockets, self._record)
            holds.callback(self.network.close)
            holds.callback(self._close_latest)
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
        if self._latest:
            refuse_to_drop_changes(self._latest, "a restart")
            if self._boot_date is not None:
                self._boot_date = date_now(self._latest)
        self._begin_life()
        if self._life > 1:
            return self._boot_overlays()
        if (reason := self._setup.launch.cold_reason) is None:
            try:
                return self._start_warm()
            except NoWarmStart as refusal:
                reason = str(refusal)
        self._record("start", mode="cold", reason=reason)
        return self.boot()

    def _start_warm(self) -> Identity:
        """Restore a saved state. A test with a date shares that of the other tests, if its clock can be set."""

        def key(date: int | None) -> str:
            disks = self.disks
            return warm_state.warm_key(self._profile, disks.bases, self._qemu.facts, disks.installed, date)

        date = self._boot_date
        if date is not None and warm_state.may_share_across_dates(self._profile, self.disks.installed):
            self._boot_date = None
            try:
                with contextlib.suppress(DateNotSettable):
                    return start_warm(self, key(None), self._setup, date)
            finally:
                self._boot_date = date
        return start_warm(self, key(date), self._setup)

    def _begin_life(self) -> None:
        self._life += 1
        self._is_gated, self._qualified = False, {}
        if self._life > 1:
            self._record("life", number=self._life)

    def boot(self) -> Identity:
        with self._stage("prepare"):
            self.disks.lay_over_bases()
            self._record("check", name="base", ok=True)
        return self._boot_overlays()

    def _boot_overlays(self) -> Identity:
        follows_cut = self._latest is not None and self._latest.qemu.was_cut
        with self._stage("boot"):
            self._launch(self._boot_date).start_filming()
            qualifier = Qualifier(self, self._setup)
            if follows_cut:
                from macrig.machine.startup_alert import boot_past_disk_check  # It needs Pillow.

                deadline = Deadline(self._profile.settings.deadlines.boot)
                boot_past_disk_check(self.machine, qualifier.wait_for_boot, deadline)
            else:
                qualifier.wait_for_boot()
        with self._stage("qualify"):
            identity = self._identified(qualifier.qualify())
        self.machine.screenshot("ready")
        hold_again(self.machine)
        return identity

    def save(self, folder: Path) -> dict[str, Any]:
        with self._stage("save"):
            refuse_to_drop_changes(self.machine, "a saved state")
            let_go(self.machine)
            facts = saving.save(self.machine, self.switchboard, self._profile.settings, folder)
            self.machine.close()
            self._awaits_gate = False
            self.disks.save_into(folder)
        return facts | self._qualified | ({"disc": asdict(self.disks.disc)} if self.disks.disc else {})

    def restore(self, state: SavedState) -> Identity:
        with self._stage("restore"):
            self._load(state).start_filming("ready")  # While the guest redials.
            qualifier = Qualifier(self, self._setup)
            qualifier.wait_for_restore()
        with self._stage("qualify"):
            if (identity := qualifier.qualify()) != state.facts["identity"]:
                raise GuestError(f"it says that it is {identity}, and was saved as {state.facts['identity']}")
            return self._identified(identity)

    def resume(self, state: SavedState, why: str | None) -> Identity:
        """Continue from a saved state. The probe is skipped, since it expects a guest that has just booted."""
        if self._life == 0 or self._is_gated:
            self._begin_life()
        with self._stage("restore"):
            if not state.is_untouched:
                raise RigError(
                    f"the saved state in {state.folder} has been changed or removed", category=Category.STATE
                )
            self._load(state, why).start_filming(None if why else "ready")
            # The Finder still remembers a name that was typed just before the save.
            self.machine.inputs.typed_at = time.monotonic() - state.facts["seconds_since_typing"]
            Qualifier(self, self._setup).wait_for_redial()
            hold_again(self.machine)
        self._report({key: state.facts[key] for key in ("identity", "level")})
        return dict(state.facts["identity"])

    def _load(self, state: SavedState, why: str | None = None) -> Machine:
        """Load a state into a new QEMU, with its earlier serial output, so a test reads the same as after a boot."""
        self.discard()
        self.disks.lay_over_state(state.folder)
        self.disks.disc = Disc(**state.facts["disc"]) if "disc" in state.facts else None
        earlier, seconds = (state.folder / SERIAL).read_bytes(), self._profile.settings.deadlines.restore
        clock = state.clock.setting()
        machine = self._launch(
            state.clock.chip_reading if state.clock.is_fixed else None,
            memory=memory_of(state.folder, state.facts),
            restore_options=clock.options,
            earlier_serial=earlier,
            serial_note=why,
        )
        machine.serial.matched = state.facts["serial_matched"]
        try:
            machine.qemu.wait(restore_state(machine, state.folder, state.facts, clock), seconds)
        except TimeoutError:
            raise RigError(
                f"QEMU had not loaded the state after {seconds:g} s", category=Category.STATE
            ) from None
        return machine

    def _launch(self, date: int | None, **restoring: Any) -> Machine:
        """Start a QEMU. Its clock chip shows `date`, or else follows this computer's clock."""
        hardware = self._profile.hardware if date is None else starting_at(self._profile.hardware, date)
        if self._latest:
            self._latest.close()
            background.run(self.switchboard.start_afresh())
        if any(base.builtin for base in self.disks.bases):
            self._record("level", level="reference")
        self._awaits_gate = False
        self._latest = machine = self._filming.start(
            lambda film: Machine(
                hardware,
                self._wiring,
                self.disks.drives,
                self._places,
                self._record,
                life=self._life,
                viewer=self._setup.launch.viewer,
                monitor_seconds=self._profile.settings.deadlines.monitor,
                timeout=self._profile.settings.deadlines.scene,
                film=film,
                **restoring,
            )
        )
        machine.inputs.keys_to_hold, machine.unused_mishaps = self._keys_to_hold, self._unused_mishaps
        self._awaits_gate = True
        machine.when_stopped(self.switchboard.hang_up)  # A frozen QEMU keeps its connections open.
        return machine

    def _identified(self, identity: Identity) -> Identity:
        """Record the identity and evidence level. The level follows from what booted, since disks may be
        copies or unread."""
        said = f"{self.machine.serial.output.decode('mac_roman')} {identity.get('guest_model')}"
        has_system = self.switchboard.hello is not None or has_left_firmware(self.machine)
        level = "emulator" if has_system and REFERENCE_MARK not in said else "reference"
        self._report({"identity": identity, "level": level})
        return identity

    def _report(self, qualified: dict[str, Any]) -> None:
        if qualified != self._qualified:
            self._qualified = qualified
            self._record("level", level=qualified["level"])
            self._record(
                "identity", facts=qualified["identity"] | {"qemu_version": self.machine.qemu.version}
            )

    def discard(self) -> None:
        """End this QEMU and throw away what it wrote, with no disk check."""
        self._close_latest()
        self._awaits_gate = False
        self.disks.discard()

    def _close_latest(self) -> None:
        if self._latest:
            self._latest.close()

    def shut_down(self, vm: VM, watching: Watching) -> None:
        with self._stage("shutdown"):
            self.machine.recent_screenshot("end", FRESH_SECONDS)
            let_go(self.machine)
            shut_down(self.machine, self.switchboard, vm, self._profile, watching)

    def gate(self) -> None:
        if self._awaits_gate:
            qemu = self.machine.qemu
            with self._stage("release"):
                forced = qemu.running or qemu.was_cut
                self._record("release", powered_off=qemu.powered_off, reset=qemu.was_reset, forced=forced)
                qemu.quit()
                self._awaits_gate, self._is_gated = False, True
            with self._stage("gate"):
                self._check_disks()
                if self.disks.disc:
                    self.disks.disc.require_unchanged()
                if fault := self.fault():
                    raise fault

    def _check_disks(self) -> None:
        qemu = self.machine.qemu
        events, cache = self._setup.events, self._setup.launch.cache
        self.disks.gate(events, cache, powered_off=qemu.powered_off or qemu.was_reset, was_cut=qemu.was_cut)

    def pause(self, seconds: float) -> None:
        self.machine.qemu.pause(seconds)

    def screenshot(self, name: str) -> Path | None:
        return self.machine.screenshot(name) if self._awaits_gate else None

    def recent_screenshot(self, seconds: float) -> str | None:
        return self.machine.recent_screenshot("step", seconds)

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


def _has_spare_drive(settings: Settings) -> bool:
    """After an odd number of drives there is always an empty one. A further channel may be the profile's own."""
    count = len(settings.disks)
    return bool(count % 2) or (count < MAX_DISKS and not adds_ide_drive(settings.machine.arguments))
