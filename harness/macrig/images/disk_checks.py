"""The part of an image's checklist that its disks can answer, with no boot."""

import contextlib

from macrig.cache.store import Cache
from macrig.disk.checklist import NOW_STARTS, Check, offline_checklist
from macrig.disk.identify import describe_image
from macrig.profiles.profile import Profile
from macrig.rig.disks.packed import packed_disk, reference_disk
from macrig.userfiles.paths import on_this_computer


def offline_checks(profile: Profile, cache: Cache) -> list[Check]:
    settings = profile.settings
    with contextlib.ExitStack() as holds:
        images = []
        for disk in (disk for disk in settings.disks if not settings.is_cdrom(disk)):
            source = profile.locate(disk.file or disk.folder or disk.pack or "")
            if not on_this_computer(source) and not disk.builtin:
                remedy = f"Run: macrig image add {profile.name} FILE"
                return [Check("disk image", False, f"{source} does not exist", remedy)]
            if disk.folder or disk.pack:
                source = packed_disk(disk, profile, cache, holds)[0]
            images.append(reference_disk(cache, holds) if disk.builtin else source)
        if not images:
            return []
        facts = describe_image(images[0])
        if facts.boot_problem:
            return [Check("bootable disk", False, facts.container, facts.boot_problem)]
        wire = settings.wire
        checks = offline_checklist(images, wire.toolchain_files if wire and wire.toolchain else ())
    if settings.wire is None:
        return checks[:1]
    # What is installed for each run need not be on the base.
    installs_extension = any("extensions:" in install.to.lower() for install in settings.install)
    return [check for check in checks if not (installs_extension and check.name == "NOW Extension")]


def lacks_now(checks: list[Check]) -> bool:
    return any(check.name == NOW_STARTS and not check.ok for check in checks)
