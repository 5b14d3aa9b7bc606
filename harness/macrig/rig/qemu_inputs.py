"""The files that QEMU reads apart from disks: its program, its firmware, and the files that a profile names."""

import contextlib
import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

from macrig.base.atomic import write_whole
from macrig.base.child import Child
from macrig.base.errors import InputError
from macrig.cache.digests import file_digest, signature
from macrig.cache.store import Cache
from macrig.disk.chain import UnreadableImage, image_chain
from macrig.disk.qemu_tools import tool_environment
from macrig.machine.command import qemu_program
from macrig.profiles.arguments import names_read
from macrig.profiles.hardware import VIDEO_DRIVER, Hardware

_FIRMWARE = ("openbios-ppc", "vgabios-stdvga.bin", VIDEO_DRIVER)
_ASKING_SECONDS = 20


@dataclass(frozen=True)
class QemuInputs:
    facts: dict[str, object]
    """The files' digests, as the receipt gives them."""
    signatures: dict[Path, tuple[int, ...]]

    @classmethod
    def of(cls, hardware: Hardware, cache: Cache) -> "QemuInputs":
        program = Path(qemu_program(hardware))
        digest, values = file_digest(program, cache), list(names_read(hardware.arguments))
        folders = [Path(value) for option, value in values if option == "L"] + _data_folders(
            program, digest, cache
        )
        named = [Path(file) for file in (hardware.kernel, hardware.initrd) if file]
        for missing in (path for path in named if not path.is_file()):
            raise InputError(
                f"there is no file {missing}, which [machine] names. Build it, or correct the profile."
            )
        for option, value in values:
            named += _with_backing_files(_find(value, folders), is_image=option in ("drive", "cdrom"))
        firmware = [path for name in _FIRMWARE for path in _find(name, folders)]
        signatures = {path: signature(path) for path in (*named, *firmware)}

        def described(paths: list[Path]) -> list[dict[str, str]]:
            return [{"name": path.name, "sha256": file_digest(path, cache)} for path in dict.fromkeys(paths)]

        return cls(
            {"qemu_sha256": digest, "firmware": described(firmware), "files": described(named)}, signatures
        )


def _find(name: str, folders: list[Path]) -> list[Path]:
    """Find a file as QEMU would: from the current folder, or else in one of QEMU's own folders."""
    found = (path for folder in (Path(), *folders) if os.path.isfile(path := folder / name))  # noqa: PTH113 (any text)
    return [path.absolute() for path in found][:1]


def _with_backing_files(paths: list[Path], *, is_image: bool) -> list[Path]:
    try:
        return [file.path for path in paths for file in image_chain(path)] if is_image else paths
    except UnreadableImage as error:
        raise InputError(f"machine.arguments: {error}") from None


def _data_folders(program: Path, digest: str, cache: Cache) -> list[Path]:
    """Where this QEMU looks for firmware. Asking takes as long as starting it, so the answer is remembered."""
    note = cache.shelf("digests") / f"folders-{digest}-{'-'.join(map(str, signature(program)[:2]))}"
    if not note.exists():
        child = Child([str(program), "-L", "help"], output=subprocess.PIPE, environment=tool_environment())
        with child.process, contextlib.suppress(subprocess.TimeoutExpired), contextlib.ExitStack() as ending:
            ending.callback(child.kill)
            listed = child.process.communicate(timeout=_ASKING_SECONDS)[0]
            if child.process.returncode == 0:
                write_whole(note, listed)
    # A QEMU that does not answer will not start either, and says why then.
    with contextlib.suppress(FileNotFoundError):
        return [Path(os.fsdecode(line)) for line in note.read_bytes().splitlines()]
    return []
