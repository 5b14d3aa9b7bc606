"""A night: one run, or the shards of one run, with one verdict."""

import shlex
from collections import Counter
from dataclasses import dataclass
from datetime import timedelta
from pathlib import PurePath
from typing import Any

from macrig.evidence.inputs import differ, inputs_of
from macrig.evidence.levels import lowest
from macrig.evidence.run import Run
from macrig.evidence.rung import Rung

# Shards are separate commands that share no ID, and a CI queue can hold some back for hours.
_SHARDS_WITHIN = timedelta(hours=12)
_PROBLEMS_SHOWN = 10


def tally(rungs: list[Rung]) -> str:
    return ", ".join(
        f"{count} {outcome}" for outcome, count in Counter(r.outcome for r in rungs).most_common()
    )


def note(rung: Rung) -> str:
    """Return a few words to show beside a test's outcome: why it failed or did not run, or what it staged."""
    if rung.outcome == "xfailed":
        return rung.reason or "expected to fail, with no reason given"
    return (
        f"{rung.failure.stage}: {rung.failure.category}" if rung.failure else rung.reason or rung.about_cuts
    )


def reproduce_command(run: Run, rung: Rung) -> str:
    if run.plan.options.get("script"):  # `open_vm` has no test that pytest could run again.
        seed = f"MACRIG_SEED={run.plan.options.get('seed')}"
        return shlex.join([seed, "python", rung.nodeid.partition("::")[0]])
    words = [str(run.path.absolute()), rung.name]
    return shlex.join(
        ["macrig", "reproduce", *(["--"] if any(w.startswith("-") for w in words) else []), *words]
    )


def where_to_run(run: Run) -> str:
    root = run.plan.options.get("root")
    return f"To reproduce it, run the command in the project's folder{f', which was {root}' if root else ''}."


@dataclass
class Night:
    runs: list[Run]

    @property
    def missing_shards(self) -> list[str]:
        if not (shard := self.runs[0].plan.shard):
            return []
        present = {run.plan.shard["index"] for run in self.runs if run.plan.shard}
        return [f"{index}/{shard['count']}" for index in range(1, shard["count"] + 1) if index not in present]

    @property
    def entries(self) -> list[tuple[Run, Rung]]:
        """Every test with its run. The tests of an absent shard have the outcome `missing`."""
        entries = [(run, rung) for run in self.runs for rung in run.rungs]
        if shard := self.runs[0].plan.shard:
            present = {rung.name for _, rung in entries}
            entries += [
                (self.runs[0], Rung(n, "missing", "unknown")) for n in shard["rungs"] if n not in present
            ]
        return entries

    @property
    def rungs(self) -> list[Rung]:
        return [rung for _, rung in self.entries]

    @property
    def started(self) -> str:
        return min(run.started for run in self.runs)

    @property
    def level(self) -> str | None:
        return lowest(run.level for run in self.runs)

    @property
    def verdict(self) -> str:
        if any(run.problems for run in self.runs):
            return "unverifiable"
        outcomes = {rung.outcome for rung in self.rungs}
        if outcomes & {"failed", "error"} or any(run.others for run in self.runs):
            return "failed"
        if self.missing_shards or any(run.status != "complete" for run in self.runs):
            return "incomplete"
        if any(run.exit_status for run in self.runs):
            return "failed"
        return "passed" if "passed" in outcomes else "unproved"

    @property
    def failures(self) -> list[tuple[Run, Rung]]:
        """The failed tests with their runs, in the order in which they began."""
        return sorted(
            (entry for entry in self.entries if entry[1].failed), key=lambda entry: entry[1].began or 0
        )

    @property
    def notices(self) -> list[str]:
        """What a reader must know before believing the rest."""
        notices = [f"Shard {shard} is missing." for shard in self.missing_shards]
        for run in self.runs:
            who = f"Shard {shard['index']}/{shard['count']}" if (shard := run.plan.shard) else "This run"
            if run.problems:
                more = len(run.problems) - _PROBLEMS_SHOWN
                shown = "; ".join(run.problems[:_PROBLEMS_SHOWN]) + (f"; and {more} more" if more > 0 else "")
                notices.append(f"{who} does not verify: {shown}.")
            if not run.finished:
                notices.append(f"{who} has not finished: it was killed, or it is still going.")
            elif run.status != "complete":
                notices.append(f"{who} was stopped before all of its tests had ended.")
            notices += [
                f"{rung.name} was touched by hand: {rung.touched}." for rung in run.rungs if rung.touched
            ]
            notices += outside_rungs(run)
            notices += [
                f"{rung.name} was tried {rung.tries} times, and failed at first. The earlier evidence is in its folder."
                for rung in run.rungs
                if rung.tries > 1
            ]
            if run.untracked:
                notices.append(
                    f"{who} used files that are in no commit: {', '.join(run.untracked[:_PROBLEMS_SHOWN])}."
                )
            notices += warnings(run.rungs)
        if fault := self.runs[0].plan.options.get("fault"):
            notices.append(f"The fault {fault} was staged on purpose.")
        return notices

    @property
    def signature(self) -> str:
        signers = {run.signer or "" for run in self.runs}
        if "" in signers:
            return "unsigned" if len(signers) == 1 else "partly unsigned"
        return f"signed by {', '.join(sorted(signers))}"

    def to_json(self) -> dict[str, Any]:
        return {
            "verdict": self.verdict,
            "level": self.level,
            "started": self.started,
            "commit": self.runs[0].commit,
            "runs": [str(run.path) for run in self.runs],
            "notices": self.notices,
            "rungs": [{"name": r.name, "outcome": r.outcome, "cleanup": r.cleanup} for r in self.rungs],
        }


def warnings(rungs: list[Rung]) -> list[str]:
    """Return each test's first warning as a sentence, saying identical warnings once."""
    names: dict[str, list[str]] = {}
    for rung in (rung for rung in rungs if rung.warnings):
        names.setdefault(rung.warnings[0], []).append(rung.name)
    where = {words: who[0] if len(who) == 1 else f"{len(who)} tests" for words, who in names.items()}
    return [f"In {who}, {words.rstrip('.')}." for words, who in where.items()][:_PROBLEMS_SHOWN]


def outside_rungs(run: Run) -> list[str]:
    """Return the reasons why a run failed apart from its machine tests."""
    said = []
    for other in run.others[:_PROBLEMS_SHOWN]:
        how = (
            "could not be collected"
            if other["kind"] == "collection"
            else "failed, with no machine of its own"
        )
        errors = [line[1:].strip() for line in other["message"].splitlines() if line.startswith("E ")]
        said.append(f"{other['nodeid']} {how}" + (f": {errors[0]}" if errors else "."))
    if (more := len(run.others) - _PROBLEMS_SHOWN) > 0:
        said.append(f"{more} more failed with no machine of their own.")
    if (
        run.exit_status
        and not said
        and run.status == "complete"
        and not any(rung.failed for rung in run.rungs)
    ):
        said.append(
            f"pytest exited with status {run.exit_status} though no test failed. Its output says why."
        )
    return said


def merge_shards(runs: list[Run]) -> list[Night]:
    """Group the shards of each run into one night. `runs` and the result are oldest first."""
    nights: list[Night] = []
    for run in runs:
        fitting = (
            night for night in reversed(nights) if all(_are_siblings(run, other) for other in night.runs)
        )
        if night := next(fitting, None):
            night.runs.append(run)
        else:
            nights.append(Night([run]))
    for night in nights:
        night.runs.sort(key=lambda run: run.plan.shard["index"] if run.plan.shard else 0)
    return nights


def _are_siblings(run: Run, other: Run) -> bool:
    if not run.plan.shard or not other.plan.shard or run.plan.shard["index"] == other.plan.shard["index"]:
        return False
    if _asked_for(run) != _asked_for(other) or abs(run.start_time - other.start_time) > _SHARDS_WITHIN:
        return False
    # One name can stand for two images, on two computers.
    ours, theirs = (
        {(r.image, r.fault): inputs_of(each, r) for r in each.rungs if r.identity} for each in (run, other)
    )
    pairs = ((ours[image], theirs[image]) for image in ours.keys() & theirs.keys())
    return not any(differ(one.image, two.image) or differ(one.builds, two.builds) for one, two in pairs)


def _asked_for(run: Run) -> tuple[object, ...]:
    options, shard = run.plan.options, run.plan.shard or {}
    image = PurePath(options.get("image") or "").name
    return shard["count"], shard["rungs"], run.macrig, run.commit, image, options.get("fault")
