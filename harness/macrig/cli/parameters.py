"""The options that several commands take."""

import re
from pathlib import Path
from typing import Annotated

import typer

from macrig.base.errors import InputError

Image = Annotated[str | None, typer.Option(metavar="PROFILE", help="A name in vm-images/, or a .toml file.")]
Fault = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="Break the machine on purpose, with one of the profile's faults."),
]
Install = Annotated[
    list[str] | None,
    typer.Option(metavar="FILE=GUEST:PATH", help="Put a file into the guest first. Repeatable."),
]
Cold = Annotated[bool, typer.Option("--cold", help="Boot instead of restoring a saved state.")]
Vnc = Annotated[bool, typer.Option("--vnc", help="Show the screen over VNC on 127.0.0.1, not in a window.")]
Out = Annotated[
    str | None, typer.Option(metavar="DIR", help="The run folder.", show_default="a new one under reports/")
]
Runs = Annotated[list[Path], typer.Argument(metavar="RUN...", help="Run folders, or folders that hold them.")]
OtherBase = Annotated[bool, typer.Option("--other-base", help="Go on though the base image differs.")]
Trust = Annotated[bool, typer.Option("--trust", help="Run commands that only the run's profile has.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
ImageToWrite = Annotated[Path, typer.Option("--output", "-o", help="The image to write.")]
Force = Annotated[bool, typer.Option("--force", help="Replace the image if it exists.")]

_POWERS = {"B": 0, "K": 10, "M": 20, "G": 30, "T": 40}


def size_in_bytes(typed: str, option: str, *, bare: str) -> int:
    """A size such as 1.5G. A number alone has the unit `bare`."""
    match = re.fullmatch(r"([0-9]{1,15}(?:\.[0-9]+)?) ?(B|[KMGT](?:I?B)?)?", typed.strip().upper())
    if not match:
        raise InputError(f"{option} takes a size such as 500K, 64M or 1.5G, not {typed!r}.")
    return round(float(match[1]) * (1 << _POWERS[(match[2] or bare)[0]]))
