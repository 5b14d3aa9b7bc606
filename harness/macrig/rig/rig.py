"""One machine, from its profile to its last gate. Everything that needs a machine gets it here."""

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from types import TracebackType
from typing import TYPE_CHECKING

from macrig.base.errors import MacrigError
from macrig.base.opened import unwatched
from macrig.base.steps import StepLog
from macrig.evidence.events import EventLog
from macrig.profiles.profile import Profile
from macrig.profiles.settings import Expect
from macrig.rig.disks.layers import layered_bases
from macrig.rig.disks.released import ReleasedDisks
from macrig.rig.emulated import EmulatedMac
from macrig.rig.failures import record_failure
from macrig.rig.launch import Launch
from macrig.rig.mac import Mac, Setup
from macrig.rig.metal import RealMac
from macrig.rig.qualify import require_expected_build
from macrig.rig.shutdown import wait_for_reset
from macrig.rig.stages import Stages
from macrig.rig.vm import VM

# Each of these takes about 20 ms to import, so they load when a test first needs them.
if TYPE_CHECKING:
    from macrig.driver.now import Now
    from macrig.rig.disks.install import Parcel
    from macrig.rig.hosts.connect import Connection

# What a step can raise because the machine reset under it.
_CUT_SHORT = ("guest-reset", "outcome-unknown")


class Rig:
    """`with Rig(...) as vm:` gives a qualified machine, and shuts it down and gates it at the end of the block.

    An error of the block is recorded and comes first. An interrupt only cuts the power.
    """

    def __init__(
        self, profile: Profile, events: EventLog, launch: Launch, kind: Callable[[Setup], Mac] | None = None
    ) -> None:
        self.stages = Stages(events.record, launch.on_stage)
        self._setup = Setup(profile, launch, events, self.stages, contextlib.ExitStack())
        self.mac = (kind or (RealMac if profile.settings.metal else EmulatedMac))(self._setup)
        self.vm = VM(
            self.mac,
            events,
            launch.images,
            lambda _: "when still" if launch.update_screens else None,
            self,
            launch.seed,
        )
        self._connection: Connection | None = None
        self._is_on = False
        self._verdict: Exception | None = None
        self._explained: list[BaseException] = []
        self._steps = StepLog(events.record, self._look, self._secrets)
        events.record("profile", image=profile.name, fault=profile.fault, table=profile.table)

    def __enter__(self) -> VM:
        try:
            with self._explaining():
                self._prepare()
            self._power_on()
        except BaseException:
            self.close()
            raise
        self._setup.holds.enter_context(self._steps.listening())
        return self.vm

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        with contextlib.closing(self):
            if error is None:
                self._release(self._shut_down)
                self.stages.end()
            elif not isinstance(error, KeyboardInterrupt | GeneratorExit):
                self.explain(error)
                try:
                    self._release(self._shut_down)
                except Exception as later:
                    if later is not error:
                        error.add_note(f"  then: {later}")

    def close(self) -> None:
        """Kill whatever is left. Always safe."""
        self._is_on = False
        self.stages.end(ok=False)
        self._setup.holds.close()

    def explain(self, error: BaseException) -> None:
        """Record a failure, once, while the machine is as it left it."""
        if error not in self._explained:
            self._explained.append(error)
            self.stages.ok = False
            self._steps.locate(error)
            record_failure(error, self.stages.latest, self.mac, self._setup.events)
            self._setup.launch.on_failure(error)

    # For the steps

    def _look(self) -> str | None:
        if not (self._is_on and isinstance(self.mac, EmulatedMac) and (camera := self.mac.machine.camera)):
            return None
        self.mac.machine.screenshot("step", only_if_changed=True)
        return camera.newest

    def _secrets(self) -> list[str]:
        return [now.host.token] if (now := self.qualified_now) else []

    # For the VM

    @property
    def qualified_now(self) -> "Now | None":
        return self._connection.now if self._connection else None

    def now(self) -> "Now":
        if now := self.qualified_now:
            return now
        with self._explaining(), self.stages.stage("qualify"):
            now = self._connect().qualify()
        self.stages.begin("test")
        return now

    def shut_down(self) -> ReleasedDisks:
        disks = self.mac.disks
        self._release(self._shut_down)
        self.stages.begin("test")
        return ReleasedDisks(list(disks.overlays.values()))

    def restart(self) -> None:
        self.shut_down()
        self._start_again()

    @contextlib.contextmanager
    def restarting(self, timeout: float | None) -> Iterator[None]:
        machine = self.mac.machine
        machine.qemu.check()  # A reset from before the block is not the one that it expects.
        seconds = self._setup.profile.settings.deadlines.shutdown if timeout is None else timeout
        try:
            yield
        except MacrigError as error:
            if error.category not in _CUT_SHORT or not (
                machine.qemu.wait_for_exit(seconds) and machine.qemu.was_reset
            ):
                raise

        def await_reset() -> None:
            with self.stages.stage("shutdown"):
                wait_for_reset(machine, seconds)

        self._release(await_reset)
        self._start_again()

    # Turning it on

    def _prepare(self) -> None:
        self.mac.prepare()
        if self._setup.launch.needs_now:
            with self.stages.stage("prepare"):
                self._connect()
        if self._setup.profile.settings.install:
            self._add_installed_layer()

    def _power_on(self) -> None:
        """A machine that does not come up is gated, and its error stands."""
        try:
            with self._explaining():
                identity = self.mac.power_on()
                if self._setup.profile.settings.expect != Expect():
                    with self.stages.stage("qualify"):
                        require_expected_build(identity, self._setup.profile, self._setup.events.record)
        except Exception as error:
            self._verdict = error
            with contextlib.suppress(MacrigError), self._explaining():
                self.mac.gate()
            raise
        self._is_on = True
        self.stages.begin("test")

    def _start_again(self) -> None:
        self._power_on()
        if self._connection and self._connection.now:
            with self._explaining(), self.stages.stage("qualify"):
                self._connection.qualify()
            self.stages.begin("test")

    def _connect(self) -> "Connection":
        from macrig.rig.hosts.connect import Connection

        self._connection = self._connection or Connection(self.mac, self._setup)
        return self._connection

    def _add_installed_layer(self) -> None:
        from macrig.rig.disks.install import read_parcels

        setup, disks = self._setup, self.mac.disks
        with self.stages.stage("install"):
            installs, own = setup.profile.settings.install, setup.profile.own_installs
            with unwatched():
                builds = read_parcels(setup.profile.changed(install=installs[: len(installs) - len(own)]))
            its_own = read_parcels(setup.profile.changed(install=own))
            disks.installed = [parcel.facts for parcel in (*builds, *its_own)]
            listed = [
                *(parcel.facts for parcel in builds),
                *({**parcel.facts, "own": True} for parcel in its_own),
            ]
            setup.events.record("identity", facts={"installed": listed})
            install = partial(_installing, [*builds, *its_own], setup)
            disks.bases = layered_bases(
                setup.profile, disks.bases, disks.installed, install, setup.launch.cache, setup.holds
            )

    # Turning it off

    def _shut_down(self) -> None:
        self.mac.shut_down(self.vm, self._connection.launched if self._connection else ())

    def _release(self, end_life: Callable[[], None]) -> None:
        """End this life and gate it. The first error of any life stands: a test that catches it meets it again."""
        if self._is_on:
            self._is_on = False
            for step in (end_life, self.mac.gate):
                try:
                    with self._explaining():
                        step()
                except Exception as error:
                    if self._verdict:
                        self._verdict.add_note(f"  then: {error}")
                    self._verdict = self._verdict or error
        if self._verdict:
            raise self._verdict

    @contextlib.contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self.explain(error)
            raise


@contextlib.contextmanager
def _installing(parcels: "list[Parcel]", setup: Setup) -> Iterator[list[Path]]:
    """On a machine of its own, with evidence of its own, so that its gate is never taken for the test's."""
    from macrig.rig.disks.install import deliver, restore_finder_flags

    async def over_the_wire() -> None:
        with contextlib.closing(await rig.mac.switchboard.take_over()) as link:
            await deliver(link, parcels)

    plain = setup.profile.changed(install=(), expect=Expect())
    launch = replace(
        setup.launch, cold_reason="to install files", needs_now=False, viewer=None, on_failure=lambda _: None
    )
    events = EventLog(setup.events.folder / "install")
    with contextlib.closing(events), (rig := Rig(plain, events, launch)) as vm:
        with rig.stages.stage("install"):
            rig.mac.machine.qemu.wait(over_the_wire())
        overlays = vm.shut_down().images
        with rig.stages.stage("install"):
            restore_finder_flags(parcels, overlays)
        yield overlays
