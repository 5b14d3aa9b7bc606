"""A contract: the goals that must pass and the guards that must stay unbroken, each with its evidence."""

import re
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from macrig.base.bundled import bundled
from macrig.base.errors import InputError
from macrig.base.toml_tables import build, read_toml, suggestion

FORMAT = 1
LADDER = (
    *("preflight", "simple", "forks", "repair", "guest-home", "restart-recovery", "response-loss"),
    *("session-replacement", "stale-host", "stale-reference", "divergent-promotion", "cancelled-job"),
    *("conformance", "application", "finder", "launch", "rewind-restart", "crashes"),
)
_MOST_DAYS = 36500

Level = Literal["reference", "emulator", "metal"]


@dataclass(frozen=True)
class Requirement:
    name: str
    says: str = ""
    opt_in: bool = False
    ladder: tuple[str, ...] = ()
    """Names of ladder rungs. A user's test of the same name does not count."""
    rungs: tuple[str, ...] = ()
    all_tests: bool = False
    """Every test that pytest collects in the project, with a machine or without."""
    all_rungs: bool = False
    """Every rung of the ladder, except those that are left out because the image lacks what they need."""
    level: Level | None = None
    host: Literal["builtin", "command", "attached"] | None = None
    host_name: str | None = None
    needs_build: bool = True
    junit: str | None = None
    tests: tuple[str, ...] = ()
    may_skip: tuple[str, ...] = ()
    mutants: str | None = None


@dataclass(frozen=True)
class Excuse:
    """A test that may fail or be skipped, unless a requirement names it."""

    test: str
    reason: str

    def covers(self, test: str) -> bool:
        """Whether it fits this pytest ID, with or without its parameters. Only `*` is a wildcard."""
        pattern = ".*".join(map(re.escape, self.test.split("*")))
        return any(re.fullmatch(pattern, name) for name in (test, test.partition("[")[0]))


@dataclass(frozen=True)
class Contract:
    format: int
    level: Level
    title: str = ""
    max_age_days: float = 7
    signers: tuple[str, ...] | None = None
    same_commit: bool = True
    separate_repositories: bool = False
    """The tests have a repository of their own, so their checkout is not of the commit under test."""
    allow_dirty: bool = False
    allow_flaky: bool = False
    goal: tuple[Requirement, ...] = ()
    guard: tuple[Requirement, ...] = ()
    excuse: tuple[Excuse, ...] = ()

    @property
    def requirements(self) -> list[tuple[str, Requirement]]:
        return [*(("goal", each) for each in self.goal), *(("guard", each) for each in self.guard)]


def find_contract(given: str) -> Path:
    """Return a contract's path. A bare name always means a shipped contract, so no stray file can stand in for one."""
    if "/" in given or "." in given:
        return Path(given).expanduser()
    shipped = {path.stem: path for path in bundled("reports").glob("*.toml")}
    if given not in shipped:
        raise InputError(
            f"no contract {given!r} is shipped. {suggestion(given, shipped)} For a file, say ./{given}"
        )
    return shipped[given]


def load_contract(path: Path) -> Contract:
    table = read_toml(path)
    try:
        if not table:
            raise InputError(
                "it is empty. A contract needs format, level and at least one [[goal]] or [[guard]]."
            )
        if table.get("format", FORMAT) != FORMAT:
            raise InputError(f"this macrig reads only format = {FORMAT}, not {table['format']!r}")
        contract = build(Contract, table)
        _check(contract)
        return replace(contract, title=contract.title or path.stem, signers=_signers(contract.signers))
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _signers(typed: tuple[str, ...] | None) -> tuple[str, ...] | None:
    if typed is None:
        return None
    if not typed:
        raise InputError("signers is empty. Name a public key, or leave signers out to accept unsigned runs.")
    from macrig.evidence.signing import parse_signer  # 20 ms, and most contracts name no signer.

    return tuple(parse_signer(text, f"signers[{number}]") for number, text in enumerate(typed, 1))


def _check(contract: Contract) -> None:
    requirements = contract.requirements
    if all(each.opt_in for _, each in requirements):
        raise InputError("it requires nothing. Add a [[goal]] or a [[guard]] that is not opt_in.")
    if not 0 < contract.max_age_days <= _MOST_DAYS:
        raise InputError(f"max_age_days must be more than 0 and at most {_MOST_DAYS}")
    for name, count in Counter(each.name for _, each in requirements).items():
        if count > 1:
            raise InputError(f"{count} requirements are named {name!r}. Give each its own name.")
    for kind, requirement in requirements:
        if mistake := _mistake(requirement):
            raise InputError(f"the {kind} {requirement.name!r} {mistake}")
    for number, excuse in enumerate(contract.excuse, 1):
        if not excuse.test.strip("*: "):
            raise InputError(f"excuse[{number}].test names no test. Give its pytest ID.")
        if not excuse.reason.strip():
            raise InputError(f"the excuse for {excuse.test} has no reason. Say why the test may fail.")


def _mistake(it: Requirement) -> str | None:
    for key, value in vars(it).items():
        texts = value if isinstance(value, tuple) else [value]
        if key != "says" and any(isinstance(text, str) and not text.strip() for text in texts):
            return f"has empty text in {key}. Fill it in."
    has_rungs = bool(it.ladder or it.rungs or it.all_tests or it.all_rungs)
    if not (has_rungs or it.junit or it.mutants):
        return "names no evidence. Add all_tests, all_rungs, ladder, rungs, junit or mutants."
    if not has_rungs and (it.host or it.host_name or it.level not in (None, "reference")):
        return "asks for a level or a host, which only a machine test can show. Add ladder or rungs."
    if not it.junit and (it.tests or it.may_skip):
        return "has tests or may_skip, but no junit file to apply them to."
    for name in it.ladder:
        if name not in LADDER:
            return (
                f"names {name!r}, which is not on the ladder. {suggestion(name, LADDER)} Yours go in rungs."
            )
    return None
