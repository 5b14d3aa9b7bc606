"""`vm.cdrom`: putting CDs in and taking them out while the machine runs."""

import os
from collections import Counter
from dataclasses import replace
from functools import partial
from pathlib import Path

from macrig.base.categories import Category
from macrig.base.errors import GuestError, GuestTimeout, InputError
from macrig.base.opened_files import unwatched
from macrig.base.steps import step
from macrig.base.waiting import Deadline
from macrig.cache.digests import file_digest
from macrig.machine.cd_drive import CdDrive
from macrig.rig.disks.bases import find_bases
from macrig.rig.disks.disc import Disc
from macrig.rig.mac import Mac
from macrig.rig.stages import own_work
from macrig.toolbox import finder
from macrig.toolbox.hands import Hands
from macrig.toolbox.reader import reader_of
from macrig.ui.backend import TryAgain
from macrig.userfiles.origins import origins_of
from macrig.userfiles.paths import as_path, on_this_computer

_FIRST_PAUSE = 0.01
_ATTACH = 'Have it in the drive from the start instead: @pytest.mark.macrig(attach="{}")'


class Cdrom:
    """`vm.cdrom`: the machine's spare CD-ROM drive. A disc stays in through restarts, and a checkpoint keeps it."""

    def __init__(self, mac: Mac) -> None:
        self._mac = mac
        self._setup = mac.setup

    @step
    def insert(self, path: str | os.PathLike[str], *, timeout: float | None = None) -> None:
        """Put in a CD that is made from a folder, a file or a disk image: `vm.cdrom.insert("Install CD")`.

        A disc that is in the drive is ejected first. On Mac OS this returns once the new one is mounted, and
        otherwise takes it out again and raises GuestTimeout. On another system it returns once the disc is in.
        """
        drive, machine = self._drive(), self._mac.machine
        _check_timeout(timeout)
        if not isinstance(path, str | os.PathLike) or not os.fspath(path):
            raise InputError(f"vm.cdrom.insert takes the path of a folder or a disk image, not {path!r}")
        disc = self._make_disc(as_path(path))
        if self._mac.disks.disc:
            self.eject(timeout=timeout)
        before = self._volumes(disc, instead := _ATTACH.format(os.fspath(path)))
        drive.insert(Path(disc.path), disc.format)
        self._mac.disks.disc = disc
        self._record(f"The CD {disc.name}", "inserted")
        if before is not None:
            mounted = self._wait_for_mount(disc, before, machine.deadline(timeout), instead)
            self._mac.disks.disc = replace(disc, volumes=mounted)

    @step
    def eject(self, *, timeout: float | None = None) -> None:
        """Take out the CD that `insert` put in. On Mac OS, the Finder is first told to eject it.

        Raises InputError if there is none, and GuestError if the guest keeps the tray locked.
        """
        _check_timeout(timeout)
        drive, deadline = self._drive(), self._mac.machine.deadline(timeout)
        if (disc := self._mac.disks.disc) is None:
            raise InputError(
                "there is no CD to eject. vm.cdrom.eject takes out only what vm.cdrom.insert put in."
            )
        disc.require_unchanged()
        if disc.volumes and not drive.is_open:
            self._put_away(disc, drive, deadline)
        if drive.is_locked:
            raise GuestError(
                f"the guest has locked the tray of the CD {disc.name}. Unmount it in the guest first.",
                category=Category.REFUSED,
            )
        drive.eject()
        self._mac.disks.disc = None
        self._record(f"The CD {disc.name}", "ejected")

    def _drive(self) -> CdDrive:
        if not self._mac.disks.has_spare_drive:
            raise InputError(
                "this machine has no drive to spare for vm.cdrom. mac99 has room for 4, and [[disks]], attach or a "
                "drive in machine.arguments has taken its place. Leave one of them out."
            )
        self._mac.machine.qemu.check()
        return CdDrive(self._mac.machine, len(self._mac.disks.bases))

    def _make_disc(self, source: Path) -> Disc:
        """Make or find the image. Its files are recorded before and after, so that one rebuilt meanwhile shows."""
        setup, cache = self._setup, self._setup.launch.cache
        if not on_this_computer(source):
            raise InputError(f"there is no {source} to insert", category=Category.BASE_MISSING)
        bare = replace(setup.profile.settings, disks=(), attach_as="cdrom", free_space=None)
        with own_work(), unwatched():
            files = origins_of(source, partial(file_digest, cache=cache))
            [base] = find_bases(replace(setup.profile, settings=bare).attaching([source]), cache, setup.holds)
            files += [
                each for each in origins_of(source, partial(file_digest, cache=cache)) if each not in files
            ]
        setup.events.record("given", files=files)
        signatures = {
            str(file.path): list(each) for file, each in zip(base.chain, base.signatures, strict=True)
        }
        return Disc(source.name, str(base.path), base.chain[0].format, signatures, [])

    def _volumes(self, disc: Disc, instead: str) -> list[str] | None:
        """Return the volumes that Mac OS has mounted, or None if the guest is another system."""
        reader = reader_of(self._mac.machine)
        if reader.low_memory():
            return reader.volumes()
        if self._setup.profile.settings.is_mac_os:
            raise GuestError(
                f"Mac OS's memory cannot be read on this image, so nothing would show that it had mounted "
                f"{disc.name}. {instead}",
                category=Category.CANNOT_TELL,
            )
        return None

    def _wait_for_mount(self, disc: Disc, before: list[str], deadline: Deadline, instead: str) -> list[str]:
        machine = self._mac.machine
        reader = reader_of(machine)
        for _ in deadline.tries(machine.qemu.pause, _FIRST_PAUSE):
            if mounted := Counter(reader.volumes()) - Counter(before):
                return list(mounted.elements())
        machine.screenshot("not-mounted")
        if not self._drive().is_locked:
            self.eject()
        raise GuestTimeout(
            f"Mac OS had not mounted the CD {disc.name} after {deadline}. Either it cannot read this disc, or it "
            f"does not notice a new one under QEMU. {instead}",
            category=Category.NOT_MOUNTED,
        )

    def _put_away(self, disc: Disc, drive: CdDrive, deadline: Deadline) -> None:
        machine = self._mac.machine
        hands = Hands(machine, f"the ejection of the CD {disc.name}", deadline)
        for _ in deadline.tries(machine.qemu.pause, _FIRST_PAUSE):
            try:
                for volume in disc.volumes:
                    if volume in hands.reader.volumes():
                        finder.eject(hands, volume)
                break
            except TryAgain:
                if deadline.expired:
                    raise
        hands.until(lambda: not drive.is_locked)  # Mac OS unlocks the tray after it has unmounted the volume.

    def _record(self, what: str, state: str) -> None:
        self._setup.events.record("mishap", what=what, state=state)

    def __repr__(self) -> str:
        return "vm.cdrom"


def _check_timeout(timeout: object) -> None:
    if timeout is not None and not (isinstance(timeout, int | float) and timeout >= 0):
        raise InputError(f"timeout must be a number of seconds, not {timeout!r}")
