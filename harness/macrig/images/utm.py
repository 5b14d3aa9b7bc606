"""Finding the disks in a UTM virtual machine, which is a folder NAME.utm."""

import plistlib
from pathlib import Path

from macrig.base.errors import InputError

# Before version 4, UTM had other keys and kept its disks in another folder.
_LAYOUTS = (("Drive", "ImageName", "Data"), ("Drives", "ImagePath", "Images"))


def utm_disks(bundle: Path) -> list[Path]:
    """Return the bundle's hard disks in the order of its settings. There is at least one."""
    settings = bundle / "config.plist"
    if not settings.is_file():
        raise InputError(
            f"{bundle} is a folder, and has no config.plist as a UTM bundle does. Name a disk image or a bundle."
        )
    try:
        config = plistlib.loads(settings.read_bytes())
        processor = config.get("System", {}).get("Architecture", "ppc")
        disks = [
            bundle / folder / Path(drive[name]).name
            for drives, name, folder in _LAYOUTS
            for drive in config.get(drives, ())
            if name in drive and not drive.get("Cdrom") and drive.get("ImageType", "disk").lower() == "disk"
        ]
    except Exception as error:  # plistlib raises many kinds, and so does a plist of another shape.
        raise InputError(
            f"cannot read {settings} as UTM's settings: {error}. Name the disk image inside the bundle instead."
        ) from None
    if processor not in ("ppc", "ppc64"):
        raise InputError(f"{bundle} is a machine with the processor {processor}, and mac99 is a PowerPC Mac.")
    if not disks:
        raise InputError(
            f"{bundle} holds no hard disk of its own. If UTM keeps its disk elsewhere, name that file instead."
        )
    return disks
