"""`macrig verify`: is a run what it says it is?"""

import json
from pathlib import Path
from typing import Annotated

import typer

from macrig.base.errors import ExitStatus, InputError
from macrig.base.text import printable
from macrig.cli.parameters import AsJson
from macrig.evidence import verify as verifying
from macrig.evidence.manifest import SIGNATURE
from macrig.evidence.nights import Night, tally
from macrig.evidence.signing import read_signer

_STATUS = {
    "verified": ExitStatus.GOOD,
    "unverifiable": ExitStatus.NO,
    "incomplete": ExitStatus.COULD_NOT_TELL,
}


def verify(
    run: Annotated[Path, typer.Argument(help="A run folder.")],
    signer: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Require a signature by this public key (PEM).")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Name each file of a run that was changed, removed or added, and work out its verdicts again."""

    folder, *others = verifying.find_runs(run)
    if others:
        raise InputError(f"{run} holds {len(others) + 1} runs. Verify one at a time, such as {folder}")
    trusted = read_signer(signer) if signer else None
    found = verifying.verify(folder)
    if trusted and found.signer != trusted:
        found.problems.append(
            (SIGNATURE, f"is not a signature by {signer}" if found.signer else "proves no signer")
        )
    rungs = found.run.rungs if found.run else []

    if as_json:
        report = {"verdict": found.verdict, "root": found.root, "signer": found.signer}
        problems = [{"file": name, "problem": problem} for name, problem in found.problems]
        outcomes = [{"name": rung.name, "outcome": rung.outcome, "cleanup": rung.cleanup} for rung in rungs]
        print(json.dumps({**report, "problems": problems, "rungs": outcomes}, indent=2))
    else:
        lines = [f"{folder}: {found.verdict}", *(f"  {name} {problem}" for name, problem in found.problems)]
        if found.run and found.verdict == "incomplete":
            lines += Night([found.run]).notices
        lines += [f"Tests, from their events: {tally(rungs)}"] if rungs else []
        lines.append(f"Root digest: {found.root or 'none'}")
        caution = "" if trusted else " (--signer FILE checks that this is a key you trust)"
        lines.append(
            f"Signed by {found.signer}{caution}" if found.signer else "Signature: none, so it is unsigned"
        )
        print(printable("\n".join(lines)))
    raise typer.Exit(_STATUS[found.verdict])
