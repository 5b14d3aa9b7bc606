"""What a Mac OS disk offers for trying macrig on, whatever its language and the names on it."""

from typing import NamedTuple

from macrig.base.categories import Category
from macrig.base.errors import GuestError
from macrig.disk.files import Item, open_volumes
from macrig.rig.mac import Mac

_INVISIBLE_OR_ALIAS = 0xC000
# The creator codes of SimpleText, which comes with Mac OS, and of macrig's sample Notes.
_EDITORS = ("ttxt", "NOTE")


class BootDisk(NamedTuple):
    """The boot volume as it was before the machine started."""

    name: str
    system_folder: str
    items: list[Item]
    """Those that the Finder shows."""

    @property
    def editor(self) -> str | None:
        """The full path of the least buried SimpleText, or else of Notes."""
        for creator in _EDITORS:
            if paths := [item.path for item in self.items if (item.type, item.creator) == ("APPL", creator)]:
                return f"{self.name}:{min(paths, key=lambda path: path.count(':'))}"
        return None

    @property
    def rom(self) -> str | None:
        """The full path of the file that Mac OS starts from, which no application can open."""
        for item in self.items:
            if item.type == "tbxi" and item.path == f"{self.system_folder}:{item.name}":
                return f"{self.name}:{item.path}"
        return None


def boot_disk_of(mac: Mac) -> BootDisk:
    for base in mac.disks.bases:
        with open_volumes(base.path, blank=[]) as volumes:
            for volume in (volume for volume in volumes if volume.blessed is not None):
                items = list(volume.walk())
                hidden = tuple(f"{item.path}:" for item in items if item.flags & _INVISIBLE_OR_ALIAS)
                shown = [item for item in items if not f"{item.path}:".startswith(hidden)]
                return BootDisk(volume.name, volume.blessed or "", shown)
    raise GuestError("no disk has a System Folder", category=Category.NOT_FOUND)
