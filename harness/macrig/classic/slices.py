"""Reading a wrapper's forks straight from its file, so that the wrapper and the forks are not both in memory."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class FileSlices:
    """A file that can be measured and sliced as `bytes` can. Only the slice is read."""

    path: Path

    def __len__(self) -> int:
        return self.path.stat().st_size

    def __getitem__(self, part: slice) -> bytes:
        start, stop, _ = part.indices(len(self))
        with self.path.open("rb") as file:
            file.seek(start)
            return file.read(max(0, stop - start))


Stream = bytes | FileSlices
