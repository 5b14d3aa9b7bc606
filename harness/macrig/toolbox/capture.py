"""Captures of a machine's memory, for finding out later why its desktop was misread.

A capture is a zip archive. `capture.json` has its format and registers, `screen.png` the screen, and `ram/N` the
Nth megabyte of RAM unless that is all zeros. It holds licensed software, so it is written only to the cache.
"""

import contextlib
import gzip
import json
import os
import tempfile
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from typing import IO

from macrig.base.errors import InputError
from macrig.base.waiting import Deadline
from macrig.cache.store import Cache
from macrig.machine.machine import Machine
from macrig.machine.memory import PAGE, Sample, Span, Unreadable, require_inside
from macrig.machine.pausing import paused
from macrig.machine.screenshots import as_png
from macrig.machine.translation import AddressSpace, Mmu, Read, read_mmu
from macrig.toolbox.reader import reader_of
from macrig.toolbox.records import low_memory

FORMAT = 1
_FACTS, _SCREEN, _PART = "capture.json", "screen.png", 1 << 20
_LARGEST_MEMORY, _LONGEST_FACTS = 2 << 30, 1 << 16
_PATIENCE = 2.0
_DAMAGE = (zipfile.BadZipFile, zlib.error, gzip.BadGzipFile, EOFError, NotImplementedError, RuntimeError)


def keep_capture(machine: Machine, cache: Cache, name: str) -> Path:
    """Save a capture in a new entry of the cache, and return its path."""
    entry = cache.new("kept", name)
    try:
        save_capture(machine, path := entry.path / "memory.capture", cache)
        entry.publish({"capture": path.name})
    finally:
        entry.release()
    return path


def save_capture(machine: Machine, path: Path, cache: Cache | None = None) -> None:
    """Pause the machine, if possible while its front program runs, and save it at `path` in the cache."""
    if not path.resolve().is_relative_to(root := (cache or Cache()).root.resolve()):
        raise InputError(
            f"a capture holds licensed software, so it must be saved in the cache {root}, not at {path}"
        )
    reader, qemu = reader_of(machine), machine.qemu
    is_running = qemu.wait(qemu.execute("query-status"))["running"]
    front = [
        app.name for app in reader.snapshot(_PATIENCE * is_running, programs_only=True).apps if app.front
    ]
    deadline = Deadline(_PATIENCE * is_running)
    for _ in Deadline(float("inf")).tries(qemu.pause):
        with paused(machine) if is_running else contextlib.nullcontext():
            now = reader.low_memory()
            if not (front and now) or now.current_program in front or deadline.expired:
                _write(machine, path)
                return


def _write(machine: Machine, path: Path) -> None:
    qemu, ram, guest = machine.qemu, machine.memory, reader_of(machine).memory
    facts = {
        "format": FORMAT,
        "size": ram.size,
        "low_memory": guest.low_page,
        "registers": qemu.wait(qemu.human("info registers")),
        "mmu": qemu.wait(read_mmu(qemu)),
    }
    # The processor may have been stopped in the kernel, whose addresses are not those of programs.
    with contextlib.suppress(Unreadable):
        facts["mmu_when_stopped"], facts["mmu"] = facts["mmu"], guest.space().mmu
    path.touch(mode=0o600)
    try:
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            archive.writestr(_FACTS, json.dumps(facts, indent=2))
            if machine.camera:
                archive.writestr(_SCREEN, as_png(qemu.wait(machine.camera.frame())))
            zeros = bytes(_PART)
            for start in range(0, ram.size, _PART):
                if not zeros.startswith(part := ram.read(start, min(_PART, ram.size - start))):
                    archive.writestr(f"ram/{start // _PART}", part)
    except BaseException:
        path.unlink()
        raise


@contextlib.contextmanager
def open_memory(path: Path) -> Iterator[tuple[bytes, Read]]:
    """Open a capture, or logical memory from address 0, plain or gzipped. Yields low memory and a reader."""
    try:
        if not path.is_file():
            raise InputError(f"{path} is not a file" if path.exists() else f"there is no file {path}")
        with path.open("rb") as file:
            start = file.read(4)
            file.seek(0)
            if start == b"PK\3\4":
                yield _checked(path, *_captured(path, zipfile.ZipFile(file)))
            elif start.startswith(b"\x1f\x8b\x08"):
                with tempfile.TemporaryFile() as plain:
                    _unpack(path, gzip.GzipFile(fileobj=file), plain)
                    yield _checked(path, *_logical(plain))
            else:
                yield _checked(path, *_logical(file))
    except _DAMAGE as error:
        raise InputError(f"{path} is damaged: {error}") from None
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror or error}") from None


def _checked(path: Path, page: bytes, read: Read) -> tuple[bytes, Read]:
    if len(page) < low_memory.SIZE or not low_memory.is_low_memory(page):
        raise InputError(
            f"{path} does not hold the memory of a running Mac OS. "
            "Give a capture that `macrig image qualify` saved, or logical memory from address 0."
        )
    return page, read


def _unpack(path: Path, packed: gzip.GzipFile, plain: IO[bytes]) -> None:
    """Unpack to a file with holes, since memory is large and mostly zeros."""
    zeros = bytes(_PART)
    while part := packed.read(_PART):
        if plain.tell() + len(part) > _LARGEST_MEMORY:
            raise InputError(f"{path} unpacks to over {_LARGEST_MEMORY >> 30} GB, which no Mac OS 9 can use")
        plain.seek(len(part), os.SEEK_CUR) if zeros.startswith(part) else plain.write(part)
    plain.truncate()


def _logical(file: IO[bytes]) -> tuple[bytes, Read]:
    def read(address: int, length: int) -> bytes:
        if address < 0 or len(data := os.pread(file.fileno(), length, address)) < length:
            raise Unreadable(f"the address {address:#x} is beyond the end of the file")
        return data

    return os.pread(file.fileno(), low_memory.SIZE, 0), read


def _captured(path: Path, archive: zipfile.ZipFile) -> tuple[bytes, Read]:
    try:
        with archive.open(_FACTS) as member:
            facts = json.loads(member.read(_LONGEST_FACTS))
        if facts["format"] != FORMAT:
            raise InputError(
                f"{path} is a capture of format {facts['format']!r}, and this macrig reads format {FORMAT}. "
                "Use the macrig that saved it."
            )
        sdr1, segments = facts["mmu"]
        mmu = Mmu(int(sdr1), tuple(map(int, segments)))
        ram = _CapturedRam(archive, min(int(facts["size"]), _LARGEST_MEMORY))
        page = Sample(ram).read(int(facts["low_memory"]), low_memory.SIZE)
    except (KeyError, TypeError, ValueError, OverflowError, Unreadable):
        raise InputError(f"{path} is a zip archive, but not a capture that macrig saved") from None
    return page, AddressSpace(ram, mmu, search_seconds=float("inf")).reader(Sample(ram))


class _CapturedRam:
    piece_size = PAGE

    def __init__(self, archive: zipfile.ZipFile, size: int) -> None:
        self.size = size
        self._archive = archive
        self._names = set(archive.namelist())
        self._part = lru_cache(64)(self._unpack)

    def read_many(self, spans: Sequence[Span]) -> list[bytes]:
        require_inside(spans, self.size)
        return [self._read(*span) for span in spans]

    def _read(self, address: int, length: int) -> bytes:
        number, offset = divmod(address, _PART)
        data = self._part(number)[offset : offset + length]
        return data if len(data) == length else data + self._read(address + len(data), length - len(data))

    def _unpack(self, number: int) -> bytes:
        if f"ram/{number}" not in self._names:
            return bytes(_PART)
        with self._archive.open(f"ram/{number}") as member:
            return member.read(_PART).ljust(_PART, b"\0")
