"""The members of zip and StuffIt archives. None is ever written under its own name, so none can land anywhere."""

import io
import json
import lzma
import shutil
import stat
import struct
import subprocess
import sys
import tempfile
import threading
import zipfile
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from macrig.base.categories import Category
from macrig.base.child import Child
from macrig.base.errors import InputError, RigError
from macrig.classic import macbinary
from macrig.classic.appledouble import classic_file
from macrig.classic.files import MAX_ITEMS, MacFile
from macrig.classic.names import local_name
from macrig.classic.slices import CHUNK_BYTES, FileSlices, Stream, chunks_of, in_temporary_file, joined
from macrig.userfiles.file_tree import Member
from macrig.userfiles.zip_entries import facts_of

MAX_BYTES = 512 * 1024 * 1024
UNAR_SECONDS = 120
_LONGEST_LISTING = 2048 * MAX_ITEMS
_ENCRYPTED = 1
_ZIP_ERRORS = (
    *(zipfile.BadZipFile, zlib.error, lzma.LZMAError, struct.error),
    *(EOFError, OSError, ValueError, RuntimeError, OverflowError),
)
_DIRECTORY_MARK = b"PK\1\2"


class _Forks:
    """The files of an archive that has an entry for each fork. A fork is unpacked when its file is read."""

    def __init__(self, shown: str) -> None:
        self.top = Member(shown, "", inside={})
        self._forks: dict[tuple[str, ...], dict[bool, Callable[[], bytes]]] = {}
        self._finder_info: dict[tuple[str, ...], bytes] = {}

    def add(
        self, path: str, is_resource: bool, finder_info: bytes, size: int, unpack: Callable[[], bytes]
    ) -> None:
        names = tuple(_names(path))
        forks = self._forks.setdefault(names, {})
        if not forks or is_resource in forks:  # `add_file` refuses a second file of this name.
            self.top.add_file(names, 0, partial(self._load, names))
        forks[is_resource] = unpack
        self.top.add(names).size += size
        self._finder_info[names] = finder_info or self._finder_info.get(names, b"")

    def _load(self, names: tuple[str, ...]) -> MacFile:
        data, resource = (self._forks[names].get(is_resource, bytes)() for is_resource in (False, True))
        info = self._finder_info[names]
        # An entry may be MacBinary, and have the codes of the file inside. With them it would stay wrapped.
        is_wrapper = not resource and data[65:73] == info[:8] and macbinary.is_macbinary(data, named_so=False)
        return classic_file(data, resource, b"" if is_wrapper else info)


def zip_members(shown: str, data: Stream) -> Member:
    # Counted before the directory is parsed, which takes far more memory than the archive does.
    _require_within_limits(shown, sum(chunk.count(_DIRECTORY_MARK) for chunk in chunks_of(data)), 0)
    try:
        file = data.file if isinstance(data, FileSlices) else io.BytesIO(data)
        archive = zipfile.ZipFile(file, metadata_encoding="latin-1")
        entries = {entry: facts_of(entry, data) for entry in archive.infolist()}
    except _ZIP_ERRORS as error:
        raise InputError(f"cannot open {shown}: it is damaged ({error}). Copy it again.") from None
    _require_within_limits(shown, len(entries), sum(entry.file_size for entry in entries))

    # `data` closes its file when it is dropped, so this function holds on to it.
    def unpack(entry: zipfile.ZipInfo, _data: Stream = data) -> bytes:
        try:
            with archive.open(entry) as member:
                return joined(iter(partial(member.read, CHUNK_BYTES), b""))
        except NotImplementedError:
            method = zipfile.compressor_names.get(entry.compress_type, entry.compress_type)  # type: ignore[attr-defined]
            problem = (
                f"macrig cannot undo its compression ({method}). Unpack it yourself, and give the folder."
            )
        except _ZIP_ERRORS as error:
            problem = f"{error}. Zip it again."
        raise InputError(f"cannot unpack {entries[entry].path!r} from {shown}: {problem}")

    files = _Forks(shown)
    for entry, facts in entries.items():
        if entry.flag_bits & _ENCRYPTED:
            raise _needs_a_password(shown)
        if facts.path.endswith("/"):
            files.top.add_folder(_names(facts.path))
        elif stat.S_ISLNK(entry.external_attr >> 16):
            files.top.add(_names(facts.path)).is_link = True
        else:
            files.add(*facts, entry.file_size, partial(unpack, entry))
    return files.top


def stuffit_members(shown: str, data: Stream) -> Member:
    with tempfile.TemporaryDirectory(prefix="macrig-") as scratch:
        with (archive := Path(scratch, "archive")).open("wb") as copy:
            copy.writelines(chunks_of(data))
        options = ["-no-recursion", "-encoding", "macintosh", str(archive)]
        try:
            # Its plain -json garbles a name that ends in an accented letter.
            listing = json.loads(_run(shown, ["lsar", "-json-ascii", *options], _LONGEST_LISTING)[:])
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

    files, at = _Forks(shown), 0
    for entry in forks:
        file_type, creator = entry.get("XADFileType", 0), entry.get("XADFileCreator", 0)
        info = file_type.to_bytes(4) + creator.to_bytes(4) + entry.get("XADFinderFlags", 0).to_bytes(2)
        place = slice(at, at := at + entry.get("XADFileSize", 0))
        files.add(
            entry["XADFileName"],
            bool(entry.get("XADIsResourceFork")),
            info if file_type >> 24 else b"",  # StuffIt for Windows keeps DOS attributes there.
            place.stop - place.start,
            partial(unpacked.__getitem__, place),
        )
    for entry in entries:
        if entry.get("XADIsDirectory"):
            files.top.add_folder(_names(entry["XADFileName"]))
    return files.top


def _names(path: str) -> list[str]:
    return [local_name(name) for name in path.split("/") if name not in ("", ".")]


def _run(shown: str, command: list[str], most: int) -> FileSlices:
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

    def printed(left: int) -> Iterator[bytes]:
        assert child.process.stdout
        while chunk := child.process.stdout.read(min(left, CHUNK_BYTES)):
            left -= len(chunk)
            yield chunk

    with child.process:
        deadline.start()
        try:
            output = in_temporary_file(printed(most + 1))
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
