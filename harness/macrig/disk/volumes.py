"""The HFS-family volumes of a disk: where they lie, and the name and state of each."""

from dataclasses import dataclass
from typing import Literal

from macrig.disk.chain import UnreadableImage
from macrig.disk.hfs.audit import audit
from macrig.disk.hfs.btree import BTree
from macrig.disk.hfs.catalog import Folder, read_records
from macrig.disk.hfs.forks import Forks
from macrig.disk.hfs.header import ROOT_PARENT_ID, DamagedVolume, Header, NoVolume, VolumeCut, read_header
from macrig.disk.image import Region
from macrig.disk.partitions import read_partition_map

ISO_9660_HEADER = 0x8000
NOT_INITIALISED = (
    ", so it is not initialised, or was overwritten. Initialise it with Drive Setup or Special > Erase Disk"
)
_MISFIT = (
    "the partition map gives it fewer blocks than its volume claims. The file is not cut short, so another copy "
    "will be the same. Copy the volume's files to a newly initialised disk, in the emulator that made it"
)


@dataclass(frozen=True)
class Volume:
    name: str
    format: str
    state: Literal["clean", "dirty", "damaged"]
    damage: str | None = None


def find_headers(disk: Region, blank: list[str] | None = None) -> tuple[dict[str, Header], list[str]]:
    """Each volume's header by its place, in partition-map order, and why any other could not be read.

    The reasons that are about a partition with no volume in it are also added to `blank`.
    """
    partitions = read_partition_map(disk)
    if partitions is None:
        places = {"the disk (it has no Apple Partition Map)": (disk, 0)}
    else:
        places = {f"partition {p.number}": (p.region, p.missing) for p in partitions if p.holds_a_volume}
    if not places:
        raise UnreadableImage("the partition map lists no HFS volume")

    headers, problems, on_whole_cd = {}, [], _is_whole_cd(disk)
    for place, (region, missing) in places.items():
        try:
            headers[place] = read_header(region, on_whole_cd=on_whole_cd)
            if missing:
                raise UnreadableImage(f"its last {missing} bytes are missing")
        except UnreadableImage as error:
            is_blank = isinstance(error, NoVolume) and partitions is not None and not missing
            is_misfit = isinstance(error, VolumeCut) and partitions is not None and not missing
            cause = _MISFIT if is_misfit else f"{error}{NOT_INITIALISED if is_blank else ''}"
            problems.append(f"cannot read {place}: {cause}")
            if is_blank and blank is not None:
                blank.append(problems[-1])
    return headers, problems


def _is_whole_cd(disk: Region) -> bool:
    """Whether it is a hybrid CD that is as long as its ISO 9660 side says."""
    if not disk.holds(ISO_9660_HEADER, b"\1CD001") or disk.size < ISO_9660_HEADER + 2048:
        return False
    return 0 < int.from_bytes(disk.read(ISO_9660_HEADER + 84, 4)) * 2048 <= disk.size


def read_volume(header: Header, deep: bool = False) -> Volume:
    # A volume that was not unmounted is expected to disagree with itself, and fails anyway.
    if not (deep and header.is_clean):
        return Volume(_name(header), header.format, "clean" if header.is_clean else "dirty")
    name = ""
    try:
        name = _name(header)
        audit(header)
    except DamagedVolume as damage:
        return Volume(name, header.format, "damaged", str(damage))
    return Volume(name, header.format, "clean")


def _name(header: Header) -> str:
    """Return the volume's name. On HFS+ that is the key of the root folder, which is the catalog's first record."""
    if header.name is not None:
        return header.name
    catalog = BTree("catalog", Forks(header).open(header.catalog_file), is_plus=True)
    root = next(read_records(catalog, is_plus=True), None)
    if not isinstance(root, Folder) or root.parent_id != ROOT_PARENT_ID:
        raise catalog.damage("has no root folder")
    return root.name
