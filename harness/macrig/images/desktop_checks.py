"""The part of an image's checklist that says whether a test can drive its programs by name."""

import shlex
from collections.abc import Callable, Iterator

from macrig.base.categories import Category
from macrig.base.errors import GuestError, InputError
from macrig.cache.store import Cache
from macrig.disk.checklist import Check
from macrig.images.desktop_trial import DesktopTrial, Finding
from macrig.rig.mac import Mac
from macrig.rig.rig import Rig
from macrig.toolbox.capture import keep_capture
from macrig.toolbox.reader import reader_of

_TURN_OFF = (
    "To use this disk without vm.launch, set read_desktop = false under [machine] in its profile. "
    "vm.screen, vm.mouse, vm.menu and NOW still work."
)
_SLOW_KEYS = "If keys were lost, set key_seconds = 0.03 under [machine] in the profile."
_REMEDIES = {
    "typing": f"{_SLOW_KEYS}\nIf other characters arrived, choose the U.S. layout in the Keyboard control panel, "
    "with: macrig image bake {image}",
    "clipboard": "Do not use vm.clipboard on this disk.",
}


def desktop_checks(rig: Rig) -> Iterator[Check]:
    """Yield a check for each thing that macrig assumes of Mac OS, until one fails. Other guests get none."""
    mac = rig.mac
    if not mac.setup.profile.hardware.read_desktop:
        yield Check("memory", True, "it is not read", "With read_desktop = false, vm.launch cannot be used.")
    if not _is_to_be_read(mac):
        return
    trial = DesktopTrial(mac, rig.vm)
    steps = {
        "memory": trial.try_memory,
        "windows": trial.try_windows,
        "menus": trial.try_menus,
        "dialogs": trial.try_dialogs,
        "typing": trial.try_typing,
        "clipboard": trial.try_clipboard,
    }
    for name, step in steps.items():
        yield (check := _checked(mac, name, step))
        if not check.ok:
            return
    if not trial.ocr:
        remedy = "Install macrig with the extra `ocr`, and run this again."
        yield Check("text", True, "what memory holds was not compared with the screen", remedy)


def application_check(rig: Rig, path: str | None) -> Iterator[Check]:
    """Yield the check of launching the program at `path`, by default SimpleText. It may leave a dialog up."""
    name, trial = "application", DesktopTrial(rig.mac, rig.vm)
    if not _is_to_be_read(rig.mac):
        if path:
            why = f"the profile {rig.mac.setup.profile.why_no_desktop}"
            yield Check(name, False, f"{path!r} cannot be launched, since {why}", "Leave out --application.")
    elif path and (problem := _why_not_a_program(rig, path)):
        yield Check(
            name, False, problem, "Give --application a program's path, such as 'Applications:Notes'."
        )
    elif program := path or trial.disk.editor:
        yield _checked(rig.mac, name, lambda: trial.try_application(program))
    else:
        yield Check(name, True, "not tried", "The disk has no SimpleText. Name a program with --application.")


def _is_to_be_read(mac: Mac) -> bool:
    return not mac.setup.profile.why_no_desktop or bool(reader_of(mac.machine).low_memory())


def _why_not_a_program(rig: Rig, path: str) -> str | None:
    locate = rig.outside.desktop.locate
    assert locate
    try:
        kind = locate(path, must_exist=False)[1]["fileType"]
    except (GuestError, InputError) as error:
        return str(error)
    return None if kind == "APPL" else f"{path!r} has the type {kind!r}, so it is not an application"


def _checked(mac: Mac, name: str, step: Callable[[], Finding]) -> Check:
    try:
        return Check(name, True, *step())
    except GuestError as error:
        mac.screenshot(name)
        path = keep_capture(mac.machine, Cache(), "capture")
        # What is typed selects the nearest name, so a lost key shows as the wrong thing opening.
        general = f"{_SLOW_KEYS}\n{_TURN_OFF}" if error.category == Category.NOT_FOUND else _TURN_OFF
        remedy = (
            f"{_REMEDIES.get(name, general).format(image=mac.setup.profile.name)}\n"
            f"To see what macrig saw: macrig memory read {shlex.quote(str(path))}\n"
            "That file holds the Mac's memory, with its licensed software, so do not publish it."
        )
        return Check(name, name == "clipboard", str(error), remedy)  # Tests can do without the clipboard.
