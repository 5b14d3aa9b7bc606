"""What must hold after any run, however it was hit. Each check yields what it finds wrong."""

import math
import time
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree

from macrig.base.waiting import Deadline, pauses
from macrig.cache.gc import collect
from macrig.evidence.rung import Rung
from macrig.evidence.verify import verify

from .bench import Bench, family
from .hits import Landing
from .plans import Plan

ORPHAN_SECONDS = 5
_CAUSES = {
    "qemu": {"qemu-killed"},
    # A host that is ending can still answer with an error.
    "host": {"host-died", "host-refused", "host-failed"},
    "disk": {"host-fault"},
    "serial": {"serial-flood"},
}


def orphans(session: int) -> Iterator[str]:
    deadline = Deadline(ORPHAN_SECONDS)
    for pause in pauses():
        if not (members := family(session)) or deadline.expired:
            break
        time.sleep(pause)
    for member in members:
        yield f"orphan: {member}"


def leftovers(bench: Bench) -> Iterator[str]:
    for gauge in [gauge for gauge in bench.gauges if gauge["descriptors"] > gauge["at_first"]][:3]:
        yield f"leak: {gauge['descriptors']} descriptors after {gauge['rung']}, and {gauge['at_first']} at first"
    if not bench.primed_images.items() <= bench.images().items():  # A CD that was inserted adds an image.
        yield "changed base image"
    collect(bench.cache, max_bytes=2**40, max_days=1)
    for path in (*bench.cache.shelf("scratch").iterdir(), *bench.temporary.iterdir()):
        yield f"left after gc: {path}"


def read_run(bench: Bench) -> tuple[str, list[Rung], list[str]]:
    """Its status, its rungs and what `macrig verify` has against it."""
    found = verify(bench.out)
    problems = [f"run folder: {name} {problem}" for name, problem in found.problems]
    if not (bench.out / "index.html").is_file():
        problems.append("run folder: it has no page")
    return (found.run.status, found.run.rungs, problems) if found.run else ("unreadable", [], problems)


def false_greens(bench: Bench, rungs: list[Rung], exit_status: int, doomed: Landing | None) -> Iterator[str]:
    """`doomed` is a hit on a QEMU. The witnesses are the test's mark and the guest's own words."""
    passed = {rung.nodeid.rpartition("::")[2]: rung for rung in rungs if rung.outcome == "passed"}
    if exit_status == 0 and len(passed) < len(rungs):
        yield "false green: pytest exited 0"
    for name in _passing_cases(bench.out / "junit.xml") - {rung.name for rung in passed.values()}:
        yield f"false green: {name} passes in junit.xml alone"
    claimed = passed.keys() | _passing_cases(bench.project / "pytest.xml")
    for rung in (rung for rung in rungs if rung.nodeid.rpartition("::")[2] in claimed):
        if doubt := _doubt(bench, rung, doomed):
            yield f"false green: {rung.name} passed, but {doubt}"


def _doubt(bench: Bench, rung: Rung, doomed: Landing | None) -> str | None:
    folder = rung.folder or rung.name
    events = bench.events(folder)
    if not (bench.project / "finished" / folder).exists():
        return "its body did not finish"
    gates = ["clean", "cut", "clean"] if "cuts" in rung.name else ["clean"] * (1 + ("states" in rung.name))
    if [event["cleanup"] for event in events if event["event"] == "gate"] != gates:
        return "its gates did not all read clean"
    serial = (bench.out / folder / "serial.log").read_bytes()
    if b"guest: unmounted" not in serial and len(serial) < 65_536:  # A flood drowns it.
        return "its guest never said that it had unmounted"
    machine = [event["pid"] for event in events if event["event"] == "qemu-started"][-1]
    acts = [event["t"] for event in events if event.get("message", {}).get("name") == "menuact"]
    # The last menu act is Shut Down, and it is recorded before it is sent.
    if doomed and doomed.pid == machine and doomed.time < (rung.began or math.inf) + acts[-1]:
        return "its QEMU was hit before the guest was asked to shut down"
    return None


def _passing_cases(junit: Path) -> set[str]:
    try:
        cases = ElementTree.parse(junit).iter("testcase")
    except (OSError, ElementTree.ParseError):
        return set()
    bad = ("failure", "error", "skipped")
    return {
        name for case in cases if (name := case.get("name")) and all(case.find(tag) is None for tag in bad)
    }


def wrong_stories(plan: Plan, bench: Bench, status: str, rungs: list[Rung]) -> Iterator[str]:
    """The run must say what happened, and one hit must not cost more than the rung that it landed on."""
    spoilt = [rung for rung in rungs if rung.outcome != "passed"]
    if plan.target not in ("pytest", "worker", "disk"):
        if status != "complete":
            yield f"story: the run is {status}"
        if len(spoilt) > (max(plan.workers, 1) if plan.target == "state" else 1):
            yield f"story: one hit spoilt {len(spoilt)} rungs"
    if plan.target == "pytest" and plan.verb != "SIGKILL" and spoilt and status != "interrupted":
        yield f"story: the run is {status}, not interrupted"
    said = (
        any(rung.failure for rung in spoilt)
        or "macrig cannot write" in bench.output
        or "macrig could not write" in bench.output
    )
    if plan.target == "disk" and spoilt and not said:
        yield "story: nothing says that the disk was full"
    causes = {"host-fault"} if plan.verb == "SIGSTOP" else _CAUSES.get(plan.target)
    for rung in spoilt:
        cause = rung.failure.category if rung.failure else None
        if cause is None and plan.target in ("pytest", "worker", "disk"):
            continue
        if rung.failure and plan.target == "host" and "is dead" in rung.failure.message:
            continue  # A call that is sent only once keeps its own category, and says why.
        if cause in (None, "test-failed") or (causes and cause not in causes):
            yield f"story: {rung.name} is {rung.outcome} with {rung.failure}"
    # A signal that falls after the closing lines finds pytest ending, and pytest prints its own traceback.
    output = bench.output.partition("Evidence level: ")[0] if plan.target == "pytest" else bench.output
    for words in ("INTERNALERROR", "Traceback (most recent call last)", "was never retrieved"):
        if words in output:
            yield f"story: the output has {words!r}"
