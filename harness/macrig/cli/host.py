"""`macrig host`: the built-in host on its own."""

import contextlib
import json
import secrets
import sys
import tempfile
from collections.abc import Generator
from pathlib import Path
from typing import Annotated

import typer
from platformdirs import user_data_path

from macrig.base.errors import ExitStatus, InputError, RigError
from macrig.cache.store import Cache
from macrig.evidence.events import EventLog
from macrig.now.host.config import HostConfig, read_token
from macrig.now.host.stdio import Bridge
from macrig.now.host_process.builtin import HostFactory, read_answer
from macrig.profiles.profile import DEFAULT_IMAGE, load_profile
from macrig.rig.launch import Launch
from macrig.rig.rig import Rig

app = typer.Typer(help="Run the built-in NOW host on its own.", no_args_is_help=True)

Port = Annotated[int, typer.Option(min=0, max=65535, help="The MCP port, on 127.0.0.1.")]
TokenFile = Annotated[
    Path | None,
    typer.Option(
        help="The file that holds the bearer token.", show_default="host-token in macrig's data folder"
    ),
]


def _token_path(given: Path | None) -> Path:
    return given or user_data_path("macrig") / "host-token"


@app.command()
def serve(
    port: Port = 5254,
    wire_port: Annotated[int, typer.Option(min=0, max=65535, help="The port that the guest dials.")] = 5250,
    wire_address: Annotated[
        str, typer.Option(help="Where to listen for the guest. The wire has no authentication.")
    ] = "127.0.0.1",
    root: Annotated[
        Path | None,
        typer.Option(
            help="The folder for projects and journals.", show_default="host in macrig's data folder"
        ),
    ] = None,
    token_file: TokenFile = None,
) -> None:
    """Serve MCP and wait for a guest, until interrupted. A missing token file is made."""

    token_file, root = _token_path(token_file), root or user_data_path("macrig") / "host"
    config = HostConfig(root, read_token(token_file, create=True), port, wire_port, wire_address)

    from macrig.now.host import server

    def announce(port: int, wire_port: int) -> None:
        print(f"MCP: http://127.0.0.1:{port}/mcp (the bearer token is in {token_file})")
        print(f"Guest wire: {wire_address}:{wire_port}", flush=True)

    server.serve(config, announce)


@app.command()
def stdio(port: Port = 5254, token_file: TokenFile = None) -> None:
    """Relay MCP between standard input and output and a host that is already running."""

    Bridge(port, read_token(_token_path(token_file)), sys.stdout.buffer).run(sys.stdin.buffer)


@app.command()
def conformance(
    url: Annotated[
        str | None, typer.Option(help="A running host's MCP URL.", show_default="a new built-in host")
    ] = None,
    token_file: TokenFile = None,
    with_stdio: Annotated[
        bool | None,
        typer.Option(
            "--stdio/--no-stdio", help="Also go through the stdio bridge.", show_default="for a built-in host"
        ),
    ] = None,
    with_guest: Annotated[
        bool, typer.Option("--guest/--no-guest", help="With no --url, also check with the reference guest.")
    ] = True,
    as_json: Annotated[bool, typer.Option("--json", help="Print the report as JSON.")] = False,
) -> None:
    """Call each tool that macrig uses on a host, and say how it answered."""
    from macrig.now.conformance import Report, check_host

    if url is not None:
        report = check_host(url, read_token(_token_path(token_file)), stdio=with_stdio)
    elif token_file:
        raise InputError("--token-file is for a running host. Give its --url too.")
    else:
        with (
            tempfile.TemporaryDirectory(prefix="macrig-") as folder,
            contextlib.closing(_new_hosts(Path(folder), with_guest)) as hosts,
        ):
            report = Report(tuple(row for host in hosts for row in check_host(*host, stdio=with_stdio).rows))
    print(json.dumps(report.to_json(), indent=2) if as_json else report)
    raise typer.Exit(ExitStatus.NO if report.problems else ExitStatus.GOOD)


def _new_hosts(folder: Path, with_guest: bool) -> Generator[tuple[str, str], None, None]:
    """The URL and token of a built-in host with no guest, then of one with the reference guest."""

    with contextlib.closing(HostFactory()) as hosts:
        token = secrets.token_hex(32)
        _, report = hosts.start(folder / "root", token, folder / "host.log")
        with report:
            try:
                port = json.loads(read_answer(report))["port"]
            except (OSError, ValueError):
                raise RigError("The built-in host did not start. `macrig host serve` says why.") from None
        yield f"http://127.0.0.1:{port}/mcp", token
        if with_guest:
            profile, launch = load_profile(DEFAULT_IMAGE, folder), Launch(Cache(), hosts, needs_now=True)
            with contextlib.closing(EventLog(folder / "guest")) as events, Rig(profile, events, launch) as vm:
                yield vm.now.host.url, vm.now.host.token
