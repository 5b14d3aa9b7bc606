"""Masking secrets in pytest's own names and reports, and passing secrets from xdist workers to their controller."""

from collections.abc import Generator
from dataclasses import replace
from typing import Any

import pytest

from macrig.base.masking import SECRETS, masked


def with_masked_id(case: Any, number: int) -> Any:
    """Return a parametrized test, or a copy with another name if its ID holds a secret. `number` keeps that unique."""
    if (safe := masked(case.callspec.id)) == case.callspec.id:
        return case
    callspec = replace(case.callspec, _idlist=[f"{safe}{number}"])
    same = {"originalname": case.originalname, "fixtureinfo": case._fixtureinfo}
    return type(case).from_parent(
        case.parent, name=f"{case.originalname}[{callspec.id}]", callspec=callspec, **same
    )


class MaskedReports:
    """A pytest plugin that masks failures and captured output, for the terminal and pytest's own JUnit file."""

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        report.sections = [(title, masked(text)) for title, text in report.sections]
        if report.failed and SECRETS.spans(report.longreprtext):
            report.longrepr = _masked_repr(report.longrepr)
        return report

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        """The controller seals the run, so it must mask what one worker marked and another wrote."""
        if output := getattr(session.config, "workeroutput", None):
            output["macrig_secrets"] = [value.encode(errors="surrogatepass") for value in SECRETS.names]


def _masked_repr(value: Any) -> Any:
    """Mask the strings in the tree of objects that pytest makes of a failure."""
    if isinstance(value, str):
        return masked(value)
    if isinstance(value, list | tuple):
        return type(value)(map(_masked_repr, value))
    if type(value).__module__.startswith("_pytest."):
        for name, part in vars(value).items():
            if name not in ("style", "path"):
                vars(value)[name] = _masked_repr(part)
    return value
