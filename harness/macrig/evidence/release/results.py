"""Whether a JUnit file, or the mutants' result, proves a requirement."""

import json
import re
from datetime import UTC, datetime
from fnmatch import fnmatchcase
from pathlib import Path
from xml.etree import ElementTree

from macrig.evidence.release.contract import Requirement
from macrig.evidence.release.rules import Finding, Objection, Terms

_MAX_BYTES = 64 * 1024 * 1024
_COMMIT = re.compile(r"\b([0-9a-f]{40}|[0-9a-f]{64})(-dirty)?\b")
_AGAIN = "Run it again."


def judge_junit(path: Path, requirement: Requirement, terms: Terms) -> Finding:
    source = f"JUnit {path.name}"
    try:
        root = ElementTree.fromstring(_read(path))
    except (OSError, ValueError, LookupError, ElementTree.ParseError) as error:
        return Finding.remaining(source, _unreadable(path, error))
    cases = list(root.iter("testcase"))
    if objection := _bad_cases(root, cases, requirement) or _bad_suites(root, terms):
        return Finding.remaining(source, objection)
    if retried := _having(cases, "flakyFailure", "flakyError", "rerunFailure", "rerunError"):
        fix = None if terms.contract.allow_flaky else "Find the cause."
        return Finding(source, "flaky", f"passed only when tried again: {_some(retried)}", fix)
    return Finding(source, "passed", f"{sum(_skip_reason(case) is None for case in cases)} tests passed")


def _bad_cases(
    root: ElementTree.Element, cases: list[ElementTree.Element], it: Requirement
) -> Objection | None:
    if failed := _having(cases, "failure", "error"):
        return Objection("failed", f"failed: {_some(failed)}", "Fix the failures.")
    if any(
        suite.get(count, "0") != "0" for suite in root.iter("testsuite") for count in ("failures", "errors")
    ):
        return Objection("failed", "a suite counts failures or errors", "Fix the failures.")
    # pytest leaves a case without a name where it was interrupted.
    if not all(case.get("name") for case in cases):
        return Objection("incomplete", "the tests were interrupted", _AGAIN)
    skips = [(_name(case), reason) for case in cases if (reason := _skip_reason(case)) is not None]
    if skipped := [name for name, reason in skips if not any(words in reason for words in it.may_skip)]:
        return Objection(
            "skipped", f"skipped: {_some(skipped)}", "Make them run, or put their reason in may_skip."
        )
    passed = [_name(case) for case in cases if _skip_reason(case) is None]
    for pattern in it.tests or ("*",):
        if not any(name == pattern or fnmatchcase(name, pattern) for name in passed):
            return Objection("missing", f"no test that matches {pattern} passed", "Run all of the tests.")
    return None


def _bad_suites(root: ElementTree.Element, terms: Terms) -> Objection | None:
    suites = list(root.iter("testsuite"))
    if not suites:
        return Objection("unverifiable", "it holds no test suite", "Give a JUnit XML file.")
    for suite in suites:
        named = [each.get("value", "") for each in suite.findall("properties/property[@name='commit']")]
        found = _COMMIT.search(" ".join([*named, suite.get("name", "")]))
        if objection := terms.commit_objection(found[1] if found else None):
            how = "Put the whole commit ID in the suite's name, or in a property named commit."
            return objection if found else Objection(objection.state, objection.detail, how)
        made = _time(suite.get("timestamp") or root.get("timestamp"))
        if objection := terms.age_objection(made) or terms.dirt_objection(bool(found and found[2])):
            return objection
    return None


def judge_mutants(path: Path, terms: Terms) -> Finding:
    source = f"mutants {path.name}"
    try:
        result = json.loads(_read(path))
    except (OSError, ValueError, RecursionError) as error:
        return Finding.remaining(source, _unreadable(path, error))
    match result:
        case {
            "format": 1,
            "mutants": dict(fates),
            "declared": int(declared),
            "commit": str() | None as commit,
        }:
            if alive := [name for name, fate in fates.items() if fate != "killed"]:
                return Finding(source, "failed", f"not killed: {_some(alive)}", "Make a test fail for each.")
            if not fates or len(fates) != declared:
                return Finding(
                    source, "incomplete", f"{len(fates)} of {declared} were tried", "Try all of them."
                )
            objection = terms.commit_objection(commit) or terms.age_objection(_time(result.get("started")))
            if objection := objection or terms.dirt_objection(bool(result.get("dirty"))):
                return Finding.remaining(source, objection)
            return Finding(source, "passed", f"all {declared} mutants were killed")
    return Finding(source, "unverifiable", f"{path} is not a mutants' result of format 1", _AGAIN)


def _read(path: Path) -> bytes:
    with path.open("rb") as file:
        data = file.read(_MAX_BYTES + 1)
    if len(data) > _MAX_BYTES:
        raise ValueError(f"it is larger than {_MAX_BYTES >> 20} MiB")
    return data


def _unreadable(path: Path, error: Exception) -> Objection:
    if isinstance(error, FileNotFoundError):
        return Objection("missing", f"{path} does not exist", "Run what writes it.")
    return Objection(
        "unverifiable", f"{path} cannot be read: {getattr(error, 'strerror', None) or error}", _AGAIN
    )


def _time(text: object) -> datetime | None:
    """A time without a zone is taken as UTC."""
    try:
        time = datetime.fromisoformat(str(text))
    except ValueError:
        return None
    return time if time.tzinfo else time.replace(tzinfo=UTC)


def _name(case: ElementTree.Element) -> str:
    return ".".join(filter(None, (case.get("classname"), case.get("name"))))


def _having(cases: list[ElementTree.Element], *tags: str) -> list[str]:
    return [_name(case) for case in cases if any(child.tag in tags for child in case)]


def _skip_reason(case: ElementTree.Element) -> str | None:
    if (skipped := case.find("skipped")) is not None:
        return skipped.get("message") or skipped.text or ""
    return status if (status := case.get("status")) in ("notrun", "disabled", "skipped") else None


def _some(names: list[str]) -> str:
    return ", ".join(names[:3]) + (f" and {len(names) - 3} more" if len(names) > 3 else "")
