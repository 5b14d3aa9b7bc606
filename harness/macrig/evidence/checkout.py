"""What git says of the folder that a run's tests are in."""

import contextlib
import os
import subprocess
import sys
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

NONE, UNKNOWN = "none", "unknown"
"""Stand-ins for a commit. NONE: the folder is in no checkout. UNKNOWN: git cannot name the checkout's commit."""
_GENERATED = ("__pycache__", ".git", ".pytest_cache", ".hypothesis", "site-packages")
_GENERATED_ENDINGS = (".egg-info", ".dist-info")
_TEST_SOURCES = (".py", ".toml", ".ini", ".cfg")


@dataclass(frozen=True)
class Checkout:
    top: Path | None
    commit: str
    changed: bool | None = None
    """Whether tracked files differ from the commit. None if that is not known."""

    @classmethod
    def around(cls, folder: Path) -> "Checkout":
        folder = folder.resolve()
        top = next((each for each in (folder, *folder.parents) if (each / ".git").exists()), None)
        if top is None:
            return cls(None, NONE)
        status = _git(top, "status", "--porcelain=v2", "--branch", "--untracked-files=no")
        lines = (status or b"").splitlines()
        head = next(
            (line.split()[2].decode() for line in lines if line.startswith(b"# branch.oid")), "(initial)"
        )
        if head == "(initial)":
            return cls(top, UNKNOWN)
        return cls(top, head, any(not line.startswith(b"#") for line in lines))

    def under_test(self, named: str | None) -> str | None:
        """Return the commit under test: the `named` one, or this checkout's full ID if that fits or none was named."""
        if self.commit not in (NONE, UNKNOWN) and self.commit.startswith((named or "").strip().lower()):
            return self.commit
        return named

    def changes_since(self, began: float, imported: Collection[str], imported_at: float) -> list[str] | None:
        """Return the tracked files that were written since `began`, and `HEAD` if it moved. None if git cannot say.

        A file's change time shows an edit that was undone too, since no program can set it back. The `imported`
        files must have been left alone since `imported_at`.
        """
        if self.top is None:
            return []
        if (now := Checkout.around(self.top)).changed is None:
            return None
        names = []
        for name in sorted(self.tracked):
            with contextlib.suppress(OSError):  # git reports a file that is missing.
                path = f"{self.top}/{name}"
                if os.lstat(path).st_ctime >= (imported_at if path in imported else began):
                    names.append(name)
        names += ["HEAD"] if now.commit != self.commit else []
        return names or (["a tracked file"] if now.changed else [])

    def uncommitted(self, used: Collection[Path]) -> list[str]:
        """Those of the `used` files that lie in the checkout and are in no commit.

        A file that git is told to ignore is taken for a product of the build, unless it is Python or settings.
        """
        if self.top is None or self.commit == UNKNOWN:
            return []
        ours = (path for path in used if path.is_relative_to(self.top) and not self._is_generated(path))
        names = {path.relative_to(self.top).as_posix() for path in ours}
        if not (names := names and names - self.tracked):
            return []
        listed = b"\0".join(map(os.fsencode, names))
        ignored = _names(_git(self.top, "check-ignore", "-z", "--stdin", given=listed))
        return sorted(name for name in names if name not in ignored or name.endswith(_TEST_SOURCES))

    def untracked(self) -> list[Path]:
        """Return every file that git neither tracks nor ignores."""
        if self.top is None:
            return []
        listed = _git(self.top, "ls-files", "-z", "--others", "--exclude-standard")
        return [self.top / name for name in _names(listed)]

    def _is_generated(self, path: Path) -> bool:
        assert self.top is not None
        environment = Path(sys.prefix).resolve()
        if path.is_relative_to(environment) and not self.top.is_relative_to(environment):
            return True
        parts = path.relative_to(self.top).parts
        return any(part in _GENERATED or part.endswith(_GENERATED_ENDINGS) for part in parts)

    @cached_property
    def tracked(self) -> set[str]:
        """The tracked files, or none if git does not answer."""
        return _names(_git(self.top, "ls-files", "-z", "--recurse-submodules") if self.top else None)


def _git(folder: Path, *arguments: str, given: bytes = b"") -> bytes | None:
    command = ["git", "--no-optional-locks", *arguments]
    try:
        return subprocess.run(
            command, cwd=folder, input=given, capture_output=True, check=True, timeout=60
        ).stdout
    except (OSError, subprocess.SubprocessError):
        return None


def _names(listed: bytes | None) -> set[str]:
    return set(map(os.fsdecode, (listed or b"").split(b"\0"))) - {""}
