"""The guest's physical memory, read while the machine runs.

Where this computer allows it, the bytes come straight from QEMU's process, in microseconds. Elsewhere QEMU's monitor
writes them to a file, which takes about as long for a hundred kilobytes as for one byte.
"""

import asyncio
import os
import re
import tempfile
import time
from collections.abc import Iterable, Sequence
from functools import cached_property
from io import FileIO
from pathlib import Path
from typing import Protocol

from macrig.base.errors import GuestError
from macrig.machine.qemu import Qemu

PAGE = 0x1000
_MONITOR_PIECE = 0x10000
_FIRMWARE, _COMPARED = 0xFFF00000, 0x400
_PULSE_SECONDS = 1.0

Span = tuple[int, int]
"""An address and a length."""


class Unreadable(GuestError):
    """Some of the guest's memory is not there, or does not hold what it should. The message says which and why."""


class Ram(Protocol):
    """Physical memory: a machine's, or a saved copy of it."""

    @property
    def size(self) -> int: ...

    @property
    def piece_size(self) -> int:
        """How many bytes are worth reading at once, for those who will want the neighbours too."""

    def read_many(self, spans: Sequence[Span]) -> list[bytes]: ...


class PhysicalMemory:
    """The RAM of a running QEMU. Every read raises the reason why QEMU stopped, if it has."""

    def __init__(self, qemu: Qemu, scratch: Path) -> None:
        self._qemu = qemu
        self._scratch = scratch
        self._file: FileIO | None = None
        self._pulse_due = 0.0

    @cached_property
    def size(self) -> int:
        return int(self._qemu.wait(self._qemu.execute("query-memory-size-summary"))["base-memory"])

    @property
    def is_direct(self) -> bool:
        """Whether reads come from QEMU's process, and so cost microseconds instead of milliseconds."""
        return self._start is not None

    @property
    def piece_size(self) -> int:
        return PAGE if self.is_direct else _MONITOR_PIECE

    def read(self, address: int, length: int) -> bytes:
        """Return bytes of RAM. Raises `Unreadable` past its end, where QEMU itself would give zeros."""
        return self.read_many([(address, length)])[0]

    def read_many(self, spans: Sequence[Span]) -> list[bytes]:
        """Read several parts of RAM. Through the monitor that is quicker than reading them one by one."""
        self._qemu.check()
        require_inside(spans, self.size)
        if (start := self._start) is not None and self._file:
            self._take_pulse()
            try:
                parts = [os.pread(self._file.fileno(), length, start + at) for at, length in spans]
                if all(len(part) == length for part, (_, length) in zip(parts, spans, strict=True)):
                    return parts
            except (OSError, ValueError):
                pass  # QEMU is ending, and the monitor will say why.
        return self._qemu.wait(self._save(spans))

    def read_device(self, address: int, length: int) -> bytes:
        """Read any physical address, such as a device's register. Where there is nothing, the result is zeros."""
        return self._qemu.wait(self._save([(address, length)]))[0]

    def close(self) -> None:
        if self._file:
            self._file.close()

    async def _save(self, spans: Sequence[Span]) -> list[bytes]:
        async def save(address: int, length: int) -> bytes:
            with tempfile.NamedTemporaryFile(dir=self._scratch, prefix="memory-") as file:
                await self._qemu.execute("pmemsave", {"val": address, "size": length, "filename": file.name})
                return file.read()

        return await asyncio.gather(*(save(*span) for span in spans))

    def _take_pulse(self) -> None:
        """A frozen QEMU's memory can still be read, so ask its monitor something now and then."""
        if time.monotonic() >= self._pulse_due:
            self._qemu.wait(self._qemu.execute("query-status"))
            self._pulse_due = time.monotonic() + _PULSE_SECONDS

    @cached_property
    def _start(self) -> int | None:
        """Where the RAM begins in QEMU's process, or None if that process cannot be read."""
        start, firmware = self._host_address(0), self._host_address(_FIRMWARE)
        if start is None or firmware is None:
            return None
        # The child may be a wrapper that started QEMU. The firmware never changes, so it shows whose memory this is.
        expected = self.read_device(_FIRMWARE, _COMPARED)
        try:
            self._file = open_process_memory(self._qemu.pid)
            if any(expected) and os.pread(self._file.fileno(), _COMPARED, firmware) == expected:
                return start
        except (OSError, OverflowError):
            pass
        self.close()
        return None

    def _host_address(self, address: int) -> int | None:
        found = re.search(r" is (0x[0-9a-f]+)", self._qemu.wait(self._qemu.human(f"gpa2hva {address:#x}")))
        return int(found[1], 16) if found else None


def open_process_memory(pid: int) -> FileIO:
    """Open a process's memory. macOS has no such file, and a ptrace policy may forbid it on Linux."""
    return FileIO(f"/proc/{pid}/mem")


def require_inside(spans: Iterable[Span], size: int) -> None:
    for address, length in spans:
        if address < 0 or length < 0 or address + length > size:
            raise Unreadable(f"the address {address:#x} is outside the machine's {size >> 20} MB of memory")


class Sample:
    """One look at RAM. Each piece is fetched once, when it is first wanted, or at the start if it is `expected`."""

    def __init__(self, ram: Ram, expected: Iterable[int] = ()) -> None:
        self._ram = ram
        self._piece_size = ram.piece_size
        self._pieces: dict[int, bytes] = {}
        self._used: set[int] = set()
        self._fetch(list(expected))

    @property
    def pieces_used(self) -> list[int]:
        """The pieces that were read, for the next sample to expect."""
        return sorted(self._used)

    def read(self, address: int, length: int) -> bytes:
        number, offset = divmod(address, self._piece_size)
        if number not in self._pieces:
            self._fetch([number])
        self._used.add(number)
        part = self._pieces[number][offset : offset + length]
        return part if len(part) == length else part + self.read(address + len(part), length - len(part))

    def _fetch(self, numbers: list[int]) -> None:
        if numbers:
            spans = [(number * self._piece_size, self._piece_size) for number in numbers]
            self._pieces.update(zip(numbers, self._ram.read_many(spans), strict=True))
