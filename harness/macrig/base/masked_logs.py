"""Masking secrets in logs and other plain files. Stars take a secret's place, so a file never changes its size."""

import os
from pathlib import Path

from macrig.base.masking import SECRETS, masked_bytes

_OVERLAP = 128
_BLOCK = 1024 * 1024


class MaskedLog:
    """A log that is masked as it is written, even where a secret is split over several writes."""

    def __init__(self, path: Path, *, append: bool = False) -> None:
        self._file = path.open("r+b" if append and path.exists() else "wb", buffering=0)
        self._file.seek(0, os.SEEK_END)
        self._recent = b""

    def write(self, data: bytes) -> None:
        earlier, joined = len(self._recent), self._recent + data
        self._recent, safe = joined[-_OVERLAP:], masked_bytes(joined)
        if safe[:earlier] != joined[:earlier]:
            _overwrite_secrets(self._file.fileno(), joined, max(self._file.tell() - earlier, 0), earlier)
        self._file.write(safe[earlier:])

    def close(self) -> None:
        self._file.close()


def mask_file(path: Path) -> None:
    """Mask a file in place. Another process may be adding to its end."""
    with path.open("rb") as file:
        for offset in range(0, path.stat().st_size, _BLOCK):
            data = os.pread(file.fileno(), _BLOCK + _OVERLAP, offset)
            if masked_bytes(data) != data:
                with path.open("r+b") as writable:
                    _overwrite_secrets(writable.fileno(), data, offset, len(data))


def _overwrite_secrets(descriptor: int, data: bytes, offset: int, length: int) -> None:
    """Write stars over the secrets in the first `length` bytes of `data`, which lie at `offset` in the file."""
    for start, end in SECRETS.spans(data.decode("latin-1")):
        os.pwrite(descriptor, b"*" * (min(end, length) - start), offset + start)
