"""Telling from its content, never its suffix, what kind of disk file this is and whether mac99 can use it."""

from dataclasses import dataclass, field
from pathlib import Path

from macrig.disk.chain import inspect_file
from macrig.disk.check import ImageCheck, check_disk
from macrig.disk.diagnosis import diagnose, diagnose_diskcopy, diagnose_dmg
from macrig.disk.image import Region, open_image
from macrig.disk.partitions import read_partition_map
from macrig.disk.volumes import ISO_9660_HEADER

_NEW_DISK = "macrig image new NAME --cd FILE"
_BARE = (
    "It is a bare volume, as SheepShaver, Basilisk II and Mini vMac use. They bring their own disk driver, but "
    "mac99, like a real Mac, starts only from a disk with an Apple Partition Map and a driver on it. "
    f"Install Mac OS on a new disk with: {_NEW_DISK}\n"
    "Then copy your files to it from this one, with: macrig image bake NAME --attach DISK"
)
_FIRST_HEADER_END = 1536
_BLANK_BYTES = 1024 * 1024


@dataclass(frozen=True)
class ImageFacts:
    container: str
    """`raw` (.img, .dsk, .hfv, .iso, .toast), `qcow2`, `diskcopy42`, or a kind that we only recognise."""
    refusal: str | None = None
    """Why it cannot be attached at all, with the remedy."""
    boot_problem: str | None = None
    """Why it cannot be the boot disk, with the remedy. It is the refusal, where there is one."""
    is_bare: bool = False
    is_cd: bool = False
    """It has the marks of a CD. A CD of nothing but HFS may have none."""
    check: ImageCheck = field(default_factory=ImageCheck)


def describe_image(path: Path) -> ImageFacts:
    """Describe an image. Raises `UnreadableImage` only if the file cannot be opened, is cut short or is in use."""
    file = inspect_file(path.absolute())
    with open_image(path) as disk:
        check = check_disk(disk)
        is_cd = _is_cd(disk)
        is_bare = bool(check.volumes) and read_partition_map(disk) is None
        is_blank = disk.size > 0 and not any(disk.read(0, min(disk.size, _BLANK_BYTES)))
        readable = bool(check.volumes) and not check.problems
        if check.volumes:
            foreign = diagnose_dmg(path, disk) if file.format == "raw" else None
        else:
            foreign = diagnose(path, disk)

    if disk.start:
        cause = diagnose_diskcopy(path, disk).cause
        return ImageFacts("diskcopy42", cause, cause, is_bare, is_cd, check)
    # A CD that a PC can boot has an MBR too, and is still a CD.
    if foreign and not (is_cd and foreign.container in ("mbr", "gpt")):
        return ImageFacts(foreign.container, foreign.cause, foreign.cause)
    if readable:
        problem = f"{path} cannot be the boot disk. {_BARE}" if is_bare else None
        return ImageFacts(file.format, None, problem, is_bare, is_cd, check)
    if is_cd and not check.volumes:
        problem = f"{path} is a CD with no HFS volume that can be read. Attach it as a CD-ROM."
        return ImageFacts(file.format, None, problem, is_bare, is_cd, check)
    problems = "; ".join(check.problems)
    if is_blank:
        cause = f"{path} is blank: it has no partition map and no volume. To install Mac OS, run: {_NEW_DISK}"
    elif 0 < disk.size < _FIRST_HEADER_END:
        cause = f"{path} has only {disk.size} bytes, too few for a disk image. Is it the right file?"
    elif "bytes are missing" in problems or "bytes too early" in problems:
        remedy = "Copy it again. If it is a Disk Copy 6 image, convert that to read/write first."
        cause = f"{path} is not a whole Mac disk: {problems}. {remedy}"
    else:
        cause = f"{path} cannot be used as a Mac disk: {problems}."
    return ImageFacts(file.format, cause, cause, is_bare, is_cd, check)


def _is_cd(disk: Region) -> bool:
    return disk.holds(ISO_9660_HEADER + 1, b"CD001") or disk.holds(0, b"ER\x08\x00")
