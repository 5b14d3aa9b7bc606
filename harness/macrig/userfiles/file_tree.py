"""A file or folder in one shape, whether it lies on this computer or inside a container."""

import ctypes
import os
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from macrig.base.errors import InputError
from macrig.classic import appledouble
from macrig.classic.files import MacFile
from macrig.classic.slices import LARGE_BYTES, FileSlices, Stream, set_aside

MAX_DEPTH = 100


@dataclass(frozen=True)
class Local:
    """A path on this computer. It need not exist."""

    path: Path

    def __str__(self) -> str:
        return str(self.path)

    @property
    def name(self) -> str:
        return self.path.name

    @property
    def is_file(self) -> bool:
        return os.path.isfile(self.path)  # noqa: PTH113 (Path's raises for a name that is too long)

    @property
    def is_folder(self) -> bool:
        return os.path.isdir(self.path)  # noqa: PTH112

    @property
    def is_link(self) -> bool:
        return self.path.is_symlink()

    @property
    def size(self) -> int:
        return self.path.stat().st_size if self.is_file else 0

    @property
    def is_clutter(self) -> bool:
        return False

    def child(self, name: str) -> "Local":
        return Local(self.path / name)

    def children(self) -> list["Local"]:
        return [Local(path) for path in sorted(self.path.iterdir())]

    def head(self, size: int) -> bytes:
        with self.path.open("rb") as file:
            return file.read(size)

    def stream(self) -> Stream:
        """Return the file's plain bytes. A large file is read only as it is sliced."""
        return FileSlices(self.path.open("rb")) if self.size > LARGE_BYTES else self.path.read_bytes()

    def read(self) -> MacFile:
        """Read the file, with the resource fork and Finder info that macOS keeps. Elsewhere its type and creator are
        zero.
        """
        attributes = (_attribute(self.path, b"com.apple." + key) for key in (b"ResourceFork", b"FinderInfo"))
        return appledouble.classic_file(self.path.read_bytes(), *attributes)


@dataclass
class Member:
    """An item in a container, named as it would be on this computer. A file has `load`, a folder `inside`."""

    shown: str
    name: str
    size: int = 0
    load: Callable[[], MacFile] | None = None
    inside: dict[str, "Member"] | None = field(default=None, repr=False)
    is_link: bool = False
    is_clutter: bool = False
    """Whether it is left out when its folder is read."""

    def __str__(self) -> str:
        return self.shown

    @property
    def is_file(self) -> bool:
        return self.load is not None

    @property
    def is_folder(self) -> bool:
        return self.inside is not None

    def child(self, name: str) -> "Member":
        return (self.inside or {}).get(name) or Member(f"{self}/{name}", name)

    def children(self) -> list["Member"]:
        return [self.child(name) for name in sorted(self.inside or {})]

    def head(self, size: int) -> bytes:
        return self.read().data[:size]

    def stream(self) -> Stream:
        return set_aside(self.read().data)

    def read(self) -> MacFile:
        assert self.load
        return self.load()

    def add(self, names: Sequence[str]) -> "Member":
        """Return the item at the path `names` below this one, and make it and its folders if they are new."""
        if len(names) > MAX_DEPTH:
            raise InputError(f"{self} has folders nested more than {MAX_DEPTH} deep.")
        if ".." in names:
            raise InputError(f"{self} holds {'/'.join(names)!r}, which leads out of it. Make it again.")
        member = self
        for name in names:
            if member.is_file:
                raise InputError(f"{member} is both a file and a folder. Make {self} again.")
            member.inside = member.inside or {}
            member = member.inside.setdefault(name, member.child(name))
        return member

    def add_folder(self, names: Sequence[str]) -> None:
        if not (member := self.add(names)).is_file:
            member.inside = member.inside or {}

    def add_file(self, names: Sequence[str], size: int, load: Callable[[], MacFile]) -> None:
        member = self.add(names)
        if member.is_file or member.is_folder:
            raise InputError(f"{member} is there twice. Make {self} again.")
        member.size, member.load = size, load


Node = Local | Member


def _attribute(path: Path, name: bytes) -> bytes:
    value = b""
    if sys.platform == "darwin":
        # Python has os.getxattr only on Linux.
        getxattr = ctypes.CDLL(None, use_errno=True).getxattr
        getxattr.argtypes = (*[ctypes.c_char_p] * 3, ctypes.c_size_t, ctypes.c_uint32, ctypes.c_int)
        getxattr.restype = ctypes.c_ssize_t
        if (size := getxattr(os.fsencode(path), name, None, 0, 0, 0)) > 0:
            buffer = ctypes.create_string_buffer(size)
            if getxattr(os.fsencode(path), name, buffer, size, 0, 0) != size:
                raise OSError(ctypes.get_errno(), f"cannot read its {name.decode()}", str(path))
            value = buffer.raw
    return value
