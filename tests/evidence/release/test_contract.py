"""Contracts as people type them, and the evidence that is not a run."""

import json
import shutil
import subprocess
import sys
from datetime import UTC, datetime, timedelta

import pytest
from macrig.base.bundled import bundled
from macrig.evidence.release.contract import LADDER, load_contract
from support.runs import COMMIT, OTHER_COMMIT, Staged, make_run

TOP = 'format = 1\nlevel = "reference"\n'
GOAL = '[[goal]]\nname = "g"\n'
GOOD = TOP + GOAL + 'ladder = ["simple"]\n'
NOW = datetime.now(UTC)


@pytest.fixture
def gate(macrig, tmp_path):
    make_run(tmp_path / "run")

    def run(contract):
        (tmp_path / "c.toml").write_bytes(contract if isinstance(contract, bytes) else contract.encode())
        return macrig("gate", "run", "--contract", "c.toml", "--json")

    return run


MISTAKES = {
    "empty": ("# nothing\n", "it is empty"),
    "no-requirements": (TOP, "requires nothing"),
    "only-opt-in": (GOOD + "opt_in = true", "requires nothing"),
    "no-evidence": (TOP + GOAL + "rungs = []", "names no evidence"),
    "no-level": (GOOD.replace('level = "reference"', ""), "level is missing"),
    "format": (GOOD.replace("= 1", "= 2"), "only format = 1"),
    "table": (GOOD + '[[gaurd]]\nname = "h"', "Did you mean guard?"),
    "key": (GOOD + 'hots = "builtin"', "Did you mean host?"),
    "misplaced-key": (GOOD + "max_age_days = 1", "goal[1].max_age_days is not a known key"),
    "level": (GOOD.replace("reference", "emulater"), "Did you mean emulator?"),
    "host": (GOOD + 'host = "built-in"', "Did you mean builtin?"),
    "rung": (GOOD.replace("simple", "simpel"), "Did you mean simple?"),
    "not-a-list": (TOP + GOAL + 'rungs = "simple"', "must be a list"),
    "quoted-bool": ('allow_flaky = "false"\n' + GOOD, "must be true or false"),
    "twice": (GOOD + GOAL + 'rungs = ["b"]', "2 requirements are named"),
    "age": ("max_age_days = 0\n" + GOOD, "more than 0"),
    "blank": (GOOD + 'junit = "a.xml"\nmay_skip = [""]', "empty text in may_skip"),
    "level-of-junit": (TOP + GOAL + 'junit = "a.xml"\nlevel = "metal"', "only a machine test can show"),
    "tests-of-nothing": (GOOD + 'tests = ["a"]', "no junit file"),
    "no-signers": ("signers = []\n" + GOOD, "signers is empty"),
    "signer": ('signers = ["alice"]\n' + GOOD, "not an Ed25519 public key"),
    "excuse-without-reason": (GOOD + '[[excuse]]\ntest = "a"\nreason = " "', "has no reason"),
    "excuse-for-all": (GOOD + '[[excuse]]\ntest = "*"\nreason = "b"', "names no test"),
    "syntax": (GOOD + "says = unquoted", "line 6"),
}


@pytest.mark.parametrize("case", MISTAKES)
def test_a_mistake_is_an_error(gate, case):
    text, words = MISTAKES[case]
    said = gate(text)
    assert (said.status, said.out) == (2, "")
    assert words in said.err and "c.toml" in said.err


def test_any_editor_will_do(gate):
    for data in (
        GOOD.replace("\n", "\r\n").encode("utf-8-sig"),
        GOOD.replace("\n", "\r"),
    ):
        assert gate(data).status == 0


def test_a_bare_name_is_a_shipped_contract(macrig, tmp_path):
    (tmp_path / "release").write_text(GOOD)
    run = make_run(tmp_path / "run")
    assert (macrig("gate", run).status, macrig("gate", run, "--contract", "./release").status) == (1, 0)
    assert "Did you mean now-app?" in macrig("gate", run, "--contract", "nowapp").err


def test_the_contracts_know_the_whole_ladder():
    from macrig import rungs

    names = set()
    for file in bundled("harness/macrig/rungs").glob("test_*.py"):
        for test in vars(__import__(f"{rungs.__name__}.{file.stem}", fromlist=["*"])).values():
            names |= {
                mark.kwargs["name"] for mark in getattr(test, "pytestmark", []) if mark.name == "macrig"
            }
    assert (
        names
        == set(LADDER)
        == {name for goal in load_contract(bundled("reports/macrig.toml")).goal for name in goal.ladder}
    )


def state_of(said):
    (finding,) = said.json["requirements"][0]["evidence"]
    assert said.status == (0 if finding["state"] == "passed" else 1)
    return finding["state"]


def suite(more="", name=COMMIT, time=NOW, counts="", case="tests.a"):
    cases = f'<testcase classname="{case}" name="one"/>{more}'
    return (
        f'<testsuites><testsuite name="{name}" timestamp="{time}" {counts}>{cases}</testsuite></testsuites>'
    )


def case(inside):
    return f'<testcase name="two">{inside}</testcase>'


JUNIT = {
    "passed": (suite(), "passed"),
    "property": (
        suite(f'<properties><property name="commit" value="{COMMIT}"/></properties>', name="x"),
        "passed",
    ),
    "allowed-skip": (suite(case('<skipped message="there is no data here"/>')), "passed"),
    "absent": (None, "missing"),
    "cut-off": (suite()[:-9], "unverifiable"),
    "no-suite": ('<testcase classname="tests.a" name="one"/>', "unverifiable"),
    "no-tests": (f'<testsuite name="{COMMIT}" timestamp="{NOW}"/>', "missing"),
    "other-tests": (suite(case="tests.b"), "missing"),
    "failure": (suite(case("<failure/>")), "failed"),
    "error": (suite(case("<error/>")), "failed"),
    "counted-error": (suite(counts='errors="1"'), "failed"),
    "skipped": (suite(case('<skipped message="no QEMU"/>')), "skipped"),
    "not-run": (suite('<testcase name="two" status="notrun"/>'), "skipped"),
    "interrupted": (suite('<testcase time="0.0"/>'), "incomplete"),
    "retried": (suite(case("<flakyFailure/>")), "flaky"),
    "old": (suite(time=NOW - timedelta(days=8)), "too-old"),
    "undated": (suite(time=""), "too-old"),
    "other-commit": (suite(name=OTHER_COMMIT), "other-commit"),
    "no-commit": (suite(name="pytest"), "other-commit"),
    "uncommitted": (suite(name=f"{COMMIT}-dirty"), "uncommitted"),
}


@pytest.mark.parametrize("name", JUNIT)
def test_junit(gate, tmp_path, name):
    xml, state = JUNIT[name]
    if xml:
        (tmp_path / "t.xml").write_text(xml)
    assert (
        state_of(gate(TOP + GOAL + 'junit = "t.xml"\ntests = ["tests.a.*"]\nmay_skip = ["no data"]')) == state
    )


def test_pytests_own_junit(gate, tmp_path):
    (tmp_path / "test_it.py").write_text("def test_one(): pass\ndef test_stop(): raise KeyboardInterrupt")
    pytest_ = [sys.executable, "-m", "pytest", "--disable-plugin-autoload", "--junitxml=t.xml"]
    for chosen, state in (("one", "passed"), ("one or stop", "incomplete")):
        subprocess.run([*pytest_, "-o", f"junit_suite_name={COMMIT}", "-k", chosen], capture_output=True)
        assert state_of(gate(TOP + GOAL + 'junit = "t.xml"')) == state


KILLED = {
    "format": 1,
    "mutants": {"a/b": "killed"},
    "declared": 1,
    "commit": COMMIT,
    "started": NOW.isoformat(),
}
MUTANTS = {
    "passed": ({}, "passed"),
    "survived": ({"mutants": {"a/b": "survived"}}, "failed"),
    "hung": ({"mutants": {"a/b": "hung"}}, "failed"),
    "some": ({"declared": 2}, "incomplete"),
    "none": ({"mutants": {}, "declared": 0}, "incomplete"),
    "other-commit": ({"commit": OTHER_COMMIT}, "other-commit"),
    "old": ({"started": "2020-01-01T00:00:00Z"}, "too-old"),
    "uncommitted": ({"dirty": True}, "uncommitted"),
    "other-format": ({"format": 2}, "unverifiable"),
}


@pytest.mark.parametrize("name", MUTANTS)
def test_mutants(gate, tmp_path, name):
    change, state = MUTANTS[name]
    (tmp_path / "m.json").write_text(json.dumps(KILLED | change))
    assert state_of(gate(TOP + GOAL + 'mutants = "m.json"')) == state


def test_macrigs_own_contract_names_each_folder_of_tests(request):
    tests = request.config.rootpath / "tests"
    folders = {path.relative_to(tests).parts[0] for path in tests.glob("*/**/test_*.py")}
    patterns = load_contract(bundled("reports/macrig.toml")).goal[1].tests
    assert set(patterns) == {f"tests.{folder}.*" for folder in folders}


def test_macrigs_own_contract_reads_the_files_beside_it(macrig, tmp_path):
    run = make_run(tmp_path / "run", *(Staged(name, level="reference") for name in LADDER))
    (tmp_path / "reports").mkdir()
    contract = shutil.copy(bundled("reports/macrig.toml"), tmp_path / "reports")
    patterns = load_contract(bundled("reports/macrig.toml")).goal[1].tests
    for name in ("tests.xml", "tests-long.xml"):
        (tmp_path / "reports" / name).write_text(
            suite("".join(f'<testcase name="{p[:-1]}x"/>' for p in patterns))
        )
    assert macrig("gate", run, "--contract", contract).status == 1
    (tmp_path / "reports/mutants.json").write_text(json.dumps(KILLED))
    assert macrig("gate", run, "--contract", contract).status == 0
