"""Finding a profile's base images, hashing them, and checking that they are clean before a boot."""

from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from macrig.base.categories import Category
from macrig.base.errors import GuestError, InputError
from macrig.cache.digests import file_digest, is_unchanged, signature
from macrig.cache.store import Cache
from macrig.disk.chain import ImageFile, UnreadableImage, image_chain, refuse_if_held
from macrig.disk.check import check_image
from macrig.profiles.profile import Profile
from macrig.profiles.settings import Disk
from macrig.rig.disks.packed import packed_disk, reference_disk
from macrig.userfiles.paths import on_this_computer

DIRTY_REMEDY = "Boot it, let the disk check finish, and choose Special > Shut Down."


@dataclass(frozen=True)
class Base:
    name: str
    chain: list[ImageFile]
    digests: list[str]
    """One for each file of the chain."""
    signatures: list[tuple[int, ...]]
    cdrom: bool
    builtin: bool = False
    users_file: Path | None = None
    """The part of the chain that is not in the cache."""
    pack_manifest: str | None = None

    @property
    def path(self) -> Path:
        return self.chain[0].path

    @property
    def unchanged(self) -> bool:
        return all(map(is_unchanged, (file.path for file in self.chain), self.signatures))


def find_bases(profile: Profile, cache: Cache, holds: ExitStack) -> list[Base]:
    return [_find_base(disk, profile, cache, holds) for disk in profile.settings.disks]


def measure(path: Path, cache: Cache) -> tuple[list[ImageFile], list[str], list[tuple[int, ...]]]:
    try:
        chain = image_chain(path)
        refuse_if_held(chain)
    except UnreadableImage as error:
        raise InputError(str(error), category=error.category) from None
    signatures = [signature(file.path) for file in chain]
    return chain, [file_digest(file.path, cache) for file in chain], signatures


def _find_base(disk: Disk, profile: Profile, cache: Cache, holds: ExitStack) -> Base:
    manifest = None
    source = profile.locate(disk.file or disk.folder or disk.pack or "reference")
    if disk.builtin:
        path = reference_disk(cache, holds)
    elif not (source.exists() if disk.file else on_this_computer(source)):
        remedy = (
            f"Put it there, or run: macrig image add {profile.name} FILE" if disk.file else "Put it there."
        )
        message = f"the profile {profile.name} needs {source}, which does not exist. {remedy}"
        raise InputError(message, category=Category.BASE_MISSING)
    elif disk.file:
        path = source
    else:
        path, manifest = packed_disk(disk, profile, cache, holds)

    cdrom, users_file = profile.settings.is_cdrom(disk), source if disk.file else None
    base = Base(source.name, *measure(path, cache), cdrom, bool(disk.builtin), users_file, manifest)
    if disk.sha256 and disk.sha256.lower() != base.digests[0]:
        raise GuestError(
            f"{source} has SHA-256 {base.digests[0]}, and {profile.path} expects {disk.sha256}. "
            "Restore the image, or update the profile if the change is meant.",
            category=Category.BASE_CHANGED,
        )
    return base


def require_clean(bases: list[Base], *, deep: bool) -> None:
    for base in bases:
        if not base.cdrom and (check := check_image(base.path, deep)).verdict != "clean":
            remedies = {"dirty": DIRTY_REMEDY, "damaged": "Repair it with Disk First Aid, or restore it."}
            raise GuestError(
                f"the base image {base.path} is {check.verdict}: {'; '.join(check.reasons)}. "
                + remedies.get(check.verdict, "It must hold HFS or HFS+ volumes."),
                category=Category(f"base-{check.verdict}"),
            )
