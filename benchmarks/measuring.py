"""Timing two things side by side, and the row that says how they compare."""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
_FOR_OUR_TESTS = ("-pno:pytest-retry", "-pno:rerunfailures", "-pno:timeout")
PYTEST = (sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", *_FOR_OUR_TESTS)
ONLY_MACRIG = ("--disable-plugin-autoload", "-p", "macrig.plugin.entry")


@dataclass(frozen=True)
class Row:
    measure: str
    ours: float
    theirs: float
    at_most: float | None = None
    faster_by: float | None = None
    unit: str = "s"

    @property
    def ratio(self) -> float:
        return self.theirs / self.ours if self.faster_by else self.ours / self.theirs

    @property
    def is_met(self) -> bool:
        return self.ratio >= self.faster_by if self.faster_by else self.ratio <= (self.at_most or self.ratio)

    def __str__(self) -> str:
        faster = " faster" if self.faster_by else ""
        target = (
            f"at least {self.faster_by:g}x"
            if self.faster_by
            else f"at most {self.at_most}x"
            if self.at_most
            else "none"
        )
        result = "" if target == "none" else "met" if self.is_met else "**missed**"
        figures = f"{self.ours:.3g} {self.unit} | {self.theirs:.3g} {self.unit} | {self.ratio:.2f}x{faster}"
        return f"| {self.measure} | {figures} | {target} | {result} |"


@dataclass(frozen=True)
class Count:
    """A row for how many of some cases went right."""

    measure: str
    right: int
    cases: int
    at_least: float

    @property
    def is_met(self) -> bool:
        return self.right >= self.at_least * self.cases

    def __str__(self) -> str:
        figures = f"{self.right} | of {self.cases} | {self.right / self.cases:.1%}"
        target = "all" if self.at_least == 1 else f"at least {self.at_least:.0%}"
        return f"| {self.measure} | {figures} | {target} | {'met' if self.is_met else '**missed**'} |"


HEADING = "| Measure | macrig | Against | Ratio | Target | Result |\n|---|---|---|---|---|---|"


def side_by_side(jobs: Sequence[Callable[[], object]], rounds: int, *, warm_up: bool = True) -> list[float]:
    """Each job's median seconds. They take turns, so that a busy moment hits them all."""
    times: list[list[float]] = [[] for _ in jobs]
    for _ in range(rounds + warm_up):
        for job, taken in zip(jobs, times, strict=True):
            start = time.perf_counter()
            job()
            taken.append(time.perf_counter() - start)
    return [statistics.median(taken[warm_up:]) for taken in times]


def command(folder: Path, *words: str | Path) -> Callable[[], None]:
    """A job that runs a command, which must succeed."""

    def run() -> None:
        result = subprocess.run(
            words, cwd=folder, capture_output=True, text=True, env=os.environ | {"PYTHONPATH": str(ROOT)}
        )
        if result.returncode:
            sys.exit(f"{' '.join(map(str, words))} failed:\n{result.stdout}{result.stderr}")

    return run
