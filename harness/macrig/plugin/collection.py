"""Whether pytest was asked to collect all of a project's tests."""

import glob
import os
import shlex
from pathlib import Path

import pytest

_SETTINGS = ("testpaths", "python_files", "python_classes", "python_functions", "norecursedirs", "addopts")
_FLAGS = {"inifilename": "-c", "rootdir": "--rootdir", "noconftest": "--noconftest"}


def narrowed_by(config: pytest.Config) -> str | None:
    """Return what keeps tests from being collected, or None.

    `-k`, `-m`, `--deselect` and macrig's own options only choose among tests that were collected.
    """
    if config.getoption("lf", False):
        return "--lf"
    # An --ignore in the project's own settings says what its tests are.
    for word in (*config.invocation_params.args, *shlex.split(os.environ.get("PYTEST_ADDOPTS", ""))):
        if str(word).startswith("--ignore"):
            return str(word)
    for name, flag in _FLAGS.items():
        if config.getoption(name, None):
            return flag
    for setting in config.getoption("override_ini") or ():
        if setting.partition("=")[0] in _SETTINGS:
            return f"-o {setting}"
    if config.args_source == pytest.Config.ArgsSource.TESTPATHS:
        return None
    root = config.rootpath
    usual = [path for pattern in config.getini("testpaths") for path in _matches(root, pattern)] or [root]
    given = [Path(config.invocation_params.dir, path).resolve() for path in config.args]
    if all(any(map(path.resolve().is_relative_to, given)) for path in usual):
        return None
    return f"the path {os.path.relpath(given[0], root.resolve())}"


def _matches(root: Path, pattern: str) -> list[Path]:
    return [root / name for name in glob.glob(pattern, root_dir=root, recursive=True)]  # noqa: PTH207 (as pytest does)
