"""The paths by which users name files, which may reach inside a container."""

import os
from pathlib import Path

ALL = "*"
"""As a path's last name, this means everything in a container. `pathlib` would drop a closing slash."""
RAW = ":raw"
"""After a path, this asks for the file's plain bytes: nothing is unwrapped, and no sidecar is joined."""


def as_path(typed: str | os.PathLike[str], start: Path | None = None) -> Path:
    """Make a typed path absolute, counting from `start`. A slash after a file's name becomes `/*`."""
    path = ((start or Path()) / os.path.expanduser(typed)).absolute()  # noqa: PTH111 (Path's can raise)
    is_opened = os.fspath(typed).endswith("/") and _outer_file(path) and path.name != ALL
    return path / ALL if is_opened else path


def without_raw(path: Path) -> Path:
    """Return `path` without its `:raw`, unless a file really has that name."""
    return path if os.path.lexists(path) else Path(str(path).removesuffix(RAW))


def on_this_computer(path: Path) -> Path | None:
    """Return the real file or folder that `path` names or reaches into, or None if there is none."""
    path = without_raw(path)
    return path if os.path.isdir(path) else _outer_file(path)  # noqa: PTH112


def _outer_file(path: Path) -> Path | None:
    return next((outer for outer in (path, *path.parents) if os.path.isfile(outer)), None)  # noqa: PTH113
