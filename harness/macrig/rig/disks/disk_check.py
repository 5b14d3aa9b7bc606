"""The disk check, which reads the disks after QEMU has exited and has the last word on a test."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

from macrig.base.categories import Category
from macrig.cache.digests import is_unchanged
from macrig.disk.check import ImageCheck, Verdict, check_image, worst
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
    cleanup: Verdict | Literal["not-applicable", "cut"]
    category: Category | None
    """None if the disk check passed."""
    reasons: list[str]


def read_disk(overlay: Path, base: Base, *, is_unwritten: Callable[[], bool], deep: bool) -> ReleasedDisk:
    """Check one disk. `is_unwritten` says whether it is a boot disk that the guest never wrote to."""
    check = check_image(overlay, deep)
    doubts = []
    if not base.unchanged:
        doubts.append(f"the base image {base.path} changed while the machine ran")
    if check.verdict == "clean" and is_unwritten():
        doubts.append("the guest never wrote to its boot disk, so its being clean is no proof of a shutdown")
    return ReleasedDisk(overlay, base, replace(check, problems=(*check.problems, *doubts)))


def check_unchanged(signatures: dict[Path, tuple[int, ...]]) -> list[ImageCheck]:
    """Return a failed check for each file that changed under the machine: a saved layer, a kernel or firmware."""
    return [
        ImageCheck((), (f"{path} changed while the machine ran",))
        for path, earlier in signatures.items()
        if not is_unchanged(path, earlier)
    ]


def judge_cut(checks: list[ImageCheck]) -> GateResult:
    """Combine the checks after a power cut that the test asked for. It excuses a mounted volume, and nothing else."""
    mounted_aside = (replace(c, volumes=tuple(v for v in c.volumes if v.state != "dirty")) for c in checks)
    if bad := [check for check in mounted_aside if check.reasons]:
        return judge(bad, powered_off=False)
    return GateResult("cut", None, [])


def judge(checks: list[ImageCheck], powered_off: bool) -> GateResult:
    """Combine the checks of the writable disks. A restart that the test expected counts as powering off."""
    if not checks:
        return GateResult("not-applicable", None, [])
    verdict = worst(check.verdict for check in checks)
    if verdict != "clean":
        return GateResult(
            verdict, Category(f"volume-{verdict}"), [reason for check in checks for reason in check.reasons]
        )
    if not powered_off:
        return GateResult(verdict, Category.FORCED_STOP, ["the guest did not power off by itself"])
    return GateResult(verdict, None, [])
