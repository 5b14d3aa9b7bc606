"""`macrig init`: what a project needs for its first test, its audit and its nightly run."""

import contextlib
import io
import shlex
import sys
import tempfile
import tomllib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

import pytest
import typer

from macrig.base.bundled import bundled
from macrig.base.errors import InputError
from macrig.base.text import printable
from macrig.base.toml_tables import read_toml

_TEMPLATES = bundled("fixtures/new-project")
_WORKFLOW = ".github/workflows/nightly.yml"
_TEST = "test_mac_app.py"
_CONTRACT = "contract.toml"
# Each folder has rules of its own, so that a project's .gitignore needs no change.
_IGNORE_RULES = {
    ".gitignore": "__pycache__/\n.venv/\nbuild/\n",
    "reports/.gitignore": "# macrig's run folders.\n/2*-*-*/\n/bisect-*/\n",
    "vm-images/.gitignore": "# Disks hold licensed software. Commit only their profiles.\n"
    "*\n!.gitignore\n!*.toml\n!*.py\n!*.png\n!*.ndrv\n",
}
_NEXT = """
Next:
  1. {cd}pytest
     runs the tests on macrig's reference guest, and ends with the path of a report.
  2. Commit these files, run pytest again, and audit the commit:
     macrig gate reports --contract contract.toml
     A pass on the reference guest proves this set-up, and nothing about your application.
  3. Give macrig a plain Mac OS 9. Nothing has to be installed on it.
     From a disk or a UTM bundle:  macrig image add mymac DISK
     From an install CD:           macrig image new mymac --cd FILE
     Set image and install in pyproject.toml, name your application in {test},
     and raise the level in contract.toml to emulator.
  4. To run every night on GitHub, set what the top of {workflow} lists.
  5. Optional: with New Old World on the disk, tests can also copy files to it, compile there, or use a real Mac.
     See docs/your-application.md in macrig's manual."""


def init(
    folder: Annotated[Path, typer.Argument(help="The project's folder.", show_default="this one")] = Path(),
) -> None:
    """Add settings, a first test, a contract, ignore rules and a nightly workflow. Nothing is overwritten."""

    root = folder.resolve()
    if root.exists() and not root.is_dir():
        raise InputError(f"{folder} is a file. Name the project's folder.")
    _add_settings(root)
    for name, rules in _IGNORE_RULES.items():
        _create(root, name, rules)
    found = _collect(root)
    test = Path(found.folder, _TEST).as_posix()
    _create(root, test, _template(_TEST))
    for name in found.broken:
        _say(f"Note: pytest cannot collect {name}. Mend that, since the contract requires every test.")
    _create(root, _CONTRACT, _template(_CONTRACT))
    _create(root, _WORKFLOW, bundled(_WORKFLOW).read_text("utf-8"))
    cd = "" if root == Path.cwd() else f"cd {shlex.quote(str(folder))} && "
    _say(_NEXT.format(cd=cd, test=test, workflow=_WORKFLOW))


def _say(text: str) -> None:
    print(printable(text))


def _template(name: str) -> str:
    return (_TEMPLATES / name).read_text("utf-8")


def _create(root: Path, name: str, text: str) -> None:
    path = root / name
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
    except (FileExistsError, NotADirectoryError):
        raise InputError(
            f"cannot write {name}: a file has its folder's name. Move that, and run this again."
        ) from None
    try:
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
    except FileExistsError:
        _say(f"Kept   {name}, which was there")
        return
    _say(f"Wrote  {name}")


def _add_settings(root: Path) -> None:
    """Create pyproject.toml with macrig's settings, or append them to a file that has none."""
    path, settings = root / "pyproject.toml", _template("settings.toml")
    tools = read_toml(path).get("tool", {}) if path.exists() else None
    if tools is None or "macrig" in tools:
        _create(root, path.name, settings)
        return
    try:
        tomllib.loads(f"{path.read_text('utf-8')}\n{settings}")
    except ValueError:
        _say(f"Kept   {path.name}. Add a table macrig to its tool yourself:\n{settings}")
        return
    with path.open("a", encoding="utf-8") as file:
        file.write(f"\n{settings}")
    _say(f"Added  [tool.macrig] to the end of {path.name}")


@dataclass(eq=False)
class _Collection:
    """A pytest plugin that notes where the tests are, and which files cannot be collected."""

    folder: str = "tests"
    """Where plain pytest would find a new test."""
    broken: list[str] = field(default_factory=list)

    def pytest_configure(self, config: pytest.Config) -> None:
        self.folder = next((path for path in config.getini("testpaths") if Path(path).is_dir()), self.folder)

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            self.broken.append(report.nodeid)

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        items.clear()


def _collect(root: Path) -> _Collection:
    found, said = _Collection(), io.StringIO()
    sys.dont_write_bytecode = True
    with (
        tempfile.TemporaryDirectory() as scratch,
        contextlib.chdir(root),
        contextlib.redirect_stdout(said),
        contextlib.redirect_stderr(said),
    ):
        status = pytest.main(["--collect-only", "-o", f"cache_dir={scratch}"], plugins=[found])
    if status in (pytest.ExitCode.USAGE_ERROR, pytest.ExitCode.INTERNAL_ERROR):
        raise InputError(
            f"pytest does not start in {root}. Mend that, and run this again.\n{said.getvalue()[-2000:]}"
        )
    return found
