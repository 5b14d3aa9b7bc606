"""The files of this computer that a path brings into a guest, with their digests, for the receipt and the audit."""

import contextlib
import hashlib
import os
import time
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any

from macrig.base.bundled import CRASH_CHECK
from macrig.base.errors import InputError
from macrig.base.generated_files import is_generated, project_path
from macrig.base.opened_files import unwatched
from macrig.classic.files import MacFile, product_digest
from macrig.userfiles.paths import as_path, on_this_computer
from macrig.userfiles.reader import CLUTTER, plain_files

Origin = dict[str, Any]
"""A file's `path`, its `sha256`, and whether the test `generated` it. A folder's path ends in a slash."""
# A file that is written twice within one tick of the file system's clock keeps its times.
_SETTLE_SECONDS = 2


def origins_of(source: str | os.PathLike[str], digest: Callable[[Path], str] | None = None) -> list[Origin]:
    """List a file with its sidecars, the container that a path reaches into, or a folder and all of its files.

    A source that cannot be read gives nothing: whatever goes on to read it has the better error.
    """
    with contextlib.suppress(OSError, InputError), unwatched():
        if outer := on_this_computer(as_path(source)):
            return _of_folder(outer) if outer.is_dir() else _of_files([outer], digest or _digest)
    return []


def origins_of_content(file: MacFile, guest_path: str) -> list[Origin]:
    """List the files that `file` was loaded from. If there are none, the test generated it."""
    # A file that is loaded as the tests are imported has its whole path, since the project is not known by then.
    loaded = [
        origin | {"path": project_path(path)} if (path := Path(origin["path"])).is_absolute() else origin
        for origin in getattr(file, "_origins", ())
    ]
    return loaded or [{"path": guest_path, "sha256": product_digest(file), "generated": True}]


@contextlib.contextmanager
def reading(source: str | os.PathLike[str]) -> Iterator[list[Origin]]:
    """Give the origins of what the block reads. A file that is rebuilt meanwhile is listed with both digests."""
    yield (origins := origins_of(source))
    origins += [origin for origin in origins_of(source) if origin not in origins]


def _of_files(paths: Iterable[Path], digest: Callable[[Path], str]) -> list[Origin]:
    # The reader follows a link to a folder, and a path must keep the name by which the test knows it.
    parts = (
        path.parent / os.path.relpath(part, path.parent.resolve())
        for path in paths
        for part in plain_files(path)
    )
    return [
        {
            "path": project_path(path),
            "sha256": digest(path),
            "generated": is_generated(path, by_this_test=True) or path.is_relative_to(CRASH_CHECK),
        }
        for path in dict.fromkeys(parts)
        if path.is_file()
    ]


def _of_folder(folder: Path) -> list[Origin]:
    """The folder has a digest of its own, which changes when a file is added or taken out."""
    inside = (path for path in folder.rglob("*") if set(CLUTTER).isdisjoint(path.relative_to(folder).parts))
    files = _of_files(sorted(filter(Path.is_file, inside)), _digest)
    listing = "".join(f"{file['sha256']}  {file['path']}\n" for file in files if not file["generated"])
    digest = hashlib.sha256(os.fsencode(listing)).hexdigest()
    return [{"path": f"{project_path(folder)}/", "sha256": digest, "generated": not listing}, *files]


def _digest(path: Path) -> str:
    status = path.stat()
    is_settled = time.time() - status.st_ctime > _SETTLE_SECONDS
    return _remembered(path, (status.st_ino, status.st_size, status.st_ctime_ns) if is_settled else object())


@lru_cache(maxsize=20_000)
def _remembered(path: Path, version: object) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
