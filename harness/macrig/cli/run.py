"""`macrig run`: one program, whose output is printed and judged. It can be CTest's launcher."""

import re
from pathlib import Path
from typing import Annotated

import typer

from macrig.base.categories import Category
from macrig.base.errors import GateError, GuestTimeout, InputError, MacrigError
from macrig.base.masking import masked
from macrig.base.text import printable
from macrig.cli.parameters import Fault, Image, Out
from macrig.cli.program_output import judge
from macrig.profiles.options import find_root, resolve_options
from macrig.profiles.profile import DEFAULT_IMAGE, load_profile
from macrig.rig.open_vm import open_vm
from macrig.ui.crashes import Crashed
from macrig.ui.launching import load_program

CRASHED, TIMED_OUT, DIRTY, NOT_PASSED = 4, 5, 6, 7


def run(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="An application, such as Retro68's App.bin.")],
    image: Image = None,
    timeout: Annotated[
        float | None,
        typer.Option(
            min=0, max=86_400, metavar="SECONDS", help="How long it may run.", show_default="deadlines.scene"
        ),
    ] = None,
    passed: Annotated[
        str | None,
        typer.Option(
            "--pass",
            metavar="REGEX",
            help="Pass only if its last line matches.",
            show_default="a summary, such as OK",
        ),
    ] = None,
    failed: Annotated[
        str | None,
        typer.Option(
            "--fail", metavar="REGEX", help="Fail if any line matches.", show_default="FAILED and the like"
        ),
    ] = None,
    any_output: Annotated[
        bool, typer.Option("--any-output", help="Do not judge the output, for a program that is not a test.")
    ] = False,
    root: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR", help="The project's folder, which has vm-images/.", show_default="this project"
        ),
    ] = None,
    out: Out = None,
    fault: Fault = None,
) -> None:
    """Run a test program in a guest. Print what it wrote to the file `out` beside itself, and judge that.

    Exit status: 0 it passed, 4 it crashed, 5 it timed out, 6 it left a dirty disk, 7 its output did not pass.
    """
    patterns = _pattern("--pass", passed), _pattern("--fail", failed)
    if any_output and any(patterns):
        raise InputError("--any-output judges nothing, so it cannot go with --pass or --fail. Leave one out.")
    name, _ = load_program(file)  # A file that cannot run is refused before anything boots.
    # NOW copies the program to a saved machine. Without NOW it is installed first, so each new build costs a boot.
    installed = [] if _has_now(image, root) else [file.absolute()]
    try:
        with open_vm(
            image, name=name, run=installed, root=root or find_root(Path.cwd()), out=out, fault=fault
        ) as vm:
            try:
                _show(output := (vm if installed else vm.now).run(file, timeout=timeout))
            except MacrigError as error:
                _show(getattr(error, "output", ""))
                if error.category == Category.COPY_FAILED:
                    vm.shut_down()  # It raises if the machine's own disk is dirty too, which has a status of its own.
                raise
            if not any_output:
                judge(name, output, *patterns)  # In the block, so that the run's record fails too.
    except MacrigError as error:
        error.exit_status = _status(error)
        raise


def _has_now(image: str | None, root: Path | None) -> bool:
    project = root.resolve() if root else find_root(Path.cwd())
    options = resolve_options({"image": image}, {}, project, Path.cwd())
    return load_profile(options.image or DEFAULT_IMAGE, project).settings.wire is not None


def _pattern(flag: str, text: str | None) -> re.Pattern[str] | None:
    if text is None:
        return None
    try:
        pattern = re.compile(text)
    except (re.error, OverflowError) as error:
        raise InputError(f"{flag} takes a regular expression, and {text!r} is not one: {error}") from None
    if pattern.search(""):
        raise InputError(f"{flag} {text!r} matches even an empty line. Give it some text that must be there.")
    return pattern


def _show(output: str) -> None:
    print(printable(masked(output)), end="", flush=True)


def _status(error: MacrigError) -> int:
    if isinstance(error, Crashed):
        return CRASHED
    if isinstance(error, GuestTimeout) and error.category == Category.NO_EXIT:
        return TIMED_OUT
    if error.category == Category.WRONG_OUTPUT:
        return NOT_PASSED
    return DIRTY if isinstance(error, GateError) else error.exit_status
