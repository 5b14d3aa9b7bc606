"""Reading and correcting pytest's reports of a machine test."""

import traceback
from pathlib import Path
from types import TracebackType
from typing import Any

import pytest

import macrig
from macrig.base.errors import UNSUPPORTED
from macrig.base.expected_errors import classes_in
from macrig.base.text import printable
from macrig.evidence.rung import Failure

_PACKAGE = Path(macrig.__file__).parent
_DETAILS = 20_000


def follow_the_record(reports: list[pytest.TestReport], standing: Failure | None) -> None:
    """Change a test's reports so that pytest counts the test as its events do.

    The disk check runs in teardown, where pytest would add an error and still count the test as passed, skipped or
    xfailed. `standing` is a failure in the events that fails the test even if no error of it reached pytest.
    """
    *_, main, teardown = reports
    was_absorbed = hasattr(teardown, "wasxfail")
    if main.failed:
        return
    if teardown.failed and (main.passed or standing):
        fail(main, teardown.longrepr)
    elif standing:
        fail(main, f"{standing.message}\n  stage: {standing.stage}; cause: {standing.category}")
    elif main.passed and was_absorbed:
        main.outcome, main.longrepr, main.wasxfail = teardown.outcome, teardown.longrepr, teardown.wasxfail
    else:
        return
    teardown.outcome, teardown.longrepr = "passed", None
    vars(teardown).pop("wasxfail", None)


def fail(report: pytest.TestReport, details: Any) -> None:
    report.outcome, report.longrepr = "failed", details
    vars(report).pop("wasxfail", None)


def is_named_by_xfail(error: BaseException, item: pytest.Item) -> bool:
    return any(type(error) in classes_in(mark.kwargs.get("raises")) for mark in item.iter_markers("xfail"))


def report_event(report: pytest.TestReport) -> dict[str, Any]:
    outcome: str = report.outcome
    reason = None
    if hasattr(report, "wasxfail"):
        outcome, reason = "xpassed" if report.passed else "xfailed", report.wasxfail
    elif report.skipped and isinstance(report.longrepr, tuple):
        reason = report.longrepr[2].removeprefix("Skipped: ")
        if reason.startswith(UNSUPPORTED):
            outcome, reason = "unsupported", reason.removeprefix(UNSUPPORTED)
    elif report.failed and report.when != "call":
        outcome = "error"
    details = printable(report.longreprtext[-_DETAILS:]) if report.failed else ""
    return {"when": report.when, "outcome": outcome, "reason": reason, "details": details}


def end_at_the_users_frame(error: BaseException) -> bool:
    """Cut macrig's frames off the traceback, so that pytest and pdb show the test. Return False if none is left."""
    last: TracebackType | None = None
    entry = error.__traceback__
    while entry:
        path = Path(entry.tb_frame.f_code.co_filename)
        ours = path.is_relative_to(_PACKAGE) and not path.is_relative_to(_PACKAGE / "rungs")
        if ours and last:
            last.tb_next = None
            return True
        package = entry.tb_frame.f_globals.get("__name__", "").partition(".")[0]
        if not ours and package not in ("_pytest", "pluggy"):
            last = entry
        elif ours and path.name == "fixtures.py":
            return False
        entry = entry.tb_next
    return last is not None


def without_traceback(error: BaseException) -> str:
    return printable(
        "".join(traceback.format_exception_only(error)).removeprefix("macrig.base.errors.").rstrip()
    )
