"""`macrig report`: one page for a run, its shards, or many nights."""

import json
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from macrig.base.text import printable
from macrig.cli.outputs import check_outputs, replaced_on_error, write_output
from macrig.cli.parameters import Runs
from macrig.evidence.history import history, remarks
from macrig.evidence.nights import merge_shards
from macrig.evidence.report.junit import junit_xml
from macrig.evidence.report.markdown import markdown
from macrig.evidence.report.page import in_words, page
from macrig.evidence.run import PAGE
from macrig.evidence.verify import load_runs

_DEFAULT = Path("macrig-report.html")


def report(
    runs: Runs,
    out: Annotated[
        Path | None,
        typer.Option("--out", metavar="FILE", help="The page.", show_default=f"the run's, or {_DEFAULT}"),
    ] = None,
    markdown_file: Annotated[
        Path | None, typer.Option("--markdown", metavar="FILE", help="Also write a job summary; - prints it.")
    ] = None,
    junit: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write the newest run as JUnit.")
    ] = None,
    as_json: Annotated[
        bool, typer.Option("--json", help="Print the verdicts and the history as JSON.")
    ] = False,
) -> None:
    """Verify runs, merge their shards, and write a report. Several runs get a history."""

    out = out / PAGE if out and out.is_dir() else out
    check_outputs(out, markdown_file, junit, as_json=as_json)
    subject = [f"Runs: {', '.join(map(str, runs))}"]
    with replaced_on_error(
        "The report could not be made", subject, page=out, markdown=markdown_file, junit=junit
    ):
        loaded = load_runs(runs)
    nights = merge_shards(loaded)
    stories = history(nights) if len(nights) > 1 else []
    # A run's own page already says all there is, unless the run has changed or was never sealed.
    if out is None and len(loaded) == 1 and loaded[0].finished and not loaded[0].problems:
        target = loaded[0].path / PAGE
    else:
        target = out = out or _DEFAULT
    stdout_taken = check_outputs(out, markdown_file, junit, as_json=as_json)

    if out:
        write_output(out, page(nights, out.parent, stories))
    if markdown_file:
        write_output(markdown_file, markdown(nights[-1], remarks(nights, stories)).encode())
    if junit:
        write_output(junit, junit_xml(nights[-1]))
    if as_json:
        told = {"nights": [night.to_json() for night in nights], "history": list(map(asdict, stories))}
        print(json.dumps({"verdict": nights[-1].verdict, "page": str(target), **told}, indent=2))
    words = [in_words(nights[-1]), *remarks(nights, stories), f"Report: {target}"]
    print(printable("\n".join(words)), file=sys.stderr if stdout_taken else sys.stdout)
