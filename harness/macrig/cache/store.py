"""The cache: folders that runs share, each held by a lock for as long as any run uses it."""

import fcntl
import json
import os
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from macrig.base.atomic import write_whole
from macrig.base.categories import Category
from macrig.base.errors import InputError, RigError
from macrig.base.sockets import SOCKET_FOLDER_PREFIX

MANIFEST = "manifest.json"
SOCKETS = "sockets"


class Entry:
    """A folder that `macrig gc` leaves alone until `release`, or until this process ends."""

    def __init__(self, path: Path, descriptor: int) -> None:
        self.path = path
        self._descriptor: int | None = descriptor

    @classmethod
    def hold(cls, path: Path, *, alone: bool = False) -> "Entry | None":
        """Lock the entry at `path`. Return None if it has gone, or if it is wanted `alone` and is in use."""
        try:
            descriptor = os.open(path, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
        except OSError:
            return None
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB if alone else fcntl.LOCK_SH)
            if os.path.samestat(os.fstat(descriptor), path.stat()):
                return cls(path, descriptor)
        except (BlockingIOError, FileNotFoundError):
            pass
        os.close(descriptor)
        return None

    @property
    def manifest(self) -> dict[str, Any] | None:
        """Return the entry's manifest. That is written last, so None means that the entry is half-made or damaged."""
        try:
            manifest = json.loads((self.path / MANIFEST).read_bytes())
        except (OSError, ValueError):
            return None
        return manifest if isinstance(manifest, dict) else None

    def publish(self, manifest: dict[str, Any]) -> None:
        write_whole(self.path / MANIFEST, json.dumps(manifest, indent=2).encode())

    def withdraw(self) -> None:
        """Keep later runs from using this entry. Its files stay for the runs that hold it now."""
        (self.path / MANIFEST).unlink(missing_ok=True)

    def release(self) -> None:
        if self._descriptor is not None:
            os.close(self._descriptor)
            self._descriptor = None

    def remove(self) -> None:
        self.withdraw()
        link = self.path / SOCKETS
        if link.is_symlink() and link.readlink().name.startswith(SOCKET_FOLDER_PREFIX):
            shutil.rmtree(link.readlink(), ignore_errors=True)
        shutil.rmtree(self.path, ignore_errors=True)
        self.release()


class Cache:
    def __init__(self, root: Path | None = None) -> None:
        """Open the cache at `root`, which is by default `MACRIG_CACHE` or the user's cache folder."""
        if root is None and os.environ.get("MACRIG_CACHE"):
            root = Path(os.environ["MACRIG_CACHE"]).expanduser()
        if root is None:
            import platformdirs

            root = platformdirs.user_cache_path("macrig")
        # The format is in the path, so that releases can share a cache without reading each other's entries.
        self.root = root.absolute() / "v1"

    def shelf(self, kind: str) -> Path:
        path = self.root / kind
        try:
            self.root.mkdir(mode=0o700, parents=True, exist_ok=True)
            path.mkdir(mode=0o700, exist_ok=True)
        except OSError as error:
            raise InputError(f"cannot make the cache {path}: {error.strerror}. Set MACRIG_CACHE.") from None
        return path

    def new(self, kind: str, key: str = "run") -> Entry:
        """Make an empty entry and hold it. Names are never reused, so a path always means the same content."""
        while True:
            # gc may take an empty folder in the instant before it is held.
            if entry := Entry.hold(Path(tempfile.mkdtemp(prefix=f"{key}-", dir=self.shelf(kind)))):
                return entry

    def remove_unheld(self, kind: str) -> None:
        """Remove the entries that no live run holds."""
        for path in self.shelf(kind).iterdir():
            if entry := Entry.hold(path, alone=True):
                entry.remove()

    def find(self, kind: str, key: str, is_sound: Callable[[Entry], bool]) -> Entry | None:
        for path in self.shelf(kind).glob(f"{key}-*"):
            if entry := Entry.hold(path):
                if entry.manifest is not None:
                    if is_sound(entry):
                        os.utime(path)  # gc removes the longest unused first.
                        return entry
                    entry.withdraw()
                entry.release()
        return None

    def obtain(
        self,
        kind: str,
        key: str,
        is_sound: Callable[[Entry], bool],
        make: Callable[[Entry], dict[str, Any]],
        patience: float,
    ) -> Entry:
        """Return the entry for `key`. If there is none, one process runs `make` to fill it while the others wait."""
        if entry := self.find(kind, key, is_sound):
            return entry
        from filelock import FileLock, Timeout

        try:
            with FileLock(self.shelf("locks") / key).acquire(timeout=patience):
                if entry := self.find(kind, key, is_sound):
                    return entry
                entry = self.new(kind, key)
                try:
                    entry.publish(make(entry))
                except BaseException:
                    entry.remove()
                    raise
                return entry
        except Timeout:
            message = f"another run has been making {self.root / kind / key} for over {patience:g} s"
            raise RigError(message, category=Category.CACHE_BUSY) from None
