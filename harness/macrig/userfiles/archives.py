"""The members of zip and StuffIt archives. They are unpacked into memory, so none can be written anywhere."""

import io
import json
import lzma
import shutil
import stat
import subprocess
import sys
import tempfile
import threading
import zipfile
import zlib
from functools import partial
from pathlib import Path
from typing import Any

from macrig.base.categories import Category
from macrig.base.child import Child
from macrig.base.errors import InputError, RigError
from macrig.classic.appledouble import classic_file
from macrig.classic.files import MAX_ITEMS, MacFile
from macrig.classic.names import decoded, local_name
from macrig.userfiles.file_tree import Member

MAX_BYTES = 512 * 1024 * 1024
UNAR_SECONDS = 120
_LONGEST_LISTING = 2048 * MAX_ITEMS
_ENCRYPTED, _UTF8_NAME = 1, 1 << 11
_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, OSError, ValueError, RuntimeError)


def zip_members(shown: str, data: bytes) -> Member:
    # Counted before the directory is parsed, which takes far more memory than the archive does.
    _require_within_limits(shown, data.count(b"PK\1\2"), 0)
    try:
        archive = zipfile.ZipFile(io.BytesIO(data), metadata_encoding="latin-1")
    except _ZIP_ERRORS as error:
        raise InputError(f"cannot open {shown}: it is damaged ({error}). Copy it again.") from None
    entries = archive.infolist()
    _require_within_limits(shown, len(entries), sum(entry.file_size for entry in entries))

    def load(entry: zipfile.ZipInfo) -> MacFile:
        try:
            with archive.open(entry) as member:
                return classic_file(member.read(entry.file_size), b"", b"")
        except _ZIP_ERRORS as error:
            raise InputError(
                f"cannot unpack {entry.filename!r} from {shown}: {error}. Zip it again."
            ) from None

    top = Member(shown, "", inside={})
    for entry in entries:
        if entry.flag_bits & _ENCRYPTED:
            raise _needs_a_password(shown)
        # macOS writes UTF-8 and a classic Mac writes MacRoman, and neither says so.
        path = decoded(entry.filename.encode("utf-8" if entry.flag_bits & _UTF8_NAME else "latin-1"))
        path = path.replace("\\", "/") if entry.create_system == 0 else path  # As Windows writes it.
        if path.endswith("/"):
            top.add_folder(_names(path))
        elif stat.S_ISLNK(entry.external_attr >> 16):
            top.add(_names(path)).is_link = True
        else:
            top.add_file(_names(path), entry.file_size, partial(load, entry))
    return top


def stuffit_members(shown: str, data: bytes) -> Member:
    with tempfile.TemporaryDirectory(prefix="macrig-") as scratch:
        (archive := Path(scratch, "archive")).write_bytes(data)
        options = ["-no-recursion", "-encoding", "macintosh", str(archive)]
        try:
            # Its plain -json garbles a name that ends in an accented letter.
            listing = json.loads(_run(shown, ["lsar", "-json-ascii", *options], _LONGEST_LISTING))
            entries: list[dict[str, Any]] = listing["lsarContents"]
        except (ValueError, KeyError):
            raise _beyond_unar(shown) from None
        if "lsarError" in listing:
            raise _beyond_unar(shown)
        if any(entry.get("XADIsEncrypted") for entry in entries):
            raise _needs_a_password(shown)
        forks = [entry for entry in entries if not entry.get("XADIsDirectory")]
        size = sum(entry.get("XADFileSize", 0) for entry in forks)
        _require_within_limits(shown, len({entry["XADFileName"] for entry in entries}), size)
        _run(shown, ["lsar", "-test", *options], _LONGEST_LISTING)  # unar skips checksums when it prints.
        # Every fork, one after another, in the order of the listing.
        unpacked = _run(shown, ["unar", "-quiet", "-output-directory", "-", *options], size)
    if len(unpacked) != size:
        raise _beyond_unar(shown)

    stream, files = io.BytesIO(unpacked), dict[str, list[bytes]]()
    for entry in forks:
        parts = files.setdefault(entry["XADFileName"], [b"", b"", b""])
        parts[1 if entry.get("XADIsResourceFork") else 0] = stream.read(entry.get("XADFileSize", 0))
        file_type, creator = entry.get("XADFileType", 0), entry.get("XADFileCreator", 0)
        if file_type >> 24:  # StuffIt for Windows keeps DOS attributes there.
            parts[2] = (
                file_type.to_bytes(4) + creator.to_bytes(4) + entry.get("XADFinderFlags", 0).to_bytes(2)
            )
    top = Member(shown, "", inside={})
    for path, parts in files.items():
        top.add_file(_names(path), len(parts[0]) + len(parts[1]), partial(classic_file, *parts))
    for entry in entries:
        if entry.get("XADIsDirectory"):
            top.add_folder(_names(entry["XADFileName"]))
    return top


def _names(path: str) -> list[str]:
    return [local_name(name) for name in path.split("/") if name not in ("", ".")]


def _run(shown: str, command: list[str], most: int) -> bytes:
    """The output of one of unar's programs, which is ended if it writes more than `most` bytes."""
    if (program := shutil.which(command[0])) is None:
        install = "brew install unar" if sys.platform == "darwin" else "sudo apt-get install unar"
        raise RigError(
            f"{shown} is a StuffIt archive, and {command[0]} is not on PATH. Install it: {install}",
            category=Category.UNAR_MISSING,
        )
    quiet = ["/bin/sh", "-c", 'exec "$@" 2>/dev/null', "sh", program, *command[1:]]
    child = Child(quiet, output=subprocess.PIPE, environment={"LC_ALL": "C.UTF-8"})
    deadline = threading.Timer(UNAR_SECONDS, child.process.kill)
    with child.process:
        deadline.start()
        try:
            assert child.process.stdout
            output: bytes = child.process.stdout.read(most + 1)
            if len(output) > most or child.process.wait():
                raise _beyond_unar(shown)
        finally:
            deadline.cancel()
            child.kill()
    return output


def _require_within_limits(shown: str, count: int, size: int) -> None:
    if count > MAX_ITEMS or size > MAX_BYTES:
        raise InputError(
            f"{shown} holds more than an archive may: {MAX_BYTES >> 20} MiB, or {MAX_ITEMS} items. "
            "Unpack it yourself, and give the files that are needed."
        )


def _needs_a_password(shown: str) -> InputError:
    return InputError(f"{shown} needs a password. Unpack it yourself, and give the folder.")


def _beyond_unar(shown: str) -> InputError:
    return InputError(
        f"unar cannot unpack {shown}: it is damaged, or of a kind that unar does not read. "
        "Unpack it with StuffIt Expander, and give the folder."
    )
