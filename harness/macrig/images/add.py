"""The project's own images in `vm-images/`: adding one, and moving its profile on to a new version."""

import hashlib
import os
import re
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from macrig.base.atomic import write_whole
from macrig.base.categories import Category
from macrig.base.errors import GuestError, InputError
from macrig.cache.digests import signature
from macrig.disk.chain import image_chain
from macrig.disk.identify import ImageFacts, describe_image
from macrig.disk.image import open_image
from macrig.disk.qemu_tools import qemu_img
from macrig.images.survey import choose_profile, find_system, machine_type
from macrig.profiles.profile import FOLDER, Profile, load_profile
from macrig.profiles.writing import new_profile
from macrig.rig.disks.bases import DIRTY_REMEDY

Progress = Callable[[str, int, int], None]
"""Called with what is being done, the amount done so far, and the total."""

_BLOCK = 4 * 1024 * 1024


def profile_path(name: str, root: Path) -> Path:
    if not re.fullmatch("[A-Za-z0-9][A-Za-z0-9_-]{0,63}", name):
        raise InputError(f"{name!r} cannot name an image. Use letters, digits, - and _.")
    return root / FOLDER / f"{name}.toml"


def add_image(
    name: str, source: Path, root: Path, like: str | None, sha256: str | None, progress: Progress
) -> Profile:
    """Copy `source` into the project, so that nothing done to it later changes a test. Safe to repeat.

    A new profile extends `like`, or else the shipped profile that suits what is on the disk.
    """
    path = profile_path(name, root)
    folder = path.parent
    if sha256 is not None and not re.fullmatch("[0-9a-fA-F]{64}", sha256):
        raise InputError("--sha256 must be 64 hexadecimal digits")
    if like:
        load_profile(like, root)
    before, facts = signature(image_chain(source)[0].path), describe_image(source)
    if sha256 and (found := digest_with_progress(source, progress)) != sha256.lower():
        raise GuestError(
            f"{source} has SHA-256 {found}, not {sha256}. Fetch it again.", category=Category.BASE_CHANGED
        )
    _require_fit(source, facts)

    folder.mkdir(parents=True, exist_ok=True)
    with ExitStack() as undo:
        copy = folder / f".{name}.{os.getpid()}"
        undo.callback(copy.unlink, missing_ok=True)
        _copy(source, facts, copy, progress)
        if signature(source) != before:
            raise InputError(f"{source} changed while it was being copied. Stop whatever is using it.")
        digest = digest_with_progress(copy, progress)
        suffix = ".qcow2" if facts.container == "qcow2" else ".img"
        target = _place_in_profile(load_profile(name, root), digest) if path.exists() else None
        if target is None:
            target = next_version(folder, name, suffix)
            write_whole(path, _profile_text(copy, root, like, target.name, digest))
        elif like and path.read_bytes() == _profile_text(copy, root, None, target.name, digest):
            # Nobody has edited the profile, so --like can still be given.
            write_whole(path, _profile_text(copy, root, like, target.name, digest))
        copy.chmod(0o444)
        copy.replace(target)
    return load_profile(name, root)


def _profile_text(image: Path, root: Path, like: str | None, file: str, digest: str) -> bytes:
    system = find_system(image)
    like, settings = (like, {}) if like else choose_profile(image, system)
    parent = load_profile(like, root)
    if (machine := machine_type(system, parent)) != parent.settings.machine.type:
        settings["machine"] = {"type": machine}
    return new_profile(like, file, digest, settings).encode()


def _require_fit(source: Path, facts: ImageFacts) -> None:
    if facts.container == "diskcopy42":
        if facts.is_bare:
            message = f"{source} is a DiskCopy image of a bare volume with no partition map, which mac99 cannot boot."
            raise GuestError(
                f"{message} Attach its files to a bootable disk instead.", category=Category.NOT_BOOTABLE
            )
    elif facts.refusal:
        raise InputError(facts.refusal)
    elif facts.boot_problem:
        raise GuestError(facts.boot_problem, category=Category.NOT_BOOTABLE)
    if facts.check.verdict != "clean":
        remedy = f" {DIRTY_REMEDY}" if facts.check.verdict == "dirty" else ""
        message = f"{source} is {facts.check.verdict}: {'; '.join(facts.check.reasons)}.{remedy}"
        raise GuestError(message, category=Category(f"base-{facts.check.verdict}"))


def _place_in_profile(profile: Profile, digest: str) -> Path:
    """Return where an existing profile, perhaps from version control, expects the image with this digest."""
    for disk in profile.settings.disks:
        path = profile.locate(disk.file or "")
        if (disk.sha256 or "").lower() == digest and path.resolve().parent == profile.folder.resolve():
            return path
    raise InputError(
        f"{profile.path} exists and names no disk in its folder with this image's SHA-256, {digest}. "
        "Choose another name, or remove that profile."
    )


def _copy(source: Path, facts: ImageFacts, copy: Path, progress: Progress) -> None:
    if len(image_chain(source)) > 1:
        progress(f"Flattening {source.name}", 0, 0)
        flatten(source, copy)
    elif facts.container == "diskcopy42":
        with open_image(source) as disk:
            _write_sparse(copy, disk.read, disk.size, f"Unwrapping {source.name}", progress)
    else:
        with source.open("rb") as file:
            size = source.stat().st_size
            _write_sparse(copy, lambda _, length: file.read(length), size, f"Copying {source.name}", progress)


def _write_sparse(
    path: Path, read: Callable[[int, int], bytes], size: int, what: str, progress: Progress
) -> None:
    zeros = bytes(_BLOCK)
    with path.open("wb") as file:
        file.truncate(size)
        for offset in range(0, size, _BLOCK):
            progress(what, offset, size)
            if (block := read(offset, min(_BLOCK, size - offset))) != zeros:
                file.seek(offset)
                file.write(block)


def flatten(image: Path, target: Path) -> None:
    qemu_img("convert", "-f", "qcow2", "-O", "qcow2", str(image.absolute()), str(target.absolute()))


def digest_with_progress(path: Path, progress: Progress) -> str:
    digest, size = hashlib.sha256(), path.stat().st_size
    with path.open("rb") as file:
        while block := file.read(_BLOCK):
            digest.update(block)
            progress("Hashing", file.tell(), size)
    return digest.hexdigest()


def next_version(folder: Path, stem: str, suffix: str) -> Path:
    taken = {path.stem for path in folder.iterdir()}
    numbers = [
        int(match[1]) for name in taken if (match := re.fullmatch(rf"{re.escape(stem)}-([0-9]+)", name))
    ]
    return folder / f"{stem}-{max(numbers, default=0) + 1}{suffix}"
