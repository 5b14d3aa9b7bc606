"""The audit: each requirement of a contract, with what the evidence shows."""

import os
import subprocess
from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

from macrig.base.errors import InputError
from macrig.base.tables import suggestion
from macrig.evidence.nights import merge_shards
from macrig.evidence.release.attempts import attempts_in
from macrig.evidence.release.contract import Contract, Requirement
from macrig.evidence.release.proof import Prover
from macrig.evidence.release.results import judge_junit, judge_mutants
from macrig.evidence.release.rules import Finding, Terms
from macrig.evidence.release.subject import Subject
from macrig.evidence.run import Run

FORMAT = 1
_CLEAR_SUBJECT = Requirement("subject", "It is clear what is being released")


@dataclass(frozen=True)
class Row:
    kind: str
    requirement: Requirement
    findings: list[Finding]

    @property
    def status(self) -> str:
        return "proved" if self.findings and all(finding.proved for finding in self.findings) else "remaining"


@dataclass(frozen=True)
class Audit:
    terms: Terms
    subject: dict[str, Any]
    runs: list[Run]
    rows: list[Row]
    not_asked_for: list[str]

    @property
    def verdict(self) -> str:
        return "proved" if all(row.status == "proved" for row in self.rows) else "remaining"

    def to_json(self) -> dict[str, Any]:
        return {
            "format": FORMAT,
            "verdict": self.verdict,
            "contract": self.terms.contract.title,
            "commit": self.terms.commit,
            "subject": self.subject,
            "time": self.terms.now.strftime("%Y-%m-%dT%H:%M:%SZ"),
            "runs": [str(run.path) for run in self.runs],
            "requirements": [
                {
                    "kind": row.kind,
                    "name": row.requirement.name,
                    "says": row.requirement.says,
                    "status": row.status,
                    "evidence": [vars(finding) | {"proved": finding.proved} for finding in row.findings],
                }
                for row in self.rows
            ],
            "not_asked_for": self.not_asked_for,
        }


def audit(
    contract: Contract,
    runs: list[Run],
    *,
    folder: Path,
    now: datetime,
    commit: str | None = None,
    head: str | None = None,
    opted_in: Collection[str] = (),
) -> Audit:
    """`folder` is where the contract's paths count from.

    The commit to release is `commit`, or else `head`, which is checked out here, or else the newest run's.
    """
    optional = [each.name for _, each in contract.requirements if each.opt_in]
    for name in opted_in:
        if name not in optional:
            raise InputError(f"the contract has no opt-in requirement {name!r}. {suggestion(name, optional)}")
    left_out = [name for name in optional if name not in opted_in]

    attempts = attempts_in(merge_shards(sorted(runs, key=lambda run: run.when)))
    subject = Subject(attempts, contract, commit, head)
    terms = Terms(contract, now, subject.commit, subject.tests_commit)
    rows, weighed = [], []
    for kind, it in contract.requirements:
        if it.name in left_out:
            continue
        prover, findings = Prover(attempts, subject, terms, it), []
        for name, shipped in [*((name, True) for name in it.ladder), *((name, False) for name in it.rungs)]:
            findings += prover.prove(name, shipped=shipped)
            weighed += prover.named(name, shipped=shipped)
        findings += [judge_junit(folder / it.junit, it, terms)] if it.junit else []
        findings += [judge_mutants(folder / it.mutants, terms)] if it.mutants else []
        rows.append(Row(kind, it, findings))
    if unclear := subject.unclear(weighed):
        rows.insert(
            0, Row("guard", _CLEAR_SUBJECT, [Finding.remaining("the runs", each) for each in unclear])
        )
    return Audit(terms, subject.to_json(), runs, rows, left_out)


def checked_out_commit() -> str | None:
    """Of the checkout that the current folder is in. If there is one, git must answer."""
    here = Path.cwd()
    if not any((folder / ".git").exists() for folder in (here, *here.parents)):
        return None
    command = ["git", "rev-parse", "--verify", "--quiet", "HEAD"]
    try:
        git = subprocess.run(command, capture_output=True, timeout=30)
    except (OSError, subprocess.TimeoutExpired) as error:
        problem = str(error)
    else:
        if git.returncode in (0, 1):  # 1 is a checkout with no commit yet.
            return git.stdout.decode().strip() or None
        problem = os.fsdecode(git.stderr).strip().partition("\n")[0]
    raise InputError(f"git cannot say which commit is checked out here ({problem}). Name it with --commit.")
