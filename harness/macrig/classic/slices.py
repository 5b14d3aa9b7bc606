"""Reading a wrapper's forks straight from a file, so that the wrapper and the forks are not both in memory."""

import io
import os
import tempfile
import weakref
from collections.abc import Iterable, Iterator
from typing import IO

CHUNK_BYTES = 64 * 1024
LARGE_BYTES = 1024 * 1024
"""Anything larger is worth keeping in a file."""


class FileSlices:
    """An open file that can be measured and sliced as `bytes` can. It is closed when this object is dropped."""

    def __init__(self, file: IO[bytes]) -> None:
        self.file = file
        weakref.finalize(self, file.close)

    def __len__(self) -> int:
        return os.fstat(self.file.fileno()).st_size

    def __getitem__(self, part: slice) -> bytes:
        start, stop, _ = part.indices(len(self))
        self.file.seek(start)
        return self.file.read(max(0, stop - start))


Stream = bytes | FileSlices


def chunks_of(stream: Stream, start: int = 0) -> Iterator[bytes]:
    return (stream[at : at + CHUNK_BYTES] for at in range(start, len(stream), CHUNK_BYTES))


def joined(chunks: Iterable[bytes]) -> bytes:
    """Join the chunks without holding them all, which takes half the memory of `bytes.join`."""
    whole = io.BytesIO()
    whole.writelines(chunks)
    return whole.getvalue()


def in_temporary_file(chunks: Iterable[bytes]) -> FileSlices:
    """Write the chunks to a file that has no name, so that not even a kill can leave it behind."""
    slices = FileSlices(tempfile.TemporaryFile())  # noqa: SIM115 (the slices close it)
    slices.file.writelines(chunks)
    slices.file.flush()
    return slices


def set_aside(data: bytes) -> Stream:
    """Return a stream of `data`. A large one is a temporary file, so that the caller can drop `data`."""
    return in_temporary_file([data]) if len(data) > LARGE_BYTES else data
