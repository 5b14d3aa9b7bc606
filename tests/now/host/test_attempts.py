"""A mutation happens once, whatever is lost or killed."""

import asyncio
import contextlib
import shutil
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule
from macrig.now.formats.digests import tree_digest
from macrig.now.host.attempts import Attempts
from macrig.now.host.contract.arguments import Import
from macrig.now.host.contract.results import ProjectsDone
from macrig.now.host.projects.tool import envelope
from macrig.now.host.refusal import NotNow, Refusal
from macrig.now.host.store import Store
from support.fake_mac import GUEST_PROJECT, guest_tree
from support.host_process import code, eventually, new_id, problem, rows, write


def status(host, attempt):
    return rows(host.query("attempt-status", attemptID=attempt))


def tagged(correlation):
    return {"macrig/correlationID": correlation}


def test_a_result_is_replayed_even_after_sigkill(host):
    request = {"attemptID": new_id(), "name": "Tide", "changes": [write("a.c", b"")]}
    assert status(host, request["attemptID"])["State"] == "never-dispatched"
    first = host.projects("create", meta=tagged("first"), **request)
    assert "replayed" not in first
    assert host.projects("create", **request) == first | {"replayed": True}
    host.restart()
    assert host.projects("create", **request) == first | {"replayed": True}
    assert host.projects("list")["projects"] == [first["project"]]
    assert status(host, request["attemptID"]) == {
        "Attempt": request["attemptID"],
        "State": "terminal",
        "Operation": "create",
        "Correlation": "first",
        "Outcome": "completed",
    }


def test_a_collision_is_answered_as_the_new_request_and_changes_nothing(host):
    request = {"attemptID": new_id(), "changes": [write("a.c", b"")]}
    first = host.projects("create", meta=tagged("first"), name="Tide", **request)
    second = host.projects("create", meta=tagged("second"), name="Ebb", **request)
    assert (code(second), second["correlationID"]) == ("attempt-collision", "second")
    assert code(host.develop("build-cancel", attemptID=request["attemptID"])) == "attempt-collision"
    assert host.projects("create", name="Tide", **request) == first | {"replayed": True}
    assert len(host.projects("list")["projects"]) == 1


def test_an_attempt_that_found_no_guest_may_be_sent_again(host, guest):
    request = {"attemptID": new_id(), "projectID": host.create()["projectID"]}
    host.restart()
    assert problem(host.develop("stage", **request))["delivery"] == "never-sent"
    assert status(host, request["attemptID"])["State"] == "never-dispatched"
    host.attach(guest)
    assert rows(host.develop("stage", **request))["Candidate"] in guest.mac.candidates


def prepared(host, guest, operation):
    """The arguments of `operation`, the request that decides it, and a test of whether it happened."""
    mac = guest.mac
    mac.projects[GUEST_PROJECT] = guest_tree()
    host.develop("import", projectID=GUEST_PROJECT)
    candidate = host.edit_and_stage(GUEST_PROJECT, b"new")
    named = {"candidateID": candidate}
    if operation == "stage":
        return (
            {"projectID": host.create()["projectID"]},
            "development-stage:finalize",
            lambda: len(mac.candidates) == 2,
        )
    if operation == "stage-discard":
        return named, "development-stage:discard", lambda: not mac.candidates
    if operation == "build-start":
        return named, "development-build:start", lambda: mac.jobs_started == 1
    mac.hold_builds = operation == "build-cancel"
    product = host.build(candidate)["Product"]
    if operation == "build-cancel":
        return {}, "development-build:cancel", lambda: mac.job["State"] == "cancelled"
    if operation == "promote":
        return named, "development-stage:promote", lambda: len(mac.backups) == 1
    return {"productRef": product}, "development-test", lambda: mac.launches == 1


PROVABLE = ["stage", "stage-discard", "build-start", "build-cancel", "promote"]


@pytest.mark.parametrize("operation", PROVABLE)
def test_a_host_killed_after_dispatch_recovers_the_receipt_from_the_guest(host, guest, operation):
    arguments, key, happened = prepared(host, guest, operation)
    arguments["attemptID"] = attempt = new_id()
    guest.faults[key] = "hold"
    with ThreadPoolExecutor() as background:
        background.submit(host.develop, operation, **arguments)
        eventually(lambda: guest.holding, "the request")
        assert code(host.develop(operation, **arguments)) == "attempt-pending"
        assert status(host, attempt)["State"] == "running"
        host.restart()
    assert status(host, attempt)["State"] == "dispatched-unknown"
    assert problem(host.develop(operation, **arguments))["delivery"] == "unknown"
    host.attach(guest)
    eventually(lambda: status(host, attempt)["State"] == "terminal", "the attempt to settle")
    result = host.develop(operation, **arguments)
    assert (result["outcome"], result["replayed"], happened()) == ("completed", True, True)
    project = host.projects("status", projectID=GUEST_PROJECT)["project"]
    assert project["contentDigest"] == tree_digest(guest.mac.projects[GUEST_PROJECT])


@pytest.mark.parametrize("operation", PROVABLE)
def test_a_request_that_never_arrived_settles_as_not_applied_and_names_the_new_session(
    host, guest, operation
):
    arguments, key, happened = prepared(host, guest, operation)
    arguments["attemptID"] = attempt = new_id()
    guest.faults["file.offer" if operation == "stage" else key] = "lose-request"
    assert code(host.develop(operation, **arguments)) == "session-changed"
    session = host.attach(guest)
    eventually(lambda: status(host, attempt)["State"] == "terminal", "the attempt to settle")
    result = host.develop(operation, **arguments)
    assert (code(result), happened()) == ("now-development-not-applied", False)
    assert session in problem(result)["message"]
    assert rows(host.develop(operation, **arguments | {"attemptID": new_id()}))
    assert happened()


def test_a_launch_whose_reply_was_lost_stays_unknown_and_is_not_repeated(host, guest):
    arguments, key, happened_once = prepared(host, guest, "test")
    arguments["attemptID"] = attempt = new_id()
    guest.faults[key] = "lose-reply"
    host.develop("test", **arguments)
    host.attach(guest)
    assert (code(host.develop("test", **arguments)), happened_once()) == ("session-changed", True)
    assert status(host, attempt)["State"] == "dispatched-unknown"
    loop = host.query("loop-status")
    assert (rows(loop, "recovery")["Action"], rows(loop, "active-operation")["Attempt"]) == (
        "inspect",
        attempt,
    )


@pytest.mark.parametrize("deadlines", [{"command": 2}])
def test_a_late_success_corrects_a_timeout(host, guest):
    arguments, key, happened_once = prepared(host, guest, "test")
    arguments["attemptID"] = attempt = new_id()
    guest.faults[key] = "hold"
    assert code(host.develop("test", **arguments)) == "timeout"
    assert status(host, attempt)["Outcome"] == "unknown"
    guest.release()
    eventually(lambda: status(host, attempt)["Outcome"] == "completed", "the late answer")
    assert (rows(host.develop("test", **arguments))["State"], happened_once()) == ("succeeded", True)


IDS = [f"00000000-0000-4000-8000-00000000000{number}" for number in range(3)]


class JournalMachine(RuleBasedStateMachine):
    """The work of each running attempt does the next thing that it is told."""

    def __init__(self):
        super().__init__()
        self.folder = Path(tempfile.mkdtemp())
        self.loop = asyncio.new_event_loop()
        self.crashes = 0
        self.running = {}
        self.arguments, self.endings, self.dispatches = {}, {}, Counter()
        self.open()

    def open(self):
        self.store = Store(self.folder / str(self.crashes))
        self.attempts = Attempts(self.store)

    def stop(self):
        for task, _ in self.running.values():
            task.cancel()
            with contextlib.suppress(asyncio.CancelledError):
                self.loop.run_until_complete(task)
        self.running = {}
        self.store.close()

    def teardown(self):
        self.stop()
        self.loop.close()
        shutil.rmtree(self.folder)

    def succeed(self, attempt):
        self.attempts.settle(attempt, lambda: ProjectsDone(finder_flags=self.store.count_up(attempt)))
        self.endings.setdefault(attempt, "completed")

    async def work(self, attempt, orders):
        while (order := await orders.get()) == "dispatch":
            self.attempts.dispatch(attempt)
            self.dispatches[attempt] += 1
        if order == "succeed":
            return self.succeed(attempt)
        if order == "refuse":
            self.endings.setdefault(attempt, "refused")
        raise Refusal(order, "No.", "answered" if order == "refuse" else "unknown")

    def let_it_run(self):
        self.loop.run_until_complete(asyncio.sleep(0))

    @rule(attempt=st.sampled_from(IDS), variant=st.sampled_from("aaab"))
    def send(self, attempt, variant):
        request, orders = (
            Import(operation="import", attempt_id=attempt, project_id=variant * 32),
            asyncio.Queue(),
        )
        task = self.loop.create_task(self.attempts.run(request, envelope, lambda: self.work(attempt, orders)))
        self.let_it_run()
        if self.arguments.setdefault(attempt, variant) != variant:
            assert task.exception().code == "attempt-collision"
        elif attempt in self.running:
            assert task.exception().code == "attempt-pending"
        elif attempt in self.endings or self.dispatches[attempt]:
            assert task.result()["replayed"]
            assert task.result()["ok"] == (self.endings.get(attempt) == "completed")
            assert (problem(task.result()).get("delivery") == "unknown") == (attempt not in self.endings)
        else:
            assert not task.done()
            self.running[attempt] = task, orders

    @precondition(lambda self: self.running)
    @rule(
        data=st.data(),
        order=st.sampled_from(["dispatch", "dispatch", "succeed", "refuse", "session-changed"]),
    )
    def advance(self, data, order):
        attempt = data.draw(st.sampled_from(sorted(self.running)))
        task, orders = self.running[attempt]
        if order != "dispatch" or not self.dispatches[attempt]:
            orders.put_nowait(order)
            self.let_it_run()
        if task.done():
            del self.running[attempt]
            may_run_again = order == "session-changed" and not self.dispatches[attempt]
            assert isinstance(task.exception(), NotNow) if may_run_again else "replayed" not in task.result()

    @rule(attempt=st.sampled_from(IDS), succeeded=st.booleans())
    def guest_answers_late_or_after_a_reconnect(self, attempt, succeeded):
        if self.dispatches[attempt] and attempt not in self.running:
            if succeeded:
                self.succeed(attempt)
            else:
                self.attempts.fail(attempt, Refusal("no", "No.", "answered"), envelope)
                self.endings.setdefault(attempt, "refused")

    @rule()
    def crash(self):
        """The files as they are at this instant are what SIGKILL leaves."""
        shutil.copytree(self.folder / str(self.crashes), self.folder / str(self.crashes + 1))
        self.crashes += 1
        self.stop()
        self.open()

    @invariant()
    def the_journal_tells_the_truth(self):
        for attempt in IDS:
            expected = "dispatched-unknown" if self.dispatches[attempt] else "never-dispatched"
            expected = (
                "terminal" if attempt in self.endings else "running" if attempt in self.running else expected
            )
            assert self.attempts.state(attempt) == expected
            assert self.store.counter(attempt) == (self.endings.get(attempt) == "completed")
            assert attempt not in self.endings or self.attempts.get(attempt).outcome == self.endings[attempt]
            listed = attempt in [found.id for found in self.attempts.unresolved()]
            assert listed == (expected == "dispatched-unknown")


TestJournal = JournalMachine.TestCase
TestJournal.settings = settings(max_examples=60, stateful_step_count=40)
