"""What the audit asks of the runs as a whole: that all of a project's tests passed, and that nothing else failed."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import replace

from macrig.base.toml_tables import suggestion
from macrig.evidence.inputs import commits_of, differ
from macrig.evidence.lives import CUT
from macrig.evidence.release.attempts import Attempt
from macrig.evidence.release.contract import Excuse, Requirement
from macrig.evidence.release.proof import Prover, failure_of, unverifiable
from macrig.evidence.release.rules import Finding, Objection, Terms
from macrig.evidence.release.subject import Subject
from macrig.evidence.run import Run

NO_FAILURES = Requirement("failures", "No other test has failed", all_tests=True, level="reference")
"""A failure counts on whatever image and host it happened, so a pass at any level can answer it."""
_RUN_ALL = "Run pytest in the project's folder, with no path, --lf or --ignore."


class Suite:
    def __init__(self, attempts: list[Attempt], subject: Subject, terms: Terms) -> None:
        """`attempts` are oldest first, and include those of plain tests."""
        self._attempts, self._subject, self._terms = attempts, subject, terms
        self._by_test: dict[str, list[Attempt]] = defaultdict(list)
        for attempt in (each for each in attempts if each.rung.nodeid):
            self._by_test[attempt.test].append(attempt)
        self._runs = list({id(each.run): each for each in attempts}.values())
        """One attempt from each run, to represent that run."""
        judge = self._prover(NO_FAILURES)
        self._listings = [
            (each.run, set(each.run.plan.collected or ()))
            for each in self._runs
            if each.run.plan.collected and not each.run.plan.narrowed_by and not judge.run_objection(each)
        ]
        """The runs that are known to have collected every test of the release, each with those tests."""
        self._used_excuses: set[Excuse] = set()

    def _prover(self, requirement: Requirement) -> Prover:
        return Prover(self._attempts, self._subject, self._terms, requirement)

    @property
    def tests(self) -> set[str]:
        """The pytest IDs of all of the project's tests, as far as the runs show them."""
        return {test for run, tests in self._listings for test in tests if not self._is_gone(test, run)}

    def prove_all(self, requirement: Requirement) -> list[Finding]:
        """Return a finding for each test that did not simply pass, and one for all that did."""
        if not self._listings:
            return [Finding.remaining("all tests", self._why_unlisted())]
        prover, tests = self._prover(requirement), sorted(self.tests)
        findings = [self._excused(test, prover.prove_test(test, self._tries(test))) for test in tests]
        passed = [test for test, finding in zip(tests, findings, strict=True) if finding.state == "passed"]
        findings = [finding for finding in findings if finding.state != "passed"]
        on_machine = sum(any(each.level for each in self._by_test[test]) for test in passed)
        if on_machine:
            detail = f"{len(passed)} of {len(tests)} passed, {on_machine} of them on a machine"
            findings.append(Finding("the other tests" if findings else "all tests", "passed", detail))
        elif all(finding.proved and finding.state != CUT for finding in findings):
            findings.append(Finding("all tests", "missing", "none passed on a machine", "Make one pass."))
        return findings

    def _why_unlisted(self) -> Objection:
        runs = [each for each in self._runs if each.run.plan.collected or each.run.is_old_format]
        if not (runs := [each for each in runs if not each.is_shipped]):
            return Objection("missing", "no run is of the project's own tests", _RUN_ALL)
        latest = ([each for each in runs if not self._subject.is_about_another(each)] or runs)[-1]
        detail = (
            f"{latest.run.path} was narrowed by {latest.run.plan.narrowed_by}, and no run lists every test"
        )
        return self._prover(NO_FAILURES).run_objection(latest) or Objection("missing", detail, _RUN_ALL)

    def failures(self, reported: Collection[str]) -> list[Finding]:
        """Return each unanswered failure of what is being released, except for tests that are `reported` already."""
        findings = list(self._bad_runs())
        for test in sorted(self._by_test.keys() - reported):
            tries = [each for each in self._tries(test) if not self._subject.is_about_another(each)]
            # What a person tries at the prompt of `macrig shell` is no test.
            tries = [
                each for each in tries if not (each.run.plan.options.get("script") and each.rung.touched)
            ]
            if failed := [each for each in tries if each.rung.ended_badly or each.rung.tries > 1]:
                had_build = any(each.inputs.builds for each in failed)
                finding = self._prover(replace(NO_FAILURES, needs_build=had_build)).prove_test(test, tries)
                if finding.state not in ("passed", "flaky", "failed", CUT):
                    finding = Finding.remaining(finding.source, failure_of(failed[-1]))
                if finding.state != "passed":
                    findings.append(self._excused(test, finding))
        return findings

    def _bad_runs(self) -> Iterator[Finding]:
        """Yield the runs that went wrong with no test to blame, unless a later one has done their work."""
        ours = [each for each in self._runs if not self._subject.is_about_another(each)]
        for run in (each.run for each in self._runs if each.run.problems):
            yield Finding.remaining("a run", unverifiable(run))
        for run in (each.run for each in ours if not self._terms.is_too_old(each.run.start_time)):
            later = (each.run for each in ours if run.when < each.run.when and not _trouble(each.run))
            if (trouble := _trouble(run)) and not any(_planned(run) <= _planned(each) for each in later):
                yield Finding("a run", "incomplete", f"{run.path} {trouble}", "Run it again, to a clean end.")

    def _tries(self, test: str) -> list[Attempt]:
        return [each for each in self._by_test.get(test, ()) if not self._is_gone(test, each.run)]

    def _is_gone(self, test: str, run: Run) -> bool:
        """Return whether a later run shows that the release no longer has this test, though `run` had it.

        That takes a change to the files, since a test can also go missing by accident. A file is listed in
        place of its tests only while it cannot be collected or is skipped, so any later list without it shows
        that.
        """
        if not run.plan.collected:  # The ladder's rungs and scripts are in no such list.
            return False
        return any(
            run.when < later.when
            and test not in tests
            and ("::" not in test or run.dirty or differ(commits_of(run), commits_of(later)))
            for later, tests in self._listings
        )

    def _excused(self, test: str, finding: Finding) -> Finding:
        excuses = [each for each in self._terms.contract.excuse if each.covers(test)]
        if finding.proved or not excuses:
            return finding
        self._used_excuses.update(excuses)
        return Finding(finding.source, "excused", f"{excuses[0].reason} ({finding.detail})")

    def unused_excuses(self) -> Iterator[str]:
        """Describe each excuse that nothing has needed. It blocks nothing, since a flaky test passes on most nights."""
        known = self._by_test.keys() | self.tests
        for excuse in (each for each in self._terms.contract.excuse if each not in self._used_excuses):
            if any(map(excuse.covers, known)):
                detail = "it excused nothing. Take it out of the contract, or it will hide a new failure."
            else:
                hint = re.match(r"Did you mean .*", suggestion(excuse.test, known))
                detail = f"no run has such a test. {hint[0] if hint else 'Take it out of the contract.'}"
            yield f"{excuse.test}: {detail}"


def _trouble(run: Run) -> str | None:
    if any(test.ended_badly for test in (*run.rungs, *run.plain_tests)):
        return None
    if not run.finished:
        return "never finished: it hung, was killed, or is still going"
    if run.exit_status and not run.interrupted:
        return f"ended with pytest's status {run.exit_status}, though no test failed"
    return None


def _planned(run: Run) -> set[str]:
    return {rung.name if run.plan.options.get("ladder") else rung.nodeid for rung in run.rungs}
