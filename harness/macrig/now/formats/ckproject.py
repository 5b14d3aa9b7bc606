"""`Project.ckp`, the CKPROJECT 1 manifest: reading, editing and writing it."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple, Self

from macrig.base.errors import InputError
from macrig.classic.files import MacFile
from macrig.now.formats.ckproject_rules import FILE_INFO, HEADER, Reader, objections, split_lines

MANIFEST = "Project.ckp"


class FinderInfo(NamedTuple):
    type: str
    creator: str
    flags: int

    @classmethod
    def of(cls, file: MacFile) -> Self:
        return cls(file.type, file.creator, file.flags)


@dataclass(frozen=True)
class Manifest:
    """A project's manifest, as its keys and values in order. Unknown keys are kept."""

    records: tuple[tuple[str, str], ...]

    @classmethod
    def parse(cls, data: bytes, readers: tuple[Reader, ...] = ("guest", "app")) -> Self:
        """Read a manifest. Raises `InputError` for the first thing that one of NOW's `readers` would refuse."""
        for objection in objections(data):
            if set(objection.refused_by) & set(readers):
                raise InputError(f"{MANIFEST}: {objection}")
        pairs = (line.decode(errors="replace").partition("=") for line in split_lines(data)[1:] if line)
        return cls(tuple((key, value) for key, _, value in pairs))

    def render(self) -> bytes:
        """Return the manifest as the NOW app writes it: LF line ends, a final LF and no blank lines."""
        lines = [HEADER, *(f"{key}={value}" for key, value in self.records)]
        for line in lines:
            if re.search("[\r\n]", line):
                raise InputError(f"A {MANIFEST} record must be one line, and {line!r} is not.")
        return "".join(f"{line}\n" for line in lines).encode()

    def values(self, key: str) -> list[str]:
        return [value for name, value in self.records if name == key]

    def __getitem__(self, key: str) -> str:
        if values := self.values(key):
            return values[0]
        raise KeyError(key)

    def replacing(self, key: str, *values: str) -> Self:
        """Return a copy with these values for `key`. They go where its first record was, or else at the end."""
        at = next((i for i, (name, _) in enumerate(self.records) if name == key), len(self.records))
        rest = (record for record in self.records[at:] if record[0] != key)
        return type(self)((*self.records[:at], *((key, value) for value in values), *rest))

    @property
    def finder_info(self) -> dict[str, FinderInfo]:
        """The `file-info` records, by path."""
        matches = (FILE_INFO.fullmatch(value) for value in self.values("file-info"))
        return {m["path"]: FinderInfo(m["type"], m["creator"], int(m["flags"], 16)) for m in matches if m}

    def with_finder_info(self, changed: Mapping[str, FinderInfo]) -> Self:
        records = (
            f"{info.type}|{info.creator}|{info.flags:04x}|{path}"
            for path, info in {**self.finder_info, **changed}.items()
        )
        return self.replacing("file-info", *records)


def manifest_file(data: bytes) -> MacFile:
    """Return a manifest's bytes as a file with the type and creator that NOW gives it."""
    return MacFile(data, type="TEXT", creator="NOWD")
