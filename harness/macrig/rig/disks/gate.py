"""The gate: the last word on a test, read from the disks after QEMU has gone."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from macrig.base.errors import RigError
from macrig.cache.digests import is_unchanged
from macrig.cache.store import Cache
from macrig.disk.chain import UnreadableImage, inspect_file
from macrig.disk.check import ImageCheck, Verdict, check_image, worst
from macrig.disk.overlay import rebase_overlay
from macrig.rig.disks.bases import Base


@dataclass(frozen=True)
class ReleasedDisk:
    overlay: Path
    base: Base
    check: ImageCheck

    def to_json(self) -> dict[str, Any]:
        return {"base": self.base.name, **self.check.to_json()}


@dataclass(frozen=True)
class GateResult:
    cleanup: Verdict | Literal["not-applicable"]
    category: str | None
    """None when the gate is passed."""
    reasons: list[str]


def read_disks(overlays: dict[Path, Base], boot_base: Base | None, *, deep: bool) -> list[ReleasedDisk]:
    return [
        ReleasedDisk(path, base, _check(path, base, base is boot_base, deep))
        for path, base in overlays.items()
    ]


def _check(overlay: Path, base: Base, is_boot_disk: bool, deep: bool) -> ImageCheck:
    check = check_image(overlay, deep)
    doubts = []
    if not base.unchanged:
        doubts.append(f"the base image {base.path} changed while the machine ran")
    if is_boot_disk and check.verdict == "clean" and not inspect_file(overlay).holds_data:
        doubts.append("the guest never wrote to its boot disk, so its being clean is no proof of a shutdown")
    return ImageCheck(check.volumes, (*check.problems, *doubts))


def check_saved_layers(signatures: dict[Path, tuple[int, ...]]) -> list[ImageCheck]:
    """A warm state's layers are as much under the machine as its bases are."""
    return [
        ImageCheck((), (f"the warm state's disk {path} changed while the machine ran",))
        for path, earlier in signatures.items()
        if not is_unchanged(path, earlier)
    ]


def judge(checks: list[ImageCheck], powered_off: bool) -> GateResult:
    """`checks` has one entry for each writable disk."""
    if not checks:
        return GateResult("not-applicable", None, [])
    verdict = worst(check.verdict for check in checks)
    if verdict != "clean":
        return GateResult(
            verdict, f"volume-{verdict}", [reason for check in checks for reason in check.reasons]
        )
    if not powered_off:
        return GateResult(verdict, "forced-stop", ["the guest did not power off by itself"])
    return GateResult(verdict, None, [])


def keep_disks(disks: list[ReleasedDisk], name: str, cache: Cache) -> list[Path]:
    """They stay out of the run folder, which gets uploaded, since they can hold licensed software."""
    entry = cache.new("kept", name)
    try:
        kept = [
            disk.overlay.rename(entry.path / disk.overlay.name) for disk in disks if disk.overlay.exists()
        ]
        entry.publish({"disks": [path.name for path in kept]})
        for disk in disks:
            # Whatever else it rests on is in the cache, and gc may remove that.
            try:
                rebase_overlay(entry.path / disk.overlay.name, disk.base.users_file)
            except (RigError, UnreadableImage):
                continue  # Too damaged to rebase, and kept as it is.
        return kept
    finally:
        entry.release()
