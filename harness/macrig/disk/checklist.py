"""Checking from a disk's files alone, without booting it, whether it is ready for the ladder."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from macrig.disk.chain import UnreadableImage
from macrig.disk.check import check_image
from macrig.disk.files import Item, OpenVolume, open_volumes

_NOW = "New Old World"
_IS_ALIAS = 0x8000
_LIBRARIES = "Interfaces&Libraries"
NOW_STARTS = "NOW in Startup Items"
MPW_PARTS = ("ToolServer", "MrC", _LIBRARIES)
_COPY_MPW = (
    f"Copy the MPW and {_LIBRARIES} folders, whole and side by side, to the boot disk. "
    "To do without MPW, set wire.toolchain = false in the profile."
)

Contents = list[tuple[OpenVolume, list[Item]]]


@dataclass(frozen=True)
class Check:
    name: str
    ok: bool
    detail: str
    remedy: str
    """What the user should do. A check that passed has a remedy only if it notes a lack."""


def offline_checklist(images: Sequence[Path], toolchain: Sequence[str] | None = None) -> list[Check]:
    """Return the same list of checks however much can be read. `images` are the writable disks, boot disk first.

    `toolchain` gives paths from the top of a volume, such as `Forth:Compiler`, to expect in place of MPW.
    """
    with ExitStack() as stack:
        disks: list[Contents] = []
        unreadable = []
        for image in images:
            try:
                volumes = stack.enter_context(open_volumes(image))
                disks.append([(volume, _outside_trash(volume)) for volume in volumes])
            except UnreadableImage as error:
                disks.append([])
                unreadable.append(str(error))
        everything = [contents for disk in disks for contents in disk]
        boot_volumes = [volume for volume, _ in disks[0]] if disks else []
        system = next(((v, folder) for v in boot_volumes if (folder := v.blessed) is not None), None)
        return [
            _clean(images, unreadable),
            _blessed(system),
            _startup_item(system, everything),
            _extension(system),
            *(_mpw(everything) if toolchain is None else [_expected(path, everything) for path in toolchain]),
        ]


def _line(name: str, found: str | None, missing: str, remedy: str) -> Check:
    return Check(name, True, found, "") if found else Check(name, False, missing, remedy)


def _outside_trash(volume: OpenVolume) -> list[Item]:
    return [item for item in volume.walk() if not item.path.startswith("Trash:")]


def _place(volume: OpenVolume, item: Item | None) -> str | None:
    return f"{volume.name}:{item.path}" if item else None


def _file(volume: OpenVolume, path: str) -> Item | None:
    item = volume.find(path)
    return item if item and not item.is_folder and not item.flags & _IS_ALIAS else None


def _files_in(volume: OpenVolume, path: str) -> list[Item]:
    folder = volume.find(path)
    return [item for item in volume.list(path) if not item.is_folder] if folder and folder.is_folder else []


def _clean(images: Sequence[Path], unreadable: list[str]) -> Check:
    if unreadable or not images:
        remedy = "Give a whole HFS or HFS+ disk that no machine is running from."
        return Check("volume clean", False, "; ".join(unreadable) or "there is no disk", remedy)
    checks = [check_image(image) for image in images]
    names = ", ".join(volume.name for check in checks for volume in check.volumes)
    return _line(
        "volume clean",
        f"unmounted: {names}" if all(check.verdict == "clean" for check in checks) else None,
        "; ".join(reason for check in checks for reason in check.reasons),
        "Boot it, let the disk check finish, and choose Special > Shut Down.",
    )


def _blessed(system: tuple[OpenVolume, str] | None) -> Check:
    name = "blessed System Folder"
    if system is None:
        remedy = "Install Mac OS 9.1 on it. If it is there, open and close the System Folder in the Finder."
        return Check(name, False, "no volume that could be read on the boot disk has one", remedy)
    volume, folder = system
    # This is the file that mac99's firmware loads.
    has_rom = any(item.type == "tbxi" for item in _files_in(volume, folder))
    return _line(
        name,
        f"{volume.name}:{folder}" if has_rom else None,
        f"{volume.name}:{folder} has no Mac OS ROM file",
        "Install Mac OS 9.1 for a New World Mac, such as a Power Mac G4.",
    )


def _startup_item(system: tuple[OpenVolume, str] | None, everything: Contents) -> Check:
    name = NOW_STARTS
    remedy = f'Put "{_NOW}", under that name, or an alias of it in the System Folder\'s Startup Items.'
    if system is None:
        return Check(name, False, "there is no System Folder to look in", remedy)
    volume, folder = system
    items = [item for item in _files_in(volume, f"{folder}:Startup Items") if item.creator == "NOWo"]
    if application := next(filter(_is_now, items), None):
        return _line(name, _place(volume, application), "", remedy)
    if alias := next(
        (item for item in items if item.flags & _IS_ALIAS and item.type in ("adrp", "APPL")), None
    ):
        original = next((_place(v, item) for v, held in everything for item in held if _is_now(item)), None)
        found = original and f"{_place(volume, alias)}, an alias; the application is {original}"
        return _line(name, found, f'{_place(volume, alias)} is an alias, but no disk holds "{_NOW}"', remedy)
    return Check(name, False, f'{volume.name}:{folder}:Startup Items has no application "{_NOW}"', remedy)


def _is_now(item: Item) -> bool:
    return (item.name, item.type, item.creator) == (_NOW, "APPL", "NOWo") and not item.flags & _IS_ALIAS


def _extension(system: tuple[OpenVolume, str] | None) -> Check:
    name, remedy = "NOW Extension", 'Put "NOW Extension" itself in the System Folder\'s Extensions.'
    if system is None:
        return Check(name, False, "there is no System Folder to look in", remedy)
    volume, folder = system
    items = [item for item in _files_in(volume, f"{folder}:Extensions") if not item.flags & _IS_ALIAS]
    found = next((item for item in items if (item.type, item.creator) == ("INIT", "NOWx")), None)
    missing = f"{volume.name}:{folder}:Extensions has no file of type INIT and creator NOWx"
    return _line(name, _place(volume, found), missing, remedy)


def _mpw(everything: Contents) -> list[Check]:
    """Check the most complete copy of MPW, since parts of several copies do not make a toolchain."""
    copies = []
    for volume, items in everything:
        for item in (item for item in items if item.name.lower() in ("toolserver", "mrc")):
            for ending in (":toolserver", ":tools:mrc"):
                if f":{item.path}".lower().endswith(ending):
                    copies.append(_mpw_copy(volume, item.path[: -len(ending)]))
    missing = "no disk has an MPW folder with ToolServer or Tools:MrC in it"
    none = [Check(name, False, missing, _COPY_MPW) for name in MPW_PARTS]
    return max([none, *copies], key=lambda lines: sum(line.ok for line in lines))


def _mpw_copy(volume: OpenVolume, folder: str) -> list[Check]:
    where = f"{volume.name}:{folder}"
    beside = volume.find(f"{folder.rpartition(':')[0]}:{_LIBRARIES}") if folder else None
    libraries = beside if beside and beside.is_folder and volume.list(beside.path) else None
    lines = (
        ("ToolServer", _file(volume, f"{folder}:ToolServer"), f"{where} has no ToolServer"),
        ("MrC", _file(volume, f"{folder}:Tools:MrC"), f"{where} has no Tools:MrC"),
        (_LIBRARIES, libraries, f"{_LIBRARIES} beside {where} is missing or empty"),
    )
    return [_line(name, _place(volume, item), missing, _COPY_MPW) for name, item, missing in lines]


def _expected(path: str, everything: Contents) -> Check:
    found = next((_place(volume, item) for volume, _ in everything if (item := volume.find(path))), None)
    return _line(path, found, f"no volume holds {path}", f"Put {path} on the boot disk.")
