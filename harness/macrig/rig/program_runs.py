"""`vm.run`: running an installed program to its end from outside, and reading the file `out` beside it."""

import contextlib
import shutil
import tempfile
from pathlib import Path

from macrig.base.categories import Category
from macrig.base.errors import GuestError, GuestTimeout, InputError
from macrig.base.generated_files import project_folder
from macrig.base.request_errors import Refused
from macrig.base.waiting import Deadline
from macrig.classic.files import product_digest
from macrig.disk.files import open_volumes
from macrig.machine.pausing import paused
from macrig.rig.boot_catalog import BootCatalog
from macrig.rig.mac import Mac
from macrig.rig.machine_files import MachineFiles
from macrig.toolbox.finder import Start
from macrig.toolbox.hands import Hands
from macrig.ui import launching
from macrig.ui.backend import Action
from macrig.ui.desktop import Desktop
from macrig.ui.files import GuestPath
from macrig.ui.identity import Identity
from macrig.ui.intent import Intent
from macrig.ui.model import AppView
from macrig.ui.watch import Watch
from macrig.userfiles.classic_file import ClassicFile
from macrig.userfiles.paths import as_path, on_this_computer

# A program that has not been seen by then may have come and gone between two looks.
_USUAL_START_SECONDS = 2.0


class ProgramRun:
    """One run. Making it finds the program, and checks that its output could be told from any other."""

    def __init__(
        self,
        mac: Mac,
        desktop: Desktop,
        catalog: BootCatalog,
        files: MachineFiles,
        program: GuestPath | ClassicFile,
    ) -> None:
        self._mac, self._desktop, self._catalog, self._files = mac, desktop, catalog, files
        if isinstance(program, str) and not on_this_computer(as_path(program)):
            self._source, path = "", program
        else:
            self._source, path = self._installed(program)
        self._path, entry = launching.find_application(desktop, path)
        self._identity = Identity(entry["name"], entry["creator"], self._path)
        self._out = _beside(self._path)
        self._whole_output: bytes | None = None
        self._can_shut_down = True
        """Whether a copy of the machine may be expected to shut down, which `vm.files` needs."""
        self._require_no_other_output()

    def output(self, timeout: float | None) -> str:
        return launching.output_after(self._identity.name, lambda: self._run(timeout), self._read)

    def _installed(self, program: GuestPath | ClassicFile) -> tuple[str, str]:
        """Return the program's path on this computer, if it has one, and the path of its installed copy."""
        catalog = self._catalog
        name, file = launching.load_program(program)
        local = _loaded_from(program) if isinstance(program, ClassicFile) else Path(program)
        source = catalog.from_the_test(local) if local else ""
        if copies := catalog.installed_paths(name, file):
            return source, max(copies, key=lambda path: bool(catalog.item(_beside(path))))
        how = "" if source else 'First save it beside the test, with .save("Program.bin"). '
        raise InputError(
            f"{source or 'the program'} is not installed, and vm cannot copy a file to a Mac that is running. "
            f"{how}{_line_to_add(source or 'Program.bin')}"
        )

    def _require_no_other_output(self) -> None:
        desktop, name = self._desktop, self._identity.name
        if any(app.name == name for app in desktop.programs().apps):
            raise InputError(f"{name} is running already, so its end could not be told. Quit it first.")
        if desktop.account.identities or desktop.account.launched:
            size = (self._files.stat(self._out) or {}).get("dataBytes")
        else:  # Until a program has run, the disk is as it was at boot.
            size = (item := self._catalog.item(self._out)) and item.data_size
        if size:
            raise InputError(
                f"{self._out!r} is not empty, so the program's output could not be told from what is there. "
                "Give each program a folder of its own, as the mark's run= does. To run one again, rewind first."
            )

    def _run(self, timeout: float | None) -> None:
        desktop, name, purpose = self._desktop, self._identity.name, f"running {self._path!r}"
        Intent(desktop).before_action(Action("launch", AppView(name), text=self._path))
        try:
            start = Start(Hands(self._mac.machine, purpose, desktop.deadline(None)), self._path)
            has_started = any(
                start.is_seen(seconds) or self._has_written()
                for seconds in (min(_USUAL_START_SECONDS, desktop.timeout), desktop.timeout)
            )
        except Refused:
            Watch(desktop).look(closely=True)  # It may have crashed before it was seen to run.
            raise
        if not has_started:
            message = f"{name} was not seen to start in {Deadline(desktop.timeout)}, and it wrote nothing"
            raise desktop.failure(GuestError, message, Category.NOT_RUNNING)
        desktop.keep_receipt("launch", {"application": name, "path": self._path})
        application = launching.adopt(desktop, self._identity)
        if not start.has_ended(deadline := desktop.deadline(timeout)):
            self._can_shut_down = False
            message = f"{name} is still running after {deadline}: {start.state()}"
            raise desktop.failure(GuestTimeout, message, Category.NO_EXIT)
        application.wait_for_exit()
        self._whole_output = self._read_file()

    def _has_written(self) -> bool:
        try:
            return bool((self._files.stat(self._out) or {}).get("dataBytes"))
        except GuestError as error:
            # A program that has only just started can be at work in the copy that is read.
            if error.category not in (Category.CANNOT_TELL, Category.COPY_FAILED):
                raise
        return False

    def _read(self) -> bytes:
        if self._whole_output is not None:
            return self._whole_output
        return self._read_file() if self._can_shut_down else self._written_so_far()

    def _read_file(self) -> bytes:
        try:
            return self._files.get(self._out).data
        except GuestError as error:
            self._can_shut_down = False  # A second copy would fare no better.
            if error.category != Category.NOT_FOUND:
                raise
        raise GuestError(
            f"{self._identity.name} has ended, and there is no file {self._out!r}. Retro68's test programs write "
            f"only to one that exists. {_line_to_add(self._source or self._path)}",
            category=Category.NOT_FOUND,
        )

    def _written_so_far(self) -> bytes:
        """Return as much of the output as has reached the disk. `vm.files` would wait for the program to quit."""
        name, _, inside = self._out.partition(":")
        with tempfile.TemporaryDirectory(dir=self._mac.scratch) as scratch:
            with paused(self._mac.machine):  # QEMU writes out an overlay's tables whenever it pauses.
                copies = [Path(shutil.copy(disk, scratch)) for disk in self._mac.disks.overlays.values()]
            for copy in copies:
                with open_volumes(copy, blank=[]) as volumes:
                    for volume in (volume for volume in volumes if volume.is_called(name)):
                        return volume.read(inside).data
        return b""


def _loaded_from(file: ClassicFile) -> Path | None:
    """Return the path that a file was loaded from, if that still gives the same file."""
    for origin in file._origins:
        path: Path = project_folder() / origin["path"]
        with contextlib.suppress(InputError):
            if product_digest(ClassicFile.load(path)) == product_digest(file):
                return path
    return None


def _beside(program: str) -> str:
    return f"{program.rpartition(':')[0]}:{launching.OUTPUT}"


def _line_to_add(program: str) -> str:
    return f"Add this line above the test:\n@pytest.mark.macrig(run={program!r})"
