"""The reference guest's boot disk."""

import hashlib
import struct
from pathlib import Path

from macrig.base.bundled import bundled
from macrig.base.errors import RigError
from macrig.classic.files import MacFile
from macrig.disk.pack import pack_disk

VOLUME_NAME = "Macintosh HD"
APPLICATION = "System Folder:Startup Items:New Old World"
EXTENSION = "System Folder:Extensions:NOW Extension"

_VOLUME_SIZE = 64 * 1024 * 1024
_GUEST = "fixtures/reference-guest"
# Place on the volume: (the files in the guest's disk folder that it is made of, type, creator).
_SUPPORT_FILES = {
    "System Folder:Mac OS ROM": (["Mac OS ROM.txt"], "tbxi", "chrp"),
    "System Folder:Preferences:worker.session": (["worker.session"], "TEXT", "ttxt"),
    "System Folder:Toolbox": (["Toolbox.fth", "Interface.fth"], "TEXT", "MACS"),
    "Applications:CodeKitten": (["CodeKitten.txt"], "APPL", "O9ID"),
    "Applications:Controls": (["Controls.fth"], "APPL", "CTLS"),
    "Applications:Notes": (["Notes.fth"], "APPL", "NOTE"),
    "Forth:Compiler": (["Compiler.fth"], "TEXT", "MPS "),
    "Forth:Toolbox": (["Toolbox.fth"], "TEXT", "MPS "),
}
# The format number, then the port and address to dial. A redial interval of 0 means backing off.
_PREFERENCES = struct.pack(">4shH64s28xh", b"NOWp", 29, 5250, b"10.0.2.2", 0)


def guest_programs(build: Path | None = None) -> dict[str, MacFile]:
    """The application and the extension from an output folder of `build.py`, by their place on the volume."""
    build = build or bundled(f"{_GUEST}/build")
    try:
        return {
            APPLICATION: MacFile((build / "New Old World").read_bytes(), type="APPL", creator="NOWo"),
            EXTENSION: MacFile((build / "NOW Extension").read_bytes(), type="INIT", creator="NOWx"),
        }
    except FileNotFoundError:
        raise RigError(
            f"The reference guest has not been built in {build}. Run: python {_GUEST}/build.py"
        ) from None


def reference_files(build: Path | None = None) -> dict[str, MacFile]:
    """Every file on the boot disk."""
    files = guest_programs(build)
    files["System Folder:Preferences:New Old World Prefs"] = MacFile(_PREFERENCES, b"", "pref", "NOWo")
    for place, (names, file_type, creator) in _SUPPORT_FILES.items():
        text = "".join(bundled(f"{_GUEST}/disk/{name}").read_text("utf-8") for name in names)
        files[place] = MacFile(text.replace("\n", "\r").encode("mac_roman"), b"", file_type, creator)
    return files


def reference_disk_key() -> str:
    """A digest of all that goes into the disk, cheap enough to work out on every run."""
    digest = hashlib.sha256()
    for code in ("reference.py", "pack.py", "hfs/writer.py", "hfs/btree_writer.py", "hfs/names.py"):
        digest.update((Path(__file__).parent / code).read_bytes())
    for file in reference_files().values():
        digest.update(hashlib.sha256(file.data).digest())
    return digest.hexdigest()


def write_reference_disk(path: Path, files: dict[str, MacFile] | None = None) -> None:
    """Write the raw, sparse, cleanly unmounted boot disk. `files` replaces `reference_files()`."""

    files = reference_files() if files is None else files
    pack_disk(path, VOLUME_NAME, files, folders=["Projects"], size=_VOLUME_SIZE, blessed="System Folder")
