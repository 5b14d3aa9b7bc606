"""A private copy of a running machine, which is shut down so that its disks can be read.

The guest may hold what it has written in memory, and only a shutdown is sure to write that out. The test's own
machine is only paused for the copying. The copy has its own network, events and folders, and nothing of it reaches
the run folder unless it fails.
"""

import contextlib
import secrets
import shutil
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from macrig.base import background
from macrig.base.categories import Category
from macrig.base.errors import GuestError, InputError, MacrigError, RigError
from macrig.base.sockets import open_inbox
from macrig.base.steps import unrecorded
from macrig.disk.check import check_image
from macrig.evidence.events import EVENTS, EventLog
from macrig.machine import decrementer
from macrig.machine.command import Network
from macrig.machine.keyboard import let_go
from macrig.machine.lost_connections import probes_for, send_to_guest
from macrig.machine.machine import Machine
from macrig.machine.network import GuestNetwork
from macrig.machine.pausing import add_to_time, paused
from macrig.machine.states import copy_state
from macrig.now.switchboard.switchboard import Switchboard
from macrig.rig.disks.disk_check import judge
from macrig.rig.disks.overlays import Disks
from macrig.rig.emulated_mac import EmulatedMac
from macrig.rig.mac import Mac, Setup
from macrig.rig.private_folders import make_places
from macrig.rig.shutdown import shut_down
from macrig.rig.stages import own_work
from macrig.rig.vm import VM
from macrig.rig.watching import Watching

# The copy's date is put forward, so that what it writes can be told from what the test's machine wrote. A file's
# date may be in UTC, so the margin is wider than any time zone.
_LEAP_SECONDS, _MARGIN_SECONDS = 3 * 24 * 3600, 24 * 3600


@contextlib.contextmanager
def shut_down_copy(original: Mac, setup: Setup, account: dict[str, Any]) -> Iterator[tuple[Disks, range]]:
    """Yield the clean disks of a copy of `original`, and the dates that only the copy can have given to a file."""
    machine = original.machine
    if (route := setup.profile.settings.shutdown.route) in ("none", "test"):
        raise InputError(
            f'the profile\'s shutdown.route is "{route}", and vm.files must shut down a copy of the machine to read '
            'it. Use the route "finder", "menu" or "function", or read after vm.shut_down().'
        )
    with contextlib.ExitStack() as holds:
        with own_work(), unrecorded():
            copy = _Copy(replace(setup, holds=holds))
            copy.take_from(machine, original.disks)
            try:
                copy.run_to_power_off(account)
            except Exception as error:
                raise copy.failure(error, setup.events.folder) from error
        yield copy.disks, copy.own_dates


class _Copy(EmulatedMac):
    def __init__(self, setup: Setup) -> None:
        holds, wire = setup.holds, setup.profile.settings.wire
        places = make_places(setup.events.folder, setup.launch.cache, holds)
        self.scratch = places.scratch
        events = holds.enter_context(contextlib.closing(EventLog(self.scratch / "evidence")))
        super().__init__(replace(setup, events=events))
        self.own_dates = range(0)
        self._places = replace(places, evidence=events.folder)
        self.switchboard = Switchboard(open_inbox(places.sockets / "dial"), self._record)
        holds.callback(lambda: background.run(self.switchboard.close()))
        self.network = GuestNetwork(lambda: self.machine, places.sockets, self._record)
        holds.callback(self.network.close)
        holds.callback(self._close_latest)
        dial = {(wire.address, wire.port): places.sockets / "dial"} if wire else {}
        # Whatever the profile lets the test's machine reach, the copy reaches nothing.
        self._wiring = Network(restrict=True, relays=self.network.relays | dial)

    def take_from(self, original: Machine, disks: Disks) -> None:
        settings, qemu = self._profile.settings, original.qemu
        seconds, wire = settings.deadlines.restore, settings.wire
        self.disks = Disks(disks.bases, self.scratch, {}, deep=settings.gate.deep)
        self.disks.has_spare_drive, self.disks.disc = disks.has_spare_drive, disks.disc
        with paused(original) as self._time_address:
            self._ticks = qemu.wait(decrementer.read_for_saving(qemu, original.places.sockets))
            self._probes = qemu.wait(probes_for(original, (wire.address, wire.port))) if wire else []
            # QEMU writes out an overlay's tables whenever it pauses.
            for number, overlay in disks.overlays.items():
                self.disks.overlays[number] = shutil.copyfile(overlay, self.scratch / overlay.name)
            self._latest = Machine(
                replace(original.hardware, arguments=(*original.hardware.arguments, "-incoming", "defer")),
                self._wiring,
                self.disks.drives,
                self._places,
                self._record,
                earlier_serial=bytes(original.serial.output),
                monitor_seconds=settings.deadlines.monitor,
                timeout=settings.deadlines.scene,
            )
            self.machine.serial.matched = original.serial.matched
            self.machine.inputs.keys_held = original.inputs.keys_held
            copy_state(original, self.machine, seconds)

    def run_to_power_off(self, account: dict[str, Any]) -> None:
        machine, qemu, setup = self.machine, self.machine.qemu, self._setup
        machine.when_stopped(self.switchboard.hang_up)
        qemu.wait(decrementer.put_right(qemu, self._places.sockets, self._ticks))
        if self._time_address is not None:
            date = qemu.wait(add_to_time(machine, self._time_address, _LEAP_SECONDS))
            self.own_dates = range(date - _MARGIN_SECONDS, date + _MARGIN_SECONDS)
        qemu.wait(qemu.execute("cont"))
        if self._probes:
            qemu.wait(send_to_guest(machine, self._probes))
        let_go(machine)
        machine.start_filming("copied")
        vm = VM(self, setup.events, setup.launch.images, lambda _: None, seed=secrets.token_hex())
        # A program that crashes as the copy quits it has not crashed in the test, and the disks still tell.
        watching = Watching(self, self._profile, self._record, lambda _: None)
        watching.begin(account)
        watching.stop_listening()
        shut_down(machine, self.switchboard, vm, self._profile, watching, discarding=True)
        if not qemu.powered_off:
            raise qemu.stop_error()
        deep = self._profile.settings.gate.deep
        result = judge([check_image(overlay, deep) for overlay in self.disks.overlays.values()], True)
        if result.category:
            raise GuestError(f"its disk is {result.cleanup}: {'; '.join(result.reasons)}")

    def failure(self, error: Exception, evidence: Path) -> MacrigError:
        """Keep the copy's logs and screenshots beside the test's, and return the error for the test."""
        machine = self.machine
        alert = machine.camera.alert() if machine.camera and machine.screenshot("failure") else None
        machine.close()
        self._setup.events.close()
        kept = evidence / f"copy-{len(list(evidence.glob('copy-*'))) + 1}"
        shutil.move(self._places.evidence, kept)
        (kept / EVENTS).rename(kept / "copy.jsonl")  # A report would take it for a machine of the test's.
        shown = kept / machine.camera.newest if machine.camera and machine.camera.newest else kept
        cause = str(error) if isinstance(error, MacrigError) else f"{type(error).__name__}: {error}"
        lines = [
            f"the files cannot be read, because a copy of the machine did not shut down clean: {cause}",
            *filter(None, [alert]),
            f"The test's own machine is unharmed. See the copy at {shown}",
        ]
        is_of_rig = isinstance(error, RigError | OSError)
        return (RigError if is_of_rig else GuestError)("\n".join(lines), category=Category.COPY_FAILED)
