"""Telling the files that a test generates itself from the project's own files and builds."""

import contextlib
import os
import traceback
from pathlib import Path
from types import FrameType
from typing import Any

from macrig.base.audit_hook import listen

# pytest's tmp_path and Python's tempfile both make their folders with this mode.
_PRIVATE = 0o700
_project = [Path()]
_program_starters: set[str] = set()
_temporary_folders: set[Path] = set()
_written: set[Path] = set()
_written_by_this_test: set[Path] = set()


def watch_project(root: Path) -> None:
    """Begin to note what this process writes. Files are named from `root`."""
    _project[0] = root.resolve()
    _program_starters.clear()
    listen(_note_program, "subprocess.Popen", "os.system")
    listen(_note_write, "open", "os.mkdir", "os.rename")


def _note_program(event: str, arguments: tuple[Any, ...], frame: FrameType | None) -> None:
    callers = (each for each, _ in traceback.walk_stack(frame))
    caller = next((each for each in callers if each.f_globals.get("__name__") != "subprocess"), None)
    if caller and not caller.f_globals.get("__name__", "").startswith("macrig."):
        _program_starters.add(caller.f_code.co_filename)


def _note_write(event: str, arguments: tuple[Any, ...], frame: FrameType | None) -> None:
    if isinstance(arguments[0], int):
        return
    with contextlib.suppress(OSError, ValueError):  # The call that is being watched will raise it.
        if event == "os.mkdir":
            if arguments[1] == _PRIVATE and not os.path.lexists(arguments[0]):
                _temporary_folders.add(_real(arguments[0]))
        elif event == "os.rename":
            for files in (_written, _written_by_this_test):
                if _real(arguments[0]) in files:
                    files.add(_real(arguments[1]))
        elif arguments[2] & os.O_TRUNC or (arguments[2] & os.O_CREAT and not os.path.lexists(arguments[0])):
            _written.add(path := _real(arguments[0]))
            _written_by_this_test.add(path)


def _real(path: Any) -> Path:
    return Path(os.path.realpath(os.fsdecode(path)))


def begin_test() -> None:
    """Forget which files the last test wrote. Call this as a test's machine opens.

    A file that a fixture wrote before then does not count as generated, since it may be a build that was fetched.
    """
    _written_by_this_test.clear()


def is_generated(path: Path, *, by_this_test: bool) -> bool:
    """Whether this process wrote the file from nothing, or made the temporary folder that holds it."""
    path = _real(path)
    if path in (_written_by_this_test if by_this_test else _written):
        return True
    folders = _temporary_folders.intersection((path, *path.parents))
    return any(not _project[0].is_relative_to(folder) for folder in folders)


def project_started_a_program() -> bool:
    """Whether the project's own code has started another program, whose use of files cannot be watched."""
    files = (Path(name) for name in tuple(_program_starters))
    return any(
        _real(file).is_relative_to(_project[0]) and "site-packages" not in file.parts
        for file in files
        if file.is_absolute()
    )


def project_folder() -> Path:
    """Return the folder from which the paths that `project_path` gives count."""
    return _project[0]


def project_path(path: Path) -> str:
    """Return the path from the project's folder, or the whole path if it is outside.

    A link keeps its own name, so that `latest.bin` is one path whichever build it leads to.
    """
    for spelling in (Path(os.path.normpath(path.absolute())), _real(path.parent) / path.name):
        if spelling.is_relative_to(_project[0]):
            return spelling.relative_to(_project[0]).as_posix()
    return os.path.normpath(path.absolute())
