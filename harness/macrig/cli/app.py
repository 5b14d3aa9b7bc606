"""The table of commands. Each lives in the module of its name, which loads only when it is wanted."""

from collections.abc import Iterable
from importlib import import_module
from typing import Annotated

import typer

from macrig import __version__

COMMANDS = (
    "init",
    "run",
    "shell",
    "ladder",
    "report",
    "verify",
    "gate",
    "reproduce",
    "bisect",
    "doctor",
    "gc",
)
GROUPS = ("image", "volume", "pack", "host", "project", "screen", "memory")


def make_app(names: Iterable[str] = (*COMMANDS, *GROUPS)) -> typer.Typer:
    """A `macrig` command that has these commands and groups."""
    app = typer.Typer(
        help="Acceptance tests for classic Mac software, on private QEMU mac99 machines.",
        epilog="Exit status: 0 success, 1 a test or check failed, 2 wrong usage or unreadable input, 3 could not tell.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        callback=_options,
    )
    for name in names:
        module = import_module(f"macrig.cli.{name}")
        if name in GROUPS:
            app.add_typer(module.app, name=name)
        else:
            app.command(cls=getattr(module, "Command", None))(getattr(module, name))
    return app


def _show_version(asked: bool) -> None:
    if asked:
        print(f"macrig {__version__}")
        raise typer.Exit


def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Print the version.")
    ] = False,
) -> None:
    pass
