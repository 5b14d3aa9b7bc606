"""Trying whether an image's Mac OS mounts a CD that is inserted while it runs. Reports differ on that."""

from macrig.base.categories import Category
from macrig.base.errors import GuestError, InputError
from macrig.rig.mac import Mac
from macrig.rig.vm import VM
from macrig.toolbox.reader import reader_of

_NAME = "macrig CD"
_SECONDS = 20


def try_cd(mac: Mac, vm: VM) -> str | None:
    """Insert a CD and eject it. Return what happened, or None if the guest is not a Mac OS that can be read."""
    if not reader_of(mac.machine).low_memory():
        return None
    (folder := mac.scratch / _NAME).mkdir()
    (folder / "Read Me.txt").write_text("macrig image qualify inserted this CD.\n")
    seconds = min(_SECONDS, mac.setup.profile.settings.deadlines.scene)
    try:
        vm.cdrom.insert(folder, timeout=seconds)
    except (GuestError, InputError) as error:
        is_ignored = error.category == Category.NOT_MOUNTED
        return (
            f"Mac OS did not mount it in {seconds:g} s. Use attach, and not vm.cdrom."
            if is_ignored
            else str(error)
        )
    try:
        vm.cdrom.eject(timeout=seconds)
    except GuestError as error:
        return f"Mac OS mounts it, but vm.cdrom.eject fails: {error}"
    return "Mac OS mounts it, and the Finder ejects it"
