"""Failures that no requirement names, `all_tests`, excuses and the builds that tests give, on staged runs."""

import re
from functools import partial
from urllib.parse import unquote

import pytest
from hypothesis import given
from hypothesis import strategies as st
from macrig.evidence.plain_tests import PLAIN_TESTS, append_notes, read_plain_tests
from macrig.evidence.run import Run
from macrig.evidence.verify import validator
from support.runs import OTHER_COMMIT, Staged, make_run, shard

A, B, PLAIN = "test_it.py::a", "test_it.py::b", "test_plain.py::test_it"
PASSES, FAILS = "began passed ended", "began failed ended"
NAMED, ALL = 'rungs = ["a"]', "all_tests = true"


@pytest.fixture
def run(tmp_path):
    """Makes the next run of the project's own tests. A rung that is only a name has passed."""

    def make(*rungs, **options):
        number = len(list(tmp_path.glob("runs/*")))
        staged = (Staged(rung) if isinstance(rung, str) else rung for rung in rungs)
        options = {"days_ago": (10 - number) / 24, "ladder": False} | options
        return make_run(tmp_path / f"runs/{number}", *staged, **options)

    return make


@pytest.fixture
def gate(macrig, tmp_path):
    """Returns the state of all that remains, by its source."""

    def judge(goal, *flags, top=""):
        (tmp_path / "c.toml").write_text(
            f'format = 1\nlevel = "emulator"\n{top}\n[[goal]]\nname = "g"\n{goal}'
        )
        judge.said = said = macrig("gate", "runs", "--contract", "c.toml", "--json", *flags)
        validator("audit").validate(said.json)
        findings = [each for row in said.json["requirements"] for each in row["evidence"]]
        remaining = {each["source"].removeprefix("test "): each["state"] for each in findings if each["fix"]}
        assert said.status == (1 if remaining else 0)
        return remaining

    return judge


def excuse(test):
    return f'\n[[excuse]]\ntest = "{test}"\nreason = "Not in this release."'


def giving(name, path, digit, ending="passed", generated=False):
    files = [{"path": path, "sha256": digit * 64, "generated": generated}]
    return Staged(name, ending, events=[("given", {"files": files})])


FAILURES = {
    "rung": ([Staged("b", "failed")], {}, {B: "failed"}),
    "dirty-disk": ([Staged("b", "dirty")], {}, {B: "failed"}),
    "lower-level": ([Staged("b", "failed", level="reference", image="firmware")], {}, {B: "failed"}),
    "hung-rung": ([Staged("b", "killed")], {"finish": False}, {B: "failed"}),
    "long-ago": ([Staged("b", "failed")], {"days_ago": 30}, {B: "failed"}),
    "plain": (["b"], {"plain": {PLAIN: FAILS}}, {PLAIN: "failed"}),
    "plain-then-killed": (["b"], {"plain": {PLAIN: FAILS}, "finish": False}, {PLAIN: "failed"}),
    "hung-plain": (["b"], {"plain": {PLAIN: "began"}, "finish": False}, {PLAIN: "failed"}),
    "retried-plain": (["b"], {"plain": {PLAIN: "began retried passed ended"}}, {PLAIN: "flaky"}),
    "collection": (["b"], {"plain": {"test_x.py": "error ended"}}, {"test_x.py": "failed"}),
    "hung-between-tests": (["b"], {"finish": False}, {"a run": "incomplete"}),
    "exit-status": (["b"], {"ending": {"exit_status": 1}}, {"a run": "incomplete"}),
    "skipped": ([Staged("b", "skipped")], {}, {}),
    "other-commit": ([Staged("b", "failed")], {"commit": OTHER_COMMIT}, {}),
    "staged-fault": ([Staged("b", "failed")], {"fault": "hang"}, {}),
    "shell": ([Staged("b", "failed", events=[("held", {})])], {"script": True}, {}),
}


@pytest.mark.parametrize("case", FAILURES)
def test_a_failure_that_no_requirement_names_remains(run, gate, case):
    rungs, options, remaining = FAILURES[case]
    run(*rungs, **options)
    run("a", narrowed_by="--lf")
    assert gate(NAMED) == remaining


def test_a_run_that_does_not_verify_may_have_held_a_failure(run, gate):
    (run("b", plain={PLAIN: FAILS}) / PLAIN_TESTS).unlink()
    run("a")
    assert gate(NAMED) == {"a run": "unverifiable"}


def test_a_later_pass_answers_a_failure_only_after_a_known_change(run, gate):
    run("a", giving("b", "App.bin", "1", "failed"), plain={PLAIN: FAILS})
    run("a", giving("b", "App.bin", "1"), plain={PLAIN: PASSES})
    assert gate(NAMED) == gate(ALL) == {B: "flaky", PLAIN: "flaky"}
    assert gate(ALL, top="allow_flaky = true") == {}
    run("a", giving("b", "App.bin", "2"), plain={PLAIN: PASSES})
    assert gate(NAMED) == gate(ALL) == {}


def test_a_run_that_hung_or_could_not_collect_is_answered_by_one_that_did(run, gate):
    run("a", finish=False)
    run("a", plain={"test_x.py": "error ended"})
    run("a", "b")
    assert gate(ALL) == {}


@pytest.mark.parametrize(
    ("earlier", "later", "remaining"),
    [
        ({"dirty": True}, {}, {}),
        ({}, {}, {B: "failed"}),
        ({"dirty": True}, {"narrowed_by": "--lf"}, {B: "failed"}),
    ],
    ids=["deleted", "vanished", "not-collected"],
)
def test_a_failed_test_goes_only_with_the_change_that_brought_it(run, gate, earlier, later, remaining):
    run("a", Staged("b", "failed"), **earlier)
    run("a", **later)
    assert gate(NAMED) == remaining


NOT_ALL = {
    "deselected": (["a"], {"left_out": [B]}, {B: "missing"}),
    "narrowed": (["a"], {"narrowed_by": "--lf"}, {"all tests": "missing"}),
    "ladder": (["a"], {"ladder": True}, {"all tests": "missing"}),
    "skipped": (["a", Staged("b", "skipped")], {}, {B: "skipped"}),
    "xfailed": (["a", Staged("b", "xfailed")], {}, {B: "xfailed"}),
    "skipped-plain": (["a"], {"plain": {PLAIN: "began skipped ended"}}, {PLAIN: "skipped"}),
    "skipped-file": (["a"], {"plain": {"test_x.py": "skipped ended"}}, {"test_x.py": "skipped"}),
    "low-level": (["a", Staged("b", level="reference")], {}, {B: "low-level"}),
    "lone-shard": (["a"], {"shard": shard(1, "a", "b"), "left_out": [B]}, {A: "missing", B: "missing"}),
    "edited": (["a"], {"ending": {"changed": ["App.c"]}}, {"all tests": "uncommitted"}),
    "unwatched": (["a"], {"ending": {"changed": None}}, {"all tests": "uncommitted"}),
    "whole": (["a", "b"], {"plain": {PLAIN: PASSES}}, {}),
}


@pytest.mark.parametrize("case", NOT_ALL)
def test_all_tests(run, gate, case):
    rungs, options, remaining = NOT_ALL[case]
    run(*rungs, **options)
    assert gate(ALL) == remaining


def test_parts_add_up_to_all_tests_only_under_a_list_from_the_commit(run, gate):
    run("a", dirty=True)
    run("a", narrowed_by="the path test_it.py::a")
    assert gate(ALL) == {"all tests": "missing"}
    run("b", left_out=[A])
    assert gate(ALL) == {}


def test_an_excuse_is_shown_with_its_reason_and_covers_no_named_test(run, gate):
    run("a", Staged("b[1]", "failed"), plain={PLAIN: "began skipped ended"})
    assert gate(NAMED + excuse(B)) == gate(ALL + excuse(B) + excuse("test_plain.py::*")) == {}
    assert "Proved: 1 of 1, with 2 tests excused" in gate.said.err
    assert "Not in this release. (it failed " in gate.said.err
    assert gate(NAMED + excuse(f"{B}[2]")) == {f"{B}[1]": "failed"}
    assert gate('rungs = ["b[1]"]' + excuse(B)) == {"rung b[1]": "failed"}
    assert gate(ALL + excuse("test_*")) == {} and gate(ALL + excuse(B) + excuse(PLAIN) + excuse(A)) == {}


def test_excuses_alone_prove_nothing(run, gate):
    run(Staged("a", "failed"), plain={PLAIN: PASSES})
    assert gate(ALL + excuse(A)) == {"all tests": "missing"}


def test_a_stale_excuse_is_pointed_out(run, gate):
    run("a")
    assert gate(ALL + excuse(A) + excuse("test_it.py::aa")) == {}
    unneeded, misspelt = gate.said.json["stale_excuses"]
    assert "Take it out" in unneeded and f"Did you mean {A}?" in misspelt
    assert gate.said.err.count("Stale excuse for") == 2


def test_passes_on_two_builds_do_not_add_up(run, gate):
    run(giving("a", "App.bin", "1"), left_out=[B])
    run(giving("b", "App.bin", "2"), left_out=[A])
    assert gate(ALL) == {A: "other-build"}
    assert gate.said.json["subject"]["builds"] == {"App.bin": "2" * 64}
    run(giving("a", "App.bin", "2"), left_out=[B])
    assert gate(ALL) == {}


def test_a_build_that_changes_within_a_run_proves_nothing(run, gate):
    run(giving("a", "App.bin", "1"), giving("b", "App.bin", "2"))
    assert gate(ALL) == {A: "other-build", B: "other-build", "the runs": "unclear"}


def test_a_build_under_a_new_name_replaces_the_old_one(run, gate):
    run(giving("a", "App-1.bin", "1"), giving("b", "App-1.bin", "1"))
    run(giving("b", "App-2.bin", "2"), left_out=[A])
    assert gate(ALL) == {A: "other-build"}
    assert list(gate.said.json["subject"]["builds"]) == ["App-2.bin"]


def test_what_tests_generate_is_no_build(run, gate):
    run(giving("a", "Note", "1", generated=True), giving("b", "Note", "2", generated=True))
    assert gate(ALL) == {}


@pytest.mark.parametrize("version", [1, 2])
def test_an_old_run_proves_nothing_and_its_failures_count(run, gate, monkeypatch, version):
    with monkeypatch.context() as old:
        old.setattr("macrig.evidence.run_folder.FORMAT", version)
        old.setattr("macrig.evidence.run_folder.Run", partial(Run, format=version))
        others = [{"kind": "test", "nodeid": PLAIN, "message": ""}]
        run("a", Staged("b", "failed"), ending={"others": others})
    assert gate(NAMED) == {"rung a": "old-format", B: "failed", PLAIN: "failed"}
    run("a")
    assert gate(NAMED) == {B: "failed", PLAIN: "failed"}


def test_every_form_has_each_runs_totals_and_a_link(run, gate, tmp_path):
    run("a", Staged("b", "failed"), plain={PLAIN: PASSES}, left_out=["test_x.py::x"])
    (tmp_path / "runs/0").rename(tmp_path / "runs/night (1) <b>")
    gate(NAMED, "--html", "out/audit.html", "--markdown", "out/audit.md")
    [totals] = gate.said.json["totals"]
    assert (totals["verdict"], totals["tests"]) == ("failed", {"passed": 2, "failed": 1, "not run": 1})
    assert (tmp_path / totals["report"]).is_file() and totals["report"] in gate.said.err
    page, markdown = ((tmp_path / "out" / name).read_text() for name in ("audit.html", "audit.md"))
    assert all("2 passed, 1 failed, 1 not run" in text for text in (page, markdown, gate.said.err))
    for link in (re.search('<a href="(.*?)"', page)[1], re.search(r"\]\((.*?)\)", markdown)[1]):
        assert (tmp_path / "out" / unquote(link)).is_file()
    assert "(1) <b>" not in page


@given(
    st.lists(st.sampled_from(["passed", "failed", "skipped", "retried", "xfailed"]), max_size=4), st.data()
)
def test_a_plain_test_has_passed_only_if_its_whole_record_says_so(tmp_path_factory, events, data):
    folder = tmp_path_factory.mktemp("run")
    append_notes(folder, [(PLAIN, event) for event in ("began", *events, "ended")])
    whole = (folder / PLAIN_TESTS).read_bytes()
    kept = data.draw(st.just(len(whole)) | st.integers(0, len(whole) - 2))
    (folder / PLAIN_TESTS).write_bytes(whole[:kept])
    passed = any(test.outcome == "passed" and test.tries == 1 for test in read_plain_tests(folder))
    assert passed == (kept == len(whole) and set(events) == {"passed"})
