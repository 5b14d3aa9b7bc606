"""Baking: a person changes a draft of an image, and it becomes the next version only if it qualifies."""

import contextlib
import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from macrig.base.atomic import write_whole
from macrig.base.errors import GateError, InputError
from macrig.base.tables import read_text
from macrig.cache.store import Cache
from macrig.disk.chain import image_chain, inspect_file, refuse_if_held
from macrig.disk.check import check_image
from macrig.disk.overlay import create_overlay
from macrig.evidence.events import EventLog
from macrig.images.add import Progress, digest_with_progress, flatten, next_version, with_new_disk
from macrig.machine.command import Viewer
from macrig.machine.machine import Machine
from macrig.profiles.profile import Profile
from macrig.rig.disks.bases import find_bases
from macrig.rig.starter import drives_of, make_places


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

    def boot(self, cache: Cache, viewer: Viewer, attach: list[Path], tell: Callable[[str], None]) -> None:
        """Returns once the person has shut the guest down and its volumes read clean."""
        profile = self._profile.attaching(attach)
        with contextlib.ExitStack() as holds:
            entry = cache.new("kept", "bake")
            holds.callback(entry.release)
            entry.publish({"image": profile.name})
            events = holds.enter_context(contextlib.closing(EventLog(entry.path)))
            places, bases = make_places(entry.path, cache, holds), find_bases(profile, cache, holds)
            overlays = {
                n: places.scratch / f"disk-{n}.qcow2" for n, base in enumerate(bases) if not base.cdrom
            }
            overlays |= self.overlays
            for number, overlay in overlays.items():
                if not overlay.exists():
                    create_overlay(overlay, bases[number].path)
                elif image_chain(overlay)[1].path != bases[number].path:
                    raise InputError(f"the draft {overlay} belongs to another version. Bake with --fresh.")
            # An installer ends with a restart, which a test's machine is not allowed.
            hardware = profile.settings.machine
            hardware = replace(hardware, arguments=(*hardware.arguments, "-action", "reboot=reset"))
            machine = Machine(
                hardware, profile.network, drives_of(bases, overlays), places, events.record, viewer=viewer
            )
            with contextlib.closing(machine):
                try:
                    tell(
                        machine.show_screen()
                        or f"This machine has no screen. Its serial log is in {entry.path}"
                    )
                    while not machine.qemu.wait_for_exit(3600) and machine.qemu.running:
                        pass
                finally:
                    machine.qemu.quit()
        for overlay in self.overlays.values():
            if (check := check_image(overlay, deep=True)).verdict != "clean":
                remedy = "Bake again to go on from there, and end with Special > Shut Down."
                message = f"the draft is {check.verdict}: {'; '.join(check.reasons)}. {remedy}"
                raise GateError(message, category=f"volume-{check.verdict}")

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
