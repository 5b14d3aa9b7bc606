"""`macrig run`: one program, for its output. It can be CTest's launcher."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from macrig.base.errors import GateError, GuestTimeout, MacrigError
from macrig.base.text import printable
from macrig.driver.launching import load_program
from macrig.rig.open_vm import open_vm
from macrig.wire.crashes import Crashed

CRASHED, TIMED_OUT, DIRTY = 4, 5, 6


def run(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="An application, such as Retro68's App.bin.")],
    image: Annotated[
        str | None, typer.Option(metavar="PROFILE", help="A name in vm-images/, or a .toml file.")
    ] = None,
    timeout: Annotated[
        float | None,
        typer.Option(
            min=0, max=86_400, metavar="SECONDS", help="For its end.", show_default="deadlines.scene"
        ),
    ] = None,
    root: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="The project's folder, which has vm-images/.", show_default="found"),
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="The run folder.", show_default="a new one under reports/"),
    ] = None,
    fault: Annotated[
        str | None, typer.Option(metavar="NAME", help="Stage one of the profile's faults.")
    ] = None,
) -> None:
    """Run an application in a guest, and print what it wrote to the file `out` beside itself.

    Exit status: 0 it ended, 4 it crashed, 5 it did not end in time, 6 it left a dirty disk.
    """
    name, _ = load_program(file)  # A file that cannot run is refused before anything boots.
    try:
        with open_vm(image, name=name, root=root, out=out, fault=fault) as vm:
            try:
                _show(vm.now.run(file, timeout=timeout))
            except MacrigError as error:
                _show(getattr(error, "output", ""))
                raise
    except MacrigError as error:
        if status := _status(error):
            print(
                printable("\n".join([f"macrig: {error}", *getattr(error, "__notes__", ())])), file=sys.stderr
            )
            raise typer.Exit(status) from None
        raise


def _show(output: str) -> None:
    print(printable(output), end="", flush=True)


def _status(error: MacrigError) -> int | None:
    if isinstance(error, Crashed):
        return CRASHED
    if isinstance(error, GuestTimeout) and error.category == "no-exit":
        return TIMED_OUT
    return DIRTY if isinstance(error, GateError) else None
