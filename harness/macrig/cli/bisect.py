"""`macrig bisect`: which build, or which commit, broke a test?"""

import contextlib
import signal
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from macrig.base.errors import InputError
from macrig.base.run_ids import new_run_id
from macrig.bisecting.bisection import Bisection
from macrig.bisecting.candidates import Builds, Commits, Recipe
from macrig.bisecting.installs import installed_by, products, the_one_named
from macrig.bisecting.run_candidate import Trial
from macrig.cli.outputs import check_outputs
from macrig.cli.parameters import OtherBase, Trust
from macrig.cli.reproduce import chosen_rungs, one_run
from macrig.cli.terminal import Working, say
from macrig.rig.reproduce import project_folder


class Command(TyperCommand):
    """`--builds` takes every word up to the next option, so that a shell's pattern can follow it."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        words: list[str] = []
        listing = False
        for word in args:
            if word.startswith("-"):
                listing = word.partition("=")[0] == "--builds"
            elif listing and words[-1] != "--builds":
                words.append("--builds")
            words.append(word)
        return super().parse_args(ctx, words)


def bisect(
    run: Annotated[Path, typer.Argument(help="The run in which the test failed.")],
    rung: Annotated[
        str | None, typer.Argument(metavar="[TEST]", help="The test. By default, the first that failed.")
    ] = None,
    builds: Annotated[
        list[str] | None,
        typer.Option(metavar="FILE...", help="Builds in order, from a good one to a bad one."),
    ] = None,
    good: Annotated[str | None, typer.Option(metavar="REV", help="A commit that passes.")] = None,
    bad: Annotated[str, typer.Option(metavar="REV", help="A later commit that fails.")] = "HEAD",
    build: Annotated[
        str | None,
        typer.Option(metavar="COMMAND", help="The command that builds a commit, in its project folder."),
    ] = None,
    built: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="The file that --build makes.", show_default="what the run installed"
        ),
    ] = None,
    build_timeout: Annotated[
        float, typer.Option(min=1, metavar="SECONDS", help="Skip a commit whose build takes longer.")
    ] = 3600,
    replace: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Which file changes, if the run installed several."),
    ] = None,
    repeat: Annotated[
        int, typer.Option(min=1, metavar="N", help="Try each build N times. The results must agree.")
    ] = 1,
    other_base: OtherBase = False,
    trust: Trust = False,
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="The folder for each try's run.", show_default="reports/bisect-ID"),
    ] = None,
) -> None:
    """Find the first build or commit with which a test fails as it did in a run."""

    if bool(builds) == bool(good or build or built) or bool(good) != bool(build):
        raise InputError("give either --builds FILE..., or --good REV with --build COMMAND.")
    recorded = one_run(run)
    test = min(chosen_rungs(recorded, rung), key=lambda each: each.began or 0)
    root = project_folder(recorded, [test], Path.cwd())
    installed = installed_by(recorded, test, root)
    flags = ["--other-base"] * other_base + ["--trust"] * trust
    trial = Trial(recorded, test, root, installed, flags)

    source: Builds | Commits
    if good and build:
        source = Commits(
            root, good, bad, Recipe(build, products(installed, root, replace, built), build_timeout)
        )
    else:
        source = Builds(builds or [], the_one_named(installed, replace))
    folder = (out or root / "reports" / f"bisect-{new_run_id()}").absolute()
    check_outputs(folder, as_json=False)
    folder.mkdir(parents=True, exist_ok=True)
    if any(folder.iterdir()):
        raise InputError(f"{folder} is not empty. Choose a new folder.")

    sought = f", which failed at {trial.symptom}" if trial.symptom else ""
    say(f"Bisecting {len(source.candidates)} {source.noun}s for {test.name}{sought}")
    for number in (signal.SIGTERM, signal.SIGHUP):  # So that the worktree is removed then too.
        signal.signal(number, signal.default_int_handler)
    with source.in_a_worktree() if isinstance(source, Commits) else contextlib.nullcontext():
        conclusion = Bisection(source, trial, folder, repeat, _doing, say).run()
    say("\n".join(["", *conclusion.lines]))
    raise typer.Exit(conclusion.status)


@contextlib.contextmanager
def _doing(what: str) -> Iterator[None]:
    with Working() as working:
        working.show(what)
        yield
