"""The orderly ends of a boot: the guest is asked to power off, by its profile's route, or restarts itself."""

import contextlib
import time
from collections.abc import Callable, Collection, Iterator
from typing import TYPE_CHECKING

from macrig.base import background
from macrig.base.categories import Category
from macrig.base.errors import GuestError, GuestTimeout, MacrigError, RigError
from macrig.base.recording import Record
from macrig.base.text import printable
from macrig.base.waiting import Deadline
from macrig.machine.machine import Machine
from macrig.now.switchboard.switchboard import Switchboard
from macrig.profiles.profile import Profile
from macrig.rig.user_functions import load_function
from macrig.rig.vm import VM

if TYPE_CHECKING:
    from macrig.now.wire.backend import WireBackend
    from macrig.toolbox.backend import MemoryBackend
    from macrig.ui.cleanup import Cleanup

_LAST_LOOK_SECONDS = 5.0


def shut_down(
    machine: Machine,
    switchboard: Switchboard,
    vm: VM,
    profile: Profile,
    launched: Collection[str],
    record: Record,
    *,
    discarding: bool = False,
) -> None:
    """End the programs that the test `launched`, and return once the guest has powered off.

    With the route `none` it only checks that QEMU still runs. A crash is raised last, so the disks are clean.
    With `discarding`, the route `menu` answers Don't Save when a program asks.
    """
    deadline = Deadline(profile.settings.deadlines.shutdown)
    route = profile.settings.shutdown.route
    if route != "finder" and not (launched and profile.settings.wire):
        if (route != "menu" and not launched) or not (outside := _from_outside(machine)):
            return _power_off(machine, vm, profile, deadline, record, discarding=discarding)
        listed = outside.read(None, 0, programs_only=True).apps
        running = {app.name for app in listed} - {"Finder", "New Old World"}
        with _cleaning(
            outside, running | {*launched}, record, machine.qemu.pause, machine.screenshot
        ) as cleanup:
            return _power_off(machine, vm, profile, deadline, record, None, cleanup, discarding=discarding)
    from macrig.now.wire.backend import WireBackend  # 12 ms, which other routes are spared.

    wire = WireBackend(switchboard.take_over, machine.qemu.wait, deadline)
    with _cleaning(wire, launched, record, machine.qemu.pause, machine.screenshot) as cleanup:
        return _power_off(machine, vm, profile, deadline, record, wire, cleanup, discarding=discarding)


def _from_outside(machine: Machine) -> "MemoryBackend | None":
    """Return the back end that works from outside, if it can read this guest."""
    from macrig.toolbox.backend import MemoryBackend

    backend = MemoryBackend(lambda: machine)
    return None if machine.camera is None or backend.read(None, 2, programs_only=True).unread else backend


def end_programs(
    switchboard: Switchboard, profile: Profile, launched: Collection[str], record: Record
) -> None:
    """End the programs that the test `launched` on a real Mac, look for a crash, and leave the Mac on."""
    if not launched:
        return
    from macrig.now.wire.backend import WireBackend

    deadline = Deadline(profile.settings.deadlines.shutdown)
    wire = WireBackend(switchboard.take_over, background.run, deadline)
    with _cleaning(wire, launched, record, time.sleep, lambda _: None) as cleanup:
        cleanup.end_programs(Deadline(deadline.seconds / 2))
        cleanup.reach_finder(deadline)
        if cleanup.stayed:
            message = f"a program was asked to quit, and still runs after {deadline}"
            raise GuestTimeout(message, category=Category.NO_EXIT)


@contextlib.contextmanager
def _cleaning(
    wire: "WireBackend | MemoryBackend",
    launched: Collection[str],
    record: Record,
    pause: Callable[[float], None],
    screenshot: Callable[[str], object],
) -> Iterator["Cleanup"]:
    """A block that clears the desktop. The first crash that it finds is raised at the end, ahead of any error."""
    from macrig.ui.cleanup import Cleanup

    cleanup = Cleanup(wire, launched, record, pause, screenshot)
    try:
        yield cleanup
    except MacrigError as error:
        if cleanup.stayed:
            error.add_note(printable(f"  {' and '.join(cleanup.stayed)} would not quit"))
        if not cleanup.crashes:
            raise
        cleanup.crashes[0].add_note(f"  then: {error}")
    finally:
        getattr(wire, "close", lambda: None)()
    if cleanup.crashes:
        raise cleanup.crashes[0]


def _power_off(
    machine: Machine,
    vm: VM,
    profile: Profile,
    deadline: Deadline,
    record: Record,
    wire: "WireBackend | None" = None,
    cleanup: "Cleanup | None" = None,
    *,
    discarding: bool,
) -> None:
    qemu, shutdown = machine.qemu, profile.settings.shutdown
    try:
        qemu.wait(qemu.execute("query-status"))
        if cleanup and shutdown.route != "test":
            cleanup.end_programs(Deadline(deadline.seconds / 2))
            (cleanup.choose_shut_down if shutdown.route == "finder" else cleanup.reach_finder)(deadline)
            if wire:
                wire.close()
        if shutdown.route == "none":
            return
        if shutdown.route == "menu" and (outside := _from_outside(machine)):
            from macrig.ui.cleanup import Cleanup

            Cleanup(outside, (), record, qemu.pause, machine.screenshot).choose_shut_down(deadline)
        elif shutdown.route == "menu":
            from macrig.rig.pixel_backend import PixelBackend  # It needs Pillow, which takes 14 ms.
            from macrig.ui.cleanup import Cleanup

            pixels = PixelBackend(machine, vm, deadline)
            Cleanup(pixels, (), record, qemu.pause, machine.screenshot).choose_shut_down(deadline)
            if discarding:
                pixels.discard_changes()
        if shutdown.route == "function" and shutdown.function:
            load_function(shutdown.function, profile)(vm)
    except RigError as error:
        # Between the guest's power-off and its own exit, QEMU refuses input, such as the release of the last key.
        if error.category == Category.QMP_REFUSED:
            qemu.wait_for_exit(min(deadline.remaining, _LAST_LOOK_SECONDS))
        if not qemu.powered_off:
            raise
    if not qemu.wait_for_exit(deadline.remaining):
        qemu.check()
        chosen = "Special > Shut Down was chosen"
        steps = {"finder": chosen, "menu": chosen, "test": "the test was to shut it down"}
        after = steps.get(shutdown.route, f"{shutdown.function} ran")
        said = [f"{after}, and the guest did not power off in {deadline}"]
        if wire and cleanup and shutdown.route == "finder":
            wire.deadline = Deadline(_LAST_LOOK_SECONDS)
            with contextlib.suppress(MacrigError):
                said += cleanup.obstacles()
        raise GuestTimeout(printable(". ".join(said)), category=Category.NO_POWER_OFF)
    if not qemu.powered_off:
        raise qemu.stop_error()


def wait_for_reset(machine: Machine, seconds: float) -> None:
    """Wait until the guest has reset the machine, which ends its QEMU."""
    qemu = machine.qemu
    if not qemu.wait_for_exit(seconds):
        qemu.check()
        raise GuestTimeout(
            f"the guest had not restarted {seconds:g} s after the block ended", category=Category.NO_RESTART
        )
    if qemu.powered_off:
        message = "the guest powered off instead of restarting. To turn it on again, use vm.restart()."
        raise GuestError(message, category=Category.NO_RESTART)
    if not qemu.was_reset:
        raise qemu.stop_error()
