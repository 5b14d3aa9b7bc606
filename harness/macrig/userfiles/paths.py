"""The paths by which users name files, which may reach inside a container."""

import os
from pathlib import Path

ALL = "*"
"""As a path's last name, the whole of a container. Unlike a closing slash, it survives `pathlib`."""
RAW = ":raw"
"""After a path, it asks for plain bytes: nothing is unwrapped, and no sidecar is joined."""


def as_path(typed: str | os.PathLike[str], start: Path | None = None) -> Path:
    """An absolute path, counted from `start`, in which a slash after a file's name has become `/*`."""
    path = ((start or Path()) / os.path.expanduser(typed)).absolute()  # noqa: PTH111 (Path's can raise)
    is_opened = os.fspath(typed).endswith("/") and _outer_file(path) and path.name != ALL
    return path / ALL if is_opened else path


def without_raw(path: Path) -> Path:
    """`path` less its `:raw`, unless there really is something of that name."""
    return path if os.path.lexists(path) else Path(str(path).removesuffix(RAW))


def on_this_computer(path: Path) -> Path | None:
    """The file or folder here that `path` names or reaches into, if there is one."""
    path = without_raw(path)
    return path if os.path.isdir(path) else _outer_file(path)  # noqa: PTH112


def _outer_file(path: Path) -> Path | None:
    return next((outer for outer in (path, *path.parents) if os.path.isfile(outer)), None)  # noqa: PTH113
