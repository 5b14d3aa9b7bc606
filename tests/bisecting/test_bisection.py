"""What is concluded from each pattern of results. Real tries are in tests/cli/test_bisect.py."""

import contextlib
from itertools import cycle

import pytest
from macrig.bisecting.bisection import Bisection
from macrig.bisecting.candidates import Builds
from macrig.bisecting.run_candidate import Result, symptom_of
from macrig.evidence.verify import load_runs
from support.runs import Staged, make_run

VERDICTS = {"g": "good", "b": "bad", "d": "different", "s": "skipped"}


@pytest.mark.parametrize(
    ("pattern", "repeat", "status", "ending"),
    [
        ("g g s g b d b", 1, 0, "First bad build: 4"),
        ("g g s b b", 1, 3, "Could not tell which of these 2 builds broke the test."),
        ("g d b", 1, 3, "Could not tell which of these 2 builds broke the test."),
        ("b b b", 1, 1, "The good end, 0, fails too"),
        ("g b g", 1, 1, "The bad end, 2, passes"),
        ("g b d", 1, 3, "The bad end, 2, fails in another way"),
        ("s g b", 1, 3, "The good end, 0, could not be tried"),
        ("g ggb b", 3, 3, "The results do not fit one change: the test is flaky on 1 (2 good, 1 bad)."),
        ("g bg g b", 1, 3, "The results do not fit one change: the test is flaky on 1 (1 bad, 1 good)."),
        ("g ggb b", 1, 3, "The results do not fit one change: the test is flaky on 1 (2 good, 1 bad)."),
        ("g bs b", 1, 3, "Could not tell: 1 was bad, and could not be tried again"),
        ("g bs b", 2, 3, "Could not tell"),
    ],
)
def test_conclusions(tmp_path, pattern, repeat, status, ending):
    results = {tmp_path / str(number): cycle(letters) for number, letters in enumerate(pattern.split())}
    for file in results:
        file.touch()

    def trial(build, out, environment):
        return Result(VERDICTS[next(results[build["App"]])])

    trial.symptom = "test: unmet"
    builds = Builds(list(map(str, results)), "App")
    conclusion = Bisection(builds, trial, tmp_path, repeat, contextlib.nullcontext, print).run()
    assert conclusion.status == status
    assert conclusion.lines[-1].startswith(ending)


@pytest.mark.parametrize(
    ("given", "tried"),
    [
        ("A-10.bin A-11.bin A-9.bin", "A-9.bin A-10.bin A-11.bin"),
        ("A-1.bin A-10.bin A-2.bin", "A-1.bin A-2.bin A-10.bin"),
        ("A-10.bin A-1.bin A-2.bin", "A-1.bin A-2.bin A-10.bin"),
        ("A-1.10 A-1.9", "A-1.9 A-1.10"),
        ("A-3.bin A-1.bin A-2.bin", "A-3.bin A-1.bin A-2.bin"),
        ("alpha10 beta2", "alpha10 beta2"),
    ],
)
def test_builds_in_a_shells_order_are_put_in_order_of_number(tmp_path, monkeypatch, given, tried):
    monkeypatch.chdir(tmp_path)
    for name in given.split():
        (tmp_path / name).touch()
    builds = Builds(given.split(), "App")
    assert [candidate.name for candidate in builds.candidates] == tried.split()
    assert builds.make(0, None)["App"].name == tried.split()[0]


def test_failures_are_alike_by_their_cause_and_line(tmp_path):
    def failed(name, source, message, category="test-failed", **more):
        failure = {"stage": "test", "category": category, "message": message} | more
        events = [("failed-at", {"places": [{"source": source}]}), ("failure", failure)]
        return Staged(name, "failed", events=events)

    rungs = (
        failed("first", "assert a", "AssertionError: after 1.2 s"),
        failed("again", "assert a", "AssertionError: after 3.4 s"),
        failed("elsewhere", "assert b", "AssertionError: after 1.2 s"),
        failed("otherwise", "assert a", "KeyError: 1"),
        failed("rig", "assert a", "the host died", "host-died", of_rig=True),
    )
    (run,) = load_runs([make_run(tmp_path / "run", *rungs)])
    first, *others, rig = (symptom_of(run, rung) for rung in run.rungs)
    assert [first.is_like(other) for other in others] == [True, False, False]
    assert rig is None
