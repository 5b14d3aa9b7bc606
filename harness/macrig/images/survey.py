"""Reading from a disk's files which system it holds, and so which profile suits it."""

import contextlib
from dataclasses import dataclass
from pathlib import Path

from macrig.classic.resources import find_resource
from macrig.disk.chain import UnreadableImage
from macrig.disk.checklist import MPW_PARTS, NOW_STARTS, offline_checklist
from macrig.disk.files import open_volumes
from macrig.profiles.profile import Profile, Table


@dataclass(frozen=True)
class System:
    """A blessed System Folder."""

    has_rom: bool
    """Whether it has a file of type `tbxi`, which is what mac99's firmware starts."""
    is_mac_os: bool
    version: str | None
    """Such as "9.0.4", if the System file says."""


def find_system(image: Path) -> System | None:
    """Describe the image's first blessed System Folder. Return None if there is none that can be read."""
    with contextlib.suppress(UnreadableImage), open_volumes(image, blank=[]) as volumes:
        for volume in volumes:
            if (folder := volume.blessed) is not None:
                items = volume.list(folder)
                suitcase = next(
                    (item for item in items if (item.type, item.creator) == ("zsys", "MACS")), None
                )
                return System(
                    has_rom=any(item.type == "tbxi" for item in items),
                    is_mac_os=bool(suitcase) or any(item.name == "Mac OS ROM" for item in items),
                    version=_version(volume.read(suitcase).resource) if suitcase else None,
                )
    return None


def _version(fork: bytes) -> str | None:
    """A `vers` resource begins with the version's digits, four bits to each."""
    digits = (find_resource(fork, b"vers", 1) or b"")[:2].hex()
    if len(digits) < 4 or not digits.isdigit():
        return None
    return f"{int(digits[:2])}.{digits[2]}.{digits[3]}".removesuffix(".0")


def machine_type(system: System | None, like: Profile) -> str:
    """Return the profile's `machine.type`, with `via=cuda` for Mac OS 9.0, which finds no mouse with `via=pmu`."""
    parts = like.settings.machine.type.split(",")
    is_9_0 = system and system.version and system.version.startswith("9.0")
    return ",".join("via=cuda" if is_9_0 and part == "via=pmu" else part for part in parts)


def choose_profile(image: Path, system: System | None) -> tuple[str, Table]:
    """Return the shipped profile that suits what is on the disk, and the settings to lay over it."""
    found = {check.name for check in offline_checklist([image]) if check.ok}
    if NOW_STARTS not in found:
        return "os9" if system and system.is_mac_os else "plain", {}
    # Part of MPW is a copy that went wrong, which `image qualify` should report.
    return "os91", {"wire": {"toolchain": False}} if found.isdisjoint(MPW_PARTS) else {}
