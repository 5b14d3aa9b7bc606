"""Judging a test program's output."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from macrig import GuestError
from macrig.cli.program_output import judge

SUMMARIES = [
    "OK",
    "  ok.  ",
    "*** PASSED ***",
    "OK (12 tests)",
    "Result: PASS",
    "All 3 tests passed!",
    "All tests passed (5 assertions in 2 test cases)",
    "0 failed",
    "3 passed",
    "10 passed,  0 failed",
    "Tests: 0 failed, 3 passed",
    "Ran 20 tests, 0 failures, 0 errors",
    "3 tests passed, 0 tests failed",
    "3 Tests 0 Failures 0 Ignored",
    "Tests run: 3, Failures: 0, Errors: 0",
    "passed=3 failed=0",
]
HARMLESS = [
    "test_a OK",
    "test_failed_login OK",
    "error handling OK",
    "ok 1",
    "test 1 passed",
    "PASS: test_a",
    "suite_a: 3 passed, 0 failed",
    "Running 3 tests",
    "3 tests",
    "sums finished with no errors",
    "2 of 3 tests passed",
    "0 passed, 0 failed",
    "Tests run: 0, Failures: 0",
    "Passed: 0 Failed: 0",
    "OK (0 tests)",
]
FAILURES = [
    "test_b FAILED",
    "test_b failed",
    "sums.c:12:test_b:FAIL: Expected 4",
    "not ok 2 - sums",
    "test 0 FAILED",
    "test_0 failed",
    "FAILED: 0 != 1",
    "test_b FAILED: 0",
    "3 passed, 10 failed",
    "0 failed, 2 errors",
    "Passed: 0 Failed: 3",
    "Failures: 0, Errors: 1",
    "ERROR in test_b",
    "sums.c:3: error: 5 is not 4",
    "Assertion failed: x > 0",
]


def problem(*lines, passed=None, failed=None):
    try:
        judge("Sums", "\n".join(lines), passed and re.compile(passed), failed and re.compile(failed))
    except GuestError as error:
        return str(error)
    return None


@pytest.mark.parametrize("summary", SUMMARIES)
def test_output_that_ends_in_a_summary_passes(summary):
    assert problem(*HARMLESS, summary, "") is None


@pytest.mark.parametrize("line", HARMLESS)
def test_output_that_stops_half_way_or_ran_nothing_does_not(line):
    assert "did not say that it had finished" in problem("OK", line)


@pytest.mark.parametrize("line", FAILURES)
def test_a_failure_is_not_outweighed_by_a_summary(line):
    assert f"reported a failure: {line!r}" in problem("test_a OK", line, "OK")


@pytest.mark.parametrize("output", ["", " \n\n"])
def test_no_output_does_not_pass(output):
    assert "wrote nothing" in problem(output)


def test_each_pattern_replaces_only_its_own_rule():
    assert problem("Fertig", passed="^Fertig") is None
    assert "reported a failure" in problem("test_b FAILED", "Fertig", passed="^Fertig")
    assert problem("open failed, as it should", "OK", failed="^FALSCH") is None
    assert "on 2 lines" in problem("FALSCH 1", "FALSCH 2", "OK", failed="^FALSCH")
    assert "did not say" in problem("3 passed, 1 failed", failed="^FALSCH")


@given(st.integers(0, 120), st.integers(0, 120), st.text(max_size=40))
def test_a_count_passes_only_with_some_passes_and_no_failures(passed, failed, earlier):
    for form in ("{} passed, {} failed", "Passed: {} Failed: {}", "{} Tests {} Failures"):
        summary = form.format(passed, failed)
        assert (problem(summary) is None) == (passed > 0 and failed == 0)
        assert problem(earlier, summary) or not failed
