"""`make soak` in small: each kind of hit once, and a few machines in one process."""

import itertools
import sys

import pytest

from scripts.soak.bench import new_bench
from scripts.soak.plans import KINDS, plan
from scripts.soak.trials import hit_run, many_lifecycles

SEED = 1


def first_sure_to_land(number):
    """Of that number's kind. A hit that is planned for a run's last moments can come too late."""
    plans = (plan(SEED, later) for later in itertools.count(number, len(KINDS)))
    return next(each for each in plans if each.rung == "test_first" or each.stage not in ("shutdown", "gate"))


PLANS = [first_sure_to_land(number) for number in range(1, len(KINDS) + 1)]


@pytest.fixture(scope="session")
def bench():
    with new_bench(small_disk=True) as bench:
        yield bench


@pytest.mark.long
@pytest.mark.parametrize("planned", PLANS, ids=lambda planned: planned.kind.replace(" ", "-"))
def test_a_hit_run_breaks_no_rule(bench, planned):
    if planned.target == "disk" and sys.platform != "linux":
        pytest.skip("only Linux can stage a full disk")
    trial = hit_run(planned, bench)
    assert trial.problems == [], f"{planned}\n{bench.output}"
    assert trial.landed


@pytest.mark.long
def test_machines_leave_nothing_in_their_process(bench):
    trial = many_lifecycles(6, bench)
    assert trial.problems == [], bench.output
    assert len(trial.gauges) == 6


def test_a_runs_number_and_seed_decide_its_hit():
    assert {planned.kind for planned in PLANS} == set(KINDS)
    assert plan(7, 123) == plan(7, 123)
    assert len({plan(7, 123).delay, plan(8, 123).delay, plan(7, 123 + len(KINDS)).delay}) == 3
