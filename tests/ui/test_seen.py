"""What a step records of the windows and menus that it read."""

import json
from contextlib import closing

import macrig
import pytest
from hypothesis import given
from hypothesis import strategies as st
from macrig import GuestTimeout, expect
from macrig.base import readings
from macrig.base.steps import StepLog
from macrig.evidence.events import EventLog, read_events
from macrig.ui.model import AppView, Element
from macrig.ui.queries import find
from macrig.ui.seen import MAX_THINGS, Seen
from support.masking import only_secret
from support.scripted import ScriptedMac, menu, window


@pytest.fixture
def recorded(tmp_path):
    with (
        only_secret(),
        closing(log := EventLog(tmp_path)),
        StepLog(log.record, lambda _: "1.png").listening(),
    ):
        yield lambda kind: [event for event in read_events(tmp_path) if event["event"] == kind]


def titles(recorded, saw):
    parts = {seen["number"]: seen["part"] for seen in recorded("seen")}
    return [parts[number]["title"] for number in saw["parts"]]


def test_an_act_records_what_it_was_planned_on_and_a_part_is_written_once(mac, recorded):
    mac.start("Notes", window("Ask", "OK"), window("Note"), menus=[menu("File", "New")])
    app = mac.application("Notes")
    app.dialog().press("OK")
    expect(app.window("Note")).to_be_visible()
    assert app.is_running
    _, press, look = recorded("step-saw")
    assert (titles(recorded, press), press["acted"]) == (["Ask", "Note", "File"], True)
    assert (titles(recorded, look), look["acted"]) == (["Note", "File"], False)
    assert len(recorded("seen")) == 3


def test_what_could_not_be_read_is_not_shown_as_absent(mac, recorded):
    mac.start("Notes", window("Note")).unread = "it is busy"
    with pytest.raises(GuestTimeout):
        expect(mac.application("Notes").window("Note")).to_be_visible()
    assert recorded("step-saw")[0]["unread"] == "it is busy"


def test_no_secret_and_no_contents_of_a_field_are_recorded(mac, recorded):
    word = "pä'ss\\w\"örd-hunter2"
    field = Element("field", "typed text", text="typed text")
    long = "x" * 245 + macrig.secret("correct horse battery")
    mac.start("Notes", window(word, word, long, field), menus=[menu("File", "2468")])
    expect(mac.application("Notes").window()).to_be_visible()
    macrig.secret(word), macrig.secret("2468")
    written = json.dumps([seen["part"] for seen in recorded("seen")])
    assert "***" in written
    assert [text for text in ("hunter2", "correct", "2468", "typed") if text in written] == []


def test_the_record_is_bounded_and_a_failure_still_has_room(mac, recorded, monkeypatch):
    monkeypatch.setattr(readings, "MAX_BYTES", 10_000)
    notes = mac.start("Notes", window("Big", *map(str, range(MAX_THINGS + 1))))
    app = mac.application("Notes")
    expect(app.window("Big")).to_be_visible()
    notes.windows = [window("Small")]
    expect(app.window("Small")).to_be_visible()
    with pytest.raises(GuestTimeout):
        expect(app.window("Smell")).to_be_visible()
    big = recorded("seen")[0]["part"]
    assert (len(big["inside"]), big["has_more"]) == (MAX_THINGS, True)
    shown = [(titles(recorded, saw), saw["left_out"]) for saw in recorded("step-saw")]
    assert shown == [(["Big"], 0), ([], 1), (["Small"], 0)]


TITLES = st.sampled_from(["OK", "OK ", "It's…", "It\u2019s...", "\\", ""])
KINDS = st.sampled_from(["button", "button of unknown kind", "check box", "label", "field", "control"])
WINDOWS = st.builds(
    lambda title, elements: window(title, *elements),
    TITLES,
    st.lists(st.builds(Element, KINDS, TITLES), max_size=4),
)


@given(st.lists(WINDOWS, max_size=3))
def test_each_locator_that_is_offered_finds_its_own_thing(clock, windows):
    (mac := ScriptedMac()).start("Notes", *windows)
    app, view = mac.application("Notes"), AppView("Notes", windows=tuple(windows))
    for (_, describe), each in zip(Seen(view).parts(), windows, strict=True):
        part = describe()
        calls = {
            f"{part['call']}.{t['call']}": e
            for t, e in zip(part["inside"], each.elements, strict=True)
            if "call" in t
        }
        for call, thing in ({part["call"]: each} | calls).items():
            assert find(eval(f"app.{call}", {"app": app})._query, view).matches == (thing,)
