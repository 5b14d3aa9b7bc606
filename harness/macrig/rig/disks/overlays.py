"""One machine's disks: its base images, and the private overlays that last through its restarts."""

import shutil
from functools import partial
from pathlib import Path

from macrig.base.categories import Category
from macrig.base.errors import GateError, RigError
from macrig.cache.digests import is_unchanged, signature
from macrig.cache.store import Cache
from macrig.disk.chain import inspect_file
from macrig.disk.check import check_image
from macrig.disk.overlay import create_overlay, rebase_overlay
from macrig.evidence.events import EventLog
from macrig.machine.command import Drive
from macrig.machine.states import MEMORY
from macrig.rig.disks.bases import Base, require_clean
from macrig.rig.disks.disc import Disc
from macrig.rig.disks.disk_check import check_unchanged, judge, judge_cut, read_disk
from macrig.rig.disks.failed_disks import keep_disks
from macrig.rig.disks.saved_state import blank_overlay, saved_overlay


class Disks:
    def __init__(
        self, bases: list[Base], scratch: Path, other_files: dict[Path, tuple[int, ...]], *, deep: bool
    ) -> None:
        """`other_files` maps the other files that QEMU reads to their signatures."""
        self._other_files = other_files
        self.bases = bases
        self.installed: list[dict[str, str]] = []
        """What the top layer of the bases holds."""
        self.assumed_share: str | None = None
        """The full path of the folder that was taken for NOW's share, if files were installed relative to it."""
        self.overlays: dict[int, Path] = {}
        """Each overlay, by the index of its base."""
        self.has_spare_drive = False
        """Whether a CD-ROM drive for `vm.cdrom` follows the drives of the bases."""
        self.disc: Disc | None = None
        """What is in that drive."""
        self._scratch = scratch
        self._deep = deep
        self._saved_layers: dict[Path, tuple[int, ...]] = {}
        self._gated: dict[Path, tuple[int, ...]] = {}
        self._follows_cut = False

    @property
    def drives(self) -> list[Drive]:
        drives = [
            Drive(base.path, base.chain[0].format, cdrom=True)
            if base.cdrom
            else Drive(self.overlays[number], "qcow2")
            for number, base in enumerate(self.bases)
        ]
        if self.disc:
            self.disc.require_unchanged()
            return [*drives, Drive(Path(self.disc.path), self.disc.format, cdrom=True)]
        return [*drives, Drive(None, "raw", cdrom=True)] if self.has_spare_drive else drives

    def lay_over_bases(self) -> None:
        """Make the overlays for a boot, once the bases are proved clean."""
        require_clean(self.bases, deep=self._deep)
        for number in self._new_overlays():
            create_overlay(self.overlays[number], self.bases[number].path)

    def lay_over_state(self, folder: Path) -> None:
        """Make the overlays for a restore."""
        for number in self._new_overlays():
            shutil.copyfile(blank_overlay(folder, number), self.overlays[number])
        self._follows_cut = False
        under = [folder / MEMORY, *(saved_overlay(folder, number) for number in self.overlays)]
        self._saved_layers, self._gated = {path: signature(path) for path in under}, {}

    def save_into(self, folder: Path) -> None:
        """Move the overlays into `folder`. Each absorbs the saved layer under it, so no state depends on another."""
        for unsound in check_unchanged(self._saved_layers):
            raise RigError(unsound.reasons[0], category=Category.STATE)
        for number, overlay in self.overlays.items():
            if self._saved_layers:
                rebase_overlay(overlay, self.bases[number].path)
            shutil.move(overlay, saved_overlay(folder, number))
            create_overlay(blank_overlay(folder, number), saved_overlay(folder, number))

    def _new_overlays(self) -> dict[int, Path]:
        numbers = (number for number, base in enumerate(self.bases) if not base.cdrom)
        self.overlays = {number: self._scratch / f"disk-{number}.qcow2" for number in numbers}
        return self.overlays

    def discard(self) -> None:
        for overlay in self.overlays.values():
            overlay.unlink(missing_ok=True)
        self.overlays, self._saved_layers = {}, {}

    def gate(self, events: EventLog, cache: Cache, *, powered_off: bool, was_cut: bool = False) -> None:
        """Run the disk check: raise GateError unless the guest left every volume clean. QEMU must have exited."""
        disks = [
            read_disk(
                overlay,
                self.bases[number],
                is_unwritten=(lambda: False) if was_cut else partial(self._is_unwritten, number),
                deep=self._deep or self._needs_repair(number),
            )
            for number, overlay in self.overlays.items()
        ]
        checks = [*(disk.check for disk in disks), *check_unchanged(self._saved_layers | self._other_files)]
        result = judge_cut(checks) if was_cut else judge(checks, powered_off)
        kept = keep_disks(disks, events.folder.name, cache) if result.category else []
        for disk in disks:
            for unchecked in disk.to_json().get("unchecked", ()):
                events.record("warning", message=f"on {disk.base.name}, {unchecked}")
        events.record(
            "gate",
            cleanup=result.cleanup,
            passed=result.category is None,
            disks=[disk.to_json() for disk in disks],
            kept=kept,
        )
        if result.category:
            where = f"The disk is kept at {', '.join(map(str, kept))}"
            message = f"the released disk is {result.cleanup}: {'; '.join(result.reasons)}. {where}"
            if self._follows_cut:
                message += (
                    "\nThis boot followed a power cut, and the guest may not have repaired what that left."
                )
            raise GateError(message, category=result.category)
        self._follows_cut = was_cut
        self._gated = {overlay: signature(overlay) for overlay in self.overlays.values()}

    def _needs_repair(self, number: int) -> bool:
        """After a power cut, being marked clean does not show that a disk was repaired. So its structures are checked
        too, unless its base would fail that check as well."""
        return self._follows_cut and check_image(self.bases[number].path, deep=True).verdict == "clean"

    def _is_unwritten(self, number: int) -> bool:
        """Return whether this is the boot disk, and the guest has written nothing to it since the last boot."""
        if number != 0:
            return False
        overlay = self.overlays[number]
        if overlay in self._gated:
            return is_unchanged(overlay, self._gated[overlay])
        return not inspect_file(overlay).holds_data
