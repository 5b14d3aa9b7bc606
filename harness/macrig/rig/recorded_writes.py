"""`vm.disk.recording()`: the writes of a save, and the disks as a power cut after each of them would have been."""

import contextlib
import math
import sys
import tempfile
import traceback
from collections.abc import Callable, Iterator
from functools import cached_property
from pathlib import Path
from types import CodeType
from typing import TypeVar

from macrig.base.categories import Category
from macrig.base.errors import GuestError, InputError, MacrigError, RigError
from macrig.base.recording import Record
from macrig.base.steps import offscreen_step
from macrig.base.text import printable
from macrig.disk.chain import inspect_file
from macrig.disk.files import OpenVolume
from macrig.disk.image import Region
from macrig.disk.nbd import open_through_qemu
from macrig.disk.overlay import create_overlay
from macrig.machine.mishaps import staged
from macrig.machine.pausing import paused
from macrig.machine.write_log import WriteLog
from macrig.rig.disks.cut_disks import GONE, copy_overlays, open_copy, volume_after_cut
from macrig.rig.disks.disk_history import DiskHistory
from macrig.rig.disks.released import ReleasedDisks
from macrig.rig.mac import Mac
from macrig.rig.stages import own_work
from macrig.userfiles.classic_file import ClassicFile

T = TypeVar("T")

_CALL = "vm.disk.recording()"
_STILL_CACHED = (
    "The save may not have happened, or may still be in the guest's cache. In the block, wait until the program has "
    "saved, and then have the guest flush its disks, or call vm.shut_down()."
)


class RecordedWrites:
    """What `with vm.disk.recording() as writes:` gives. `len(writes)` is the number of writes that the guest made."""

    def __init__(self, scratch: Path, record: Record) -> None:
        self._record = record
        self._file = tempfile.TemporaryFile(dir=scratch)  # noqa: SIM115 (It lasts as long as the machine.)
        self._log = WriteLog(self._file)
        self._copies: list[Path] = []
        """The disks as they were before the first write."""
        self._open_disks: dict[int, Region] = {}
        self._readers = contextlib.ExitStack()
        self._is_recording = False
        self._awaits_loop = self._has_asked_for_loop = False
        self._loops: list[_Answers] = []
        self._in_use: RecordedCut | None = None
        """The cut that the test was last given, or last read."""
        self._loop_left_at: tuple[CodeType, int] | None = None
        """The function and line at which a loop was left early, by an error or a `break`."""

    def __len__(self) -> int:
        self._awaits_loop &= self._has_asked_for_loop  # A test may record only to count the writes.
        return len(self._log.writes)

    def __repr__(self) -> str:
        return f"<{len(self._log.writes)} recorded writes>"

    @offscreen_step
    def power_cuts(self) -> Iterator[ReleasedDisks]:
        """Return the disks as a power cut would have left them, before the first write and after each one.

            for disks in writes.power_cuts():
                assert disks.read("Macintosh HD:Note").data in (old, new)

        A failure in the loop names the write, as `str(disks)` does. Raises GuestError if there were no writes, and
        at the end of the loop if they changed nothing that it read, since it has then not seen the save.
        """
        if self._is_recording:
            raise InputError("the writes are still being recorded. Call power_cuts() after the `with` block.")
        if not self._log.writes:
            self._awaits_loop = False
            message = f"the guest wrote nothing to its disks during the recording. {_STILL_CACHED}"
            raise GuestError(message, category=Category.NO_WRITES)
        self._awaits_loop = self._has_asked_for_loop = True
        return self._loop()

    def _loop(self) -> Iterator[ReleasedDisks]:
        total, count = len(self._log.writes), 0
        self._loops.append(answers := _Answers(self))
        self._awaits_loop = False
        try:
            for count in range(total + 1):
                yield self._use(RecordedCut(self, count, answers))
            self._in_use = None
            if problem := answers.missed_save():
                raise GuestError(problem, category=Category.NO_WRITES)
        except GeneratorExit:
            # Python does not tell a loop's iterator why it is dropped, but the caller is still on that line.
            if caller := sys._getframe().f_back:
                self._loop_left_at = caller.f_code, caller.f_lineno or 0
            raise
        finally:
            self._record("power-cuts", writes=total, tried=count + 1)
            self._close_readers()

    def _use(self, cut: "RecordedCut") -> "RecordedCut":
        if self._file.closed:
            raise InputError(GONE)
        self._in_use, self._loop_left_at = cut, None
        return cut

    @cached_property
    def _history(self) -> DiskHistory:
        return DiskHistory(self._log, self._disk_before)

    def _disk_before(self, number: int) -> Region:
        if number not in self._open_disks:
            self._open_disks[number] = self._readers.enter_context(open_copy(self._copies[number]))
        return self._open_disks[number]

    def _close_readers(self) -> None:
        self._open_disks.clear()
        self._readers.close()

    def _close(self) -> None:
        self._close_readers()
        with contextlib.suppress(OSError):  # A full disk has been reported already.
            self._file.close()


class RecordedCut(ReleasedDisks):
    """The disks after some of the recorded writes. Reading them is no step, since a loop reads thousands of times."""

    def __init__(self, writes: RecordedWrites, count: int, answers: "_Answers") -> None:
        self._writes, self._count, self._answers = writes, count, answers

    def read(self, path: str) -> ClassicFile:
        return self._noted(super().read, path)

    def names(self, folder: str) -> list[str]:
        return self._noted(super().names, folder)

    def exists(self, path: str) -> bool:
        return self._noted(super().exists, path)

    def _noted(self, ask: Callable[[str], T], path: str) -> T:
        self._writes._use(self)
        try:
            answer = ask(path)
        except MacrigError as error:
            self._answers.note(ask.__name__, str(path), error.category)
            raise
        self._answers.note(ask.__name__, path, answer.fields() if isinstance(answer, ClassicFile) else answer)
        return answer

    def _volume(self, path: str) -> contextlib.AbstractContextManager[tuple[OpenVolume, str]]:  # type: ignore[override]
        numbers = range(len(self._writes._copies))
        return volume_after_cut((self._writes._history.volumes(n, self._count) for n in numbers), path)

    @cached_property
    def images(self) -> list[Path]:  # type: ignore[override]
        """A qcow2 file of each disk, for other tools to read. They are made only when asked for."""
        log, made = self._writes._log, []
        with own_work():
            for number, before in enumerate(self._writes._copies):
                create_overlay(image := before.with_name(f"after-{self._count}-{before.name}"), before)
                with open_through_qemu(inspect_file(image), writable=True) as disk:
                    for write in (each for each in log.writes[: self._count] if each.disk == number):
                        disk.write(write.offset, log.data(write, 0, write.length))
                    disk.flush()
                made.append(image)
        return made

    def __str__(self) -> str:
        total = len(self._writes._log.writes)
        if not self._count:
            return f"a power cut before the first of {total} writes"
        touched = self._writes._history.describe(self._count)
        return printable(f"a power cut after write {self._count} of {total}, to {touched}")

    def __repr__(self) -> str:
        return f"<the disks after {self._count} of {len(self._writes._log.writes)} writes>"


class _Answers:
    """What one loop has read, to tell whether it saw the save at all."""

    def __init__(self, writes: RecordedWrites) -> None:
        self._writes = writes
        self._first: dict[tuple[str, str], object] = {}
        self._has_changed = False

    def note(self, question: str, path: str, answer: object) -> None:
        self._has_changed = self._has_changed or self._first.setdefault((question, path), answer) != answer

    def missed_save(self) -> str | None:
        """Return an error's message if the writes changed nothing that was read since the last call, or else None.

        An answer, such as that a file exists, may rightly stay the same, so long as the file itself has changed.
        """
        paths, self._first = sorted({path for _, path in self._first}), {}
        first, last = (RecordedCut(self._writes, count, self) for count in (0, len(self._writes._log.writes)))
        self._has_changed = self._has_changed or any(_state_of(p, first) != _state_of(p, last) for p in paths)
        if self._has_changed or not paths:
            return None
        read = ", ".join(map(repr, paths[:5]))
        return (
            f"none of the {last._count} recorded writes changed what the loop read ({read}), "
            f"so it has not seen the save. {_STILL_CACHED} The loop must read the file that is saved."
        )


def _state_of(path: str, cut: RecordedCut) -> object:
    """Return a file's contents, or the sizes and places of all that a folder holds."""
    try:
        with cut._volume(path) as (volume, inside):
            if (item := volume.item(inside)).is_folder:
                return [(each, each._file) for each in volume.walk(inside)]
            return volume.read(item)
    except (GuestError, InputError) as error:
        return error.category


class Recordings:
    """The recordings of one machine's test."""

    def __init__(self, mac: Mac, record: Record, holds: contextlib.ExitStack) -> None:
        self._mac, self._record, self._holds = mac, record, holds
        self._all: list[RecordedWrites] = []

    def recording(self, quiet_seconds: float) -> contextlib.AbstractContextManager[RecordedWrites]:
        if type(quiet_seconds) not in (int, float) or not 0 <= quiet_seconds < math.inf:
            raise InputError(f"quiet_seconds must be a number of seconds, 0 or more, not {quiet_seconds!r}")
        self._mac.machine.unused_mishaps[key := object()] = _CALL
        return self._block(quiet_seconds, key)

    @contextlib.contextmanager
    def _block(self, quiet_seconds: float, key: object) -> Iterator[RecordedWrites]:
        machine, overlays = self._mac.machine, self._mac.disks.overlays
        del machine.unused_mishaps[key]
        machine.qemu.check()
        if any(each._is_recording for each in self._all):
            raise InputError("the writes are being recorded already. End that block first.")
        with contextlib.ExitStack() as undo:
            undo.enter_context(staged(machine, _CALL))
            with own_work(), paused(machine):  # QEMU writes out an overlay's tables whenever it pauses.
                self._all.append(writes := RecordedWrites(self._mac.scratch, self._record))
                self._holds.callback(writes._close)
                writes._copies = copy_overlays(overlays.values(), self._mac.scratch, owner=writes)
                undo.enter_context(writes._log.attached(machine))
            writes._is_recording = True
            undo.callback(setattr, writes, "_is_recording", False)
            yield writes
            writes._log.wait_until_quiet(machine, quiet_seconds)
            if not (machine.qemu.powered_off or machine.qemu.was_cut):
                machine.qemu.check()
        if error := writes._log.error:
            writes._log.writes.clear()
            raise RigError(f"this computer could not keep the writes: {error}", category=Category.HOST_FAULT)
        self._record("writes-recorded", writes=len(writes._log.writes))
        writes._awaits_loop = True

    def cut_behind(self, error: BaseException) -> str | None:
        """Return a sentence on the cut that the test was looking at when it raised `error`, or None."""
        lines = [(frame.f_code, line) for frame, line in traceback.walk_tb(error.__traceback__)]
        for writes in reversed(self._all):
            left = writes._loop_left_at
            is_in_loop = not left or any(code is left[0] and line <= left[1] for code, line in lines)
            if (cut := writes._in_use) and is_in_loop:
                with contextlib.suppress(MacrigError):
                    hint = (
                        "" if cut._count else ", when earlier writes may still have been in the guest's cache"
                    )
                    return f"The test was looking at {cut}{hint}."
        return None

    def require_loops(self) -> None:
        """Raise InputError if the test made a recording and never looked at it, or saw nothing of the save in it."""
        for writes in self._all:
            writes._in_use = None
            # The test may have left a loop early, or read its disks afterwards.
            for answers in writes._loops:
                if problem := answers.missed_save():
                    raise InputError(problem, category=Category.NO_WRITES)
        if any(writes._awaits_loop for writes in self._all):
            raise InputError(
                "the test recorded the guest's writes, but never went through them, so no power cut was tried. "
                "After the `with` block, add `for disks in writes.power_cuts():`."
            )
