"""`vm`'s desktop: its programs, seen and driven from outside the guest."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

from macrig.base.categories import Category
from macrig.base.errors import GuestError, InputError
from macrig.rig.boot_catalog import BootCatalog
from macrig.rig.mac import Mac
from macrig.rig.machine_files import MachineFiles
from macrig.rig.program_runs import ProgramRun
from macrig.rig.watching import Watching
from macrig.toolbox.finder import shows_document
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
        self.desktop = replace(watching.desktop(), locate=self._locate, confirm_open=self._confirm_open)
        self._was_read = False

    def launch(self, program: GuestPath) -> Application:
        self._require_readable()
        return launching.launch(self.desktop, program)

    def application(self, name: str, timeout: float | None) -> Application:
        self._require_readable()
        return launching.running(self.desktop, name, timeout)

    def run(self, file: GuestPath | ClassicFile, timeout: float | None) -> str:
        self._require_readable()
        return ProgramRun(self._mac, self.desktop, self._catalog, self._files(), file).output(timeout)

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
        return BootCatalog(self._mac, self._files(), lambda: self.backend.reader.volumes())

    def _locate(self, path: GuestPath, *, must_exist: bool) -> tuple[str, Entry]:
        return self._catalog.locate(path, must_exist=must_exist)

    def _confirm_open(self, path: str) -> None:
        """The Finder does not show which file it opened. Unless a window does, ask the disk if it was another."""
        if not shows_document(self._mac.machine, path.rpartition(":")[2]):
            self._catalog.require_still_there(path)

    def _require_readable(self) -> None:
        if not self._was_read and (
            why := self.backend.read(None, _FIRST_READING_SECONDS, programs_only=True).unread
        ):
            raise self.desktop.failure(
                GuestError,
                f"the guest's desktop cannot be read from its memory: {why}. If it is Mac OS 9, run "
                "`macrig image qualify` on it. vm.screen, vm.mouse and vm.menu drive any disk by its pixels.",
                Category.CANNOT_TELL,
            )
        self._was_read = True
