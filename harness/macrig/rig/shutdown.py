"""The orderly ends of a life: the guest is asked to power off, by its profile's route, or restarts itself."""

import asyncio
import contextlib
from collections.abc import Callable, Collection, Iterator
from typing import TYPE_CHECKING

from macrig.base import background
from macrig.base.categories import Category
from macrig.base.errors import GuestError, GuestTimeout, MacrigError, RigError
from macrig.base.recording import Record
from macrig.base.request_errors import NeverSent
from macrig.base.text import printable
from macrig.base.waiting import Deadline
from macrig.machine.machine import Machine
from macrig.now.switchboard.switchboard import Switchboard
from macrig.profiles.profile import Profile
from macrig.rig.user_functions import load_function
from macrig.rig.vm import VM

if TYPE_CHECKING:
    from macrig.now.wire.shutdown import Leaving

_LAST_LOOK_SECONDS = 5.0


def shut_down(
    machine: Machine,
    switchboard: Switchboard,
    vm: VM,
    profile: Profile,
    launched: Collection[str],
    record: Record,
) -> None:
    """End the programs that the test `launched`, and return once the guest has powered off.

    With the route `none` it only checks that QEMU still runs. A crash is raised last, so the disks are clean.
    """
    if profile.settings.shutdown.route != "finder" and not launched:
        return _power_off(machine, switchboard, vm, profile, None)
    with _leaving(launched, record, machine.screenshot) as leaving:
        return _power_off(machine, switchboard, vm, profile, leaving)


def end_programs(
    switchboard: Switchboard, profile: Profile, launched: Collection[str], record: Record
) -> None:
    """For a real Mac, which stays on."""
    if launched:
        with _leaving(launched, record, lambda _: None) as leaving:
            deadline = Deadline(profile.settings.deadlines.shutdown)
            background.run(_over_the_wire(switchboard, leaving, deadline, by_finder=False))
            if leaving.stayed:
                raise GuestTimeout(
                    f"a program was asked to quit, and still runs after {deadline}", category=Category.NO_EXIT
                )


@contextlib.contextmanager
def _leaving(
    launched: Collection[str], record: Record, screenshot: Callable[[str], object]
) -> Iterator["Leaving"]:
    from macrig.now.wire.shutdown import Leaving  # 12 ms, which other routes are spared.

    leaving = Leaving(launched, record, lambda name: asyncio.to_thread(screenshot, name))
    try:
        yield leaving
    except MacrigError as error:
        if leaving.stayed:
            error.add_note(printable(f"  {' and '.join(leaving.stayed)} would not quit"))
        if leaving.crash is None:
            raise
        leaving.crash.add_note(f"  then: {error}")
    if leaving.crash:
        raise leaving.crash


def _power_off(
    machine: Machine, switchboard: Switchboard, vm: VM, profile: Profile, leaving: "Leaving | None"
) -> None:
    qemu, shutdown = machine.qemu, profile.settings.shutdown
    deadline = Deadline(profile.settings.deadlines.shutdown)
    try:
        qemu.wait(qemu.execute("query-status"))
        if leaving and shutdown.route != "test":
            qemu.wait(_over_the_wire(switchboard, leaving, deadline, by_finder=shutdown.route == "finder"))
        if shutdown.route == "none":
            return
        if shutdown.route == "menu":
            from macrig.rig.finder import choose_shut_down  # It needs Pillow, which takes 14 ms.

            choose_shut_down(machine, vm, deadline)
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
        if leaving and shutdown.route == "finder":
            with contextlib.suppress(MacrigError, TimeoutError):
                said += qemu.wait(_obstacles(switchboard, leaving), _LAST_LOOK_SECONDS)
        raise GuestTimeout(printable(". ".join(said)), category=Category.NO_POWER_OFF)
    if not qemu.powered_off:
        raise qemu.stop_error()


async def _obstacles(switchboard: Switchboard, leaving: "Leaving") -> list[str]:
    with contextlib.closing(await switchboard.take_over()) as link:
        return await leaving.obstacles(link)


async def _over_the_wire(
    switchboard: Switchboard, leaving: "Leaving", deadline: Deadline, *, by_finder: bool
) -> None:
    while True:
        try:
            link = await asyncio.wait_for(switchboard.take_over(), deadline.remaining or 0.001)
        except TimeoutError:
            raise GuestTimeout(
                f"the guest did not dial in {deadline}, so it could not be asked to shut down"
            ) from None
        # A line that closed before the request left is followed by a redial.
        with contextlib.closing(link), contextlib.suppress(NeverSent):
            await leaving.end_programs(link, Deadline(deadline.seconds / 2))
            await (leaving.choose_shut_down if by_finder else leaving.look_for_crash)(link, deadline)
            return


def wait_for_reset(machine: Machine, seconds: float) -> None:
    """Returns once the guest has reset the machine, which ends its QEMU."""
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
