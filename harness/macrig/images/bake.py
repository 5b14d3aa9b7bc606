"""Baking: a person changes a draft of an image, and it becomes the next version only if it qualifies."""

import itertools
import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from macrig.base.atomic import write_whole
from macrig.base.categories import Category
from macrig.base.errors import GateError, GuestError, InputError
from macrig.base.toml_tables import read_text
from macrig.disk.chain import image_chain, inspect_file, refuse_if_held
from macrig.disk.check import check_image
from macrig.disk.overlay import create_overlay
from macrig.images.add import Progress, digest_with_progress, flatten, next_version
from macrig.images.logs import kept_logs
from macrig.machine.command import Viewer
from macrig.profiles.profile import Profile
from macrig.profiles.settings import Expect
from macrig.profiles.writing import with_new_disk
from macrig.rig.emulated_mac import EmulatedMac
from macrig.rig.mac import Identity, Mac, Setup
from macrig.rig.rig import Rig
from macrig.rig.vm import VM
from macrig.rig.watching import Watching


class _DraftMac(EmulatedMac):
    """A Mac that runs on a draft's overlays, which stay in place even if they fail the disk check."""

    def __init__(self, overlays: dict[int, Path], setup: Setup) -> None:
        super().__init__(setup)
        self._draft = overlays

    def boot(self) -> Identity:
        """Boot the draft, even a dirty one, since booting is how it gets clean."""
        for number, base in enumerate(self.disks.bases):
            if not base.cdrom:
                self.disks.overlays[number] = overlay = self._draft.get(
                    number, self.scratch / f"disk-{number}.qcow2"
                )
                if not overlay.exists():
                    create_overlay(overlay, base.path)
                elif image_chain(overlay)[1].path != base.path:
                    raise InputError(f"the draft {overlay} belongs to another version. Bake with --fresh.")
        return self._boot_overlays()

    def _check_disks(self) -> None:
        for overlay in self._draft.values():
            if (check := check_image(overlay, deep=True)).verdict != "clean":
                remedy = "Bake again to go on from there, and end by shutting the guest down."
                message = f"the draft is {check.verdict}: {'; '.join(check.reasons)}. {remedy}"
                raise GateError(message, category=Category(f"volume-{check.verdict}"))


class HandsOnMac(EmulatedMac):
    """A Mac that a person works on, and who decides when it is up and when it is done."""

    def _boot_overlays(self) -> Identity:
        with self._stage("boot"):
            self._launch(self._boot_date)
        return {}

    def shut_down(self, vm: VM, watching: Watching) -> None:
        """Do nothing, since the person has shut it down."""


class _HandsOnDraftMac(_DraftMac, HandsOnMac):
    pass


def hand_to_person(
    profile: Profile, kind: Callable[[Setup], Mac], viewer: Viewer, tell: Callable[[str, int], None]
) -> None:
    """Boot a machine for a person, and return once it has shut down. Each restart gets a new QEMU.

    `tell` is given where to see the screen, and the boot's number.
    """
    with kept_logs("bake", profile.name) as (events, launch):
        rig = Rig(profile, events, replace(launch, viewer=viewer), kind)
        rig.watching.turn_off()  # The person deals with a bomb or MacsBug, as on a Mac of their own.
        with rig as vm:
            for life in itertools.count(1):
                no_screen = f"This machine has no screen. Its logs are in {events.folder}"
                tell(rig.mac.show_screen() or no_screen, life)
                qemu = rig.mac.machine.qemu
                qemu.wait_for_exit(None)
                if qemu.shutdown_reason == "host-ui":
                    rig.close()
                    raise GuestError("QEMU's window was closed before the Mac had shut down.")
                if not qemu.was_reset:
                    break
                vm.restart()


def hand_to_script(
    profile: Profile, kind: Callable[[Setup], Mac], script: Callable[[VM], object], folder: Path
) -> None:
    """Boot a machine and call `script` in place of a person. Stored screen images are looked for in `folder`."""
    with (
        kept_logs("bake", profile.name) as (events, launch),
        Rig(profile, events, replace(launch, images=folder), kind) as vm,
    ):
        script(vm)


class Draft:
    """Overlays beside the profile. They last from one bake to the next until they are accepted."""

    def __init__(self, profile: Profile) -> None:
        self._profile = profile
        disks, text = profile.settings.disks, read_text(profile.path)
        self._files = {n: disk.file for n, disk in enumerate(disks) if disk.file and not disk.cdrom}
        is_own = profile.path.parent == profile.folder
        if not (
            is_own and self._files and all(with_new_disk(text, file, "", "") for file in self._files.values())
        ):
            raise InputError(
                f"{profile.path} names no disk file of its own under [[disks]], so there is nothing to bake. "
                "Make an image with: macrig image add NAME FILE"
            )
        self.overlays = {n: profile.folder / f"{profile.name}-draft-{n}.qcow2" for n in self._files}
        self.is_resumed = any(path.exists() for path in self.overlays.values())

    def discard(self) -> None:
        for path in self.overlays.values():
            if path.exists():
                refuse_if_held([inspect_file(path)])
                path.unlink()
        self.is_resumed = False

    def boot(self, viewer: Viewer, attach: list[Path], tell: Callable[[str, int], None]) -> None:
        """Boot the draft for a person, and return once the guest has shut down with clean volumes."""
        hand_to_person(self._plain(attach), partial(_HandsOnDraftMac, self.overlays), viewer, tell)

    def run(self, script: Callable[[VM], object], folder: Path, attach: list[Path]) -> None:
        hand_to_script(self._plain(attach), partial(_DraftMac, self.overlays), script, folder)

    def _plain(self, attach: list[Path]) -> Profile:
        """Return the profile without what is for tests, such as installs, and is not part of the image."""
        return self._profile.attaching(attach).changed(
            install=(), expect=Expect(), clock=None, free_space=None
        )

    @property
    def profile(self) -> Profile:
        disks = list(self._profile.settings.disks)
        for number, overlay in self.overlays.items():
            disks[number] = replace(disks[number], file=str(overlay), sha256=None)
        return self._profile.changed(disks=tuple(disks))

    def accept(self, progress: Progress) -> list[Path]:
        """Write the new versions and point the profile at them. The former ones stay."""
        text, versions = read_text(self._profile.path), []
        for number, overlay in self.overlays.items():
            if inspect_file(overlay).holds_data:
                stem = re.sub("-[0-9]+$", "", Path(self._files[number]).stem)
                versions.append(version := next_version(self._profile.folder, stem, ".qcow2"))
                progress(f"Writing {version.name}", 0, 0)
                flatten(overlay, version)
                version.chmod(0o444)
                digest = digest_with_progress(version, progress)
                text = with_new_disk(text, self._files[number], version.name, digest) or text
        write_whole(self._profile.path, text.encode())
        self.discard()
        return versions
