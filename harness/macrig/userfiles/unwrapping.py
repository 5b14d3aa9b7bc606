"""Making a classic file from a plain one, by joining its sidecars to it or decoding a wrapper such as MacBinary."""

from dataclasses import dataclass, replace
from pathlib import PurePosixPath
from typing import NamedTuple

from macrig.base.errors import InputError
from macrig.classic import appledouble, binhex, macbinary
from macrig.classic.containers import container_of
from macrig.classic.files import MacFile
from macrig.classic.names import mac_name
from macrig.classic.slices import FileSlices, Stream
from macrig.userfiles.file_tree import Local, Node

NO_TYPE = "????"
SOURCE_SUFFIXES = (".a", ".c", ".cp", ".cpp", ".h", ".make", ".p", ".r")
TEXT_SUFFIXES = (*SOURCE_SUFFIXES, ".md", ".txt")
ZIP_SIDECARS = "__MACOSX"
FORK_FOLDERS = (".AppleDouble", ".finf", ".rsrc", ZIP_SIDECARS)
_NO_CODES = ("\0\0\0\0", "\0\0\0\0")
# The Finder of macOS gives a file these codes while it copies it, and can leave them behind.
_BEING_COPIED = ("brok", "MACS")
_MACBINARY_SUFFIXES = (".bin", ".macbin", ".macbinary")
_REMEDY = "Copy it again. For its plain bytes, add :raw to its path."
_LARGE_FILE_BYTES = 1024 * 1024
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

    def sidecar(self, name: str) -> Node | None:
        """The AppleDouble file that goes with the file `name`."""
        for typed in (f"._{name}", f"%{name}", f"{name}.rsrc"):
            if owner_of(beside := self.folder.child(typed)) == name:
                return beside
        apart = [self.folder.child(".AppleDouble").child(name)]
        apart += [mirror.child(f"._{name}") for mirror in self._all_mirrors()]
        return next((node for node in apart if node.is_file), None)

    def parts(self, name: str) -> "Parts":
        kept = (self.folder.child(folder).child(name) for folder in (".rsrc", ".finf"))
        return Parts(self.folder.child(name), self.sidecar(name), *(n if n.is_file else None for n in kept))

    def _all_mirrors(self) -> tuple[Node, ...]:
        return self.folder.child(ZIP_SIDECARS), *self.mirrors


class Parts(NamedTuple):
    """The plain files that make up one classic file. With a sidecar, `data` need not exist."""

    data: Node
    sidecar: Node | None = None
    resource: Node | None = None
    finder_info: Node | None = None

    @property
    def size(self) -> int:
        return sum(node.size for node in self if node)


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
    if data.startswith((appledouble.SINGLE_MAGIC, appledouble.DOUBLE_MAGIC)):
        return "AppleSingle" if data.startswith(appledouble.SINGLE_MAGIC) else "AppleDouble"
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
    file = _joined(parts)
    wrapper = wrapper_of(name, file.data)
    # macOS also makes a sidecar just to note where a download came from, and that has no codes.
    if wrapper and (file.resource or (file.type, file.creator) != _NO_CODES):
        return Found(name, file, note=f"{node} is {wrapper}, and stays so because it has a type of its own.")
    if wrapper:
        # A large file is dropped and read again fork by fork, which takes half of the memory.
        stream = _slices(node) or file.data
        del file
        try:
            own_name, file = _unwrapped(wrapper, stream)
        except InputError as error:
            raise InputError(f"cannot use {node}: {error} {_REMEDY}") from None
        if ":" in own_name:
            raise InputError(f"{node} holds a file called {own_name!r}, and a Mac's names have no colon.")
        name = own_name or name
    elif (container := container_of(file.data)) and container.is_cut(file.data):
        raise InputError(f"cannot use {node}: it is {container.what} that is cut short. {_REMEDY}")
    return Found(name, file if wrapper else _typed(name, file), wrapper, _hint(node, wrapper, file))


def _joined(parts: Parts) -> MacFile:
    file = parts.data.read() if parts.data.is_file else appledouble.classic_file(b"", b"", b"")
    if parts.sidecar:
        try:
            beside = appledouble.decode_double(_slices(parts.sidecar) or parts.sidecar.read().data, file.data)
        except InputError as error:
            raise InputError(f"cannot use {parts.sidecar}: {error} Copy it again, or remove it.") from None
        if len(beside.resource) == _BLANK_FORK_BYTES and _BLANK_FORK_WORDS in beside.resource:
            beside = replace(beside, resource=b"")
        if (beside.type, beside.creator) == _BEING_COPIED:
            beside = replace(beside, type=_NO_CODES[0], creator=_NO_CODES[1])
        if beside.resource or (beside.type, beside.creator) != _NO_CODES:
            return beside
        file = replace(file, flags=file.flags or beside.flags)
    if parts.resource or parts.finder_info:
        resource, info = (node.read().data if node else b"" for node in (parts.resource, parts.finder_info))
        if parts.finder_info and len(info) < 10:
            raise InputError(f"cannot use {parts.finder_info}: It is cut short. Copy it again.")
        if (_resource_fork_end(resource) or 0) > len(resource):
            raise InputError(f"cannot use {parts.resource}: It is cut short. Copy it again.")
        return appledouble.classic_file(file.data, resource, info)
    return file


def _slices(node: Node) -> FileSlices | None:
    return FileSlices(node.path) if isinstance(node, Local) and node.size > _LARGE_FILE_BYTES else None


def _unwrapped(wrapper: str, data: Stream) -> tuple[str, MacFile]:
    if wrapper == "AppleDouble":
        return "", appledouble.decode_double(data, b"")
    if wrapper == "BinHex":
        return binhex.decode(data[:])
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
    return None


def _resource_fork_end(fork: bytes) -> int | None:
    """Return where a resource fork's map ends, or None if `fork` does not begin like a resource fork."""
    start, map_at, size, map_size = (int.from_bytes(fork[at : at + 4]) for at in range(0, 16, 4))
    return map_at + map_size if start == 256 and map_at == start + size and map_size >= 28 else None
