"""Reading files, with both forks and Finder info, straight from an image's HFS and HFS+ volumes."""

import builtins
import difflib
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import NoReturn

from macrig.base.categories import Category
from macrig.base.errors import InputError
from macrig.classic.files import MacFile
from macrig.disk.chain import UnreadableImage
from macrig.disk.diagnosis import diagnose
from macrig.disk.hfs.catalog import File, Folder, Thread, read_records
from macrig.disk.hfs.forks import Forks
from macrig.disk.hfs.header import ROOT_ID, DamagedVolume, Header
from macrig.disk.image import Region, open_image
from macrig.disk.volumes import find_headers, read_volume

MAX_FILE_BYTES = 1024**3
MAX_DEPTH = 100
_LINKED_FILES = "\0\0\0\0HFS+ Private Data"
_LINKED_FOLDERS = ".HFS+ Private Directory Data\r"


@dataclass(frozen=True)
class Item:
    """A file or a folder. `path` is from the top of the volume, with `:` between names."""

    path: str
    name: str
    id: int
    is_folder: bool
    type: str = ""
    creator: str = ""
    flags: int = 0
    data_size: int = 0
    resource_size: int = 0
    _file: File | None = field(default=None, repr=False, compare=False)


class OpenVolume:
    """A volume to read. Paths are from its top, with `:` between names. As on the Mac, case does not matter."""

    def __init__(self, header: Header) -> None:
        volume = read_volume(header)
        self.name, self.format, self.state = volume.name, volume.format, volume.state
        self.header, self._forks = header, Forks(header)

    @property
    def blessed(self) -> str | None:
        """The path of the System Folder that the volume's header names, if there is such a folder."""
        wanted = self._forks.header.blessed_id
        folders = {r.id: r for held in self._inside.values() for r in held if isinstance(r, Folder)}
        names = []
        while wanted != ROOT_ID:
            if (folder := folders.pop(wanted, None)) is None:
                return None
            names.append(folder.name)
            wanted = folder.parent_id
        return ":".join(reversed(names))

    def is_called(self, name: str) -> bool:
        return _names(name.lower()) == [self.name.lower()]

    def find(self, path: str) -> Item | None:
        found = Item("", self.name, ROOT_ID, is_folder=True)
        for name in _names(path):
            if found._file and found._file.special in ("folder link", "symbolic link"):
                self._refuse_special(found, found._file)
            inside = self._inside.get(found.id, []) if found.is_folder else []
            # HFSX can hold names that differ only in case, so the exact one goes first.
            matches = [r for r in inside if r.name == name] or [
                r for r in inside if r.name.lower() == name.lower()
            ]
            if not matches:
                return None
            found = _item(found, matches[0])
        return found

    def item(self, path: str) -> Item:
        """Return the item at `path`, or raise an error that names the part of the path that is missing."""
        if found := self.find(path):
            return found
        names = _names(path)
        known = next(item for n in reversed(range(len(names))) if (item := self.find(":".join(names[:n]))))
        missing = names[len(_names(known.path))]
        if not known.is_folder:
            hint = f"{known.path!r} is a file."
        elif "/" in missing:
            hint = "Put a colon between the names of a path."
        else:
            close = difflib.get_close_matches(missing, [item.name for item in self._children(known)], n=1)
            hint = f"Did you mean {close[0]}?" if close else "macrig volume ls -R lists what is there."
        raise InputError(f'There is no {path!r} on "{self.name}". {hint}', category=Category.NOT_FOUND)

    def list(self, path: str = "") -> builtins.list[Item]:
        """What a folder holds, in catalog order."""
        return self._children(self._folder(path))

    def walk(self, path: str = "") -> Iterator[Item]:
        """Everything below a folder, each folder before what it holds."""
        top = self._folder(path)
        waiting, seen = [(item, 1) for item in reversed(self._children(top))], {top.id}
        while waiting:
            item, depth = waiting.pop()
            if item.is_folder:
                if item.id in seen:
                    raise DamagedVolume(
                        f'"{self.name}" is damaged: {item.path!r} has the ID of another folder'
                    )
                if depth > MAX_DEPTH:
                    raise UnreadableImage(f'"{self.name}" has folders nested more than {MAX_DEPTH} deep')
                seen.add(item.id)
                waiting += ((child, depth + 1) for child in reversed(self._children(item)))
            yield item

    def read(self, path: str | Item) -> MacFile:
        item = self.item(path) if isinstance(path, str) else path
        if item._file is None:
            raise InputError(f'{item.path!r} on "{self.name}" is a folder, not a file.')
        if item._file.special:
            self._refuse_special(item, item._file)
        if item.data_size + item.resource_size > MAX_FILE_BYTES:
            raise UnreadableImage(f"{item.path!r} is larger than the limit of {MAX_FILE_BYTES >> 20} MiB")
        with self._naming_damage(repr(item.path)):
            data, resource = self._forks.read(item._file.data), self._forks.read(item._file.resource)
        return MacFile(data, resource, item.type, item.creator, item.flags)

    def _refuse_special(self, item: Item, file: File) -> NoReturn:
        if file.special == "hard link":
            raise DamagedVolume(
                f'"{self.name}" is damaged: {item.path!r} is a hard link to a file that is gone'
            )
        if file.special == "symbolic link":
            with self._naming_damage(repr(item.path)):
                target = self._forks.open(file.data).read(0, min(file.data.size, 1024))
            cause = f"a symbolic link to {target.decode(errors='replace')!r}. Ask for that item instead"
        else:
            cause = f"a {file.special}, which neither macrig nor Mac OS 9 can read. Copy it out on macOS"
        raise InputError(f'{item.path!r} on "{self.name}" is {cause}.', category=Category.SPECIAL_FILE)

    def _folder(self, path: str) -> Item:
        if not (item := self.item(path)).is_folder:
            raise InputError(f'{item.path!r} on "{self.name}" is a file, not a folder.')
        return item

    def _children(self, folder: Item) -> builtins.list[Item]:
        return [_item(folder, record) for record in self._inside.get(folder.id, [])]

    @cached_property
    def _inside(self) -> dict[int, builtins.list[Folder | File]]:
        header = self._forks.header
        inside: dict[int, builtins.list[Folder | File]] = {}
        with self._naming_damage("the files"):
            for record in read_records(self._forks.load_whole_catalog(), header.is_plus):
                if not isinstance(record, Thread):
                    inside.setdefault(record.parent_id, []).append(record)
        return with_hard_links_resolved(inside) if header.is_plus else inside

    @contextmanager
    def _naming_damage(self, what: str) -> Iterator[None]:
        try:
            yield
        except UnreadableImage as error:
            raise type(error)(f'cannot read {what} on "{self.name}": {error}') from None


@contextmanager
def open_volumes(image: Path, blank: list[str] | None = None) -> Iterator[list[OpenVolume]]:
    """Every volume of an image, in partition-map order. It raises rather than leave one out in silence.

    Given `blank`, a partition that is not initialised is described there and passed over.
    """
    with open_image(image) as disk:
        try:
            volumes = volumes_of(disk, blank)
        except UnreadableImage as error:
            found = diagnose(image, disk)
            raise type(error)(found.cause if found else f"{image}: {error}") from None
        yield volumes


def volumes_of(disk: Region, blank: list[str] | None = None) -> list[OpenVolume]:
    headers, problems = find_headers(disk, blank)
    if not headers or set(problems) - set(blank or ()):
        raise UnreadableImage("; ".join(problems))
    return [OpenVolume(header) for header in headers.values()]


def with_hard_links_resolved(inside: dict[int, list[Folder | File]]) -> dict[int, list[Folder | File]]:
    """Replace each hard link with the file that it stands for, and hide the private folders that hold those files."""
    top = inside.get(ROOT_ID, [])
    private = {
        r.name: r.id for r in top if isinstance(r, Folder) and r.name in (_LINKED_FILES, _LINKED_FOLDERS)
    }
    linked = {r.name: r for r in inside.get(private.get(_LINKED_FILES, -1), []) if isinstance(r, File)}

    def resolved(record: Folder | File) -> Folder | File:
        if isinstance(record, Folder) or record.special != "hard link":
            return record
        file = linked.get(f"iNode{record.link_number}", record)
        return file._replace(parent_id=record.parent_id, name=record.name)

    return {
        folder: [resolved(record) for record in records if record.id not in private.values()]
        for folder, records in inside.items()
    }


def _names(path: str) -> list[str]:
    return [name for name in unicodedata.normalize("NFC", path).split(":") if name]


def _item(folder: Item, record: Folder | File) -> Item:
    path = f"{folder.path}:{record.name}" if folder.path else record.name
    if isinstance(record, Folder):
        return Item(path, record.name, record.id, is_folder=True)
    identity = record.type.decode("mac_roman"), record.creator.decode("mac_roman"), record.flags
    return Item(
        path, record.name, record.id, False, *identity, record.data.size, record.resource.size, record
    )
