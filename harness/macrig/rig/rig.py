"""One machine's whole life: prepare, boot, qualify, the test, shutdown, release, gate."""

import contextlib
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from macrig.base.errors import GateError, MacrigError
from macrig.cache.store import Cache
from macrig.evidence.events import EventLog
from macrig.profiles.profile import Profile
from macrig.profiles.settings import Expect
from macrig.rig.disks.gate import check_saved_layers, judge, keep_disks, read_disks
from macrig.rig.qualify import require_expected_build
from macrig.rig.shutdown import shut_down
from macrig.rig.stages import Stages
from macrig.rig.starter import Starter
from macrig.rig.vm import VM
from macrig.rig.wishes import Wishes

if TYPE_CHECKING:
    from macrig.driver.now import Now
    from macrig.rig.disks.install import Parcel
    from macrig.rig.disks.released import ReleasedDisks
    from macrig.rig.hosts.connect import Loop
    from macrig.rig.metal import MetalRig


def rig_for(profile: Profile, events: EventLog, cache: Cache, wishes: Wishes) -> "Rig | MetalRig":
    if profile.settings.metal is None:
        return Rig(profile, events, cache, wishes)
    from macrig.rig.metal import MetalRig

    return MetalRig(profile, events, cache, wishes)


class Rig:
    """Call `start`, then `finish`. `close` is always safe, and kills whatever is left."""

    def __init__(self, profile: Profile, events: EventLog, cache: Cache, wishes: Wishes) -> None:
        self.stages = Stages(events, wishes.on_stage, wishes.on_failure)
        self._profile = profile
        self._events = events
        self._cache = cache
        self._wishes = wishes
        self._holds = contextlib.ExitStack()
        self._starter = Starter(profile, cache, events, self.stages, self._holds, wishes.viewer)
        self._loop: Loop | None = None
        self._released = False
        self._release_error: Exception | None = None
        events.record("profile", image=profile.name, fault=profile.fault, table=profile.table)

    def start(self) -> VM:
        try:
            with self.stages.stage("prepare"):
                self._scratch = self._starter.prepare()
                if self._wishes.will_open_loop:
                    self._start_host()
            if self._profile.settings.install:
                with self.stages.stage("install"):
                    self._add_installed_layer()
            identity = self._starter.start(self._wishes.cold_reason)
            if self._profile.settings.expect != Expect():
                with self.stages.stage("qualify"):
                    require_expected_build(identity, self._profile, self._events.record)
        except Exception:
            with contextlib.closing(self), contextlib.suppress(MacrigError):
                self._release_and_gate()
            raise
        assert self.stages.machine is not None
        self._machine, wishes = self.stages.machine, self._wishes
        self._vm = VM(
            self._machine,
            self._events.folder,
            self._events.record,
            wishes.images,
            update_screens=wishes.update_screens,
            release=self._release_early,
        )
        self.stages.begin("test")
        return self._vm

    def open_loop(self) -> "Now":
        with self.stages.stage("qualify"):
            machine = self._machine
            now = self._start_host().open(machine.switchboard, machine.qemu.pause, machine.screenshot)
        self.stages.begin("test")
        return now

    def finish(self) -> None:
        """Shut down, release and gate. Raises the first thing that went wrong, having done all three."""
        with contextlib.closing(self):
            self._release()
            self.stages.end()

    def close(self) -> None:
        self.stages.end(ok=False)
        self.stages.machine = None
        self._holds.close()

    def _start_host(self) -> "Loop":
        from macrig.rig.hosts.connect import Loop

        if self._loop is None:
            self._loop = Loop(
                self._profile, self._wishes.host_factory, self._scratch, self._events, self._holds
            )
        return self._loop

    def _add_installed_layer(self) -> None:
        from macrig.rig.disks.install import read_parcels
        from macrig.rig.disks.layers import layered_bases

        parcels = read_parcels(self._profile)
        self._starter.installed = installed = [parcel.facts for parcel in parcels]
        self._events.record("identity", facts={"installed": installed})

        def install(keep: Callable[[dict[int, Path]], None]) -> None:
            # A machine of its own, with evidence of its own, so that its gate is never taken for the test's.
            plain = self._profile.changed(install=(), expect=Expect())
            wishes = Wishes(cold_reason="to install files", on_stage=self._wishes.on_stage)
            with contextlib.closing(EventLog(self._events.folder / "install")) as events:
                Rig(plain, events, self._cache, wishes)._install(parcels, keep)

        starter = self._starter
        starter.bases = layered_bases(
            self._profile, starter.bases, installed, install, self._cache, self._holds
        )

    def _install(self, parcels: "list[Parcel]", keep: Callable[[dict[int, Path]], None]) -> None:
        from macrig.rig.disks.install import deliver

        async def over_the_wire() -> None:
            await deliver(await self._machine.switchboard.take_over(), parcels)

        with contextlib.closing(self):
            self.start()
            with self.stages.stage("install"):
                self._machine.qemu.wait(over_the_wire())
            self._release()
            keep(self._starter.overlays)

    def _release_early(self) -> "ReleasedDisks":
        from macrig.rig.disks.released import ReleasedDisks

        self._release()
        self.stages.begin("test")
        return ReleasedDisks(list(self._starter.overlays.values()))

    def _release(self) -> None:
        """Once. A test that catches the error meets it again in teardown."""
        if not self._released:
            self._released = True
            try:
                with self.stages.stage("shutdown"):
                    self._machine.screenshot("end", only_if_changed=True)
                    shut_down(
                        self._machine, self._vm, self._profile, self._loop.launched if self._loop else ()
                    )
            except Exception as error:
                self._release_error = error
            try:
                self._release_and_gate()
            except MacrigError as error:
                if self._release_error:
                    self._release_error.add_note(f"  then: {error}")
                self._release_error = self._release_error or error
        if self._release_error:
            raise self._release_error

    def _release_and_gate(self) -> None:
        machine, bases = self.stages.machine, self._starter.bases
        if machine is None:
            return
        with self.stages.stage("release"):
            self._events.record("release", powered_off=machine.qemu.powered_off, forced=machine.qemu.running)
            machine.qemu.quit()
            self.stages.machine = None
        with self.stages.stage("gate"):
            overlays = {overlay: bases[number] for number, overlay in self._starter.overlays.items()}
            disks = read_disks(overlays, bases[0] if bases else None, deep=self._profile.settings.gate.deep)
            checks = [*(disk.check for disk in disks), *check_saved_layers(self._starter.saved_layers)]
            result = judge(checks, machine.qemu.powered_off)
            kept = keep_disks(disks, self._events.folder.name, self._cache) if result.category else []
            self._events.record(
                "gate",
                cleanup=result.cleanup,
                passed=result.category is None,
                disks=[disk.to_json() for disk in disks],
                kept=kept,
            )
            if result.category:
                where = f"The disk is kept at {', '.join(map(str, kept))}"
                message = f"the released disk is {result.cleanup}: {'; '.join(result.reasons)}. {where}"
                raise GateError(message, category=result.category)
            if fault := self.stages.rig_fault():
                raise fault
