"""A running guest's files, and how the path that a test gives is resolved among them."""

import os
import secrets
import unicodedata
from pathlib import Path
from typing import Any, Protocol

from macrig.base.categories import Category
from macrig.base.errors import GuestError, InputError
from macrig.ui.titles import nearest
from macrig.userfiles.classic_file import ClassicFile
from macrig.userfiles.notices import listed, tell
from macrig.userfiles.origins import reading
from macrig.userfiles.reader import Reader

GuestPath = str | os.PathLike[str]
"""Text is a path in the guest, with colons. A `Path` is a file on this computer."""
Entry = dict[str, Any]
"""A file or folder: `name`, `isFolder`, and for a file `fileType` and `creator`."""
MAX_BYTES = 64 * 1024 * 1024


class Locate(Protocol):
    """Returns the full path in the guest that a test means, and as much of its entry as is known."""

    def __call__(self, path: GuestPath, *, must_exist: bool) -> tuple[str, Entry]: ...


class Files(Protocol):
    """The files of a running guest. Paths have colons between names, and begin inside the folder `root`."""

    @property
    def root(self) -> str: ...

    def names(self, folder: str = "") -> list[str]: ...

    def stat(self, path: str) -> Entry | None: ...

    def get(self, path: str) -> ClassicFile: ...

    def put(self, path: str, content: ClassicFile) -> None: ...

    def make_folder(self, path: str) -> None: ...

    def trash(self, path: str) -> None: ...


def locate(files: Files, path: GuestPath, *, must_exist: bool) -> tuple[str, Entry]:
    """Return a file's full path, and its entry if it is inside `files.root`. A `Path` is first copied there.

    A path that does not begin in that folder is taken to begin with a volume's name. Unless the file
    `must_exist`, a bare name is left for the guest to search for.
    """
    if not isinstance(path, str):
        path = put_in_new_folder(files, *load(Path(path)))
    path, root = unicodedata.normalize("NFC", path), files.root
    inside = path[len(root) + 1 :] if path.lower().startswith(f"{root.lower()}:") else path.removeprefix(":")
    if not inside or "\0" in inside:
        raise InputError(f"{path!r} names no file. Write a path such as 'Applications:Notes'.")
    if "/" in path and os.access(path, os.F_OK):
        raise InputError(f"{path!r} is not a path in the guest.{spelling_hint(path)}")
    folder, _, name = inside.rpartition(":")
    entry = files.stat(inside)
    if entry and entry["isFolder"]:
        raise GuestError(
            f"{inside!r} is a folder. It holds {files.names(inside)[:12]}", category=Category.NOT_FOUND
        )
    if entry:
        return f"{root}:{inside}", entry
    elsewhere = not files.stat(inside.partition(":")[0]) if folder else not must_exist
    if elsewhere and inside == path:
        return path, {"name": name}
    if folder and not files.stat(folder):
        hint = f" It has no folder {folder!r}."
    else:
        hint = f" The nearest name is {close!r}." if (close := nearest(name, files.names(folder))) else ""
    raise GuestError(
        f"the guest has no file {inside!r}.{hint}{spelling_hint(path)}", category=Category.NOT_FOUND
    )


def spelling_hint(path: str) -> str:
    """Return advice, if there is any, about a path that the guest does not have."""
    if os.access(path, os.F_OK):
        return f" It is on this computer. Give it as Path({path!r})."
    return " A path in the guest has colons between its names." if "/" in path else ""


def load(local: Path) -> tuple[str, ClassicFile]:
    """Read the one file at `local`, in any form that macrig reads. Return its name on a Mac and its content."""
    with reading(local) as origins:
        contents = Reader(MAX_BYTES).read(local)
    tell(contents.notes)
    if len(contents.files) != 1:
        raise InputError(f"{local} is not one file. It holds: {listed(contents.files) or 'nothing'}.")
    [(path, file)] = contents.files.items()
    return path.rpartition(":")[2], ClassicFile(*file.fields(), _origins=tuple(origins))


def put_in_new_folder(files: Files, name: str, file: ClassicFile) -> str:
    folder = f"macrig {secrets.token_hex(4)}"
    files.make_folder(folder)
    files.put(f"{folder}:{name}", file)
    return f"{folder}:{name}"
