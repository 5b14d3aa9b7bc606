"""Judging what a test program wrote, since Mac OS has no exit status."""

import re

from macrig.base.categories import Category
from macrig.base.errors import GuestError

_MOST_QUOTED = 200

_FAILURE = re.compile(
    r"\b(?: fail(?:ed|ures?)? | not[ ]ok | (?-i:ERRORS?) | \d+[ ]errors? )\b | \berrors?[ ]*:", re.I | re.X
)
# "0 failed" and "Failures: 0" report no failure. "test 0 failed" and "FAILED: 0 != 1" do.
_NO_FAILURES = re.compile(
    r"""(?<!test[ ]) (?<!case[ ]) (?<!check[ ]) (?<!step[ ]) (?<![\w.\#-])
        (?:0|no) [ ] (?:tests?[ ])? (?:fail(?:ed|ures?)? | errors?) \b (?![ ]?[:=])
      | (?:^ | [\d,;:(]) [ ]? (?:tests[ ])? (?:fail(?:ed|ures?)? | errors?) [ ]?[:=][ ]? 0
        (?= \W*$ | [,;)] | [ ]\w+[ ]?[:=] )""",
    re.I | re.X,
)

# A summary names no test. "test_a OK" may be the last words of a program that stopped before test_b.
_COUNTED = r"(?:tests?|checks?|assertions?|run|total|passed|failed|failures?|errors?|skipped|ignored)\b"
_SUMMARY = re.compile(
    rf"""\W*+ (?:(?:summary|results?|tests|total|done):[ ])? (?:
        (?:ok | pass | passed | success | all[ ](?:\d+[ ])?tests[ ]passed) (?:[ ]\(.*)? \W*
      | (?=.*(?:passed|fail)) (?:ran[ ])?
        (?: (?:\d+(?:[ ]{_COUNTED})+ \W*+)+ | (?:(?:{_COUNTED}[ ]?)+[:=][ ]?\d+ \W*+)+ )
    )""",
    re.I | re.X,
)
_NOTHING_PASSED = re.compile(
    r"""\b0[ ] (?:tests(?![ ](?:failed|skipped|ignored)) | passed) \b (?![ ]?[:=])
      | \b(?:tests|run|passed) [ ]?[:=][ ]? 0\b (?![ ]fail\w+\b(?![ ]?[:=]))""",
    re.I | re.X,
)


def judge(name: str, output: str, passed: re.Pattern[str] | None, failed: re.Pattern[str] | None) -> None:
    """Raise a `GuestError` unless no line of `output` reports a failure, and its last line is a summary of success.

    The patterns `failed` and `passed` are searched for in a line. Each replaces the usual rule for its half.
    """
    lines = [line.strip() for line in output.splitlines() if line.strip()]
    if not lines:
        raise GuestError(
            f"{name} wrote nothing to the file `out` beside it. It must end by writing a summary there, such as OK.",
            category=Category.WRONG_OUTPUT,
        )
    if failures := [line for line in lines if (failed.search(line) if failed else _is_failure(line))]:
        count = f" on {len(failures)} lines, first" if len(failures) > 1 else ""
        raise GuestError(
            f"{name} reported a failure{count}: {failures[0][:_MOST_QUOTED]!r}",
            category=Category.WRONG_OUTPUT,
        )
    if not (passed.search(lines[-1]) if passed else _is_summary(lines[-1])):
        wanted = (
            f"match --pass {passed.pattern!r}"
            if passed
            else "be a summary of success, such as 'OK' or '3 passed, 0 failed'. Give any other form with --pass"
        )
        raise GuestError(
            f"{name} did not say that it had finished and passed. Its last line is {lines[-1][:_MOST_QUOTED]!r}, "
            f"and must {wanted}.",
            category=Category.WRONG_OUTPUT,
        )


def _is_failure(line: str) -> bool:
    return bool(_FAILURE.search(_NO_FAILURES.sub(" ", " ".join(line.split()))))


def _is_summary(line: str) -> bool:
    line = " ".join(line.split())
    return bool(_SUMMARY.fullmatch(line)) and not _NOTHING_PASSED.search(line) and not _is_failure(line)
