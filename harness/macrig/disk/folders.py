"""Packing a folder of this computer into a disk image."""

import tempfile
from collections.abc import Collection, Iterator
from pathlib import Path

from macrig.base.errors import InputError
from macrig.classic.files import ClassicFile
from macrig.disk.appledouble import DOUBLE_MAGIC
from macrig.disk.files import MAX_DEPTH
from macrig.disk.local_files import mac_name, read_local_file
from macrig.disk.pack import LARGEST_VOLUME, LONGEST_VOLUME_NAME, MAX_ITEMS, pack_disk

_ZIP_SIDECARS = "__MACOSX"
_FORK_FOLDERS = (".AppleDouble", ".finf", ".rsrc", _ZIP_SIDECARS)
_CLUTTER = (".DS_Store", ".Spotlight-V100", ".Trashes", ".fseventsd", ".git", "Thumbs.db")


def pack_folder(
    folder: Path, image: Path, *, name: str | None = None, free: int = 0, leave_out: Collection[Path] = ()
) -> None:
    """Write a raw image of `folder`, for use as an IDE disk or a CD-ROM. `image` is replaced only on success.

    The volume is called `name`, or after the folder, and has at least `free` bytes free. The bytes depend
    only on these and on the files.
    """
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder.")
    if image.resolve().is_relative_to(folder.resolve()):
        raise InputError(f"{image} would lie inside the folder that it is made from. Put it somewhere else.")
    try:
        files, folders = _read_folder(folder, leave_out)
    except OSError as error:
        raise InputError(f"cannot read {error.filename or folder}: {error.strerror}") from None
    if name is None:
        name = mac_name(folder.resolve().name).encode("mac_roman", "replace").decode("mac_roman")
        name = name[:LONGEST_VOLUME_NAME]
    try:
        with tempfile.TemporaryDirectory(prefix=".macrig-", dir=image.parent) as scratch:
            pack_disk(Path(scratch, "image"), name, files, folders=folders, free=free)
            Path(scratch, "image").replace(image)
    except OSError as error:
        raise InputError(f"cannot write {image}: {error.strerror}") from None


def _read_folder(top: Path, leave_out: Collection[Path]) -> tuple[dict[str, ClassicFile], list[str]]:
    found, size = [], 0
    for path, sidecar in _walk(top, top):
        if path in leave_out:
            continue
        found.append((path, sidecar))
        size += sum(file.stat().st_size for file in (path, sidecar) if file and file.is_file())
        if len(found) > MAX_ITEMS or size > LARGEST_VOLUME:
            raise InputError(
                f"{top} holds more than a packed disk can: 2 GB, or {MAX_ITEMS} items. Split it up."
            )

    files, folders = {}, []
    sources: dict[str, Path] = {}
    for path, sidecar in found:
        *parents, name = map(mac_name, path.relative_to(top).parts)
        name, file = (name, None) if path.is_dir() else read_local_file(path, sidecar)
        if ":" in name:
            raise InputError(f"{path} holds a file called {name!r}, and a Mac's names have no colon.")
        place = ":".join([*parents, name])
        if sources.setdefault(place, path) != path:
            raise InputError(f"{sources[place]} and {path} would both be {place!r}. Remove one of them.")
        if file is None:
            folders.append(place)
        else:
            files[place] = file
    return files, folders


def _walk(top: Path, folder: Path) -> Iterator[tuple[Path, Path | None]]:
    """Each file and folder, with its AppleDouble sidecar."""
    if len(folder.parts) - len(top.parts) > MAX_DEPTH:
        raise InputError(f"{top} has folders nested more than {MAX_DEPTH} deep.")
    paths = [path for path in sorted(folder.iterdir()) if path.name not in (*_CLUTTER, *_FORK_FOLDERS)]
    for path in paths:
        if path.is_symlink() or not (path.is_dir() or path.is_file()):
            raise InputError(f"{path} is a link or a device. Put a copy of the file in its place.")

    sidecars = {path: owner for path in paths if (owner := _owner(path))}
    by_owner = {owner: sidecar for sidecar, owner in sidecars.items()}
    for name in sorted({path.name for path in paths if path not in sidecars} | set(by_owner)):
        path = folder / name
        if path.is_dir():
            yield path, None
            yield from _walk(top, path)
        elif name not in _CLUTTER:
            zipped = top / _ZIP_SIDECARS / folder.relative_to(top) / f"._{name}"
            elsewhere = (place for place in (folder / ".AppleDouble" / name, zipped) if place.is_file())
            yield path, by_owner.get(name) or next(elsewhere, None)


def _owner(path: Path) -> str | None:
    """The name of the file whose sidecar this is."""
    if not path.is_file():
        return None
    if path.name.startswith("._"):
        return path.name[2:] if path.name[2:] not in ("", ".", "..") else None
    if path.suffix == ".rsrc":
        with path.open("rb") as file:
            return path.stem if file.read(4) == DOUBLE_MAGIC else None
    return None
