"""Setting a file's Finder flags in an image that no machine is using."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from macrig.classic.files import MacFile
from macrig.disk.files import open_volumes
from macrig.disk.qemu_tools import qemu_io


def restore_flags(overlay: Path, files: Mapping[str, MacFile]) -> set[str]:
    """Give each of `files` that is on the qcow2 `overlay` its flags, and return the paths of those found.

    A path may begin at any folder, as one in a guest's share does. Only a file with the same forks is touched.
    """
    by_name: dict[str, list[str]] = {}
    for path in files:
        by_name.setdefault(path.rpartition(":")[2].lower(), []).append(path)
    found, changes = set[str](), dict[int, int]()
    with open_volumes(overlay) as volumes:
        for volume in volumes:
            wanted = {}
            for item in (item for item in volume.walk() if not item.is_folder):
                for path in by_name.get(item.name.lower(), ()):
                    is_there = f":{volume.name}:{item.path}".lower().endswith(f":{path.lower()}")
                    if is_there and replace(volume.read(item), flags=files[path].flags) == files[path]:
                        found.add(path)
                        wanted[item.id] = files[path].flags
            for file_id, offset in volume.flag_offsets(wanted).items():
                changes |= dict(enumerate(wanted[file_id].to_bytes(2), offset))
    if changes:
        qemu_io(overlay, [f"write -q -P {byte} {offset} 1" for offset, byte in changes.items()])
    return found
