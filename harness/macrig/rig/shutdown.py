"""The orderly ends of a boot: the guest is asked to power off, by its profile's route, or restarts itself."""

import asyncio
import contextlib
import time
from collections.abc import Callable, Coroutine
from typing import Any, TypeVar

from macrig.base import background
from macrig.base.categories import Category
from macrig.base.errors import GuestError, GuestTimeout, MacrigError, RigError
from macrig.base.text import printable
from macrig.base.waiting import Deadline
from macrig.machine.machine import Machine
from macrig.machine.qemu import Qemu
from macrig.now.switchboard.switchboard import Switchboard
from macrig.profiles.profile import Profile
from macrig.rig.user_functions import load_function
from macrig.rig.vm import VM
from macrig.rig.watching import Watching
from macrig.ui.cleanup import Cleanup

T = TypeVar("T")

_LAST_LOOK_SECONDS = 5.0
# A test that has failed gives its programs and the Finder only this long each, and a dialog holds it up this long.
_HURRIED_SECONDS, _OBSTACLE_SECONDS = 10.0, 3.0
_LOOK_SECONDS = 0.1
_CHOSEN = "Special > Shut Down was chosen"


def shut_down(
    machine: Machine,
    switchboard: Switchboard,
    vm: VM,
    profile: Profile,
    watching: Watching,
    *,
    discarding: bool = False,
) -> None:
    """End the programs that the test launched, and return once the guest has powered off.

    With the route `none` it only checks that QEMU still runs. A crash is raised last, so the disks are clean.
    With `discarding`, a program that asks is told not to save, and nothing that the desktop shows is raised.
    """
    with _Ending(machine, switchboard, vm, profile, watching, discarding) as ending:
        ending.power_off()


class _Ending:
    def __init__(
        self,
        machine: Machine,
        switchboard: Switchboard,
        vm: VM,
        profile: Profile,
        watching: Watching,
        discarding: bool,
    ) -> None:
        self._machine, self._qemu, self._vm, self._profile = machine, machine.qemu, vm, profile
        self._switchboard, self._watching, self._discarding = switchboard, watching, discarding
        self._route = profile.settings.shutdown.route
        self._deadline = Deadline(profile.settings.deadlines.shutdown)
        self._cleanups: list[Cleanup] = []
        self._holds = contextlib.ExitStack()

    def __enter__(self) -> "_Ending":
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self._holds.close()
        if isinstance(error, MacrigError | None):
            _raise_first(self._cleanups, error, self._watching, is_judged=not self._discarding)

    def power_off(self) -> None:
        qemu = self._qemu
        try:
            qemu.wait(qemu.execute("query-status"))
            self._clear_desktop()
            if self._route == "none":
                return
            if self._route == "menu":
                self._choose_by_mouse()
            if self._route == "function" and (function := self._profile.settings.shutdown.function):
                load_function(function, self._profile)(self._vm)
            self._await_power_off()
        except RigError as error:
            # Between the guest's power-off and its own exit, QEMU refuses input, such as the release of the last key.
            if error.category == Category.QMP_REFUSED:
                qemu.wait_for_exit(min(self._deadline.remaining, _LAST_LOOK_SECONDS))
            if not qemu.powered_off:
                raise
        if not qemu.powered_off:
            raise qemu.stop_error()

    def _patience(self, share: float = 1) -> Deadline:
        seconds = min(self._deadline.seconds * share, self._deadline.remaining)
        return Deadline(
            min(round(seconds), _HURRIED_SECONDS) if self._watching.has_failed else round(seconds, 1)
        )

    def _clear_desktop(self) -> None:
        """Look at what the test has left, and end its programs: through NOW if there is one, and else from outside."""
        watching, route = self._watching, self._route
        if self._profile.settings.wire and (route == "finder" or watching.account.launched):
            cleanup = self._through_now()
        elif watching.signs:
            cleanup = self._cleanup(None)
        else:
            return
        cleanup.take_stock()
        if route == "finder" or (route != "test" and watching.account.launched):
            cleanup.end_programs(self._patience(0.5))
            if route == "finder":
                cleanup.choose_shut_down(self._patience())
            elif route != "menu" or self._profile.settings.wire:  # Choosing by mouse goes to the Finder too.
                cleanup.reach_finder(self._patience())
        self._holds.close()

    def _cleanup(self, backend: Any) -> Cleanup:
        self._cleanups.append(cleanup := Cleanup(self._watching.desktop(backend)))
        return cleanup

    def _through_now(self) -> Cleanup:
        from macrig.now.wire.backend import WireBackend  # 12 ms, which other routes are spared.

        def run(work: Coroutine[Any, Any, T]) -> T:
            return _watched(self._qemu, work, cleanup.while_agent_is_silent)

        self._wire = WireBackend(self._switchboard.take_over, run, self._deadline)
        self._holds.callback(self._wire.close)
        cleanup = self._cleanup(self._wire)
        return cleanup

    def _choose_by_mouse(self) -> None:
        """Choose Special > Shut Down by memory if that can be read, and else by the screen's text."""
        signs = self._watching.signs
        if signs and not signs.backend.read(None, _OBSTACLE_SECONDS, programs_only=True).unread:
            return self._cleanup(None).choose_shut_down(self._patience())
        from macrig.rig.pixel_backend import PixelBackend

        pixels = PixelBackend(self._machine, self._vm, deadline := self._patience())
        if signs and (alert := signs.alert_on_screen()) and self._watching.has_failed:
            signs.dismiss_on_screen(alert)
        self._cleanup(pixels).choose_shut_down(deadline)
        if self._discarding:
            pixels.discard_changes()
        return None

    def _await_power_off(self) -> None:
        """Keep looking meanwhile: a program can crash as Mac OS quits it, or hold everything up with a dialog."""
        qemu, cleanup = self._qemu, self._cleanups[-1] if self._cleanups else None
        is_chosen = self._route in ("finder", "menu")
        is_hopeless = any(one.stayed for one in self._cleanups) and self._watching.has_failed
        deadline, blocked, said = Deadline(_OBSTACLE_SECONDS) if is_hopeless else self._deadline, None, []
        self._watching.account.is_shutting_down = True
        while not qemu.wait_for_exit(min(_LOOK_SECONDS, deadline.remaining)):
            qemu.check()
            said = cleanup.while_shutting_down(discarding=self._discarding) if cleanup else []
            blocked = (blocked or Deadline(_OBSTACLE_SECONDS)) if said and self._watching.has_failed else None
            if deadline.expired or (blocked and blocked.expired):
                break
        else:
            return
        if cleanup and self._route == "finder" and not said:
            self._wire.deadline = Deadline(_LAST_LOOK_SECONDS)
            self._holds.callback(self._wire.close)
            with contextlib.suppress(MacrigError):
                said = cleanup.obstacles()
        function = f"{self._profile.settings.shutdown.function} ran"
        after = (
            _CHOSEN if is_chosen else "the test was to shut it down" if self._route == "test" else function
        )
        message = ". ".join([f"{after}, and the guest did not power off in {blocked or deadline}", *said])
        raise GuestTimeout(printable(message), category=Category.NO_POWER_OFF)


def _watched(qemu: Qemu, work: Coroutine[Any, Any, T], while_silent: Callable[[float], None]) -> T:
    """Wait for `work` as `qemu.wait` does, and call `while_silent` twice a second."""
    began, future = time.monotonic(), background.start(work)

    async def half_a_second() -> None:
        await asyncio.wait([waiting := asyncio.wrap_future(future)], timeout=0.5)
        waiting.add_done_callback(lambda done: done.cancelled() or done.exception())

    try:
        while True:
            qemu.wait(half_a_second())
            if future.done() and not (future.exception() and not qemu.running):
                return future.result()
            qemu.check()
            while_silent(time.monotonic() - began)
    finally:
        future.cancel()


def end_programs(switchboard: Switchboard, profile: Profile, watching: Watching) -> None:
    """End the programs that the test launched on a real Mac, look for a crash, and leave the Mac on."""
    if not watching.account.launched:
        return
    from macrig.now.wire.backend import WireBackend

    deadline = Deadline(profile.settings.deadlines.shutdown)
    with contextlib.closing(WireBackend(switchboard.take_over, background.run, deadline)) as wire:
        cleanup = Cleanup(watching.desktop(wire))
        try:
            cleanup.take_stock()
            cleanup.end_programs(Deadline(deadline.seconds / 2))
            cleanup.reach_finder(deadline)
            if cleanup.stayed:
                message = f"a program was asked to quit, and still runs after {deadline}"
                raise GuestTimeout(message, category=Category.NO_EXIT)
        except MacrigError as error:
            _raise_first([cleanup], error, watching)
            raise
    _raise_first([cleanup], None, watching)


def _raise_first(
    cleanups: list[Cleanup], error: MacrigError | None, watching: Watching, *, is_judged: bool = True
) -> None:
    """Raise the first crash or unread alert that was found, ahead of any `error` that may have followed from it."""
    if error and (stayed := [name for cleanup in cleanups for name in cleanup.stayed]):
        error.add_note(printable(f"  {' and '.join(stayed)} would not quit"))
    found = [one for cleanup in cleanups for one in cleanup.errors if is_judged]
    # A test that has failed was cut short, and its error has often described the alert already.
    found = [one for one in found if one.category != Category.UNSEEN_ALERT or not watching.has_failed]
    if found:
        for later in (*found[1:], *([error] if error and error not in found else [])):
            found[0].add_note(f"  then: {later}")
        raise found[0] from None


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
