"""Putting a user's files on an existing volume, without the mistakes that would test an old or a broken build."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path

from macrig.base.errors import InputError
from macrig.classic.containers import container_of
from macrig.classic.files import HAS_BUNDLE, MacFile
from macrig.disk.hfs.catalog import File
from macrig.disk.hfs.editor import VolumeEditor
from macrig.disk.layer import edit_image
from macrig.userfiles.paths import as_path, on_this_computer
from macrig.userfiles.reader import Reader
from macrig.userfiles.unwrapping import NO_TYPE

_PROGRAM_TYPES = (b"APPL", b"APPC", b"APPD", b"INIT", b"appe", b"cdev", b"shlb")
_MET_BY_FINDER = 0x0100


def put_into_copy(image: Path, source: str | os.PathLike[str], to: str, output: Path) -> list[str]:
    """Write `output`, a copy of `image` with `source` at `to`, which is `VOLUME:PATH`. Return the reader's notes."""
    volume_name, colon, path = to.partition(":")
    if not colon:
        raise InputError(f"{to!r} names no volume. Write VOLUME:PATH, such as 'Macintosh HD:Applications:'.")
    if (outer := on_this_computer(as_path(source))) and outer.resolve() == output.resolve():
        raise InputError(f"{output} would replace the file that goes into it. Give it another name.")
    contents = Reader().read(source)
    if not contents.files and not contents.folders:
        raise InputError(f"{source} is empty, so there is nothing to put on the volume.")
    with edit_image(image, output, standalone=True) as disk:
        volume = disk.volume(volume_name)
        require_system_folder(volume, path)
        put_files(volume, *contents.placed(path))
    return contents.notes


def require_system_folder(volume: VolumeEditor, to: str) -> None:
    """Refuse a destination in a missing folder of the System Folder. It is misspelt, and the old build would run."""
    folder = to.rpartition(":")[0]
    if folder.lower().startswith("system folder") and volume.find(folder) is None:
        raise InputError(f'"{volume.name}" has no folder {folder!r}. Check its spelling.')


def put_files(volume: VolumeEditor, files: Mapping[str, MacFile], folders: Iterable[str] = ()) -> None:
    """Put the files and folders of one source on a volume, by their paths from its top."""
    paths: dict[int, str] = {}

    def note(item_id: int, path: str) -> None:
        if paths.setdefault(item_id, path) != path:
            raise InputError(
                f"{paths[item_id]!r} and {path!r} are the same name to the Mac. Rename one of them."
            )

    for path in sorted(folders):
        note(volume.make_folder(path), path)
    for path, file in sorted(files.items()):
        old = volume.find(path)
        if isinstance(old, File):
            file = _as_replacement(file, old, path)
        if file.flags & HAS_BUNDLE:
            # The Finder reads the bundle only of an application that it has not met.
            file = replace(file, flags=file.flags & ~_MET_BY_FINDER)
        note(volume.put(path, file), path)


def _as_replacement(file: MacFile, old: File, path: str) -> MacFile:
    """A file with no type takes the old one's. A part of a program, or a container, may not replace a program."""
    is_part = file.type == NO_TYPE and bool(old.resource.size or not file.data)
    if old.type in _PROGRAM_TYPES and not file.resource and (is_part or container_of(file.data)):
        raise InputError(
            f"{path!r} is a program, and the file that would replace it is not: it has no resource fork. Give "
            "the build's MacBinary file, keep its sidecar beside it, or name it inside its container."
        )
    if file.type == NO_TYPE:
        return replace(file, type=old.type.decode("mac_roman"), creator=old.creator.decode("mac_roman"))
    return file
