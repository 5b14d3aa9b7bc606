"""The part of an image's checklist that says whether a test can drive its programs by name."""

import shlex
from collections.abc import Callable, Iterator

from macrig.base.errors import GuestError
from macrig.cache.store import Cache
from macrig.disk.checklist import Check
from macrig.images.desktop_trial import DesktopTrial
from macrig.rig.mac import Mac
from macrig.rig.vm import VM
from macrig.toolbox.capture import keep_capture
from macrig.toolbox.reader import reader_of

_TURN_OFF = (
    "To use this disk by its screen alone, with vm.screen, vm.mouse and vm.menu, "
    "set read_desktop = false under [machine] in its profile."
)
_REMEDIES = {
    "clipboard": "Do not use vm.clipboard on this disk.",
    "typing": "Choose the U.S. layout in the Keyboard control panel, with: macrig image bake {image}",
}
# Each later check would fail for the same reason as one of these.
_NEEDED_BY_THE_REST = ("memory", "windows")


def desktop_checks(mac: Mac, vm: VM, application: str | None) -> Iterator[Check]:
    """Yield a check for each thing that macrig assumes of Mac OS. A guest that is not Mac OS gets none."""
    profile = mac.setup.profile
    if not profile.hardware.read_desktop:
        yield Check(
            "memory", True, "it is not read", "Tests cannot use vm.launch while read_desktop = false."
        )
        return
    is_said_to_be_mac_os = profile.settings.wire or profile.settings.worker.probe == "finder"
    if not (is_said_to_be_mac_os or reader_of(mac.machine).low_memory()):
        return
    trial = DesktopTrial(mac, vm, by_ocr=True)
    steps: dict[str, Callable[[], str]] = {
        "memory": trial.try_memory,
        "windows": trial.try_windows,
        "menus": trial.try_menus,
        "dialogs": trial.try_dialogs,
        "clipboard": trial.try_clipboard,
        "applications": lambda: trial.try_application(application),
        "typing": trial.try_typing,
    }
    for name, step in steps.items():
        try:
            yield Check(name, True, step(), "")
        except GuestError as error:
            mac.screenshot(name)
            path = keep_capture(mac.machine, Cache(), "capture")
            remedy = (
                f"{_REMEDIES.get(name, _TURN_OFF).format(image=profile.name)}\n"
                f"To see what macrig saw: macrig memory read {shlex.quote(str(path))}\n"
                "That file holds the Mac's memory, with its licensed software, so do not publish it."
            )
            # Tests can do without the clipboard.
            yield Check(name, name == "clipboard", str(error), remedy)
            if name in _NEEDED_BY_THE_REST:
                return
