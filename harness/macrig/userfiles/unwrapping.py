"""Making a classic file from a plain one, by joining its sidecars to it or decoding a wrapper such as MacBinary."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import PurePosixPath
from typing import NamedTuple

from macrig.base.errors import InputError
from macrig.classic import appledouble, binhex, macbinary
from macrig.classic.containers import container_of
from macrig.classic.files import MacFile
from macrig.classic.names import mac_name
from macrig.classic.slices import Stream, set_aside
from macrig.userfiles.file_tree import Local, Node

NO_TYPE = "????"
SOURCE_SUFFIXES = (".a", ".c", ".cp", ".cpp", ".h", ".make", ".p", ".r")
TEXT_SUFFIXES = (*SOURCE_SUFFIXES, ".md", ".txt")
ZIP_SIDECARS = "__MACOSX"
# Netatalk, Basilisk II and SheepShaver, CAP, Xinet, PC Exchange and DAVE. Each has bare forks or AppleDouble.
_RESOURCE_FOLDERS = (".AppleDouble", ".rsrc", ".resource", ".HSResource", "RESOURCE.FRK", "resource.frk")
_FINDER_INFO_FOLDERS = (".finf", ".finderinfo")
FORK_FOLDERS = (*_RESOURCE_FOLDERS, *_FINDER_INFO_FOLDERS, ZIP_SIDECARS)
_NETATALK_FOLDER_INFO = ".Parent"
_NO_CODES = ("\0\0\0\0", "\0\0\0\0")
# The Finder of macOS gives a file these codes while it copies it, and can leave them behind.
_BEING_COPIED = ("brok", "MACS")
_MACBINARY_SUFFIXES = (".bin", ".macbin", ".macbinary")
_UNREAD_SUFFIXES = (".cpt", ".hcx", ".hqx", ".macbin", ".macbinary", ".sea", ".sit", ".smi")
_RAW_REMEDY = "For its plain bytes, add :raw to its path."
_REMEDY = f"Copy it again. {_RAW_REMEDY}"
_BLANK_FORK_BYTES = 286
_BLANK_FORK_WORDS = b"This resource fork intentionally left blank"


@dataclass(frozen=True)
class Place:
    """A folder, with the folders of `__MACOSX` trees that hold sidecars for it."""

    folder: Node
    mirrors: tuple[Node, ...] = ()

    def enter(self, name: str) -> "Place":
        mirrors = (mirror.child(name) for mirror in self._all_mirrors())
        return Place(self.folder.child(name), tuple(mirror for mirror in mirrors if mirror.is_folder))

    def parts(self, name: str) -> "Parts":
        """Return the file `name` with all of its sidecars."""
        beside = (self.folder.child(typed) for typed in (f"._{name}", f"%{name}", f"{name}.rsrc"))
        apart = [mirror.child(f"._{name}") for mirror in self._all_mirrors()]
        forks, infos = (
            [node for folder in folders if (node := self.folder.child(folder).child(name)).is_file]
            for folders in (_RESOURCE_FOLDERS, _FINDER_INFO_FOLDERS)
        )
        doubles = [node for node in beside if owner_of(node) == name]
        netatalk = self.folder.child(".AppleDouble").child(name)
        doubles += [node for node in forks if node == netatalk or node.head(4) == appledouble.DOUBLE_MAGIC]
        doubles += [node for node in apart if node.is_file]
        return Parts(self.folder.child(name), doubles, [node for node in forks if node not in doubles], infos)

    def kept_apart(self) -> Iterator[tuple[str | None, Node]]:
        """Yield each item of this folder's fork folders, after the name of the item that it is for, if any."""
        for folder in (self.folder.child(name) for name in FORK_FOLDERS if name != ZIP_SIDECARS):
            for node in folder.children() if folder.is_folder else ():
                if node.name != _NETATALK_FOLDER_INFO and not node.name.startswith("._"):
                    yield node.name if node.is_file else None, node
        for mirror in self._all_mirrors():
            for node in mirror.children() if mirror.is_folder else ():
                if not (node.is_folder and self.folder.child(node.name).is_folder):
                    yield owner_of(node) if node.name.startswith("._") else None, node

    def _all_mirrors(self) -> tuple[Node, ...]:
        return self.folder.child(ZIP_SIDECARS), *self.mirrors


class Parts(NamedTuple):
    """The plain files that make up one classic file. With a sidecar, `data` need not exist."""

    data: Node
    doubles: Sequence[Node] = ()
    """Its AppleDouble files."""
    resources: Sequence[Node] = ()
    finder_infos: Sequence[Node] = ()

    @property
    def sidecars(self) -> list[Node]:
        return [*self.doubles, *self.resources, *self.finder_infos]

    @property
    def size(self) -> int:
        return sum(node.size for node in (self.data, *self.sidecars))


class Found(NamedTuple):
    name: str
    file: MacFile
    wrapper: str | None = None
    """The wrapper that was decoded, such as `BinHex`."""
    note: str | None = None


def owner_of(node: Node) -> str | None:
    """The name of the file whose sidecar `node` is, if it is one."""
    name = node.name
    if name.startswith("._"):
        owner = name[2:] if node.is_file else ""
    else:
        owner = name[1:] if name.startswith("%") else name.removesuffix(".rsrc")
        if owner == name or not node.is_file or node.head(4) != appledouble.DOUBLE_MAGIC:
            return None
    return None if owner in ("", ".", "..") else owner


def wrapper_of(name: str, data: bytes) -> str | None:
    """Return `MacBinary`, `AppleSingle`, `AppleDouble` or `BinHex` if `data` is one, even cut short, or else None."""
    suffix = PurePosixPath(name).suffix.lower()
    if data.startswith((appledouble.SINGLE_MAGIC, appledouble.SWAPPED_SINGLE_MAGIC)):
        return "AppleSingle"
    if data.startswith(appledouble.DOUBLE_MAGIC):
        return "AppleDouble"
    if macbinary.is_macbinary(data, named_so=suffix in _MACBINARY_SUFFIXES):
        return "MacBinary"
    # A document or a source may quote some BinHex further down.
    if (start := binhex.start_of(data)) and (suffix not in TEXT_SUFFIXES or not start.start()):
        return "BinHex"
    return "BinHex" if suffix == ".hqx" and data.lstrip()[:1] in (b":", b"(") else None


def read_file(parts: Parts, *, raw: bool = False) -> Found:
    """Read a file with its sidecars, and decode any wrapper. With `raw`, its plain bytes become the data fork."""
    node, name = parts.data, mac_name(parts.data.name)
    if raw:
        return Found(name, _typed(name, appledouble.classic_file(node.read().data, b"", b"")))
    file, clash = _joined(parts)
    wrapper = wrapper_of(name, file.data)
    # macOS also makes a sidecar just to note where a download came from, and that has no codes.
    if wrapper and (file.resource or (file.type, file.creator) != _NO_CODES):
        return Found(name, file, note=f"{node} is {wrapper}, and stays so because it has a type of its own.")
    if wrapper:
        # A large file is dropped and read again fork by fork, which takes half of the memory.
        stream = node.stream() if isinstance(node, Local) else set_aside(file.data)
        del file
        try:
            own_name, file = _unwrapped(wrapper, stream)
        except InputError as error:
            remedy = _RAW_REMEDY if isinstance(error, binhex.NotSupported) else _REMEDY
            raise InputError(f"cannot use {node}: {error} {remedy}") from None
        if ":" in own_name:
            raise InputError(f"{node} holds a file called {own_name!r}, and a Mac's names have no colon.")
        name = own_name or name
    elif (container := container_of(file.data)) and container.is_cut(file.data):
        raise InputError(f"cannot use {node}: it is {container.what} that is cut short. {_REMEDY}")
    return Found(name, file if wrapper else _typed(name, file), wrapper, clash or _hint(node, wrapper, file))


def sidecar_contents(parts: Parts) -> Iterator[tuple[Node, MacFile]]:
    """Yield each sidecar with the resource fork and the Finder info that it holds."""
    for node in parts.doubles:
        try:
            beside = appledouble.decode_double(node.stream(), b"")
        except InputError as error:
            raise InputError(f"cannot use {node}: {error} Copy it again, or remove it.") from None
        if len(beside.resource) == _BLANK_FORK_BYTES and _BLANK_FORK_WORDS in beside.resource:
            beside = replace(beside, resource=b"")
        if (beside.type, beside.creator) == _BEING_COPIED:
            beside = replace(beside, type=_NO_CODES[0], creator=_NO_CODES[1])
        yield node, beside
    for node in parts.resources:
        resource = node.read().data
        if (_resource_fork_end(resource) or 0) > len(resource):
            raise InputError(f"cannot use {node}: It is cut short. Copy it again.")
        yield node, appledouble.classic_file(b"", resource, b"")
    for node in parts.finder_infos:
        if len(info := node.read().data) < 10:
            raise InputError(f"cannot use {node}: It is cut short. Copy it again.")
        yield node, appledouble.classic_file(b"", b"", info)


def _joined(parts: Parts) -> tuple[MacFile, str | None]:
    """Take the resource fork, and the type, from the first part that has one. The note names any fork left out."""
    own = parts.data.read() if parts.data.is_file else appledouble.classic_file(b"", b"", b"")
    sources = [*sidecar_contents(parts), (parts.data, own)]
    fork_source, resource = next(((n, file.resource) for n, file in sources if file.resource), (None, b""))
    files = [file for _, file in sources]
    typed = (file for file in files if (file.type, file.creator) != _NO_CODES)
    identity = next(typed, None) or next((file for file in files if file.flags), own)
    note = None
    if others := [str(node) for node, file in sources if file.resource not in (b"", resource)]:
        note = f"{parts.data} takes its resource fork from {fork_source}. The different one in {others[0]} is left out."
    return replace(identity, data=own.data, resource=resource), note


def _unwrapped(wrapper: str, data: Stream) -> tuple[str, MacFile]:
    if wrapper == "AppleDouble":
        return "", appledouble.decode_double(data, b"")
    if wrapper == "BinHex":
        return binhex.decode(data)
    return macbinary.unwrap(data) if wrapper == "MacBinary" else appledouble.decode_single(data)


def _typed(name: str, file: MacFile) -> MacFile:
    """Return `file`, with a type and a creator that suit its name and content if it has none."""
    if (file.type, file.creator) != _NO_CODES:
        return file
    if container := container_of(file.data):
        return replace(file, type=container.type, creator=container.creator)
    if PurePosixPath(name).suffix.lower() in (*TEXT_SUFFIXES, ".hqx") and b"\0" not in file.data:
        return replace(file, type="TEXT", creator="MPS ")
    return file if file.resource or file.flags else replace(file, type=NO_TYPE, creator=NO_TYPE)


def _hint(node: Node, wrapper: str | None, file: MacFile) -> str | None:
    if container := container_of(file.data):
        inside = f"{node.name}/NAME, or {node.name}/ for all (in a Path, {node.name}/*)"
        return f"{node} is {container.what}, and goes in unopened. For what it holds, give {inside}"
    if wrapper == "AppleDouble":
        return (
            f"{node} is the AppleDouble half of a file, and has no data fork. To join the two, name it ._NAME"
        )
    if not file.resource and _resource_fork_end(file.data) == len(file.data):
        return (
            f"{node} is a bare resource fork, and goes in as data. To make it a fork, keep a copy in .rsrc/"
        )
    if (file.type, file.creator) != _NO_CODES:
        return None
    if file.resource:
        return (
            f"{node} has a resource fork, but nothing gives its type and creator, so it goes in without them."
        )
    if file.data.startswith(b"Joy!peff"):
        return f"{node} is PowerPC code, but has no type and no resource fork, so the Mac cannot launch it."
    is_binhex = file.data.startswith(b"(This file must be converted")
    is_macbinary_folder = file.data[:1] == b"\1" and file.data[65:69] == b"fold"
    if is_binhex or is_macbinary_folder or PurePosixPath(node.name).suffix.lower() in _UNREAD_SUFFIXES:
        return f"{node} is in no form that macrig unwraps, so it goes in as plain bytes."
    return None


def _resource_fork_end(fork: bytes) -> int | None:
    """Return where a resource fork's map ends, or None if `fork` does not begin like a resource fork."""
    start, map_at, size, map_size = (int.from_bytes(fork[at : at + 4]) for at in range(0, 16, 4))
    return map_at + map_size if start == 256 and map_at == start + size and map_size >= 28 else None
