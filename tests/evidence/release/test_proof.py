"""Generated histories of runs: the audit agrees with a small model of its rule, and cannot be talked round."""

from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from itertools import product
from pathlib import Path

from hypothesis import find, given, settings
from hypothesis import strategies as st
from macrig.evidence.release.audit import audit
from macrig.evidence.release.contract import Contract, Requirement
from macrig.evidence.run import Plan, Run
from macrig.evidence.rung import Failure, Rung

NOW = datetime(2030, 1, 2, tzinfo=UTC)
OURS, OTHER, NO_BUILD = "a" * 40, "b" * 40, "none"
TESTS = ("x.py::a", "y.py::a", "x.py::b")
BAD = ("failed", "killed")


@dataclass(frozen=True)
class Result:
    test: str
    image: str
    ending: str
    attached: str | None


@dataclass(frozen=True)
class Event:
    """A run. None is a fact that it does not know."""

    commit: str | None
    dirty: bool | None
    build: str | None
    x: str | None
    y: str | None
    host: str | None
    results: tuple[Result, ...]


def mostly(usual, *others):
    return st.sampled_from([usual] * 12 + list(others))


def results(tests, endings):
    return st.builds(Result, tests, mostly("x", "y", "y"), endings, mostly(None, "p", "q"))


def events(endings, build):
    return st.builds(
        Event,
        mostly(OURS, OTHER, None),
        mostly(False, True, None),
        mostly(build, NO_BUILD, "1", "2", None),
        *[mostly("1", "2", "2", None)] * 3,
        st.lists(
            results(st.sampled_from(TESTS), endings), min_size=1, max_size=3, unique_by=lambda r: r.test
        ).map(tuple),
    )


ENDINGS = mostly("passed", "failed", "failed", "killed", "retried", "skipped")
HISTORIES = st.sampled_from([NO_BUILD, "1"]).flatmap(
    lambda build: st.lists(events(ENDINGS, build), min_size=1, max_size=4)
)
CONTRACTS = st.tuples(st.sampled_from([OURS, None]), st.booleans())
"""The commit that is asked for, and whether flaky tests are allowed."""


def as_rung(event, result, began):
    disk = getattr(event, result.image)
    installed = {NO_BUILD: [], None: None}.get(event.build, [{"path": "App", "sha256": event.build}])
    disks = [{"sha256": [digest]} for digest in (disk, result.attached) if digest]
    return Rung(
        result.test,
        {"killed": "incomplete", "retried": "passed"}.get(result.ending, result.ending),
        "clean",
        result.test,
        "folder",
        "emulator",
        result.image,
        failure=Failure("test", "test-failed", "") if result.ending == "failed" else None,
        identity={
            "disks": disk and disks,
            "installed": installed,
            "host": "builtin",
            "host_build": event.host,
        },
        began=began,
        tries=2 if result.ending == "retried" else 1,
        profile_has={"disks": 1, "installs": int(event.build != NO_BUILD), "metal": 0},
    )


def as_runs(history, *, sharded=False):
    for number, event in enumerate(history):
        started = (NOW - timedelta(days=5 - number)).strftime("%Y-%m-%dT%H:%M:%SZ")
        parts = [[result] for result in event.results] if sharded else [event.results]
        for index, part in enumerate(parts, 1):
            names = sorted(result.test for result in event.results)
            shard = {"index": index, "count": len(parts), "rungs": names} if sharded else None
            options = {
                "commit": event.commit,
                "checkout": event.commit or "unknown",
                "dirty": event.commit and event.dirty,
            }
            plan = Plan(f"{number}-{index}", [], shard, options)
            rungs = [as_rung(event, result, 100 * number + index) for result in part]
            yield Run(Path(plan.id), plan, "0", started, started, rungs=rungs)


def proved(runs, commit=OURS, allow_flaky=False):
    """The short names that the audit proves."""

    def proves(name):
        contract = Contract(1, "emulator", allow_flaky=allow_flaky, goal=(Requirement("it", rungs=(name,)),))
        rows = audit(contract, runs, folder=Path(), now=NOW, commit=commit).rows
        # What other tests' failures do is in test_suite.py.
        return all(row.status == "proved" for row in rows if row.requirement.name != "failures")

    runs = list(runs)
    return set(filter(proves, "ab"))


def model(history, name):
    """Every test of that name has a pass on what is being released, and each failure was mended by a known change."""
    history = [event for event in history if event.commit != OTHER]
    tries = [
        (n, event, r)
        for n, event in enumerate(history)
        for r in event.results
        if r.test.endswith(f"::{name}")
    ]

    def is_on_subject(n, event, result):
        since = history[n:]
        on_image = [each for each in since if any(r.image == result.image for r in each.results)]
        return (
            (event.commit, event.dirty) == (OURS, False)
            and None not in [each.build for each in history] + [event.host, getattr(event, result.image)]
            and (event.build != NO_BUILD or all(each.build == NO_BUILD for each in history))
            and all(each.build in (event.build, NO_BUILD) and each.host == event.host for each in since)
            and all(getattr(each, result.image) == getattr(event, result.image) for each in on_image)
        )

    def facts(event, result):
        disk = getattr(event, result.image)
        return event.build, disk, event.host, event.build and disk and (result.attached or "nothing")

    def is_mended(n, event, result):
        later = [p for p in passes if p[0] > n and (p[2].test, p[2].image) == (result.test, result.image)]
        pairs = (zip(facts(event, result), facts(*proof[1:]), strict=True) for proof in later)
        return later and all(any(old not in (None, new) for old, new in pair) for pair in pairs)

    passes = [each for each in tries if each[2].ending in ("passed", "retried") and is_on_subject(*each)]
    latest = {(r.test, r.image): n for n, _, r in tries}
    disks_since = [
        getattr(event, image)
        for (_, image), n in latest.items()
        for event in history[n:]
        if any(r.image == image for r in event.results)
    ]
    return (
        bool(tries)
        and {r.test for *_, r in tries} == {r.test for *_, r in passes}
        and all(r.ending == "passed" for *_, r in passes)
        and all(is_mended(*each) for each in tries if each[2].ending in (*BAD, "retried"))
        and all(disks_since)
    )


many = settings(max_examples=300)


def test_the_histories_reach_a_proof_after_a_mended_failure():
    def is_such(history):
        return "b" in proved(as_runs(history)) and any(
            r.test == "x.py::b" and r.ending == "failed"
            for each in history
            if each.commit == OURS
            for r in each.results
        )

    assert len(find(HISTORIES, is_such, settings=settings(max_examples=3000, phases=["generate"]))) > 1


@many
@given(HISTORIES)
def test_the_audit_agrees_with_the_model(history):
    assert proved(as_runs(history)) == {name for name in "ab" if model(history, name)}


@settings(max_examples=100)
@given(HISTORIES, CONTRACTS)
def test_making_any_fact_unknown_never_proves_more(history, terms):
    before = proved(as_runs(history), *terms)
    for number, fact in product(range(len(history)), ("commit", "dirty", "build", "x", "y", "host")):
        blurred = [
            replace(event, **{fact: None}) if n == number else event for n, event in enumerate(history)
        ]
        assert proved(as_runs(blurred), *terms) <= before, (number, fact)


@many
@given(HISTORIES, CONTRACTS, events(st.sampled_from(BAD), "1"), st.integers(0, 4))
def test_adding_a_failure_never_proves_more(history, terms, failure, at):
    assert proved(as_runs([*history[:at], failure, *history[at:]]), *terms) <= proved(
        as_runs(history), *terms
    )


@many
@given(
    HISTORIES,
    CONTRACTS,
    results(st.just("z.py::c"), st.sampled_from(["passed", "retried", *BAD])),
    st.randoms(),
)
def test_neighbours_order_and_shards_change_nothing(history, terms, neighbour, random):
    expected = proved(as_runs(history), *terms)
    crowded = [
        replace(each, results=(replace(neighbour, image=each.results[0].image), *each.results))
        for each in history
    ]
    assert proved(as_runs(crowded), *terms) == expected
    shards = list(as_runs(history, sharded=True))
    random.shuffle(shards)
    assert proved(shards, *terms) == expected
