"""Putting tonight's files into a guest, over the wire, so that the guest's own system writes its disk."""

import unicodedata
from dataclasses import dataclass, replace

from macrig.base.errors import GuestError, InputError
from macrig.classic import macbinary
from macrig.classic.digests import product_digest
from macrig.classic.files import ClassicFile
from macrig.disk.local_files import read_local_file
from macrig.profiles.profile import Profile
from macrig.profiles.settings import Install
from macrig.wire.errors import Refused, WireError
from macrig.wire.link import GuestLink, expect
from macrig.wire.messages import MAX_PATH, Message, objects

MAX_BYTES = 256 * 1024 * 1024
_ARRIVING = "macrig incoming"
_NO_TYPE = "????"


@dataclass(frozen=True)
class Parcel:
    path: str
    """In the guest's share."""
    file: ClassicFile

    @property
    def facts(self) -> dict[str, str]:
        """The digest covers type, creator and both forks."""
        return {"path": self.path, "sha256": product_digest(self.file)}


def read_parcels(profile: Profile) -> list[Parcel]:
    return [_read_parcel(install, profile) for install in profile.settings.install]


def _read_parcel(install: Install, profile: Profile) -> Parcel:
    source = profile.locate(install.file)
    if not source.is_file():
        raise InputError(f"there is no file {source} to install. Build it first.")
    if source.stat().st_size > MAX_BYTES:
        raise InputError(
            f"{source} is larger than the {MAX_BYTES >> 20} MiB that can be installed. Attach it instead."
        )
    sidecar = source.with_name(f"._{source.name}")
    name, file = read_local_file(source, sidecar if sidecar.is_file() else None)
    path = unicodedata.normalize("NFC", install.to).removeprefix("GUEST:").removeprefix(":")
    path += name if path.endswith(":") or not path else ""
    try:
        encoded = path.encode("mac_roman")
    except UnicodeEncodeError as error:
        raise InputError(f"cannot install to {path!r}: MacRoman has no {path[error.start]!r}") from None
    if len(encoded) > MAX_PATH or not all(0 < len(part) <= 31 for part in encoded.split(b":")):
        raise InputError(
            f"cannot install to {path!r}. Write names of 1 to 31 characters with a colon between them."
        )
    return Parcel(path, file)


async def deliver(link: GuestLink, parcels: list[Parcel]) -> None:
    share = str((await _ask(link, "file.list", path="", cursor=1)).get("root", "")).strip(":")
    for parcel in parcels:
        top, _, below = parcel.path.partition(":")
        try:
            await _deliver(
                link, below if below and top.lower() == share.lower() else parcel.path, parcel.file
            )
        except WireError as error:
            raise GuestError(
                f"the guest did not take {parcel.path}: {error}", category="install-refused"
            ) from None


async def _deliver(link: GuestLink, path: str, file: ClassicFile) -> None:
    folder, _, name = path.rpartition(":")
    entries = await _entries(link, folder)
    # A new folder there is a misspelt one, and the old build would be tested in silence.
    if entries is None and folder.lower().startswith("system folder"):
        raise GuestError(
            f"the guest has no folder {folder!r}. Check its spelling.", category="install-refused"
        )
    old = next((entry for entry in entries or () if entry["name"].lower() == name.lower()), None)
    if old and old.get("kind") == "folder":
        raise GuestError(
            f"{path!r} is a folder. End it with a colon to install into it.", category="install-refused"
        )
    if old and file.type == _NO_TYPE:
        file = replace(file, type=old["fileType"], creator=old["creator"])

    # A running program cannot be overwritten, but it can be moved to the Trash.
    options = {"createParents": True, "overwrite": True}
    await link.put(folder, _ARRIVING, macbinary.encode(name, file), options=options)
    if old:
        await _ask(link, "file.trash", path=path)
    await _ask(link, "file.move", path=f"{folder}:{_ARRIVING}".removeprefix(":"), toPath=path)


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
