"""A rung that was left out proves nothing, and blocks only a contract that names it."""

from datetime import UTC, datetime

import pytest
from macrig.evidence.release.audit import audit
from macrig.evidence.release.contract import LADDER, Contract, Requirement
from macrig.evidence.verify import load_runs
from support.runs import OTHER_COMMIT, Staged, make_run

LEFT_OUT = {"ending": "unsupported", "message": "left out: no NOW"}
REST = [Staged(name, **LEFT_OUT) for name in LADDER[1:]]
PLAIN = [Staged("preflight"), *REST]
CASES = {
    "plain": ([PLAIN], (), "proved"),
    "named": ([PLAIN], ("simple",), "remaining"),
    "never-run": ([PLAIN[:-1]], (), "remaining"),
    "no-preflight": ([[Staged("preflight", **LEFT_OUT), *REST]], (), "remaining"),
    "host-lacks-it": (
        [[*PLAIN[:-1], Staged(LADDER[-1], "unsupported", message="no replay")]],
        (),
        "remaining",
    ),
    "another-image": ([[Staged("preflight", image="with-mpw")], REST], (), "remaining"),
    "failed-before": ([[Staged("simple", "failed")], PLAIN], (), "remaining"),
}


def verdict(folder, ladder=()):
    contract = Contract(1, "emulator", guard=(Requirement("ladder", ladder=ladder, all_rungs=True),))
    runs = load_runs([folder])
    return audit(contract, runs, folder=folder, now=datetime.now(UTC)).verdict


@pytest.mark.parametrize("case", CASES)
def test_all_rungs(tmp_path, case):
    runs, ladder, expected = CASES[case]
    for number, rungs in enumerate(runs):
        make_run(tmp_path / str(number), *rungs, days_ago=1 - number / 2)
    assert verdict(tmp_path, ladder) == expected


@pytest.mark.parametrize("options", [{"commit": OTHER_COMMIT}, {"dirty": True}])
def test_only_the_released_commit_can_leave_a_rung_out(tmp_path, options):
    make_run(tmp_path / "0", *REST, days_ago=1, **options)
    make_run(tmp_path / "1", Staged("preflight"))
    assert verdict(tmp_path) == "remaining"
