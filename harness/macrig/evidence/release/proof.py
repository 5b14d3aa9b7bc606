"""Whether the runs prove a test. Nothing is proved until a pass has been established, and every failure answered."""

import shlex
from collections import defaultdict
from collections.abc import Iterator
from itertools import chain

from macrig.base.toml_tables import suggestion
from macrig.evidence.inputs import differ
from macrig.evidence.levels import LEVELS
from macrig.evidence.lives import CUT
from macrig.evidence.nights import reproduce_command
from macrig.evidence.release.attempts import Attempt
from macrig.evidence.release.contract import Requirement
from macrig.evidence.release.rules import Finding, Objection, Terms
from macrig.evidence.release.subject import Subject
from macrig.evidence.run import Run

_WHERE = {
    "reference": "Run it on a machine.",
    "emulator": "Run it on a real Mac OS image, which --image chooses.",
    "metal": "Run it on a real Mac, with a profile that declares that machine.",
}


class Prover:
    """Judges tests against one requirement of the contract."""

    def __init__(
        self, attempts: list[Attempt], subject: Subject, terms: Terms, requirement: Requirement
    ) -> None:
        self._attempts = attempts
        self._subject = subject
        self._terms = terms
        self._requirement = requirement
        self._least = requirement.level or terms.contract.level

    def named(self, name: str, *, shipped: bool) -> list[Attempt]:
        rungs = (each for each in self._attempts if each.neighbours is None)
        return [each for each in rungs if name in each.names and (each.is_shipped or not shipped)]

    def prove(self, name: str, *, shipped: bool) -> list[Finding]:
        """One finding for each test that the name fits."""
        source, attempts = f"rung {name}", self.named(name, shipped=shipped)
        if not attempts:
            return [Finding.remaining(source, self._absence(name, shipped))]
        if run := next((attempt.run for attempt in attempts if attempt.run.problems), None):
            return [Finding.remaining(source, unverifiable(run))]
        tests: dict[str, list[Attempt]] = defaultdict(list)
        for attempt in self._weighed(attempts):
            tests[attempt.test].append(attempt)
        if not tests:
            return [Finding.remaining(source, next(self._gaps(attempts[-1])))]
        return [
            self._prove(source if len(tests) == 1 else f"rung {test}", tests[test]) for test in sorted(tests)
        ]

    def left_out(self, name: str) -> Finding | None:
        """Return a finding that blocks nothing, if the rung was left out on every image that ran `preflight`."""
        attempts = self._weighed(self.named(name, shipped=True))
        images = {each.image for each in self._weighed(self.named("preflight", shipped=True))}
        trusted = {each.image for each in attempts if not self.run_objection(each)}
        if (
            name != "preflight"
            and images
            and images <= trusted
            and all(it.rung.is_left_out for it in attempts)
        ):
            return Finding(f"rung {name}", "left-out", attempts[-1].rung.reason or "")
        return None

    def prove_test(self, test: str, attempts: list[Attempt]) -> Finding:
        """Judge one test by its ID, given all of its attempts."""
        source = f"test {test}"
        if weighed := self._weighed(attempts):
            return self._prove(source, weighed)
        if ours := [each for each in attempts if not self._subject.is_about_another(each)]:
            return Finding.remaining(source, next(self._gaps(ours[-1])))
        return Finding(source, "missing", "it was collected, and no run has run it", "Run it.")

    def run_objection(self, attempt: Attempt) -> Objection | None:
        """Return why nothing in this attempt's run can count for the release, or None."""
        run = attempt.run
        objections = chain(
            [unverifiable(run)] if run.problems else [],
            self._relevance_gaps(attempt),
            self._trust_gaps(run),
            self._subject.checkout_gaps(attempt),
            _format_gaps(run),
        )
        return next(objections, None)

    def _weighed(self, attempts: list[Attempt]) -> list[Attempt]:
        """Return the attempts that may be about the release. An old attempt counts only if its test is still
        being run."""
        ours = [each for each in attempts if each.rung.nodeid and not self._is_excused(each)]
        recent = {(each.test, each.rung.image) for each in ours if not self._is_old(each)}
        return [each for each in ours if (each.test, each.rung.image) in recent]

    def _is_old(self, attempt: Attempt) -> bool:
        return self._terms.is_too_old(attempt.run.start_time)

    def _is_excused(self, attempt: Attempt) -> bool:
        is_lower = attempt.level is not None and LEVELS.index(attempt.level) < LEVELS.index(self._least)
        has_other_host = attempt.inputs.host is not None and any(self._host_gaps(attempt))
        return self._subject.is_about_another(attempt) or is_lower or has_other_host

    def _prove(self, source: str, attempts: list[Attempt]) -> Finding:
        proofs = [attempt for attempt in attempts if not any(self._gaps(attempt))]
        if not proofs:
            return Finding.remaining(source, next(self._gaps(attempts[-1])))
        flaky = None
        for attempt in attempts:
            answers = [proof for proof in proofs if attempt.is_before(proof) and _same_setup(attempt, proof)]
            if attempt.rung.tries > 1 and attempt in proofs:
                answers.append(attempt)
            if (attempt.rung.ended_badly or attempt.rung.tries > 1) and not answers:
                return Finding.remaining(source, failure_of(attempt))
            if attempt.rung.ended_badly or attempt.rung.tries > 1:
                flaky = (
                    attempt
                    if any(not attempt.inputs.differs_from(each.inputs) for each in answers)
                    else flaky
                )
        proof = proofs[-1]
        detail = f"passed at level {proof.level}" if proof.level else "passed"
        detail += f", host {proof.inputs.host}" if proof.inputs.host else ""
        detail += f", in {proof.run.path}"
        if proof.rung.power_cuts:
            detail += f", and {proof.rung.about_cuts}"
        if proof.rung.cleanup == CUT and not self._has_clean_end(proof):
            detail += ". No test that counts shows that this release shuts down clean on that image"
            return Finding(
                source, CUT, detail, "Call vm.restart() after the cut, or run a test that shuts down."
            )
        if flaky is None:
            return Finding(source, CUT if proof.rung.power_cuts else "passed", detail)
        fix = f"Find the cause: {_command(flaky)}"
        detail += f", but on the same inputs {failure_of(flaky).detail}"
        return Finding(source, "flaky", detail, None if self._terms.contract.allow_flaky else fix)

    def _has_clean_end(self, cut: Attempt) -> bool:
        """Return whether a test with the same image, host and builds passed the disk check that `cut` was spared."""
        return any(
            each.rung.cleanup == "clean"
            and _same_setup(each, cut)
            and set(each.inputs.builds or ()) >= set(cut.inputs.builds or ())
            and not any(self._gaps(each))
            for each in self._attempts
        )

    def _gaps(self, attempt: Attempt) -> Iterator[Objection]:
        """Yield each reason why this attempt is not a proof, the most telling first."""
        run, rung, contract = attempt.run, attempt.rung, self._terms.contract
        needs_machine = not (attempt.is_plain and self._requirement.all_tests)
        yield from self._relevance_gaps(attempt)
        if attempt.level and LEVELS.index(attempt.level) < LEVELS.index(self._least):
            detail = f"its evidence level is {attempt.level}, and {self._least} or better is needed"
            yield Objection("low-level", detail, _WHERE[self._least])
        if attempt.inputs.host:
            yield from self._host_gaps(attempt)
        if rung.failed:
            yield failure_of(attempt)
        if missing := attempt.night.missing_shards:
            yield Objection(
                "missing", f"its run lacks shard {', '.join(missing)}", "Give macrig gate every shard."
            )
        if not run.finished or run.interrupted or rung.outcome == "incomplete":
            yield Objection(
                "incomplete", f"{run.path} did not run it to its end", "Run it again, to the end."
            )
        for other in (other for each in attempt.night.runs for other in each.others):
            if other["kind"] == "collection" and not any(
                it.covers(other["nodeid"]) for it in contract.excuse
            ):
                detail = f"{other['nodeid']} could not be collected"
                yield Objection("incomplete", detail, "Mend it, and run them again.")
        if rung.outcome != "passed":
            fix = (
                "Run it with a host that supports it."
                if rung.outcome == "unsupported"
                else "Make it run and pass."
            )
            if rung.is_left_out:
                fix = "Run it on an image that can take it, or have the contract ask for all_rungs instead."
            yield Objection(rung.outcome, rung.reason or f"its outcome is {rung.outcome}", fix)
        if rung.touched:
            yield Objection("touched", f"it was touched by hand: {rung.touched}", "Run it again, unattended.")
        if attempt.level is None and needs_machine:
            yield Objection("low-level", "no machine ran", _WHERE[self._least])
        yield from self._trust_gaps(run)
        if not attempt.inputs.host and needs_machine:
            yield from self._host_gaps(attempt)
        yield from filter(None, [self._subject.gap(attempt, needs_build=self._requirement.needs_build)])
        yield from _format_gaps(run)

    def _relevance_gaps(self, attempt: Attempt) -> Iterator[Objection]:
        run = attempt.run
        if fault := attempt.inputs.staged_fault:
            yield Objection("staged-fault", f"it ran with the fault {fault}", "Run it without --fault.")
        if self._subject.is_about_another(attempt):
            ours = self._subject.commit or ""
            detail = f"it tested commit {(run.commit or '')[:12]}"
            if self._subject.tests_commit:
                detail += f", with the tests of {(attempt.inputs.checkout or '')[:12]}"
            yield Objection("other-commit", detail, f"Run it in a checkout of {ours[:12]}.")
        yield from filter(None, [self._terms.age_objection(run.start_time)])

    def _trust_gaps(self, run: Run) -> Iterator[Objection]:
        contract = self._terms.contract
        if contract.signers is not None and run.signer not in contract.signers:
            detail = f"it is signed by {run.signer}, who is not trusted" if run.signer else "it is unsigned"
            yield Objection("untrusted", detail, "Run it with --sign-key and a trusted signer's key.")

    def _host_gaps(self, attempt: Attempt) -> Iterator[Objection]:
        wanted = self._requirement
        for asked, found in (
            (wanted.host, attempt.rung.identity.get("host")),
            (wanted.host_name, attempt.inputs.host),
        ):
            if asked and asked != found:
                fix = f"Run it with a profile whose host is {asked}."
                yield Objection("other-host", f"its host was {found or 'unknown'}", fix)

    def _absence(self, name: str, shipped: bool) -> Objection:
        if shipped:
            namesake = self.named(name, shipped=False)
            detail = "a test has this name, but it is not the shipped rung" if namesake else "no run holds it"
            return Objection("missing", detail, "Run it with macrig ladder.")
        hint = suggestion(name, {attempt.rung.name for attempt in self._attempts})
        return Objection("missing", "no run holds it", f"Run it. {hint}" if hint.endswith("?") else "Run it.")


def failure_of(attempt: Attempt) -> Objection:
    rung, failure = attempt.rung, attempt.rung.failure
    how = f"failed at stage {failure.stage} ({failure.category})" if failure else "failed"
    if not rung.failed:
        how = "began and never ended" if rung.ended_badly else f"failed before try {rung.tries}"
    elif "::" not in rung.nodeid:
        how = "could not be collected"
    fix = f"Fix it. To see it again: {_command(attempt)}"
    return Objection("failed", f"it {how} in {attempt.run.path}", fix)


def _command(attempt: Attempt) -> str:
    if attempt.neighbours is None:
        return reproduce_command(attempt.run, attempt.rung)
    return shlex.join(["pytest", attempt.rung.nodeid])


def unverifiable(run: Run) -> Objection:
    """Object to a run that does not verify. It may have held a failure, so no other run can make up for it."""
    detail = f"{run.path} does not verify: {run.problems[0]}"
    return Objection("unverifiable", detail, "Fetch that run again, or replace it with a new one.")


def _format_gaps(run: Run) -> Iterator[Objection]:
    if run.is_old_format:
        detail = (
            f"{run.path} has format {run.format}, which does not record edits during the run, "
            "the builds that a test launched, or errors that it caught"
        )
        yield Objection("old-format", detail, "Run it again with this macrig.")


def _same_setup(one: Attempt, other: Attempt) -> bool:
    """Return whether two attempts had the same image and host. Only then can a pass answer a failure."""
    attached = [bool(each.run.plan.options.get("host_url")) for each in (one, other)]
    is_same_host = attached[0] == attached[1] and not differ(one.inputs.host, other.inputs.host)
    return one.rung.image == other.rung.image and is_same_host
