"""Reading the files that a profile installs, each with its path in the guest."""

import unicodedata
from dataclasses import dataclass, replace
from pathlib import Path

from macrig.base.errors import InputError
from macrig.classic.files import MacFile, product_digest
from macrig.disk.hfs.names import check_name, sort_key
from macrig.profiles.profile import Profile
from macrig.profiles.settings import Install
from macrig.userfiles.notices import tell
from macrig.userfiles.paths import as_path
from macrig.userfiles.reader import NotFound, Reader, TooLarge

MAX_BYTES = 256 * 1024 * 1024


@dataclass(frozen=True)
class Parcel:
    path: str
    """In the guest, as the user wrote it."""
    file: MacFile
    install: Install
    """The entry that it came from, which may give many."""
    empty_folders: tuple[str, ...] = ()
    """Those of the whole entry. They go with its first parcel."""

    @property
    def facts(self) -> dict[str, str]:
        """The digest covers type, creator and both forks."""
        flags = {"flags": f"{self.file.flags:04x}"} if self.file.flags else {}
        folders = {"folders": "\n".join(self.empty_folders)} if self.empty_folders else {}
        return {"path": self.path, "sha256": product_digest(self.file), **flags, **folders}


def read_parcels(profile: Profile) -> list[Parcel]:
    return [
        parcel for install in profile.settings.install for parcel in read_install(install, profile.folder)
    ]


def read_install(install: Install, folder: Path) -> list[Parcel]:
    source = as_path(install.file, folder)
    try:
        contents = Reader(MAX_BYTES).read(source)
    except NotFound:
        raise InputError(f"there is no file {source} to install. Build it first.") from None
    except TooLarge:
        raise InputError(
            f"{source} is larger than the {MAX_BYTES >> 20} MiB that can be installed. Attach it instead."
        ) from None
    if not contents.files:
        raise InputError(f"{source} holds no file to install. Build it first.")
    tell(contents.notes)
    files, folders = contents.placed(destination(install))
    for path in (*files, *folders):
        for name in path.split(":"):
            check_name(name, path)
    if len({tuple(map(sort_key, path.split(":"))) for path in (*files, *folders)}) < len(files) + len(
        folders
    ):
        raise InputError(
            f"{source} has two names that differ only in case, which HFS ignores. Rename one of them."
        )
    parents = {path.rpartition(":")[0] for path in (*files, *folders)}
    first, *rest = (Parcel(path, file, install) for path, file in files.items())
    return [replace(first, empty_folders=tuple(folder for folder in folders if folder not in parents)), *rest]


def destination(install: Install) -> str:
    return unicodedata.normalize("NFC", install.to).removeprefix("GUEST:").removeprefix(":")
