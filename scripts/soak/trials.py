"""The soak's two kinds of trial."""

import subprocess
import time
from dataclasses import dataclass, field
from typing import Any

from macrig.base.waiting import Deadline

from . import checks
from .bench import Bench
from .hits import FILLER, strike
from .plans import Plan

HANG_SECONDS = 90


@dataclass
class Trial:
    seconds: float = 0
    landed: str | None = None
    outcomes: list[str] = field(default_factory=list)
    gauges: list[dict[str, Any]] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)


def hit_run(plan: Plan, bench: Bench) -> Trial:
    bench.reset(warm=plan.warm)
    trial, deadline, began = Trial(), Deadline(HANG_SECONDS), time.monotonic()
    with bench.pytest("-n", str(plan.workers), *(f"test_soak.py::{rung}" for rung in plan.rungs)) as run:
        landing = strike(plan, bench, run, deadline)
        trial.problems += _endings(run, deadline)
    trial.seconds, trial.landed = time.monotonic() - began, landing.what if landing else None
    (bench.disk / FILLER).unlink(missing_ok=True)
    status, rungs, problems = checks.read_run(bench)
    trial.outcomes = [rung.failure.category if rung.failure else rung.outcome for rung in rungs]
    trial.problems += [
        *problems,
        *checks.false_greens(bench, rungs, run.returncode, landing if plan.target == "qemu" else None),
        *checks.wrong_stories(plan, bench, status, rungs),
        *checks.leftovers(bench),
    ]
    return trial


def many_lifecycles(count: int, bench: Bench) -> Trial:
    """In one pytest process. Every fifth builds and runs a program through a host, and a few use saved states."""
    bench.reset(warm=True)
    trial, began = Trial(), time.monotonic()
    with bench.pytest("-k", "test_many", SOAK_LIFECYCLES=str(count)) as run:
        trial.problems += _endings(run, Deadline(HANG_SECONDS + 5 * count))
    trial.seconds, trial.gauges = time.monotonic() - began, bench.gauges
    _, rungs, problems = checks.read_run(bench)
    trial.outcomes = [rung.outcome for rung in rungs]
    if (passed := trial.outcomes.count("passed")) != count:
        problems.append(f"only {passed} of {count} passed")
    trial.problems += [
        *problems,
        *checks.false_greens(bench, rungs, run.returncode, None),
        *checks.leftovers(bench),
    ]
    return trial


def _endings(run: subprocess.Popen[bytes], deadline: Deadline) -> list[str]:
    try:
        run.wait(deadline.remaining)
    except subprocess.TimeoutExpired:
        return [f"hang: pytest was still running after {deadline}"]
    return list(checks.orphans(run.pid))
