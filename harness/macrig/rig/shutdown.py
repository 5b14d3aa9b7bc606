"""The orderly ends of a life: the guest is asked to power off, by its profile's route, or restarts itself."""

import asyncio
import contextlib
from collections.abc import Collection

from macrig.base.errors import GuestError, GuestTimeout, RigError
from macrig.base.waiting import Deadline
from macrig.machine.machine import Machine
from macrig.profiles.profile import Profile
from macrig.rig.user_functions import load_function
from macrig.rig.vm import VM
from macrig.switchboard.switchboard import Switchboard
from macrig.wire.errors import NeverSent


def shut_down(
    machine: Machine, switchboard: Switchboard, vm: VM, profile: Profile, launched: Collection[str]
) -> None:
    """`launched` names the test's own products, whose dialogs are the only ones that get closed.

    Returns once the guest has powered off. With the route `none` it only checks that QEMU still runs.
    """
    qemu, shutdown = machine.qemu, profile.settings.shutdown
    deadline = Deadline(profile.settings.deadlines.shutdown)
    try:
        qemu.wait(qemu.execute("query-status"))
        if shutdown.route == "none":
            return
        if shutdown.route == "finder":
            qemu.wait(_by_finder(switchboard, launched, deadline))
        elif shutdown.route == "function" and shutdown.function:
            load_function(shutdown.function, profile)(vm)
    except RigError:
        if not qemu.powered_off:
            raise
    if not qemu.wait_for_exit(deadline.remaining):
        qemu.check()
        steps = {"finder": "Special > Shut Down was chosen", "test": "the test was to shut it down"}
        after = steps.get(shutdown.route, f"{shutdown.function} ran")
        raise GuestTimeout(f"{after}, and the guest did not power off in {deadline}", category="no-power-off")
    if not qemu.powered_off:
        raise qemu.stop_error()


async def _by_finder(switchboard: Switchboard, launched: Collection[str], deadline: Deadline) -> None:
    from macrig.wire.shutdown import (  # 12 ms, which other routes are spared.
        choose_shut_down,
        dismiss_dialogs,
    )

    while True:
        try:
            link = await asyncio.wait_for(switchboard.take_over(), deadline.remaining or 0.001)
        except TimeoutError:
            raise GuestTimeout(
                f"the guest did not dial in {deadline}, so it could not be asked to shut down"
            ) from None
        # A line that closed before the request left is followed by a redial.
        with contextlib.closing(link), contextlib.suppress(NeverSent):
            if launched:
                await dismiss_dialogs(link, launched, Deadline(deadline.seconds / 4))
            await choose_shut_down(link, deadline)
            return


def wait_for_reset(machine: Machine, seconds: float) -> None:
    """Returns once the guest has reset the machine, which ends its QEMU."""
    qemu = machine.qemu
    if not qemu.wait_for_exit(seconds):
        qemu.check()
        raise GuestTimeout(
            f"the guest had not restarted {seconds:g} s after the block ended", category="no-restart"
        )
    if qemu.powered_off:
        message = "the guest powered off instead of restarting. To turn it on again, use vm.restart()."
        raise GuestError(message, category="no-restart")
    if not qemu.was_reset:
        raise qemu.stop_error()
