"""`macrig ladder`: the shipped rungs."""

from typing import Annotated

import typer

from macrig.cli.parameters import Cold, Fault, Image, Install, Out
from macrig.cli.run_pytest import ladder_arguments, macrig_flags, run_rungs


def ladder(
    rung: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Run only this rung. Repeatable.")
    ] = None,
    image: Image = None,
    out: Out = None,
    workers: Annotated[
        str | None, typer.Option("-n", "--workers", metavar="N", help="Machines at once: a number, or auto.")
    ] = None,
    tx: Annotated[
        list[str] | None,
        typer.Option(metavar="SPEC", help="A pytest-xdist worker, such as ssh=HOST. Repeatable."),
    ] = None,
    shard: Annotated[
        str | None, typer.Option(metavar="I/N", help="Run one part of N, for a CI matrix.")
    ] = None,
    cold: Cold = False,
    film: Annotated[
        str | None,
        typer.Option(
            metavar="WHEN", help="Which rungs keep a film: failed, always or never.", show_default="failed"
        ),
    ] = None,
    fault: Fault = None,
    seed: Annotated[int | None, typer.Option(min=0, help="The seed of the tests' random numbers.")] = None,
    install: Install = None,
    expect_build: Annotated[
        str | None, typer.Option(metavar="HEX", help="Fail unless NOW is this build.")
    ] = None,
    expect_resident: Annotated[
        str | None, typer.Option(metavar="HEX", help="Fail unless the NOW Extension has this fingerprint.")
    ] = None,
    host_url: Annotated[str | None, typer.Option(metavar="URL", help="Use a host that already runs.")] = None,
    token_file: Annotated[
        str | None, typer.Option(metavar="FILE", help="The file with that host's token.")
    ] = None,
    wire_port: Annotated[
        int | None,
        typer.Option(min=1, max=65535, metavar="PORT", help="Where that host listens for a guest."),
    ] = None,
    commit: Annotated[
        str | None, typer.Option(metavar="ID", help="The commit under test.", show_default="git's HEAD")
    ] = None,
    sign_key: Annotated[str | None, typer.Option(metavar="FILE", help="Sign with this Ed25519 key.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print run.json; progress goes to stderr.")] = False,
) -> None:
    """Run the ladder: macrig's own tests of an image, called rungs. Those that need what it lacks are left out."""

    if workers and not (workers == "auto" or (workers.isascii() and workers.isdigit())):
        raise typer.BadParameter("give a number, or auto", param_hint="-n")
    options = {
        **{"image": image, "out": out, "shard": shard, "cold": cold, "fault": fault, "seed": seed},
        **{"install": install, "expect_build": expect_build, "expect_resident": expect_resident},
        **{"host_url": host_url, "token_file": token_file, "wire_port": wire_port},
        **{"commit": commit, "sign_key": sign_key, "film": film},
    }
    arguments = [*ladder_arguments(), *macrig_flags(options | {"rung": rung})]
    arguments += [f"--numprocesses={workers}"] if workers else []
    arguments += ["--dist=load", *(f"--tx={spec}" for spec in tx)] if tx else []
    raise typer.Exit(run_rungs(arguments, as_json=as_json))
