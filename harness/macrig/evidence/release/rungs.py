"""Whether the runs prove one rung."""

from dataclasses import dataclass
from functools import cached_property

from macrig.base.tables import suggestion
from macrig.evidence.levels import LEVELS
from macrig.evidence.nights import Night, reproduce_command
from macrig.evidence.provenance import UNKNOWN, Provenance, differ, provenance, same_inputs
from macrig.evidence.release.contract import Requirement
from macrig.evidence.release.rules import Finding, Objection, Terms
from macrig.evidence.run import Run
from macrig.evidence.rung import Rung

_WHERE = {
    "reference": "Run it on a machine.",
    "emulator": "Run it on a real Mac OS image, with --image NAME.",
    "metal": "Run it on a real Mac, with a profile that declares that machine.",
}


@dataclass(frozen=True, eq=False)
class Attempt:
    night: Night
    run: Run
    rung: Rung

    @cached_property
    def facts(self) -> Provenance:
        return provenance(self.run, self.rung)

    @property
    def when(self) -> tuple[str, float]:
        return self.run.started, self.rung.began or 0

    @property
    def fault(self) -> str | None:
        """One that was staged for the whole run. A test's own is part of the test."""
        return self.run.plan.options.get("fault")

    @property
    def installed(self) -> dict[str, object]:
        files = self.facts["installed"]
        files = files if isinstance(files, list) else []
        return {str(file.get("path")): file.get("sha256") for file in files if isinstance(file, dict)}


class RungJudge:
    def __init__(self, nights: list[Night], terms: Terms) -> None:
        self._terms = terms
        attempts = (Attempt(night, run, rung) for night in nights for run, rung in night.entries)
        self._attempts = sorted(attempts, key=lambda attempt: attempt.when)
        # One commit can be built twice, and one name given to two images. The last of each is under test.
        ours = [
            each for each in self._attempts if not each.fault and not terms.commit_objection(each.run.commit)
        ]
        self._build = {path: digest for each in ours for path, digest in each.installed.items()}
        self._installs = {(each.rung.image, path) for each in ours for path in each.installed}
        self._images = {each.rung.image: each for each in ours if each.facts["disks"] != UNKNOWN}

    def judge(self, name: str, requirement: Requirement, *, shipped: bool) -> Finding:
        source = f"rung {name}"
        named = [attempt for attempt in self._attempts if name in (attempt.rung.name, attempt.rung.nodeid)]
        attempts = [
            attempt for attempt in named if not shipped or attempt.run.plan.options.get("ladder") is True
        ]
        if not attempts:
            return Finding.remaining(source, self._absence(name, shipped, bool(named)))
        for attempt in attempts:
            if attempt.run.problems:  # It may have held a failure, so no other run can make up for it.
                detail = f"{attempt.run.path} does not verify: {attempt.run.problems[0]}"
                return Finding(
                    source, "unverifiable", detail, "Fetch that run again, or replace it with a new one."
                )

        relevant = [attempt for attempt in attempts if not self._irrelevance(attempt, requirement)]
        passes = [attempt for attempt in relevant if not self._shortfall(attempt, requirement)]
        if not passes:
            nearest = (relevant or attempts)[-1]
            objection = self._irrelevance(nearest, requirement) or self._shortfall(nearest, requirement)
            assert objection
            return Finding.remaining(source, objection)
        for failure in reversed([attempt for attempt in relevant if attempt.rung.failed]):
            if not any(later.when > failure.when and _same_setup(later, failure) for later in passes):
                return Finding.remaining(source, _failed(failure))
        return self._unless_flaky(source, passes[-1], attempts)

    def _unless_flaky(self, source: str, proof: Attempt, attempts: list[Attempt]) -> Finding:
        host = proof.facts["host_name"] if proof.facts["host_name"] != UNKNOWN else proof.facts["host"]
        detail = f"passed at level {proof.rung.level}" + (f", host {host}" if host != UNKNOWN else "")
        detail += f", in {proof.run.path}"
        for failure in attempts:
            if failure.rung.failed and same_inputs(failure.facts, proof.facts):
                detail += f", but failed on the same inputs in {failure.run.path}"
                fix = f"Find the cause: {reproduce_command(failure.run, failure.rung)}"
                return Finding(source, "flaky", detail, None if self._terms.contract.allow_flaky else fix)
        return Finding(source, "passed", detail)

    def _absence(self, name: str, shipped: bool, namesake: bool) -> Objection:
        if shipped:
            detail = "a test has this name, but it is not the shipped rung" if namesake else "no run holds it"
            return Objection("missing", detail, "Run it with macrig ladder.")
        hint = suggestion(name, {attempt.rung.name for attempt in self._attempts})
        return Objection("missing", "no run holds it", f"Run it. {hint}" if hint.endswith("?") else "Run it.")

    def _irrelevance(self, attempt: Attempt, requirement: Requirement) -> Objection | None:
        """Why it is about something else. Neither its pass nor its failure would count."""
        run, rung = attempt.run, attempt.rung
        if attempt.fault:
            return Objection(
                "staged-fault", f"it ran with the fault {attempt.fault}", "Run it without --fault."
            )
        if objection := self._terms.commit_objection(run.commit) or self._terms.age_objection(run.start_time):
            return objection
        for path, digest in attempt.installed.items():
            if digest != self._build[path]:
                return Objection(
                    "other-build", f"a later run installed another {path}", "Run it with that build."
                )
        latest = self._images.get(rung.image, attempt)
        if latest.rung.fault == rung.fault and differ(attempt.facts, latest.facts, "disks"):
            return Objection(
                "other-build", f"a later run had other disks for {rung.image}", "Run it on those."
            )
        least = self._least(requirement)
        if rung.level and LEVELS.index(rung.level) < LEVELS.index(least):
            detail = f"its evidence level is {rung.level}, and {least} or better is needed"
            return Objection("low-level", detail, _WHERE[least])
        # A failure can come before any host has said who it is.
        return _host_objection(attempt, requirement) if attempt.facts["host"] != UNKNOWN else None

    def _shortfall(self, attempt: Attempt, requirement: Requirement) -> Objection | None:
        """Why it is no proof, although it is about the right thing."""
        run, rung, contract = attempt.run, attempt.rung, self._terms.contract
        if rung.failed:
            return _failed(attempt)
        if missing := attempt.night.missing_shards:
            return Objection(
                "missing", f"its run lacks shard {', '.join(missing)}", "Give the gate every shard."
            )
        if run.status != "complete":
            return Objection("incomplete", f"{run.path} did not run to its end", "Run it again, to the end.")
        if rung.outcome != "passed":
            fix = (
                "Run it with a host that supports it."
                if rung.outcome == "unsupported"
                else "Make it run and pass."
            )
            return Objection(rung.outcome, rung.reason or f"its outcome is {rung.outcome}", fix)
        if rung.touched:
            return Objection(
                "touched", f"it was touched by hand: {rung.touched}", "Run it again, unattended."
            )
        for image, path in sorted(self._installs, key=str):
            if image == rung.image and path not in attempt.installed:
                return Objection(
                    "other-build", f"it ran without {path} installed", "Run it with the same --install."
                )
        if rung.level is None:
            return Objection("low-level", "no machine ran", _WHERE[self._least(requirement)])
        if contract.signers is not None and run.signer not in contract.signers:
            detail = f"it is signed by {run.signer}, who is not trusted" if run.signer else "it is unsigned"
            return Objection("untrusted", detail, "Run it with --sign-key and a trusted signer's key.")
        return _host_objection(attempt, requirement) or self._terms.dirt_objection(
            bool(run.plan.options.get("dirty"))
        )

    def _least(self, requirement: Requirement) -> str:
        return requirement.level or self._terms.contract.level


def _host_objection(attempt: Attempt, requirement: Requirement) -> Objection | None:
    kind, label = attempt.facts["host"], attempt.facts["host_name"]
    # A label is only the profile's word, so it cannot turn the built-in host into another.
    served = kind if kind in ("builtin", UNKNOWN) or label == UNKNOWN else label
    for wanted, found in ((requirement.host, kind), (requirement.host_name, served)):
        if wanted and wanted != found:
            return Objection(
                "other-host", f"its host was {found}", f"Run it with a profile whose host is {wanted}."
            )
    return None


def _failed(attempt: Attempt) -> Objection:
    failure = attempt.rung.failure
    where = f" at stage {failure.stage} ({failure.category})" if failure else ""
    fix = f"Fix it. To see it again: {reproduce_command(attempt.run, attempt.rung)}"
    return Objection("failed", f"it failed{where} in {attempt.run.path}", fix)


def _same_setup(one: Attempt, other: Attempt) -> bool:
    """A pass on one image or host says nothing about a failure on another."""
    return not any(differ(one.facts, other.facts, name) for name in ("image", "host", "host_name"))
