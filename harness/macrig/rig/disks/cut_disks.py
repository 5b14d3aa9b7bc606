"""Reading the files on a machine's disks as a power cut left them."""

import shutil
import tempfile
import weakref
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from macrig.base.categories import Category
from macrig.base.errors import GuestError, InputError, RigError
from macrig.base.toml_tables import suggestion
from macrig.disk.chain import UnreadableImage
from macrig.disk.cut_volume import Catalog, CutVolume
from macrig.disk.files import OpenVolume
from macrig.disk.hfs.forks import Forks
from macrig.disk.image import Region, open_image
from macrig.disk.volumes import find_headers
from macrig.rig.disks.released import ReleasedDisks

GONE = "these disks went with their machine. Read them before the test, or the block of open_vm, ends."


class CutDisks(ReleasedDisks):
    """The disks that `vm.cut_power()` returns. They are copies, so a restart or a rewind does not change them."""

    def __init__(self, overlays: Iterable[Path], scratch: Path) -> None:
        super().__init__(copy_overlays(overlays, scratch, owner=self))

    @contextmanager
    def _volume(self, path: str) -> Iterator[tuple[OpenVolume, str]]:
        with ExitStack() as stack:
            disks = (volumes_after_cut(stack.enter_context(open_copy(image))) for image in self.images)
            with volume_after_cut(disks, path) as found:
                yield found


def copy_overlays(overlays: Iterable[Path], scratch: Path, owner: object) -> list[Path]:
    """Copy the overlays into a new folder in `scratch`, which is removed when `owner` is no longer used."""
    folder = Path(tempfile.mkdtemp(prefix="cut-", dir=scratch))
    weakref.finalize(owner, shutil.rmtree, folder, ignore_errors=True)
    return [shutil.copyfile(overlay, folder / overlay.name) for overlay in overlays]


@contextmanager
def open_copy(image: Path) -> Iterator[Region]:
    """Open an overlay's copy. A failure to get at its sectors is this computer's fault, and never the cut's."""

    def read(offset: int, length: int) -> bytes:
        with _blaming_this_computer():
            return disk.read(offset, length)

    if not image.exists():
        raise InputError(GONE)
    with ExitStack() as stack:
        with _blaming_this_computer():
            disk = stack.enter_context(open_image(image))
        yield Region(read, 0, disk.size)


@contextmanager
def _blaming_this_computer() -> Iterator[None]:
    try:
        yield
    except UnreadableImage as error:
        message = f"this computer cannot read its copy of the disk: {error}"
        raise RigError(message, category=Category.HOST_FAULT) from None


def volumes_after_cut(
    disk: Region, read_catalog: Callable[[Forks], Catalog] = Catalog.read
) -> tuple[list[CutVolume], list[str]]:
    """Return the volumes of a disk that can be opened, and why any other cannot."""
    volumes = []
    try:
        headers, problems = find_headers(disk)
    except UnreadableImage as error:
        return [], [str(error)]
    for place, header in headers.items():
        try:
            volumes.append(CutVolume(header, read_catalog))
        except UnreadableImage as error:
            problems.append(f"cannot read {place}: {error}")
    return volumes, problems


@contextmanager
def volume_after_cut(
    disks: Iterable[tuple[list[CutVolume], list[str]]], path: str
) -> Iterator[tuple[CutVolume, str]]:
    """Yield the volume that `path` begins with, and the rest of the path. `disks` are from `volumes_after_cut`.

    What the cut left unreadable raises GuestError, so that it cannot be caught as a missing file's InputError is.
    """
    if not isinstance(path, str):
        raise InputError(f"{path!r} is not a path in the guest. Write text, such as 'Macintosh HD:Note'.")
    (name, _, inside), names, problems = path.partition(":"), [], []
    try:
        for volumes, unread in disks:
            if found := next((volume for volume in volumes if volume.is_called(name)), None):
                yield found, inside
                return
            names += [volume.name for volume in volumes]
            problems += unread
        if problems:
            raise UnreadableImage("; ".join(problems))
    except UnreadableImage as error:
        raise GuestError(
            f"the power cut left {path!r} unreadable: {error}", category=Category.VOLUME_DAMAGED
        ) from None
    raise InputError(f"there is no volume {name!r}. {suggestion(name, names)}")
