"""`macrig gate`: does the evidence meet a contract?"""

import json
import sys
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, TextIO

import typer
from rich.console import Console
from rich.text import Text

from macrig.base.errors import ExitStatus, InputError
from macrig.base.text import printable
from macrig.cli.outputs import check_outputs, replaced_on_error, write_output
from macrig.cli.parameters import Runs
from macrig.evidence.release.audit import Audit, audit, checked_out_commit
from macrig.evidence.release.contract import find_contract, load_contract
from macrig.evidence.release.render import audit_markdown, audit_page, conditions, headline, run_summary
from macrig.evidence.release.rules import Finding
from macrig.evidence.run import PAGE
from macrig.evidence.signing import read_signer
from macrig.evidence.verify import load_runs


def gate(
    runs: Runs,
    contract: Annotated[
        str,
        typer.Option(
            metavar="FILE", help="A TOML file, or a shipped contract: release, plain, now-app or macrig."
        ),
    ] = "release",
    opted_in: Annotated[
        list[str] | None,
        typer.Option("--with", metavar="NAME", help="Also require this opt-in goal, such as metal."),
    ] = None,
    commit: Annotated[
        str | None,
        typer.Option(
            metavar="ID", help="The commit to release.", show_default="HEAD here, else the newest run's"
        ),
    ] = None,
    signer: Annotated[
        list[Path] | None,
        typer.Option(metavar="FILE", help="Require a signature by this public key (PEM). Repeatable."),
    ] = None,
    markdown: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write the audit as Markdown; - prints it.")
    ] = None,
    html: Annotated[Path | None, typer.Option(metavar="FILE", help="Also write the audit as a page.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the audit as JSON.")] = False,
) -> None:
    """The release gate: check runs against a contract. Exits 0 only if all that it requires is proved."""

    stdout_taken = check_outputs(markdown, html, as_json=as_json)
    subject = [f"Contract: {contract}", f"Runs: {', '.join(map(str, runs))}"]
    with replaced_on_error("Not proved: the audit could not be made", subject, page=html, markdown=markdown):
        result = _audit(runs, contract, opted_in or [], commit, signer or [])
    if markdown:
        write_output(markdown, audit_markdown(result, markdown.parent).encode())
    if html:
        write_output(html, audit_page(result, html.parent))
    if as_json:
        print(json.dumps(result.to_json(), indent=2))
    _show(result, sys.stderr if stdout_taken else sys.stdout)
    raise typer.Exit(ExitStatus.GOOD if result.verdict == "proved" else ExitStatus.NO)


def _audit(
    runs: list[Path], contract: str, opted_in: list[str], commit: str | None, signer: list[Path]
) -> Audit:
    path = find_contract(contract)
    terms = load_contract(path)
    if signer:
        named = tuple(map(read_signer, signer))
        if terms.signers and not set(named) <= set(terms.signers):
            raise InputError(f"--signer names a key that {path} does not trust. Add it to signers there.")
        terms = replace(terms, signers=named)
    if commit is not None:
        if not (commit := commit.strip()):
            raise InputError("--commit is empty. Give the commit's ID.")
        terms = replace(terms, same_commit=True)
    head = checked_out_commit() if terms.same_commit and commit is None else None

    now = datetime.now(UTC)
    return audit(
        terms, load_runs(runs), folder=path.parent, now=now, commit=commit, head=head, opted_in=opted_in
    )


def _show(audit: Audit, stream: TextIO) -> None:

    console = Console(file=stream, markup=False, highlight=False, emoji=False, soft_wrap=True)
    colours = {"proved": "green", "remaining": "red"}

    def line(text: str) -> str:
        return " ".join(printable(text).split("\n"))

    runs = [f"Run: {run.path / PAGE} {': '.join(run_summary(run))}" for run in audit.runs]
    console.print("\n".join(map(line, [*conditions(audit), *runs])) + "\n")
    for row in audit.rows:
        says = f": {row.requirement.says}" if row.requirement.says else ""
        status = Text(f"{row.status:<11}", f"bold {colours[row.status]}")
        console.print(Text.assemble(status, line(f"{row.kind} {row.requirement.name}{says}")))
        alike: dict[Finding, list[str]] = {}
        for finding in row.findings:
            alike.setdefault(replace(finding, source=""), []).append(finding.source)
        for finding, sources in alike.items():
            console.print(line(f"{'':11}{', '.join(sources)} [{finding.state}]: {finding.detail}"))
            if finding.fix:
                console.print(line(f"{'':11}To close it: {finding.fix}"), style="yellow")
    for words in audit.stale_excuses:
        console.print(line(f"Stale excuse for {words}"), style="yellow")
    console.print("\n" + headline(audit), style=f"bold {colours[audit.verdict]}")
