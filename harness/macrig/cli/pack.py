"""`macrig pack`: checking and building starter packs."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import typer

from macrig.base.errors import ExitStatus
from macrig.cli.parameters import AsJson, Force, ImageToWrite
from macrig.cli.volume import refuse_to_replace, say
from macrig.userfiles.starter_pack import PackFacts, PackRefused, build_pack, check_pack

app = typer.Typer(help="Check and build starter packs of development tools.", no_args_is_help=True)

Folder = Annotated[Path, typer.Argument(help="The folder that holds the manifest and its artifact.")]


@app.command()
def check(folder: Folder, as_json: AsJson = False) -> None:
    """Check a pack's manifest, and the size and digest of its artifact."""

    _report(lambda: check_pack(folder), as_json)


@app.command()
def build(folder: Folder, output: ImageToWrite, force: Force = False, as_json: AsJson = False) -> None:
    """Check a pack, and make one partitioned HFS image of it."""

    refuse_to_replace(output, force)
    _report(lambda: build_pack(folder, output), as_json)
    if not as_json:
        say(f"wrote {output}")


def _report(work: Callable[[], PackFacts], as_json: bool) -> None:
    try:
        facts = work()
    except PackRefused as refusal:
        raise _refused(refusal, as_json) from None
    for note in facts.notes:
        say(note, err=True)
    if as_json:
        report = {
            "verdict": "accepted",
            "problems": [],
            "id": facts.id,
            "version": facts.version,
            "manifestSHA256": facts.manifest_digest,
            "artifactSHA256": facts.artifact_digest,
            "restrictions": facts.restrictions,
        }
        print(json.dumps(report, indent=2))
        return
    say(f"{facts.id} {facts.version}: accepted")
    if facts.restrictions:
        say("Do not pass this pack or its image on:")
    for restriction in facts.restrictions:
        say(f"  {restriction}")


def _refused(refusal: PackRefused, as_json: bool) -> typer.Exit:
    if as_json:
        print(json.dumps({"verdict": "refused", "problems": refusal.problems}, indent=2))
    else:
        say(f"{refusal.manifest}: refused")
        for problem in refusal.problems:
            say(f"  {problem}")
    return typer.Exit(ExitStatus.NO)
