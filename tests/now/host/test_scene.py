"""One scene behind snapshot, find, wait and act, and the ending of every act."""

import shutil
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule
from macrig.now.formats.states import ActOutcome
from macrig.now.host.scene.settlement import Event, advance
from support.fake_guest import FakeGuest
from support.fake_mac import FINDER, No
from support.host_process import HostProcess, code, eventually


def snapshot_id(snapshot):
    return snapshot["metadata"]["snapshotID"]


def press_ok(host, snapshot, **options):
    return host.act("dialogItem", entityID=snapshot["surfaces"][-1]["entityID"], itemIndex=1, **options)


def activate_finder(host, snapshot):
    return host.act("activate", entityID=next(e["id"] for e in snapshot["entities"] if e["name"] == "Finder"))


def refuse(honest):
    raise No("act-not-taken")


def test_an_incomplete_scene_is_a_typed_not_ready_state(host, guest):
    def not_ready():
        return host.call("semantic_ui_snapshot").get("notReady")

    assert not_ready() == "not-started"
    guest.mac.launch()
    seen = host.snapshot()
    guest.mac.extension = "degraded"
    eventually(lambda: not_ready() == "scene-incomplete", "the lapse")
    assert code(press_ok(host, seen)) == "now-mirror-snapshot-unavailable"
    guest.mac.extension = "active"
    assert host.snapshot() == seen


def test_readers_and_acts_share_one_generation_that_advances_only_on_change(host, guest):
    empty = host.snapshot()
    assert host.settlement(host.act("key", keyCode=36))["displayedSnapshotID"] == snapshot_id(empty)
    waited = host.call("semantic_ui_wait", afterSnapshotID=snapshot_id(empty), timeoutMs=50)["value"]
    assert (waited["timedOut"], host.snapshot()) == (True, empty)
    guest.mac.launch()
    waited = host.call("semantic_ui_wait", afterSnapshotID=snapshot_id(empty), timeoutMs=15_000)["value"]
    shown = host.snapshot()
    assert snapshot_id(shown) >= snapshot_id(waited["snapshot"]) > snapshot_id(empty)
    found = host.call("semantic_ui_find", query="MAREE")["value"]
    assert found["current"] == shown["metadata"] == host.call("semantic_ui_status")["value"]["current"]
    assert [match["id"] for match in found["matches"]] == [shown["surfaces"][0]["entityID"]]

    acted = press_ok(host, shown, snapshotID=snapshot_id(shown))
    assert acted["available"], acted
    record = host.settlement(acted)
    assert (record["outcome"], record["displayedSnapshotID"]) == ("unconfirmed", snapshot_id(shown))
    assert host.snapshot()["surfaces"] == []
    assert host.call("semantic_ui_journal")["value"]["journal"][1:] == [record]


def test_an_act_from_an_outdated_scene_is_refused_before_dispatch(host, guest):
    first = guest.mac.launch()
    old = host.snapshot()
    guest.mac.exit(first)
    guest.mac.launch()
    assert code(press_ok(host, old, snapshotID=snapshot_id(old))) == "now-mirror-stale-reference"
    assert code(press_ok(host, old)) == "now-mirror-drive-no-such-window"
    assert not guest.seen("ditemact")


@pytest.mark.parametrize("kill_the_host", [False, True])
def test_no_reference_outlives_its_guest_session(host, guest, kill_the_host):
    guest.mac.launch()
    old = host.snapshot()
    if kill_the_host:
        host.restart()
    host.attach(guest)
    new = host.snapshot()
    assert snapshot_id(new) > snapshot_id(old)
    assert code(press_ok(host, old)) == "now-mirror-session-changed"
    assert code(host.act("key", keyCode=36, snapshotID=snapshot_id(old))) == "now-mirror-session-changed"
    assert code(press_ok(host, new, guest=old["metadata"]["session"])) == "now-guest-session-ended"
    assert not guest.seen("ditemact") + guest.seen("key")


def test_gestures_become_the_guests_commands(host, guest):
    guest.mac.launch()
    window = {"entityID": host.snapshot()["surfaces"][0]["entityID"]}
    disabled = host.act("dialogItem", **window, itemIndex=2)["operation"]
    assert (disabled["id"], disabled["outcome"]) == ("not-dispatched", "refused")
    assert code(host.act("menuItem", menuID=129, itemIndex=9)) == "now-mirror-drive-no-such-menu-item"
    assert host.settlement(host.act("menuItem", menuID=129, itemIndex=1))["outcome"] == "unconfirmed"
    assert guest.seen("menuact")[-1] == {
        "menu": 129,
        "item": 1,
        "titleLeft": 38,
        "serialHi": 0,
        "serialLo": 2001,
    }
    host.settlement(host.act("type", text="é\n"))
    assert guest.seen("key") == [{"char": 0x8E}, {"char": 13}]
    assert host.settlement(host.act("finderOpen", itemName='a" & "b'))["outcome"] == "refused"
    assert guest.seen("script")[0]["source"].endswith(r'open item "a\" & \"b" of desktop')
    endings = [host.settlement(host.act(gesture, **window))["outcome"] for gesture in ("select", "close")]
    assert (endings, guest.mac.dialogs) == (["confirmed", "confirmed"], {})


@pytest.mark.parametrize("deadlines", [{"act": 1.5}])
def test_late_evidence_confirms_after_a_timeout(host, guest):
    guest.scripts["activate"] = lambda _: [("Outcome", "asked")]
    acted = activate_finder(host, host.snapshot())
    eventually(lambda: host.settlement(acted, 50)["outcome"] == "timedOut", "the timeout")
    guest.mac.front = FINDER
    assert host.settlement(acted)["outcome"] == "confirmedAfterTimeout"


@pytest.mark.parametrize("deadlines", [{"evidence_after_refusal": 60}])
def test_evidence_confirms_after_a_refusal_unless_it_was_there_before(host, guest):
    guest.scripts["activate"] = refuse
    acted = activate_finder(host, host.snapshot())
    eventually(lambda: host.settlement(acted, 20)["outcome"] == "awaitingEvidenceAfterRefusal", "the refusal")
    guest.mac.front = FINDER
    assert host.settlement(acted)["outcome"] == "confirmedAfterRefusal"
    assert host.settlement(activate_finder(host, host.snapshot()))["outcome"] == "refused"


@pytest.mark.parametrize("deadlines", [{"act": 0.2, "evidence": 0.2}])
def test_an_act_with_no_evidence_still_ends_and_is_not_confirmed(host, guest):
    guest.scripts["activate"] = lambda _: [("Outcome", "asked")]
    record = host.settlement(activate_finder(host, host.snapshot()))
    assert (record["outcome"], "may have happened" in record["reason"]) == ("cancelled", True)


@given(st.lists(st.sampled_from(Event)))
def test_an_ending_is_final_and_only_evidence_after_dispatch_confirms(events):
    outcome = ActOutcome.QUEUED
    for event in events:
        before, outcome = outcome, advance(outcome, event)
        assert outcome is before or not before.terminal
        if outcome is not before and outcome.startswith("confirmed"):
            assert event is Event.EVIDENCE and before is not ActOutcome.QUEUED
    assert advance(outcome, Event.SESSION_ENDED).terminal


class SettlementMachine(RuleBasedStateMachine):
    """A real host process. `expected` holds each act and the ending that it must give for ever."""

    def __init__(self):
        super().__init__()
        self.folder = Path(tempfile.mkdtemp())
        self.host, self.guest = HostProcess(self.folder, act=120, command=120), FakeGuest()
        self.host.attach(self.guest)
        self.expected, self.held = [], None

    def teardown(self):
        self.host.kill()
        self.guest.hang_up()
        shutil.rmtree(self.folder)

    def ends(self, ending):
        if self.held:
            self.expected.append((self.held[0], ending))
        self.held = None

    @precondition(lambda self: not self.held)
    @rule(press=st.booleans(), fault=st.sampled_from([None, "hold", "hold", "lose-request", "lose-reply"]))
    def act(self, press, fault):
        self.guest.mac.launch()
        snapshot = self.host.snapshot()
        self.guest.faults["ditemact" if press else "activate"] = fault
        acted = (press_ok if press else activate_finder)(self.host, snapshot)
        self.held = acted, "unconfirmed" if press else "confirmed"
        if fault == "hold":
            eventually(lambda: self.guest.holding, "the act")
        elif fault:
            self.host.settlement(acted)
            self.reconnect()
        else:
            self.ends(self.held[1])

    @precondition(lambda self: self.held)
    @rule(cancel_first=st.booleans())
    def answer(self, cancel_first):
        if cancel_first:
            self.host.act("cancel")
        self.guest.release()
        self.ends("cancelled" if cancel_first else self.held[1])

    @rule()
    def reconnect(self):
        self.host.attach(self.guest)
        self.ends("sessionChanged")

    @rule()
    def crash(self):
        self.host.restart()
        self.reconnect()

    @invariant()
    def each_act_was_sent_once_and_keeps_its_ending(self):
        for acted, ending in self.expected:
            assert self.host.settlement(acted)["outcome"] == ending
        if self.held:
            assert self.host.settlement(self.held[0], 1)["outcome"] == "dispatched"
        sent = self.guest.seen("ditemact") + self.guest.seen("activate")
        assert (len(sent), self.guest.offences) == (len(self.expected) + bool(self.held), [])


TestSettlement = SettlementMachine.TestCase
TestSettlement.settings = settings(max_examples=10, stateful_step_count=12)
