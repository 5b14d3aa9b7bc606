"""From the path that a test gives to the full one that the guest's verbs take."""

import os
import secrets
from dataclasses import replace
from pathlib import Path

from macrig.base.categories import Category
from macrig.base.errors import GuestError, InputError
from macrig.classic.files import ClassicFile
from macrig.classic.origins import reading
from macrig.now.client.files import MAX_BYTES, GuestFiles
from macrig.now.client.session import Session
from macrig.now.client.transport import Json
from macrig.ui.titles import nearest
from macrig.userfiles.notices import listed, tell
from macrig.userfiles.reader import Reader

GuestPath = str | os.PathLike[str]
"""Text is a path in the guest, with colons. A `Path` is a file on this computer."""


def locate(files: GuestFiles, session: Session, path: GuestPath, *, must_exist: bool) -> tuple[str, Json]:
    """The full path, and the file's entry if it is in the share.

    A path that does not begin in the share is taken to begin with a volume's name. Unless the file
    `must_exist`, a bare name is left for the guest to search for.
    """
    if not isinstance(path, str):
        path = send(files, Path(path))
    root = session.query("now_guest_files_capabilities")["value"].get("rootLabel", "").removesuffix(":")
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
    """For a path that the guest does not have."""
    if os.access(path, os.F_OK):
        return f" It is on this computer. Give it as Path({path!r}) to have it sent."
    return " A path in the guest has colons between its names." if "/" in path else ""


def send(files: GuestFiles, local: Path) -> str:
    """Put a file of this computer's in a new folder of the share, and return its path there."""
    name, file = load(local)
    return put_in_new_folder(files, name, file)


def load(local: Path) -> tuple[str, ClassicFile]:
    """The one file at `local`, in any form, and its name on a Mac."""
    with reading(local) as origins:
        contents = Reader(MAX_BYTES).read(local)
    tell(contents.notes)
    if len(contents.files) != 1:
        raise InputError(f"{local} is not one file. It holds: {listed(contents.files) or 'nothing'}.")
    [(path, file)] = contents.files.items()
    return path.rpartition(":")[2], replace(file, _origins=tuple(origins))


def put_in_new_folder(files: GuestFiles, name: str, file: ClassicFile) -> str:
    folder = f"macrig {secrets.token_hex(4)}"
    files.make_folder(folder)
    files.put(f"{folder}:{name}", file)
    return f"{folder}:{name}"
