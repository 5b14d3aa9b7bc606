"""The one reader of a user's files: a file in any form, a folder, or a path into a container."""

import os
import unicodedata
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from pathlib import Path

from macrig.base.errors import InputError
from macrig.classic.containers import HEAD_BYTES, container_of
from macrig.classic.files import MAX_ITEMS, MacFile
from macrig.classic.names import composed, mac_name
from macrig.classic.slices import set_aside
from macrig.userfiles import archives
from macrig.userfiles.disk_images import image_members
from macrig.userfiles.file_tree import MAX_DEPTH, Local, Node
from macrig.userfiles.notices import listed
from macrig.userfiles.paths import ALL, as_path, without_raw
from macrig.userfiles.unwrapping import (
    FORK_FOLDERS,
    Found,
    Parts,
    Place,
    owner_of,
    read_file,
    sidecar_contents,
    wrapper_of,
)

MAX_BYTES = 2**31
CLUTTER = (".DS_Store", ".Spotlight-V100", ".Trashes", ".fseventsd", ".git", "Thumbs.db")
_QCOW2 = b"QFI\xfb"
_ISO_9660_MARK = 0x8001
_DISK_HEAD_BYTES = 65536

Names = tuple[str, ...]
"""The Mac's names for an item and the folders above it, from the top of what is read."""


class TooLarge(InputError):
    """There is more to read than the caller has room for."""


class NotFound(InputError):
    """The path names nothing on this computer."""


@dataclass
class Contents:
    """What a path holds. The paths in it have colons between their names."""

    name: str
    """The name of the file or folder. It is empty for a path that ends in `/*`."""
    is_file: bool = False
    files: dict[str, MacFile] = field(default_factory=dict)
    folders: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def placed(self, to: str) -> tuple[dict[str, MacFile], list[str]]:
        """Return the files and folders by their paths once they are put at `to`, or inside it if it ends in a colon."""
        to = unicodedata.normalize("NFC", to)
        top = (to + self.name if to.endswith(":") or not to else to).removesuffix(":")
        if self.is_file:
            return {top: self.files[self.name]}, []
        prefix = f"{top}:" if top else ""
        folders = [*filter(None, [top]), *(prefix + folder for folder in self.folders)]
        return {prefix + path: file for path, file in self.files.items()}, folders


@dataclass(frozen=True)
class Reader:
    max_bytes: int = MAX_BYTES
    raw: Collection[str] = ()
    """Patterns for the names of files that are wanted as plain bytes."""
    follow_links: bool = False
    """Whether to follow a link inside a folder. By default it is refused, since it could bring in any file."""
    leaves_out: Callable[[Names, Node], bool] = lambda names, node: False

    def read(self, source: str | os.PathLike[str]) -> Contents:
        path, notes = as_path(source), list[str]()
        if (plain := without_raw(path)) != path:
            return replace(self, raw=[ALL]).read(plain)
        try:
            with ExitStack() as stack:
                place, name = _find(path, stack, notes)
                contents = self._read_folder(place) if name is None else self._read_one(place, name)
        except OSError as error:
            raise InputError(f"cannot read {error.filename or path}: {error.strerror}") from None
        contents.notes += notes
        contents.name = "" if path.name == ALL and not contents.is_file else contents.name
        return contents

    def _read_one(self, place: Place, name: str) -> Contents:
        # A sidecar stands for the file that it belongs to.
        parts = _parts(place, name if self.raw else owner_of(place.folder.child(name)) or name)
        self._require_room(parts.data, 1, parts.size)
        found = self._read_file(parts)
        return Contents(found.name, True, {found.name: found.file}, notes=[found.note] if found.note else [])

    def _read_folder(self, top: Place) -> Contents:
        contents = Contents(mac_name(top.folder.name))
        # Measured first, so that a folder past the limits is refused before any of it is read.
        items, size, clutter = [], 0, list[str]()
        for item in self._walk(top, (), (), contents.notes, clutter):
            items.append(item)
            size += item[1].size
            self._require_room(top.folder, len(items), size)
        if clutter:
            contents.notes.append(f"Left out of {top.folder}, as a system's own files: {listed(clutter)}.")

        contents.folders = [":".join(names) for names, parts in items if parts.data.is_folder]
        sources = {":".join(names): parts.data for names, parts in items if parts.data.is_folder}
        files = [(names, parts, self._read_file(parts)) for names, parts in items if not parts.data.is_folder]
        for names, parts, found in sorted(files, key=lambda file: file[2].wrapper == "BinHex"):
            path = ":".join([*names[:-1], found.name])
            if contents.files.get(path) == found.file:
                continue  # The same file, in a second form.
            if path in sources and found.wrapper == "BinHex":
                note = f"{parts.data} stays BinHex, since {sources[path]} has the name of the file in it."
                path, found = ":".join(names), read_file(parts, raw=True)._replace(note=note)
            if sources.setdefault(path, parts.data) is not parts.data:
                raise InputError(
                    f"{sources[path]} and {parts.data} would both be {path!r}. Remove one of them."
                )
            contents.files[path] = found.file
            contents.notes += filter(None, [found.note])
        return contents

    def _walk(
        self, place: Place, above: Names, entered: tuple[str, ...], notes: list[str], clutter: list[str]
    ) -> Iterator[tuple[Names, Parts]]:
        """Each file and folder below `place`. `entered` has the real paths of the folders on the way."""
        if len(above) > MAX_DEPTH:
            raise InputError(f"{place.folder} lies in folders nested more than {MAX_DEPTH} deep.")
        entered = (*entered, _real(place.folder))
        nodes = [n for n in place.folder.children() if not (n.name in FORK_FOLDERS and n.is_folder)]
        owners = {node.name: owner_of(node) for node in nodes}
        present = {owner or name for name, owner in owners.items()}
        for name in sorted(present | self._without_data_files(place, above, present, notes)):
            node, names = place.folder.child(name), (*above, mac_name(name))
            if self.leaves_out(names, node):
                continue
            if name in CLUTTER or node.is_clutter:
                clutter += ["/".join(names)] if name in owners else []
                continue
            is_dead_end = name in owners and not (node.is_file or node.is_folder)
            if self.follow_links and (is_dead_end or (node.is_folder and _real(node) in entered)):
                notes.append(
                    f"{node} is left out: it is a device, or a link to nothing or to a folder above it."
                )
                continue
            parts = Parts(node) if node.is_folder else _parts(place, name)
            for part in (parts.data, *parts.sidecars):
                if not self.follow_links and (is_dead_end or part.is_link):
                    raise InputError(f"{part} is a link or a device. Put a copy of the file in its place.")
            yield names, parts
            if node.is_folder:
                yield from self._walk(place.enter(name), names, entered, notes, clutter)

    def _without_data_files(
        self, place: Place, above: Names, present: set[str], notes: list[str]
    ) -> set[str]:
        """Return the names of the files that have only a resource fork, in a folder such as `.rsrc`.

        Whatever else lies in such a folder and belongs to no file gets a note.
        """
        found = set()
        for owner, node in place.kept_apart():
            name = owner or node.name
            if owner in present or name in CLUTTER or name in FORK_FOLDERS:
                continue
            if self.leaves_out((*above, mac_name(name)), place.folder.child(name)):
                continue
            if owner and (
                owner in found or any(file.resource for _, file in sidecar_contents(place.parts(owner)))
            ):
                found.add(owner)
            else:
                notes.append(f"{node} is left out: it is not the fork of any file in {place.folder}.")
        return found

    def _read_file(self, parts: Parts) -> Found:
        name = composed(parts.data.name)
        is_raw = parts.data.is_file and any(
            name == p or fnmatchcase(name, p) for p in map(composed, self.raw)
        )
        return read_file(parts, raw=is_raw)

    def _require_room(self, node: Node, count: int, size: int) -> None:
        if count > MAX_ITEMS or size > self.max_bytes:
            raise TooLarge(
                f"{node} is more than the limit of {self.max_bytes >> 20} MiB, or {MAX_ITEMS} items."
            )


def load_file(source: str | os.PathLike[str], *, raw: bool = False) -> tuple[MacFile, list[str]]:
    """Read the one file that `source` names, and return it with any notes for the user."""
    path = as_path(source)
    contents = Reader(raw=[ALL] if raw else []).read(path)
    if not contents.is_file and (contents.name or len(contents.files) != 1):
        held = listed(name.replace(":", "/") for name in contents.files) or "nothing"
        raise InputError(f"{path} is not one file. It holds: {held}.")
    [file] = contents.files.values()
    return file, contents.notes


def plain_files(path: Path) -> list[Path]:
    """The file at `path` on this computer, and those that hold its other fork and its Finder info."""
    parts = _local_parts(path)
    return [node.path for node in (parts.data, *parts.sidecars) if isinstance(node, Local)]


def needs_packing(path: Path) -> bool:
    """Whether this file is a classic file or an archive, which a machine could not use as a disk."""
    parts = _local_parts(path)
    try:
        head = parts.data.head(_DISK_HEAD_BYTES) if parts.data.is_file else b""
        has_type = any(file.type.strip("\0") for _, file in sidecar_contents(parts))
    except OSError as error:
        raise InputError(f"cannot read {error.filename}: {error.strerror}") from None
    if container := container_of(head):
        return container.format != "disk"
    if head.startswith(_QCOW2) or head[_ISO_9660_MARK:].startswith(b"CD001"):
        return False
    return bool(wrapper_of(path.name, head) or has_type) or parts.data.size < _DISK_HEAD_BYTES


def _local_parts(path: Path) -> Parts:
    place = _find(path.parent, ExitStack(), [])[0]
    return _parts(place, owner_of(Local(path)) or path.name)


def _find(path: Path, stack: ExitStack, notes: list[str]) -> tuple[Place, str | None]:
    """The folder that `path` names; or the folder that holds the file that it names, and that file's name."""
    path = (
        Path(os.path.realpath(path))
        if Local(path).is_folder
        else Path(os.path.realpath(path.parent), path.name)
    )
    place, waiting = Place(Local(Path(path.anchor))), list(path.parts[1:])
    while waiting:
        typed = waiting.pop(0)
        if typed == ALL and not waiting and not place.folder.child(ALL).is_file:
            break
        node = _named(place, typed)
        if node.is_folder:
            place = place.enter(node.name)
        elif node.is_file and waiting:
            place = Place(_opened(_parts(place, node.name), stack, notes))
        elif node.is_file or (not waiting and place.parts(node.name).sidecars):
            return place, node.name
        elif isinstance(node, Local):
            raise NotFound(f"there is no file or folder {path}.")
        elif len(names := [name for name in typed.split(":") if name]) > 1:
            waiting[:0] = names  # As `macrig volume ls` prints a path.
        else:
            held = listed(composed(n.name) for n in place.folder.children() if n.name not in FORK_FOLDERS)
            raise InputError(f"there is no {typed!r} in {place.folder}. It holds: {held or 'nothing'}.")
    return place, None


def _named(place: Place, typed: str) -> Node:
    """The item that a typed name means. Inside a container, as on the Mac, case does not matter."""
    node = place.folder.child(typed)
    if isinstance(node, Local) or node.is_file or node.is_folder:
        return node
    wanted = unicodedata.normalize("NFC", typed).lower()
    return next((other for other in place.folder.children() if composed(other.name).lower() == wanted), node)


def _parts(place: Place, name: str) -> Parts:
    """Find a file's sidecars. A link that has none of its own uses those of the file that it leads to."""
    parts = place.parts(name)
    if isinstance(parts.data, Local) and parts.data.is_link and parts.data.is_file and not parts.sidecars:
        target = parts.data.path.resolve()
        return _find(target.parent, ExitStack(), [])[0].parts(target.name)._replace(data=parts.data)
    return parts


def _opened(parts: Parts, stack: ExitStack, notes: list[str]) -> Node:
    """Open the container that `parts` is or wraps, and return its top folder."""
    node = parts.data
    head = node.head(HEAD_BYTES) if isinstance(node, Local) else b""
    kind = container_of(head)
    # An image here may be of any size, so it is read in place.
    if isinstance(node, Local) and (head.startswith(_QCOW2) or (kind and kind.format == "disk")):
        return image_members(str(node), node.path, stack, notes)
    if parts.size > archives.MAX_BYTES:
        raise InputError(f"{node} is larger than the {archives.MAX_BYTES >> 20} MiB that an archive may be.")
    data = node.stream() if kind else set_aside(read_file(parts).file.data)
    if (kind := container_of(data[:HEAD_BYTES])) is None:
        raise InputError(f"{node} is not a folder, an HFS disk image, or a zip or StuffIt archive.")
    if kind.is_cut(data):
        raise InputError(f"{node} holds {kind.what} that is cut short. Copy it again.")
    if kind.format == "disk":
        return image_members(str(node), data, stack, notes)
    return (archives.zip_members if kind.format == "zip" else archives.stuffit_members)(str(node), data)


def _real(node: Node) -> str:
    return os.path.realpath(node.path) if isinstance(node, Local) else str(node)
