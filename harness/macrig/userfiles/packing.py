"""Packing a user's files into a disk image."""

import os
from collections.abc import Collection
from pathlib import Path

from macrig.base.errors import InputError
from macrig.base.scratch import scratch_beside
from macrig.classic.files import MAX_ITEMS
from macrig.classic.names import composed, mac_name
from macrig.disk.pack import LARGEST_VOLUME, LONGEST_VOLUME_NAME, pack_disk
from macrig.userfiles.paths import ALL, as_path
from macrig.userfiles.reader import Reader, TooLarge


def pack_folder(
    folder: str | os.PathLike[str],
    image: Path,
    *,
    name: str | None = None,
    free: int = 0,
    raw: Collection[str] = (),
    leave_out: Collection[Path] = (),
) -> list[str]:
    """Write a raw image of a folder, a file or a container's contents, and return the reader's notes.

    The volume is called `name`, or after its source, and has at least `free` bytes free. The bytes depend only
    on these and on the files. `raw` has patterns for files that stay as they are. `image` is replaced only on
    success, and serves as an IDE disk or a CD-ROM.
    """
    source = as_path(folder)
    if image.resolve().is_relative_to(source.resolve()):
        raise InputError(f"{image} would lie inside the folder that it is made from. Put it somewhere else.")
    if source.resolve().is_relative_to(image.resolve()):
        raise InputError(f"{image} would replace the file that it is made from. Give it another name.")
    unwanted = {str(path.resolve()) for path in leave_out}
    try:
        contents = Reader(LARGEST_VOLUME, raw, leaves_out=lambda _, node: str(node) in unwanted).read(source)
    except TooLarge:
        raise InputError(
            f"{folder} holds more than a packed disk can: 2 GB, or {MAX_ITEMS} items. Split it up."
        ) from None
    if name is None:
        name = contents.name or mac_name((source.parent if source.name == ALL else source).stem)
        name = name.encode("mac_roman", "replace").decode("mac_roman")[:LONGEST_VOLUME_NAME]
    name = composed(name)
    try:
        with scratch_beside(image) as scratch:
            pack_disk(Path(scratch, "image"), name, contents.files, folders=contents.folders, free=free)
            Path(scratch, "image").replace(image)
    except OSError as error:
        raise InputError(f"cannot write {image}: {error.strerror}") from None
    return contents.notes
