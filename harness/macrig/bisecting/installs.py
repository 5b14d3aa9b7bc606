"""What a run installed, and which of those files a candidate replaces."""

from dataclasses import dataclass, replace
from pathlib import Path

from macrig.base.errors import InputError
from macrig.evidence.run import Run
from macrig.evidence.rung import Rung
from macrig.profiles.options import split_install
from macrig.profiles.profile import FOLDER
from macrig.rig.reproduce import recorded_event, recorded_options


@dataclass(frozen=True)
class Installed:
    file: Path
    to: str


def installed_by(run: Run, rung: Rung, root: Path) -> list[Installed]:
    """Return what the run's profile and options installed, with the files' paths in the project at `root`."""
    table = (recorded_event(run, rung, "profile") or {}).get("table", {})
    own = [
        Installed((root / FOLDER / each["file"]).resolve(), each["to"]) for each in table.get("install", ())
    ]
    given = [
        Installed(Path(file), to) for file, to in map(split_install, recorded_options(run, root).install)
    ]
    if not own and not given:
        raise InputError(
            "the run installed no build, so there is none to replace. "
            "Run the test with --macrig-install='FILE=GUEST:PATH', and bisect that run."
        )
    # After a closing colon a file keeps its own name, and another build's may hold another version number.
    paths = [str(file.get("path")) for file in rung.identity.get("installed") or () if not file.get("own")]
    if len(paths) == len(own) + len(given):
        given = [
            replace(each, to=path) if each.to == f"{path.rpartition(':')[0]}:" else each
            for each, path in zip(given, paths[len(own) :], strict=True)
        ]
    return [*own, *given]


def the_one_named(installed: list[Installed], name: str | None) -> Installed:
    """Return the installed file whose file name or guest path is `name`, or the only one if `name` is None."""
    fitting = [each for each in installed if name in (None, each.to, each.file.name)]
    if len(fitting) != 1:
        listed = ", ".join(f"{each.file.name} as {each.to}" for each in installed)
        raise InputError(f"the run installed {listed}. Say which one changes, with --replace NAME.")
    return fitting[0]


def products(
    installed: list[Installed], root: Path, name: str | None, built: Path | None
) -> dict[Installed, Path]:
    """Return the files that a commit's build must make. By default, they are all that was installed from `root`."""
    files = {each: each.file for each in installed}
    if built or name:
        one = the_one_named(installed, name)
        files = {one: root / (built or one.file)}
    if inside := {each: file.relative_to(root) for each, file in files.items() if file.is_relative_to(root)}:
        return inside
    outside = ", ".join(map(str, files.values()))
    raise InputError(
        f"{outside} is not in {root}. Give --built the file that the command leaves, from there."
    )
