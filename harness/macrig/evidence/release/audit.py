"""The audit: each requirement of a contract, with what the evidence shows."""

import os
import subprocess
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import Any

from macrig.base.errors import InputError
from macrig.base.toml_tables import suggestion
from macrig.evidence.nights import Night, merge_shards
from macrig.evidence.release.attempts import attempts_in
from macrig.evidence.release.contract import LADDER, Contract, Requirement
from macrig.evidence.release.proof import Prover
from macrig.evidence.release.results import judge_junit, judge_mutants
from macrig.evidence.release.rules import Finding, Terms
from macrig.evidence.release.subject import Subject
from macrig.evidence.release.suite import NO_FAILURES, Suite
from macrig.evidence.run import PAGE, Run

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
    stale_excuses: list[str]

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
            "totals": [totals(run) for run in self.runs],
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
            "stale_excuses": self.stale_excuses,
        }


def totals(run: Run) -> dict[str, Any]:
    """Return a run's verdict, how many of its tests had each outcome, and where its report is."""
    tests = [*run.rungs, *run.plain_tests]
    outcomes = Counter(test.outcome for test in tests)
    outcomes["not run"] = len(set(run.plan.collected or ()) - {test.nodeid for test in tests})
    night = Night([replace(run, plan=replace(run.plan, shard=None))])  # A shard is summed up by itself.
    return {
        "run": str(run.path),
        "report": str(run.path / PAGE),
        "started": run.started,
        "commit": run.commit,
        "verdict": night.verdict,
        "tests": dict((+outcomes).most_common()),
        "narrowed_by": run.plan.narrowed_by,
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
    """Check `runs` against the contract, whose paths are relative to `folder`.

    The commit to release is `commit`, or else `head`, which is checked out here, or else the newest run's.
    """
    optional = [each.name for _, each in contract.requirements if each.opt_in]
    for name in opted_in:
        if name not in (each.name for _, each in contract.requirements):
            raise InputError(f"the contract has no opt-in requirement {name!r}. {suggestion(name, optional)}")
    left_out = [name for name in optional if name not in opted_in]

    attempts = attempts_in(merge_shards(sorted(runs, key=lambda run: run.when)))
    subject = Subject(attempts, contract, commit, head)
    terms = Terms(contract, now, subject.commit, subject.tests_commit)
    suite, rows, weighed = Suite(attempts, subject, terms), [], []
    reported: set[str] = set()
    for kind, it in contract.requirements:
        if it.name in left_out:
            continue
        prover, findings = Prover(attempts, subject, terms, it), []
        ladder = LADDER if it.all_rungs else it.ladder
        for name, shipped in [*((name, True) for name in ladder), *((name, False) for name in it.rungs)]:
            if shipped and name not in it.ladder and (absence := prover.left_out(name)):
                findings.append(absence)
                continue
            findings += (found := prover.prove(name, shipped=shipped))
            weighed += (named := prover.named(name, shipped=shipped))
            reported |= {each.test for each in named if any(map(_tells_of_failure, found))}
        if it.all_tests:
            findings += (found := suite.prove_all(it))
            tests = suite.tests
            weighed += [each for each in attempts if each.test in tests]
            reported |= {each.source.removeprefix("test ") for each in found if _tells_of_failure(each)}
        findings += [judge_junit(folder / it.junit, it, terms)] if it.junit else []
        findings += [judge_mutants(folder / it.mutants, terms)] if it.mutants else []
        rows.append(Row(kind, it, findings))
    if findings := suite.failures(reported):
        rows.append(Row("guard", NO_FAILURES, findings))
    if unclear := subject.unclear(weighed):
        rows.insert(
            0, Row("guard", _CLEAR_SUBJECT, [Finding.remaining("the runs", each) for each in unclear])
        )
    return Audit(terms, subject.to_json(), runs, rows, left_out, list(suite.unused_excuses()))


def _tells_of_failure(finding: Finding) -> bool:
    """Return whether this finding already reports the test's failure. A pass may rest on only some of its attempts."""
    return finding.state in ("failed", "unverifiable", "excused") or (
        finding.state == "flaky" and not finding.proved
    )


def checked_out_commit() -> str | None:
    """Return the commit of the checkout around the current folder, or None. Raise InputError if git cannot say."""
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
