"""Running tests through pytest, with macrig's own progress and closing table in place of pytest's."""

import contextlib
import io
import os
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

import pytest
from rich.console import Console

from macrig.base.categories import Category
from macrig.base.errors import ExitStatus, InputError, RigError
from macrig.cli.progress import Progress
from macrig.cli.run_table import show_run
from macrig.evidence.run import RUN
from macrig.evidence.rung import Rung
from macrig.profiles.options import find_root

# With these causes nothing is known about the guest.
_BAD_INPUT = (Category.BAD_INPUT, Category.BASE_MISSING)


def ladder_arguments() -> list[str]:
    """Return pytest's arguments for the ladder, which keep out the project's ini file and plugins."""
    root = os.path.relpath(find_root(Path.cwd()))  # Relative, so that it holds on a remote worker too.
    alone = [
        f"--config-file={os.devnull}",
        "--disable-plugin-autoload",
        "--noconftest",
        "-p",
        "no:cacheprovider",
    ]
    ours = ["-p", "macrig.plugin.entry", "-p", "xdist.plugin", f"--macrig-root={root}"]
    return [*alone, *ours, "--tb=short", "--pyargs", "macrig.rungs"]


def macrig_flags(options: Mapping[str, object]) -> list[str]:
    flags = []
    for name, value in options.items():
        flag = f"--macrig-{name.replace('_', '-')}"
        if value is True:
            flags.append(flag)
        elif isinstance(value, list | tuple):
            flags += [f"{flag}={item}" for item in value]
        elif value is not None and value is not False:
            flags.append(f"{flag}={value}")
    return flags


class PinnedProfiles:
    """A pytest plugin that gives tests these profiles, whatever their own marks say."""

    def __init__(self, by_nodeid: Mapping[str, Path]) -> None:
        self._by_nodeid = by_nodeid

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        if path := self._by_nodeid.get(item.nodeid):
            item.add_marker(pytest.mark.macrig(image=path), append=False)


def run_rungs(
    arguments: list[str], *, as_json: bool = False, plugins: Sequence[object] = (), redraw: bool = True
) -> ExitStatus:
    os.environ.pop("PYTEST_ADDOPTS", None)
    said = io.StringIO()
    # pytest takes over descriptors 1 and 2 while a test runs.
    with os.fdopen(os.dup(2 if as_json else 1), "w", errors="backslashreplace") as terminal:
        console = Console(file=terminal, markup=False, highlight=False, emoji=False, soft_wrap=True)
        with (
            Progress(console, redraw=redraw) as progress,
            contextlib.redirect_stdout(said),
            contextlib.redirect_stderr(said),
        ):
            status = pytest.main(arguments, plugins=[progress, *plugins])
        closing = progress.closing
        if status == pytest.ExitCode.USAGE_ERROR:
            problem = said.getvalue().rpartition("ERROR: ")[2]
            raise InputError(problem.removeprefix("macrig: ").strip())
        if closing and closing.problem:
            raise RigError(closing.problem.removeprefix("macrig "))
        if closing is None or status == pytest.ExitCode.INTERNAL_ERROR:
            raise RigError(f"the run stopped early. pytest said:\n{said.getvalue()[-4000:].strip()}")
        show_run(console, closing.folder, closing.rungs)
    if as_json:
        sys.stdout.write((closing.folder.path / RUN).read_text())
    passed = status == pytest.ExitCode.OK
    if passed and closing.folder.plan.shard and all(rung.is_left_out for rung in closing.rungs):
        return ExitStatus.GOOD  # The rungs that this image can take are in the other shards.
    return exit_status(closing.rungs, pytest_passed=passed)


def exit_status(rungs: list[Rung], *, pytest_passed: bool) -> ExitStatus:
    """Return the command's exit status. An unsupported rung does not fail it: the release gate judges that."""
    failed = [rung for rung in rungs if rung.outcome in ("failed", "error")]
    if failed:
        bad_input = all(rung.failure and rung.failure.category in _BAD_INPUT for rung in failed)
        return ExitStatus.USAGE if bad_input else ExitStatus.NO
    proved = pytest_passed and any(rung.outcome == "passed" for rung in rungs)
    return ExitStatus.GOOD if proved else ExitStatus.COULD_NOT_TELL
