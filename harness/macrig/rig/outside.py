"""`vm`'s desktop: its programs, seen and driven from outside the guest."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from macrig.base.categories import Category
from macrig.base.errors import GuestError, InputError
from macrig.base.generated_files import project_path
from macrig.rig.boot_catalog import BootCatalog
from macrig.rig.mac import Mac
from macrig.rig.machine_files import MachineFiles
from macrig.rig.watching import Watching
from macrig.ui import launching
from macrig.ui.applications import Application
from macrig.ui.files import Entry, GuestPath
from macrig.ui.inspection import locator_lines
from macrig.ui.model import FINDER
from macrig.userfiles.classic_file import ClassicFile

# A busy program can keep the desktop from being read for a moment. A guest that is not Mac OS always does.
_FIRST_READING_SECONDS = 4.0


class Outside:
    def __init__(self, mac: Mac, watching: Watching, files: Callable[[], MachineFiles]) -> None:
        if watching.signs is None:
            _ = mac.machine  # A real Mac says that this needs QEMU.
            raise InputError("this machine has no desktop. Set screen = true under [machine] in its profile.")
        self._mac = mac
        self._files = files
        self.backend = watching.signs.backend
        self.desktop = replace(watching.desktop(), locate=self._locate)
        self._was_read = False

    def launch(self, program: GuestPath) -> Application:
        self._require_readable()
        return launching.launch(self.desktop, program)

    def application(self, name: str, timeout: float | None) -> Application:
        self._require_readable()
        return launching.running(self.desktop, name, timeout)

    def run(self, file: GuestPath | ClassicFile, timeout: float | None) -> str:
        if isinstance(file, str) and not Path(file).exists():
            path, _ = self._locate(file, must_exist=False)
        else:
            source = "MyProgram.bin" if isinstance(file, ClassicFile) else project_path(Path(file))
            path = self._catalog.full_path(
                self._catalog.installed_path(*launching.load_program(file), source)
            )
        out = f"{path.rpartition(':')[0]}:{launching.OUTPUT}"
        self._require_empty(out)
        self._require_readable()
        return launching.run_for_output(self.desktop, path, lambda: self._output(out), timeout)

    def _require_empty(self, out: str) -> None:
        """An earlier program's output would pass for this one's. Until a program has run, the disk is as at boot."""
        if self.desktop.account.identities or self.desktop.account.launched:
            size = (self._files().stat(out) or {}).get("dataBytes")
        else:
            size = (item := self._catalog.item(out)) and item.data_size
        if size:
            raise InputError(
                f"{out!r} is not empty, so the program's output could not be told from what is there. "
                "Install the program in a folder of its own, and rewind before you run it again."
            )

    def _output(self, out: str) -> bytes:
        try:
            return self._files().get(out).data
        except GuestError as error:
            if error.category != Category.NOT_FOUND:
                raise
        raise GuestError(
            f"the program has ended, and there is no file {out!r}. If it does not make that file itself, as with "
            "Retro68's test programs, install an empty one beside it.",
            category=Category.NOT_FOUND,
        )

    def clipboard_text(self) -> str:
        """A program may hand its clipboard to Mac OS only as it goes to the back, so it is sent there for a moment."""
        self._require_readable()
        front = next((app for app in self.desktop.programs().apps if app.front), None)
        if front and front.name != FINDER and not self.desktop.bring_forward(self.desktop.programs().finder):
            self.desktop.bring_forward(front)
        return self.backend.reader.clipboard_text()

    def locators(self) -> list[str]:
        return locator_lines(self.backend.reader.snapshot(1), "vm")

    @cached_property
    def _catalog(self) -> BootCatalog:
        return BootCatalog(self._mac.disks, self._files(), self.backend.reader.volumes)

    def _locate(self, path: GuestPath, *, must_exist: bool) -> tuple[str, Entry]:
        return self._catalog.locate(path, must_exist=must_exist)

    def _require_readable(self) -> None:
        if not self._was_read and (
            why := self.backend.read(None, _FIRST_READING_SECONDS, programs_only=True).unread
        ):
            raise self.desktop.failure(
                GuestError,
                f"the guest's desktop cannot be read from its memory: {why}. If it is Mac OS 9, run "
                "`macrig image qualify` on it. vm.screen, vm.mouse and vm.menu work on any disk.",
                Category.CANNOT_TELL,
            )
        self._was_read = True
