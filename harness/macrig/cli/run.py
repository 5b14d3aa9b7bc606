"""`macrig run`: one program, for its output. It can be CTest's launcher."""

from pathlib import Path
from typing import Annotated

import typer

from macrig.base.errors import GateError, GuestTimeout, MacrigError
from macrig.base.text import printable
from macrig.cli.parameters import Fault, Image, Out
from macrig.driver.launching import load_program
from macrig.rig.open_vm import open_vm
from macrig.wire.crashes import Crashed

CRASHED, TIMED_OUT, DIRTY = 4, 5, 6


def run(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="An application, such as Retro68's App.bin.")],
    image: Image = None,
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
    out: Out = None,
    fault: Fault = None,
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
        error.exit_status = _status(error)
        raise


def _show(output: str) -> None:
    print(printable(output), end="", flush=True)


def _status(error: MacrigError) -> int:
    if isinstance(error, Crashed):
        return CRASHED
    if isinstance(error, GuestTimeout) and error.category == "no-exit":
        return TIMED_OUT
    return DIRTY if isinstance(error, GateError) else error.exit_status
