"""What a profile's function depends on, so that nothing cached outlives a change to it.

A probe can leave its mark on a warm state. The state's manifest lists what the probe used while the state was made,
and each later use checks that list.
"""

import ast
import contextlib
import hashlib
import importlib.util
import os
import re
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any

from macrig.base import opened_files
from macrig.profiles.profile import Profile
from macrig.rig.launch import Launch

_reads: dict[tuple[Path, str], opened_files.Reads] = defaultdict(opened_files.Reads)

_MACRIG = f"{Path(__file__).parents[1]}/"
_PYTHON = f"{Path(os.__file__).parent}/"
_NOT_INPUTS = (_MACRIG, _PYTHON, "/dev/", "/proc/", "/sys/")
_PACKAGES = re.compile(r".*/(site|dist)-packages(?=/|$)")


def source_of(reference: str | None, profile: Profile) -> str | None:
    """The file that holds a function, if it can be found."""
    source = (reference or "").rpartition(":")[0]
    return str(profile.locate(source)) if source.endswith(".py") else _module_file(source)


def list_inputs(
    references: Iterable[str], profile: Profile, launch: Launch, evidence: Path
) -> dict[str, Any]:
    """List, for a cache manifest, the inputs of functions that have just run in this process."""
    inputs = _Inputs()
    for reference in references:
        reads = reads_of(reference, profile)
        inputs.paths |= reads.paths
        inputs.is_complete &= not reads.started_program
        source = reference.rpartition(":")[0]
        if source.endswith(".py"):
            inputs.add_source(str(profile.locate(source)), "")
        else:
            inputs.own_packages.add(source.partition(".")[0])
            inputs.add_module(source)
        for name in reads.modules:
            inputs.add_module(name)
    outputs = (f"{launch.cache.root}/", f"{evidence.absolute()}/")
    paths = sorted(inputs.sources | {path for path in inputs.paths if _is_data(path, outputs)})
    return {
        "modules": inputs.modules,
        "paths": {path: _contents(path) for path in paths},
        "variables": {name: _variable(name) for name in sorted(inputs.variables)},
        "only_for_run": None if inputs.is_complete else launch.run_id,
    }


def are_unchanged(inputs: Any, launch: Launch) -> bool:
    """Return whether every input that `list_inputs` listed is unchanged."""
    try:
        return (
            inputs["only_for_run"] in (None, launch.run_id)
            # A module that is not found may be one whose folder the function itself puts on the path.
            and all(_module_file(name) in (file, None) for name, file in inputs["modules"].items())
            and all(_contents(path) == digest for path, digest in inputs["paths"].items())
            and all(_variable(name) == digest for name, digest in inputs["variables"].items())
        )
    except (KeyError, TypeError, AttributeError):
        return False


class _Inputs:
    """Collects inputs by following imports in the source, since Python does not read an imported module again."""

    def __init__(self) -> None:
        self.modules: dict[str, str | None] = {}
        self.sources: set[str] = set()
        self.paths: set[str] = set()
        self.variables: set[str] = set()
        self.own_packages: set[str] = set()
        self.is_complete = True

    def add_module(self, name: str) -> None:
        top = name.partition(".")[0]
        if not top or name in self.modules or top == "macrig":
            return
        file = _module_file(name)
        if top in sys.stdlib_module_names and (file is None or file.startswith(_PYTHON)):
            return
        if (packages := _PACKAGES.match(file or _module_file(top) or "")) and top not in self.own_packages:
            self.sources.add(packages[0])  # The names in this folder give each installed package's version.
            return
        self.modules[name] = file
        parent = name.rpartition(".")[0]
        self.add_module(parent)
        if file:
            self.is_complete &= opened_files.saw_import(name, file)
            self.add_source(file, name if Path(file).stem == "__init__" else parent)

    def add_source(self, file: str, package: str) -> None:
        self.sources.add(file)
        reads = opened_files.reads_at_import(file)
        self.paths |= reads.paths
        self.is_complete &= not reads.started_program
        # The file may be compiled, with no source.
        with contextlib.suppress(OSError, SyntaxError, ValueError), opened_files.unwatched():
            for node in ast.walk(ast.parse(Path(file).read_bytes())):
                for name in _imported(node, package):
                    self.add_module(name)
                # Python reports no reading of the environment, so each text that could name a variable counts.
                if (text := _text(node)) and re.fullmatch("[A-Z][A-Z0-9_]*", text):
                    self.variables.add(text)


def _imported(node: ast.AST, package: str) -> Iterator[str]:
    """The modules that this part of a source may import."""
    if isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names)
    elif isinstance(node, ast.ImportFrom):
        with contextlib.suppress(ImportError):
            parent = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            yield from (parent, *(f"{parent}.{alias.name}" for alias in node.names))
    elif (text := _text(node)) and text != "__main__" and text in sys.modules:
        yield text  # It may be passed to importlib.import_module.


def _text(node: ast.AST) -> str | None:
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else None


def _module_file(name: str) -> str | None:
    """Where this module would be imported from. Nothing is imported to find out."""
    top, *parts = name.split(".")
    try:
        spec = importlib.util.find_spec(top)
    except (ImportError, ValueError):
        return None
    for part in parts:
        folders = spec and spec.submodule_search_locations
        spec = PathFinder.find_spec(f"{spec.name}.{part}", list(folders)) if spec and folders else None
    return spec.origin if spec and spec.has_location else None


def _is_data(path: str, outputs: tuple[str, ...]) -> bool:
    """Whether a file that was read is the user's, and not a part of Python, a package, macrig or this run."""
    whole = str(Path(path).absolute())
    return not (whole.startswith((*outputs, *_NOT_INPUTS)) or _PACKAGES.match(whole))


def _contents(name: str) -> str | None:
    """The digest of a file, or of the names in a folder. None if there is neither."""
    path = Path(name)
    try:
        if path.is_dir():
            return _digest("/".join(sorted(set(os.listdir(path)) - {"__pycache__"})))  # noqa: PTH208 (names only)
        if not path.is_file():
            return None
        with opened_files.unwatched(), path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return None


def _variable(name: str) -> str | None:
    return _digest(os.environ[name]) if name in os.environ else None


def _digest(text: str) -> str:
    return hashlib.sha256(os.fsencode(text)).hexdigest()


def reads_of(reference: str, profile: Profile) -> opened_files.Reads:
    """All that this function has been seen to use in this process. It may remember what an earlier call read."""
    return _reads[profile.folder, reference]
