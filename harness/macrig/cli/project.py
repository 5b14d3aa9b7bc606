"""`macrig project`: checks on a project's manifest."""

import json
from pathlib import Path
from typing import Annotated

import typer

from macrig.base.errors import ExitStatus, InputError
from macrig.cli.parameters import AsJson
from macrig.now.formats.ckproject import MANIFEST
from macrig.now.formats.ckproject_rules import BOTH, MAX_BYTES, objections

app = typer.Typer(help="Check NOW projects.", no_args_is_help=True)


@app.command()
def check(
    file: Annotated[Path, typer.Argument(help="A Project.ckp, or the folder that holds one.")],
    as_json: AsJson = False,
) -> None:
    """Say whether both the NOW guest and the NOW app would accept a Project.ckp."""

    path = file / MANIFEST if file.is_dir() else file
    try:
        with path.open("rb") as source:
            found = objections(source.read(MAX_BYTES + 1))
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from None
    if as_json:
        report: dict[str, object] = {"verdict": "refused" if found else "accepted"}
        for reader in BOTH:
            report[reader] = "refused" if any(reader in o.refused_by for o in found) else "accepted"
        report["problems"] = [{"line": o.line, "cause": o.cause, "refusedBy": o.refused_by} for o in found]
        print(json.dumps(report, indent=2))
    else:
        for line in [str(objection) for objection in found] or ["accepted by the guest and the app"]:
            print(f"{typer.format_filename(path)}: {line}")
    raise typer.Exit(ExitStatus.NO if found else ExitStatus.GOOD)
