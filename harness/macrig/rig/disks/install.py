"""Putting tonight's files into a guest, over the wire, so that the guest's own system writes its disk."""

import unicodedata
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path

from macrig.base.categories import Category
from macrig.base.errors import GuestError, InputError
from macrig.base.request_errors import Refused
from macrig.classic import macbinary
from macrig.classic.containers import container_of
from macrig.classic.files import HAS_BUNDLE, MacFile, product_digest
from macrig.disk.finder_flags import restore_flags
from macrig.disk.hfs.names import sort_key
from macrig.now.wire.errors import WIRE_ERRORS
from macrig.now.wire.link import GuestLink, expect
from macrig.now.wire.messages import MAX_PATH, Message, objects
from macrig.profiles.profile import Profile
from macrig.profiles.settings import Install
from macrig.userfiles.notices import listed, tell
from macrig.userfiles.paths import as_path
from macrig.userfiles.reader import NotFound, Reader, TooLarge
from macrig.userfiles.unwrapping import NO_TYPE

MAX_BYTES = 256 * 1024 * 1024
_PROGRAM_TYPES = ("APPL", "APPC", "APPD", "INIT", "appe", "cdev", "shlb")
_MET_BY_FINDER = 0x0100


@dataclass(frozen=True)
class Parcel:
    path: str
    """In the guest's share."""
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
    return [parcel for install in profile.settings.install for parcel in _read_parcels(install, profile)]


def _read_parcels(install: Install, profile: Profile) -> list[Parcel]:
    source = as_path(install.file, profile.folder)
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
    files, folders = contents.placed(_destination(install))
    for path in (*files, *folders):
        _check_path(path)
    if len({tuple(map(sort_key, path.split(":"))) for path in (*files, *folders)}) < len(files) + len(
        folders
    ):
        raise InputError(
            f"{source} has two names that differ only in case, which HFS ignores. Rename one of them."
        )
    parents = {path.rpartition(":")[0] for path in (*files, *folders)}
    first, *rest = (Parcel(path, file, install) for path, file in files.items())
    return [replace(first, empty_folders=tuple(folder for folder in folders if folder not in parents)), *rest]


def _destination(install: Install) -> str:
    return unicodedata.normalize("NFC", install.to).removeprefix("GUEST:").removeprefix(":")


def _check_path(path: str) -> None:
    try:
        encoded = path.encode("mac_roman")
    except UnicodeEncodeError as error:
        raise InputError(f"cannot install to {path!r}: MacRoman has no {path[error.start]!r}") from None
    if len(encoded) > MAX_PATH or not all(0 < len(part) <= 31 for part in encoded.split(b":")):
        raise InputError(
            f"cannot install to {path!r}. Write names of 1 to 31 characters with a colon between them."
        )


def restore_finder_flags(parcels: list[Parcel], overlays: list[Path]) -> None:
    """The wire drops Finder flags, so they are set on the disks once the guest has shut down."""
    latest = {parcel.path.lower(): parcel.file for parcel in parcels}
    # The Finder reads the bundle only of an application that it has not met.
    flagged = {
        path: replace(file, flags=file.flags & ~_MET_BY_FINDER) if file.flags & HAS_BUNDLE else file
        for path, file in latest.items()
        if file.flags
    }
    found = {path for overlay in overlays if flagged for path in restore_flags(overlay, flagged)}
    if lost := sorted(flagged.keys() - found):
        tell([f"The Finder flags of {listed(lost)} are lost, any bundle bit too. Attach it to keep them."])


async def deliver(link: GuestLink, parcels: list[Parcel]) -> None:
    share = str((await _ask(link, "file.list", path="", cursor=1)).get("root", "")).strip(":")

    def in_share(path: str) -> str:
        top, _, below = path.partition(":")
        return below if below and top.lower() == share.lower() else path

    for install, its_parcels in groupby(parcels, lambda parcel: parcel.install):
        # One entry never writes a path twice, so each folder is listed once for it.
        listings: dict[str, list[Message]] = {}
        for parcel in its_parcels:
            folder = (path := in_share(parcel.path)).rpartition(":")[0]
            try:
                if not listings:
                    await _require_system_folder(link, in_share(_destination(install)).rpartition(":")[0])
                if folder not in listings:
                    listings[folder] = await _entries(link, folder) or []
                await _deliver(link, path, parcel.file, listings[folder])
                for empty in parcel.empty_folders:
                    await _make_folder(link, in_share(empty))
            except WIRE_ERRORS as error:
                raise GuestError(
                    f"the guest did not take {parcel.path}: {error}", category=Category.INSTALL_REFUSED
                ) from None


async def _require_system_folder(link: GuestLink, folder: str) -> None:
    """A new folder there is a misspelt one, and the old build would be tested in silence."""
    if folder.lower().startswith("system folder") and await _entries(link, folder) is None:
        raise GuestError(
            f"the guest has no folder {folder!r}. Check its spelling.", category=Category.INSTALL_REFUSED
        )


async def _make_folder(link: GuestLink, path: str) -> None:
    if path and await _entries(link, path) is None:
        await _make_folder(link, path.rpartition(":")[0])
        await _ask(link, "file.mkdir", path=path)


async def _deliver(link: GuestLink, path: str, file: MacFile, entries: list[Message]) -> None:
    folder, _, name = path.rpartition(":")
    old = next((entry for entry in entries if entry["name"].lower() == name.lower()), None)
    if old and old.get("kind") == "folder":
        raise GuestError(
            f"{path!r} is a folder. End it with a colon to install into it.",
            category=Category.INSTALL_REFUSED,
        )
    if old and _would_break(old, file):
        raise GuestError(
            f"{path!r} is a program, and the file that would replace it is not: it has no resource fork. Install "
            "the build's MacBinary file, keep its sidecar beside it, or name it inside its container.",
            category=Category.INSTALL_REFUSED,
        )
    if old and file.type == NO_TYPE:
        file = replace(file, type=old["fileType"], creator=old["creator"])

    # The guest itself moves a running application to the Trash, and is the only one that can do so safely.
    options = {"createParents": True, "overwrite": True}
    await link.put(folder, name, macbinary.encode(name, file), options=options)


def _would_break(old: Message, file: MacFile) -> bool:
    """Whether `old` is a program and `file` is only a part of one, or a container."""
    is_part = file.type == NO_TYPE and bool(old.get("rsrcBytes") or not file.data)
    return (
        old.get("fileType") in _PROGRAM_TYPES
        and not file.resource
        and (is_part or bool(container_of(file.data)))
    )


async def _entries(link: GuestLink, folder: str) -> list[Message] | None:
    entries: list[Message] = []
    page: Message = {"more": True, "cursor": 1}
    while page.get("more"):
        try:
            page = await _ask(link, "file.list", path=folder, cursor=page["cursor"])
        except Refused as refusal:
            if refusal.code not in ("not-found", "bad-path"):
                raise
            return None
        entries += objects(page, "entries")
    return entries


async def _ask(link: GuestLink, kind: str, **fields: object) -> Message:
    answer = "file.listing" if kind == "file.list" else "file.result"
    return expect(await link.request({"type": kind, **fields}, answer, "file.refuse"), answer)
