"""`macrig reproduce`: the same test on the same inputs."""

import os
import tempfile
from dataclasses import asdict, replace
from pathlib import Path
from typing import Annotated

import typer

from macrig.base.categories import Category
from macrig.base.errors import GuestError, InputError
from macrig.base.toml_tables import suggestion
from macrig.cli.parameters import OtherBase, Trust, Vnc
from macrig.cli.run_pytest import PinnedProfiles, ladder_arguments, macrig_flags, run_rungs
from macrig.cli.terminal import say
from macrig.evidence.run import Run
from macrig.evidence.rung import Rung
from macrig.evidence.verify import load_runs
from macrig.machine.command import best_viewer
from macrig.profiles.hardware import Hardware
from macrig.profiles.options import resolve_options, split_install
from macrig.rig.reproduce import (
    Reproduction,
    project_folder,
    pytest_ids,
    recorded_options,
    require_pytest_run,
    set_up,
)
from macrig.userfiles.paths import on_this_computer


def reproduce(
    run: Annotated[Path, typer.Argument(help="A run folder, from this computer or copied from another.")],
    rung: Annotated[
        str | None, typer.Argument(metavar="[TEST]", help="The test. By default, all that failed.")
    ] = None,
    hold: Annotated[
        bool, typer.Option("--hold", help="Stop at the failure, with a screen and a prompt.")
    ] = False,
    vnc: Vnc = False,
    install: Annotated[
        list[str] | None,
        typer.Option(metavar="FILE=GUEST:PATH", help="Install this in place of the run's files."),
    ] = None,
    other_base: OtherBase = False,
    trust: Trust = False,
    any_build: Annotated[
        bool, typer.Option("--any-build", help="Do not require the guest's build that the run expected.")
    ] = False,
    out: Annotated[str | None, typer.Option(metavar="DIR", help="The new run folder.")] = None,
) -> None:
    """Run a run's failed tests again, with its profile, fault, seed and options."""

    recorded, here = one_run(run), Path.cwd()
    rungs = chosen_rungs(recorded, rung)
    root = project_folder(recorded, rungs, here)
    options = recorded_options(recorded, root)
    if install:
        options = replace(options, install=resolve_options({"install": install}, {}, root, here).install)
    if any_build:
        options = replace(options, expect_build=None, expect_resident=None)
    for file, to in map(split_install, options.install):
        if not install and not on_this_computer(Path(file)):
            raise InputError(
                f"the run installed {file}, which is not here. Say where it is: --install 'FILE={to}'"
            )
    out = out and str(Path(out).expanduser().absolute())
    if root != here:
        say(f"In the project {root}")
        os.chdir(root)  # A test's ID is relative to the root.
    with tempfile.TemporaryDirectory(prefix="macrig-") as scratch:
        reproductions = {}
        for number, one in enumerate(rungs):
            (folder := Path(scratch, str(number))).mkdir()
            if found := set_up(recorded, one, options, root, folder, any_build=any_build):
                reproductions[one.nodeid] = found
        _weigh(list(reproductions.values()), other_base=other_base, trust=trust)

        hardware = next((each.profile.hardware for each in reproductions.values()), Hardware())
        flags = asdict(options) | {"out": out, "hold": hold and ("vnc" if vnc else best_viewer(hardware))}
        if recorded.plan.options.get("ladder"):
            arguments = [*ladder_arguments(), *macrig_flags(flags | {"rung": [one.name for one in rungs]})]
        else:
            arguments = [*macrig_flags(flags), "--numprocesses=0", "--", *pytest_ids(recorded, rungs)]
        pinned = PinnedProfiles({nodeid: each.profile.path for nodeid, each in reproductions.items()})
        raise typer.Exit(run_rungs(arguments, plugins=[pinned], redraw=not hold))


def one_run(path: Path) -> Run:
    run, *others = load_runs([path])
    if others:
        raise InputError(f"{path} holds {len(others) + 1} runs. Name one of them, such as {run.path}")
    require_pytest_run(run)
    run.path = run.path.absolute()
    return run


def chosen_rungs(run: Run, name: str | None) -> list[Rung]:
    if name is not None:
        if named := [rung for rung in run.rungs if name in (rung.name, rung.folder, rung.nodeid)]:
            return named[:1]
        raise InputError(
            f"{run.path} has no test {name!r}. {suggestion(name, (rung.name for rung in run.rungs))}"
        )
    failed = [rung for rung in run.rungs if rung.ended_badly]
    if not failed:
        raise InputError(f"no test failed in {run.path}. Name the one to run, after the run folder.")
    return failed


def _weigh(reproductions: list[Reproduction], *, other_base: bool, trust: bool) -> None:
    bases = [each.other_base for each in reproductions if each.other_base]
    differences = dict.fromkeys([*bases, *(line for each in reproductions for line in each.differences)])
    lines = ["What differs here:", *(f"  {line}" for line in differences)]
    say("\n".join(lines) if differences else "Nothing that was recorded differs here.")
    if bases and not other_base:
        message = (
            "the base image is not the one that the run used. Fetch that one, or go on with --other-base."
        )
        raise GuestError(message, category=Category.BASE_CHANGED)
    if (foreign := sorted({key for each in reproductions for key in each.foreign_code})) and not trust:
        raise GuestError(
            f"the run's profile sets {', '.join(foreign)}, which can run code here, and this project's does not. "
            "Read the profile event in the test's events.jsonl, then go on with --trust."
        )
