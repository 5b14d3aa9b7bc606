"""Installing a system from a CD onto a blank disk, which becomes an image only once it has booted and shut down."""

import tempfile
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from macrig.base.categories import Category
from macrig.base.errors import GateError, GuestError, InputError
from macrig.disk.chain import inspect_file, refuse_if_held
from macrig.disk.check import check_image
from macrig.disk.identify import describe_image
from macrig.disk.qemu_tools import qemu_img
from macrig.images.add import Progress, add_image, flatten, profile_path
from macrig.images.bake import HandsOnMac, hand_to_person, hand_to_script
from macrig.images.survey import System, find_system, machine_type
from macrig.machine.command import Viewer
from macrig.profiles.profile import Profile, load_profile
from macrig.profiles.settings import Disk, Expect
from macrig.rig.emulated_mac import EmulatedMac
from macrig.rig.mac import Identity, Setup
from macrig.rig.vm import VM

_MIB = 1024**2
_USUAL_SIZE = 2048 * _MIB
_SIZES = range(64 * _MIB, 128 * 1024 * _MIB + 1)  # Mac OS 9 can address 128 GB of an IDE disk.


class _InstallingMac(EmulatedMac):
    """A Mac that writes straight to the new disk, and has the CD in its drive again at every start."""

    def __init__(self, installation: "Installation", setup: Setup) -> None:
        super().__init__(setup)
        self._installation = installation

    def boot(self) -> Identity:
        self.disks.overlays[0] = self._installation.disk
        return self._boot_overlays()

    def _boot_overlays(self) -> Identity:
        self._profile = self._installation.next_boot()
        return super()._boot_overlays()

    def _check_disks(self) -> None:
        """Do nothing, since the disk may be blank at a restart. It is checked when the installation ends."""


class _HandsOnInstallingMac(_InstallingMac, HandsOnMac):
    pass


class Installation:
    """The disk NAME-unfinished.qcow2. It lasts from one command to the next, and no profile names it."""

    def __init__(self, name: str, root: Path, cd: Path, like: str | None, *, from_cd: bool) -> None:
        """With `from_cd`, the first start is from the CD even if the disk has a system."""
        if (path := profile_path(name, root)).exists():
            raise InputError(
                f"{path} exists. Choose another name, or change it with: macrig image bake {name}"
            )
        self._name, self._root, self._like = name, root, like
        self.disk = path.with_name(f"{name}-unfinished.qcow2")
        self._must_start_from_cd = from_cd
        self.is_on_cd = True
        """Whether the latest start was from the CD."""
        profile = load_profile(like or "os9", root)
        self.profile = replace(profile, name=name).changed(
            machine=replace(profile.settings.machine, type=machine_type(_system_on_cd(cd), profile)),
            disks=(Disk(file=str(self.disk)), Disk(file=str(cd.absolute()), cdrom=True)),
            install=(),
            expect=Expect(),
        )

    def make_disk(self, size: int | None, *, fresh: bool) -> bool:
        """Make the blank disk and return True, unless an unfinished one is there to go on with."""
        if size is not None and size not in _SIZES:
            raise InputError("--size must be from 64M to 128G")
        if self.disk.exists():
            refuse_if_held([inspect_file(self.disk)])
            if not fresh:
                return False
        self.disk.parent.mkdir(parents=True, exist_ok=True)
        # With its tables written in advance, the file keeps all that the guest wrote even if QEMU is killed.
        options = "-q", "-f", "qcow2", "-o", "preallocation=metadata"
        qemu_img("create", *options, str(self.disk), f"{(size or _USUAL_SIZE) // _MIB}M")
        return True

    def next_boot(self) -> Profile:
        """Return the profile for the next start, which is from the CD until the disk has a system."""
        self.is_on_cd = self._must_start_from_cd or not self._has_system()
        self._must_start_from_cd = False
        machine = self.profile.settings.machine
        arguments = (*machine.arguments, "-boot", "d" if self.is_on_cd else "c")
        return self.profile.changed(machine=replace(machine, arguments=arguments))

    def by_person(self, viewer: Viewer, tell: Callable[[str, int], None]) -> None:
        """Return once the person has shut down a system that started from the disk, or has installed none."""
        while True:
            hand_to_person(self.profile, partial(_HandsOnInstallingMac, self), viewer, tell)
            if not (self.is_on_cd and self._has_system()):
                return

    def by_script(self, script: Callable[[VM], object], folder: Path) -> None:
        """Run the script. If it never restarts into the new system, start that and shut it down."""
        hand_to_script(self.profile, partial(_InstallingMac, self), script, folder)
        if self.is_on_cd and self._has_system():
            hand_to_script(self.profile, partial(_InstallingMac, self), lambda vm: None, folder)

    def finish(self, progress: Progress) -> Profile:
        """Check the disk, and make it the image's first version."""
        if not self._has_system():
            raise GuestError(
                "the Mac shut down with no system on its disk: it has no blessed System Folder with a Mac OS ROM file.",
                category=Category.NOT_BOOTABLE,
            )
        if (check := check_image(self.disk, deep=True)).verdict != "clean":
            message = f"the new disk is {check.verdict}: {'; '.join(check.reasons)}."
            raise GateError(message, category=Category(f"volume-{check.verdict}"))
        with tempfile.TemporaryDirectory(prefix=".", dir=self.disk.parent) as scratch:
            progress("Compacting the disk", 0, 0)
            flatten(self.disk, compact := Path(scratch, f"{self._name}.qcow2"))
            profile = add_image(self._name, compact, self._root, self._like, None, progress)
        self.disk.unlink()
        return profile

    def _has_system(self) -> bool:
        system = find_system(self.disk)
        return system is not None and system.has_rom


def _system_on_cd(cd: Path) -> System:
    facts = describe_image(cd)
    if facts.refusal:
        raise InputError(facts.refusal)
    if (system := find_system(cd)) and system.has_rom:
        return system
    if system:
        cause = "its System Folder has no Mac OS ROM file, so it is for an older Mac"
    elif facts.check.volumes:
        cause = "it has no blessed System Folder"
    else:
        cause = "it has no HFS volume"
    raise InputError(
        f"mac99 cannot start from {cd}: {cause}. Use an image of a whole Mac OS 9 install CD.",
        category=Category.NOT_BOOTABLE,
    )
