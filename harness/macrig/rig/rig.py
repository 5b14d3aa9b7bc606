"""One machine, from its profile to its last disk check. Everything that needs a machine gets it here."""

import contextlib
from collections.abc import Callable, Iterator
from pathlib import Path
from types import TracebackType
from typing import TYPE_CHECKING, Any

from macrig.base.categories import Category
from macrig.base.errors import InputError, MacrigError
from macrig.base.steps import StepLog
from macrig.evidence.events import EventLog
from macrig.machine.mishaps import refuse_to_drop_mishaps, require_mishaps_used
from macrig.machine.power_cut import cut_power
from macrig.now.guest_identity import require_expected_build
from macrig.profiles.profile import Profile
from macrig.profiles.settings import Expect
from macrig.rig.checkpoint import Checkpoint
from macrig.rig.disks.overlays import Disks
from macrig.rig.disks.released import ReleasedDisks
from macrig.rig.disks.saved_state import SavedState
from macrig.rig.emulated_mac import EmulatedMac
from macrig.rig.failures import Failures
from macrig.rig.launch import Launch
from macrig.rig.mac import Identity, Mac, Setup
from macrig.rig.prepared_state import prepared_state
from macrig.rig.real_mac import RealMac
from macrig.rig.shutdown import wait_for_reset
from macrig.rig.stages import Stages, own_work
from macrig.rig.vm import VM
from macrig.rig.watching import Watching
from macrig.ui.crashes import Crashed

# The driver and the installer take about 20 ms each to import, so they load when a test first needs them.
if TYPE_CHECKING:
    from macrig.now.api import Now
    from macrig.rig.host_connection import Connection
    from macrig.rig.outside import Outside
    from macrig.rig.recorded_writes import Recordings

# What a step can raise because the machine reset under it.
_CUT_SHORT = (Category.GUEST_RESET, Category.OUTCOME_UNKNOWN)


class Rig:
    """`with Rig(...) as vm:` starts a machine, and shuts it down and checks its disks at the end of the
    block.

    An error of the block is recorded and comes first. A crash, a reset or a dirty disk whose error the block
    caught is raised again at its end. An interrupt only cuts the power.
    """

    def __init__(
        self, profile: Profile, events: EventLog, launch: Launch, kind: Callable[[Setup], Mac] | None = None
    ) -> None:
        self.has_now = profile.settings.wire is not None
        self.stages = Stages(events.record, launch.on_stage)
        self._setup = Setup(profile, launch, events, self.stages, contextlib.ExitStack(), Rig)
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
        self._outside: Outside | None = None
        self._checkpoints: list[Checkpoint] = []
        self._recordings: Recordings | None = None
        self._is_on = False
        self._verdict: Exception | None = None
        self._steps = StepLog(events.record, self._look)
        self.failures = Failures(
            self.mac,
            self._setup,
            self._steps,
            self._look_for_crash,
            lambda error: launch.on_failure(error, self),
        )
        self.watching = Watching(self.mac, profile, events.record, self.failures.note_crash)
        events.record("profile", image=profile.name, fault=profile.fault, table=profile.table)

    def __enter__(self) -> VM:
        try:
            with self.failures.explaining():
                state = self._prepare()
            if state:
                self._setup.events.record("start", mode="prepared", state_age=state.age)
                self._resume(state, None)
            else:
                self._power_on(self.mac.power_on)
        except BaseException:
            self.close()
            raise
        self._setup.holds.enter_context(self._steps.listening())
        return self.vm

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        with contextlib.closing(self):
            if isinstance(error, KeyboardInterrupt | GeneratorExit):
                return
            if error:
                self.failures.explain(error)
            if not self.failures.has_any:
                with contextlib.suppress(InputError), self.failures.explaining():
                    self._require_mishaps_met()
            lost = self.failures.lost()
            # A skip or an exit is no Exception, and must not take the place of a failure.
            first = error if isinstance(error, Exception) else lost
            try:
                self._release(self._shut_down)
            except Exception as later:
                if first is None:
                    raise
                if later is not first:
                    first.add_note(f"  then: {later}")
            self.stages.end()
            if first and first is not error:
                raise first

    def _require_mishaps_met(self) -> None:
        """Raise InputError if the test asked for a mishap, and would pass without having met it."""
        if isinstance(self.mac, EmulatedMac):
            require_mishaps_used(self.mac.machine)
        if self._recordings:
            self._recordings.require_loops()

    def close(self) -> None:
        """Kill whatever still runs. This is safe to call at any time."""
        self._is_on = False
        self.stages.end(ok=False)
        self._setup.holds.close()

    def _look(self, at_most_seconds: float) -> str | None:
        return self.mac.recent_screenshot(at_most_seconds) if self._is_on else None

    # For the VM

    @property
    def qualified_now(self) -> "Now | None":
        return self._connection.now if self._connection else None

    @property
    def _qualified(self) -> "Connection | None":
        """The connection to the host, once the test has been given `now`."""
        return self._connection if self.qualified_now else None

    def now(self) -> "Now":
        return self.qualified_now or self._qualify_host(lambda: self._connect().qualify())

    @property
    def outside(self) -> "Outside":
        from macrig.rig.outside import Outside

        if self._outside is None:
            self._outside = Outside(self.mac, self.watching, lambda: self.vm.files)
        return self._outside

    def shut_down(self) -> ReleasedDisks:
        disks = self.mac.disks
        self._release(self._shut_down)
        self.stages.begin("test")
        if self.mac.machine.qemu.was_cut:
            from macrig.rig.disks.cut_disks import CutDisks

            with own_work():
                return CutDisks(disks.overlays.values(), self.mac.scratch)
        return ReleasedDisks(list(disks.overlays.values()))

    def cut_power(self) -> ReleasedDisks:
        machine = self.mac.machine
        if not self._is_on:
            raise self._verdict or InputError("the machine is off, so there is no power to cut")
        if machine.qemu.is_halted:
            self._account_for_a_stop()
            machine.qemu.forget_halt()
        else:
            self._settle(discarding=True)

        def cut() -> None:
            with self.stages.stage("shutdown"):
                cut_power(machine)

        self._release(cut)
        return self.shut_down()

    def recordings(self) -> "Recordings":
        from macrig.rig.recorded_writes import Recordings

        if self._recordings is None:
            self._recordings = Recordings(self.mac, self._setup.events.record, self._setup.holds)
            self.failures.circumstance = self._recordings.cut_behind
        return self._recordings

    def clean_disks(self) -> contextlib.AbstractContextManager[tuple[Disks, range]]:
        """Open the released disks, or else those of a copy that is shut down, with the dates of what the copy wrote."""
        from macrig.rig.machine_copy import shut_down_copy

        if self._verdict:
            raise self._verdict
        if not self._is_on:
            return contextlib.nullcontext((self.mac.disks, range(0)))
        return shut_down_copy(self.mac, self._setup, self.watching.account.save())

    def restart(self) -> None:
        refuse_to_drop_mishaps(self.mac.machine, "vm.restart()")
        self.shut_down()
        self._start_again()

    @contextlib.contextmanager
    def restarting(self, timeout: float | None) -> Iterator[None]:
        machine = self.mac.machine
        refuse_to_drop_mishaps(machine, "vm.restarting()")
        machine.qemu.check()  # A reset from before the block is not the one that it expects.
        self._settle(discarding=False)
        self.watching.account.is_shutting_down = True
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

    def checkpoint(self) -> Checkpoint:
        refuse_to_drop_mishaps(self.mac.machine, "vm.checkpoint()")
        self._setup.events.record("checkpoint", number=(number := len(self._checkpoints) + 1))
        with own_work():
            (folder := self.mac.scratch / f"checkpoint-{number}").mkdir(exist_ok=True)
        self._checkpoints.append(point := Checkpoint(number, self.save_into(folder)))
        self._resume(point._state, f"checkpoint {number}")
        return point

    def save_into(self, folder: Path) -> SavedState:
        """Save the machine, its disks and its host's store. That ends its QEMU, with no disk check."""
        self.mac.machine.qemu.check()
        self._require_saveable(discarding=False)
        self._is_on = False
        with self._deciding():
            facts = self.mac.save(folder)
            facts["account"] = self.watching.account.save()
            if self._qualified:
                self._qualified.save(folder)
                facts["host"] = True
            return SavedState.seal(folder, facts)

    def rewind(self, point: Checkpoint) -> None:
        if point not in self._checkpoints:
            raise InputError(f"rewind takes what this machine's vm.checkpoint() returned, not {point!r}")
        refuse_to_drop_mishaps(self.mac.machine, "vm.rewind(point)")
        if self._is_on:
            self._account_for_a_stop()
        self._require_saveable(discarding=True)
        self._setup.events.record("rewind", to=point.number)
        self._resume(point._state, f"rewound to checkpoint {point.number}")

    def _account_for_a_stop(self) -> None:
        """Record why QEMU has stopped, if it has, before a rewind or a cut. The test is told of that only once."""
        qemu = self.mac.machine.qemu
        was_told = qemu.has_told_of_stop
        try:
            qemu.wait(qemu.execute("query-status"))  # Its exit may be too recent to have been noticed.
            qemu.check()
        except MacrigError as stop:
            if qemu.powered_off:
                return self._release(lambda: None)
            # A bomb that the test has asked for by name is no failure.
            (self.failures.note_crash if isinstance(stop, Crashed) else self.failures.explain)(stop)
            if not was_told:
                raise

    def _require_saveable(self, *, discarding: bool) -> None:
        """Raise any failure so far, which a save or a rewind would otherwise hide."""
        if self._verdict:
            raise self._verdict
        if self._qualified:
            self._qualified.require_own_host()
        self._settle(discarding=discarding)

    def _settle(self, *, discarding: bool) -> None:
        if self._is_on and self.mac.machine.qemu.running:
            self.watching.settle(self._qualified.desktop if self._qualified else None, discarding=discarding)

    def _look_for_crash(self) -> None:
        if self._is_on:
            self.watching.look()

    def locators(self) -> list[str]:
        """Return Python source for a locator of each thing on the desktop, or nothing if it cannot be read."""
        return self._qualified.locators() if self._qualified else self.outside.locators()

    # Turning it on

    def _prepare(self) -> SavedState | None:
        """Returns the prepared state to start from, if there is one."""
        setup = self._setup
        self.mac.prepare()
        if setup.launch.needs_now and not setup.launch.preparation:
            with self.stages.stage("prepare"):
                self._connect()
        if setup.profile.settings.install:
            from macrig.rig.installing import add_installed_layer

            add_installed_layer(self.mac.disks, setup)
        if (free := setup.profile.settings.free_space) is not None:
            from macrig.rig.filling import with_free_space

            with self.stages.stage("prepare"):
                self.mac.disks.bases = with_free_space(self.mac.disks.bases, free, setup)
            setup.events.record("mishap", what=f"free_space={free}", state="set")
        if (date := setup.profile.settings.clock) is not None:
            setup.events.record("mishap", what=f'clock="{date.text}"', state="set")
        if setup.launch.preparation is None:
            return None
        self.stages.begin("prepare")
        return prepared_state(setup.launch.preparation, self.mac.disks, setup)

    def _power_on(self, start: Callable[[], Identity], account: dict[str, Any] | None = None) -> None:
        self._is_on = False
        with self._deciding():
            identity = start()
            if self._setup.profile.settings.expect != Expect():
                with self.stages.stage("qualify"):
                    require_expected_build(identity, self._setup.profile, self._setup.events.record)
            self.watching.begin(account)
        self._is_on = True
        self.stages.begin("test")

    def _start_again(self) -> None:
        self._power_on(self.mac.power_on)
        if self._qualified:
            self._qualify_host(self._qualified.qualify)

    def _resume(self, state: SavedState, why: str | None) -> None:
        def start() -> Identity:
            self.mac.discard()
            if "host" in state.facts or self._connection:
                with self.stages.stage("restore"):
                    self._connect().load(state.folder if "host" in state.facts else None)
            return self.mac.resume(state, why)

        self._power_on(start, state.facts.get("account"))
        if self._connection and (self._connection.now or "host" in state.facts):
            self._qualify_host(self._connection.qualify)

    def _qualify_host(self, qualify: Callable[[], "Now"]) -> "Now":
        with self.failures.explaining(), self.stages.stage("qualify"):
            now = qualify()
        self.stages.begin("test")
        return now

    def _connect(self) -> "Connection":
        from macrig.rig.host_connection import Connection

        self._connection = self._connection or Connection(self.mac, self._setup, self.watching)
        return self._connection

    # Turning it off

    def _shut_down(self) -> None:
        self.watching.has_failed = self.failures.has_any
        self.mac.shut_down(self.vm, self.watching)

    def _release(self, end_life: Callable[[], None]) -> None:
        """Stop the machine and check its disks. The first error is kept, and raised again even if the test
        caught it."""
        if self._is_on:
            self._is_on = False
            self.watching.stop_listening()
            for part in (end_life, self.mac.gate):
                try:
                    with self.failures.explaining():
                        part()
                except Exception as error:
                    if self._verdict:
                        self._verdict.add_note(f"  then: {error}")
                    self._verdict = self._verdict or error
        if self._verdict:
            raise self._verdict

    @contextlib.contextmanager
    def _deciding(self) -> Iterator[None]:
        """Run work whose failure ends the machine. On failure, check the disks and keep the error as the verdict."""
        try:
            with self.failures.explaining(), own_work():
                yield
        except Exception as error:
            self._verdict = error
            with contextlib.suppress(MacrigError), self.failures.explaining():
                self.mac.gate()
            raise
