"""What a bisection chooses between: builds that are files already, or commits that a command builds."""

import contextlib
import os
import re
import subprocess
import tempfile
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from macrig.base.child import Child, describe_exit
from macrig.base.errors import InputError, MacrigError
from macrig.base.interrupts import uninterrupted
from macrig.base.masked_logs import mask_file
from macrig.bisecting.installs import Installed
from macrig.userfiles.paths import as_path, on_this_computer


class CannotBuild(MacrigError):
    """A candidate has no build to try."""


@dataclass(frozen=True)
class Candidate:
    name: str
    label: str
    """The name to show in a line of progress."""
    parents: list[int]
    commit: str | None = None


def _by_number(files: list[str]) -> list[str]:
    """Undo a shell pattern's order, which puts App-10 before App-9. Any other order is the user's own."""
    parts = {file: re.split("([0-9]+)", file) for file in files}
    differ_only_in_numbers = len({tuple(words[::2]) for words in parts.values()}) == 1
    # Most locales ignore punctuation when they sort.
    shell_orders = sorted(files), sorted(files, key=lambda file: re.sub(r"[\W_]", "", file))
    if differ_only_in_numbers and files in shell_orders:
        return sorted(files, key=lambda file: [int(number) for number in parts[file][1::2]])
    return files


class Builds:
    noun = "build"

    def __init__(self, files: list[str], replaced: Installed) -> None:
        files = _by_number(files)
        self._paths = [as_path(file) for file in files]
        self._replaced = replaced
        if len(files) < 2:
            raise InputError("--builds needs at least two files, from the last good one to a bad one.")
        for file, path in zip(files, self._paths, strict=True):
            if not on_this_computer(path):
                raise InputError(f"there is no build {file}. Give the files in order, oldest first.")
        namesakes = Counter(Path(file).name for file in files)
        names = [Path(file).name if namesakes[Path(file).name] == 1 else file for file in files]
        self.candidates = [Candidate(name, name, [n - 1] if n else []) for n, name in enumerate(names)]

    def make(self, number: int, log: Path) -> Mapping[Installed, Path]:
        """Return a candidate's file, by the installed file that it replaces."""
        return {self._replaced: self._paths[number]}


@dataclass(frozen=True)
class Recipe:
    command: str
    products: Mapping[Installed, Path]
    """The files that the command builds, relative to the project's folder, by the installed file each replaces."""
    seconds: float


class Commits:
    noun = "commit"

    def __init__(self, root: Path, good: str, bad: str, recipe: Recipe) -> None:
        self._root = root
        self._recipe = recipe
        self._within = _git(root, "rev-parse", "--show-prefix")
        first, last = (self._commit(revision) for revision in (good, bad))
        if first == last or _git(root, "rev-list", "--count", first, f"^{last}") != "0":
            raise InputError(
                f"--good {good} is not an earlier commit of --bad {bad}. Are they the wrong way round?"
            )
        listing = ("rev-list", "--no-commit-header", "--format=%H%x00%P%x00%h %s")
        lines = [
            _git(root, *listing, "--max-count=1", first),
            *_git(root, *listing, "--topo-order", "--reverse", last, f"^{first}").split("\n"),
        ]
        rows = [line.split("\0") for line in lines]
        numbers = {commit: number for number, (commit, _, _) in enumerate(rows)}
        self.candidates = [
            Candidate(commit, label, [numbers[each] for each in parents.split() if each in numbers], commit)
            for commit, parents, label in rows
        ]

    def _commit(self, revision: str) -> str:
        try:
            return _git(self._root, "rev-parse", "--verify", "--end-of-options", f"{revision}^{{commit}}")
        except InputError:
            raise InputError(f"{revision} is no commit of {self._root}. Fetch it, or name another.") from None

    @contextlib.contextmanager
    def in_a_worktree(self) -> Iterator[None]:
        with tempfile.TemporaryDirectory(prefix="macrig-bisect-") as scratch:
            self._tree = Path(scratch, "macrig-bisect")
            try:
                add = ("worktree", "add", "--detach", "--no-checkout")
                _git(self._root, *add, str(self._tree), self.candidates[0].name)
                yield
            finally:
                with uninterrupted(), contextlib.suppress(InputError):
                    _git(self._root, "worktree", "remove", "--force", "--force", str(self._tree))

    def make(self, number: int, log: Path) -> Mapping[Installed, Path]:
        """Build a candidate's files, and return each by the installed file that it replaces."""
        _git(self._tree, "checkout", "--force", "--detach", self.candidates[number].name)
        _git(self._tree, "clean", "-ffdx")  # Or the last commit's build could be tried as this one's.
        if not (folder := self._tree / self._within).is_dir():
            raise CannotBuild(f"it has no folder {self._within}")
        with log.open("wb") as output:
            child = Child(["/bin/sh", "-c", self._recipe.command], output=output, folder=folder)
            try:
                status = child.process.wait(self._recipe.seconds)
            except subprocess.TimeoutExpired:
                raise CannotBuild(
                    f"the build had not ended after {self._recipe.seconds:g} s. See {log}"
                ) from None
            finally:
                child.kill()
                mask_file(log)
        if status:
            raise CannotBuild(f"the build {describe_exit(status)}. See {log}")
        for product in self._recipe.products.values():
            if not on_this_computer(folder / product):
                raise CannotBuild(f"the build left no {product}. --built names what it does leave. See {log}")
        return {old: folder / product for old, product in self._recipe.products.items()}


def _git(folder: Path, *arguments: str) -> str:
    """Run git without hooks, since the user's hooks may act on their own checkout."""
    command = ["git", "-c", f"core.hooksPath={os.devnull}", *arguments]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
    if done.returncode:
        raise InputError(f"git {arguments[0]} failed in {folder}: {done.stderr.strip()}")
    return done.stdout.rstrip("\n")
