"""`vm.files`: reading the guest's files from outside, while it runs or after it has shut down."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from typing import Any

from macrig.base.categories import Category
from macrig.base.errors import GuestError, InputError
from macrig.base.steps import step
from macrig.disk.chain import UnreadableImage
from macrig.disk.files import Item, OpenVolume, open_volumes
from macrig.disk.hfs.dates import read_dates
from macrig.disk.hfs.header import ROOT_ID
from macrig.rig.disks.overlays import Disks
from macrig.userfiles.classic_file import ClassicFile


class MachineFiles:
    """`vm.files`: the files on the machine's disks, including what the guest has not yet written out.

    A path has colons between names. It starts at the top of the boot volume, or with a volume's name.

    While the machine runs, each call shuts down a private copy of it, which takes as long as a shutdown. Each raises
    GuestError if that copy does not shut down clean, or is seen to change the answer as its programs quit.
    """

    def __init__(self, clean_disks: Callable[[], AbstractContextManager[tuple[Disks, range]]]) -> None:
        self._clean_disks = clean_disks

    @step
    def get(self, path: str) -> ClassicFile:
        """Return a file with both forks: `vm.files.get("Note").data`. Raises GuestError if there is no such file."""
        with self._open(path) as (volume, inside):
            return ClassicFile(*volume.files.read(volume.unchanged_item(inside)).fields())

    @step
    def names(self, folder: str = "") -> list[str]:
        """Return the names of the files and folders in `folder`, by default the top of the boot volume.

        Raises GuestError if there is no such folder.
        """
        with self._open(folder) as (volume, inside):
            volume.require_nothing_removed(inside)
            items = volume.files.list(inside)
            for item in items:
                volume.require_earlier(item, volume.dates[item.id].created, "made")
            return [item.name for item in items]

    @step
    def stat(self, path: str) -> dict[str, Any] | None:
        """Describe a file or folder, or return None if it is absent: `vm.files.stat("Note")["dataBytes"]`.

        The keys are `path`, `name`, `isFolder` and `modified`, in seconds since 1904. A file also has `fileType`,
        `creator`, `dataBytes` and `resourceBytes`.
        """
        with self._open(path) as (volume, inside):
            if volume.files.find(inside) is None:
                volume.require_nothing_removed(inside)
                return None
            item = volume.unchanged_item(inside)
            entry: dict[str, Any] = {"path": path, "name": item.name, "isFolder": item.is_folder}
            if (modified := volume.dates[item.id].modified) not in volume.copys_dates:
                entry["modified"] = modified
            if not item.is_folder:
                entry |= {"fileType": item.type, "creator": item.creator}
                entry |= {"dataBytes": item.data_size, "resourceBytes": item.resource_size}
            return entry

    @contextmanager
    def _open(self, path: str) -> Iterator[tuple["_Volume", str]]:
        if not isinstance(path, str):
            raise InputError(f"{path!r} is not a path in the guest. Write text, such as 'Documents:Note'.")
        with self._clean_disks() as (disks, copys_dates), ExitStack() as stack:
            volume, inside = _locate(path, disks, stack)
            try:
                yield _Volume(volume, copys_dates), inside
            except InputError as error:
                if error.category != Category.NOT_FOUND:
                    raise
                raise GuestError(str(error), category=Category.NOT_FOUND) from None

    def __repr__(self) -> str:
        return "vm.files"


def _locate(path: str, disks: Disks, stack: ExitStack) -> tuple[OpenVolume, str]:
    """Return the volume that `path` is on, and the path from its top."""
    volumes = [each for disk in disks.overlays.values() for each in stack.enter_context(open_volumes(disk))]
    if not volumes:
        raise InputError("this machine has no disk to read. Add one to [[disks]] in its profile.")
    boot = next((volume for volume in volumes if volume.header.blessed_id), volumes[0])
    first, colon, rest = path.partition(":")
    if colon and boot.is_called(first):
        return boot, rest
    if not first or boot.find(first):
        return boot, path
    for image in (drive.path for drive in disks.drives if drive.cdrom and drive.path):
        with suppress(UnreadableImage):  # A CD need not have a Mac volume.
            volumes += stack.enter_context(open_volumes(image))
    return next(((volume, rest) for volume in volumes if volume.is_called(first)), (boot, path))


class _Volume:
    """A volume, and the checks that an answer does not come from the shutdown of the machine's copy."""

    def __init__(self, files: OpenVolume, copys_dates: range) -> None:
        files.list()  # It raises if the catalog is damaged.
        self.files, self.copys_dates, self.dates = files, copys_dates, read_dates(files.header)

    def unchanged_item(self, path: str) -> Item:
        item = self.files.item(path)
        self.require_earlier(item, self.dates[item.id].created, "made")
        if not item.is_folder:
            self.require_earlier(item, self.dates[item.id].modified, "written")
        return item

    def require_nothing_removed(self, path: str) -> None:
        """Check the deepest folder of `path` that exists. Mac OS may change a volume's top at any shutdown."""
        while (item := self.files.find(path)) is None:
            path = path.rpartition(":")[0]
        if item.is_folder and item.id != ROOT_ID:
            self.require_earlier(item, self.dates[item.id].modified, "changed")

    def require_earlier(self, item: Item, date: int, verb: str) -> None:
        if date in self.copys_dates:
            raise GuestError(
                f"{item.path!r} is {verb} when the guest's programs quit, so vm.files, which shuts down a copy of "
                "the machine, cannot tell how it is now. Quit the program first, or read after vm.shut_down().",
                category=Category.CANNOT_TELL,
            )
