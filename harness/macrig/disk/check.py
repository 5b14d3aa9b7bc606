"""The verdict on a whole image: clean, dirty, damaged or unknown."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from macrig.disk.chain import UnreadableImage
from macrig.disk.diagnosis import diagnose
from macrig.disk.image import Region, open_image
from macrig.disk.partitions import read_partition_map
from macrig.disk.volumes import Volume, find_headers, read_volume

Verdict = Literal["clean", "dirty", "damaged", "unknown"]


def worst(verdicts: Iterable[Verdict]) -> Verdict:
    """Return the worst verdict: dirty, then damaged, then unknown. No verdicts at all do not count as clean."""
    seen = set(verdicts)
    if "dirty" in seen:
        return "dirty"
    if "damaged" in seen:
        return "damaged"
    return "clean" if seen == {"clean"} else "unknown"


@dataclass(frozen=True)
class ImageCheck:
    volumes: tuple[Volume, ...] = ()
    problems: tuple[str, ...] = ()
    """Why part of the image, or all of it, could not be read."""
    unchecked: tuple[str, ...] = ()
    """A sentence for each partition that can hold data and is not HFS. They do not change the verdict."""

    @property
    def verdict(self) -> Verdict:
        states: list[Verdict] = [volume.state for volume in self.volumes]
        return worst([*states, "unknown"] if self.problems else states)

    @property
    def reasons(self) -> list[str]:
        dirty = [f'volume "{v.name}" was not unmounted' for v in self.volumes if v.state == "dirty"]
        damaged = [f'volume "{v.name}" is damaged: {v.damage}' for v in self.volumes if v.damage]
        return [*dirty, *damaged, *self.problems]

    def to_json(self) -> dict[str, Any]:
        volumes = [{"name": v.name, "format": v.format, "state": v.state} for v in self.volumes]
        unchecked = {"unchecked": list(self.unchecked)} if self.unchecked else {}
        return {"verdict": self.verdict, "volumes": volumes, "problems": self.reasons} | unchecked


def check_image(path: Path, deep: bool = False) -> ImageCheck:
    """Check every volume of an image. `deep` also walks the catalog, extents and bitmap of those marked clean."""
    try:
        with open_image(path) as disk:
            return check_file(path, disk, deep)
    except UnreadableImage as error:
        return ImageCheck(problems=(str(error),))


def check_file(path: Path, disk: Region, deep: bool = False) -> ImageCheck:
    """Check an image that is already open. If it is not a Mac disk, the result's one problem says what it is."""
    check = check_disk(disk, deep)
    found = diagnose(path, disk) if check.problems and not check.volumes else None
    return ImageCheck(problems=(found.cause,)) if found else check


def check_disk(disk: Region, deep: bool = False) -> ImageCheck:
    try:
        headers, problems = find_headers(disk)
    except UnreadableImage as error:
        return ImageCheck(problems=(str(error),))
    volumes = []
    for place, header in headers.items():
        try:
            volumes.append(read_volume(header, deep))
        except UnreadableImage as error:
            problems.append(f"cannot read {place}: {error}")
    others = (partition for partition in read_partition_map(disk) or () if partition.holds_other_data)
    unchecked = (f"partition {p.number} is {p.type}, not HFS, and is unchecked" for p in others)
    return ImageCheck(tuple(volumes), tuple(problems), tuple(unchecked))
