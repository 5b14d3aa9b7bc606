"""Showing that crashes can be seen on a disk, by causing one.

Two tiny programs are each asked to quit. One does, and the other crashes, which is the hardest crash to see.
"""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from macrig.base.bundled import CRASH_CHECK
from macrig.base.categories import Category
from macrig.base.errors import GuestError
from macrig.base.waiting import Deadline
from macrig.profiles.profile import Profile
from macrig.profiles.settings import Install
from macrig.rig.checkpoint import Checkpoint
from macrig.rig.vm import VM
from macrig.ui.crashes import Crashed

if TYPE_CHECKING:
    from macrig.now.api import Now

QUITS, CRASHES = (CRASH_CHECK / f"macrig-{name}.bin" for name in ("quits", "crashes"))
_HALTS = (Category.BOMB, Category.DEBUGGER, Category.FROZEN)
_LATEST_ALERT_SECONDS = 3
_MENUS = (0, 0, 300, 19)


def installs_for(profile: Profile) -> list[Install]:
    """Return what `cause_crashes` needs on the disk. If it is nothing, NOW is sent the programs."""
    is_by_finder = profile.why_no_desktop is None or (
        profile.settings.is_mac_os and not profile.settings.wire
    )
    return [Install(str(program), program.stem) for program in (QUITS, CRASHES) if is_by_finder]


def cause_crashes(vm: VM, profile: Profile) -> dict[str, GuestError]:
    """Have the Finder and any NOW launch the programs, and return the error that each launcher's crash gave.

    Raises `GuestError` if the two programs are not told apart.
    """
    errors: dict[str, GuestError] = {}
    point = None if profile.settings.metal else vm.checkpoint()
    if point and installs_for(profile):
        by_keys = profile.why_no_desktop is not None
        run = partial(_run_by_keys, vm, point) if by_keys else partial(_launch_and_quit, vm)
        errors["the Finder"] = crash = _tell_apart(run, "the Finder")
        if by_keys or crash.category in _HALTS:
            vm.rewind(point)
    if vm.has_now:
        run = partial(_launch_and_quit, vm.now, is_installed=bool(errors))
        errors["NOW"] = crash = _tell_apart(run, "NOW")
        if point and crash.category in _HALTS:
            vm.rewind(point)
    return errors


def _tell_apart(run: Callable[[Path], GuestError | None], launcher: str) -> GuestError:
    if error := run(QUITS):
        message = f"a program that quit properly was taken to have crashed: {error}"
    elif error := run(CRASHES):
        return error
    else:
        message = (
            f"a program that {launcher} launched crashed on purpose, and macrig saw no sign of it. "
            "On this disk, a test can pass although its program crashes as it quits."
        )
    raise GuestError(message, category=Category.UNSEEN_CRASH)


def _launch_and_quit(desktop: "VM | Now", program: Path, *, is_installed: bool = True) -> Crashed | None:
    app = desktop.launch(program.stem if is_installed else program)
    try:
        app.quit()
        app.wait_for_exit()
    except Crashed as crash:
        return crash
    if program == CRASHES and _is_reported_late(desktop):
        raise GuestError(
            "the only sign of a crash was an alert that came too late to be seen. "
            f"Set alert = {_LATEST_ALERT_SECONDS} under [deadlines] in the profile.",
            category=Category.UNSEEN_CRASH,
        )
    return None


def _is_reported_late(desktop: "VM | Now") -> bool:
    try:
        desktop.application("Finder").dialog(timeout=_LATEST_ALERT_SECONDS)
    except Crashed:
        return True
    except GuestError as error:
        if error.category != Category.NO_DIALOG:
            raise
    return False


def _run_by_keys(vm: VM, point: Checkpoint, program: Path) -> GuestError | None:
    """Open a program and quit it with no help from memory. A rewind raises whatever would fail a test."""
    vm.keyboard.press("command-option-w")
    vm.keyboard.press("command-shift-up")
    vm.keyboard.press("command-o")
    vm.screen.wait_until_still(region=(0, 20, *vm.screen.capture().size))
    finders = vm.screen.capture().crop(_MENUS)
    vm.keyboard.type(program.stem)
    vm.keyboard.press("command-o")
    deadline = Deadline(30)
    while vm.screen.capture().crop(_MENUS) == finders:
        if deadline.expired:
            raise GuestError(f"{program.stem} could not be opened by keys", category=Category.NOT_RUNNING)
        vm.screen.wait_until_still(region=_MENUS)
    vm.screen.wait_until_still(region=_MENUS)
    try:
        vm.keyboard.press("command-q")
        vm.screen.wait_until_still(region=_MENUS)
        vm.rewind(point)
    except Crashed as crash:
        return crash
    except GuestError as error:
        if error.category != Category.UNSEEN_ALERT:
            raise
        vm.screen.capture()
        return error
    return None
