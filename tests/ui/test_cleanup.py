"""Clearing the desktop for Shut Down, on a scripted back end."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from macrig import GuestError, GuestTimeout, Refused
from macrig.base.waiting import Deadline
from macrig.ui.desktop import WAYS_OUT
from support.scripted import ScriptedMac, alert, window

pytestmark = pytest.mark.usefixtures("clock")

DIALOGS = st.lists(st.sampled_from([*WAYS_OUT, "Save", "Erase"]), min_size=1, unique=True).filter(
    lambda buttons: set(buttons) & set(WAYS_OUT)
)
PROGRAMS = st.fixed_dictionaries(
    {
        "name": st.sampled_from(["A", "B", "Bystander"]),
        "dialogs": st.lists(DIALOGS, max_size=3),
        "end": st.sampled_from(["quits", "asks first", "crashes on quit", "has crashed", "stays"]),
    }
)


def stage(mac, name, dialogs, end):
    process = mac.start(name, *(window(f"Dialog {n}", *buttons) for n, buttons in enumerate(dialogs)))

    def ask():
        process.windows.insert(0, alert("Save the changes?", "Save", "Cancel", "Don\u2019t Save"))
        del process.on["quit"]

    if end == "has crashed":
        mac.end(process, 1)
    elif end != "quits":
        endings = {"asks first": ask, "crashes on quit": lambda: mac.end(process, 2), "stays": lambda: None}
        process.on["quit"] = endings[end]


@given(st.lists(PROGRAMS, max_size=4), st.lists(st.sampled_from([None, "unread", "busy"]), max_size=12))
def test_any_desktop_is_cleared_with_nothing_saved_and_no_crash_missed(programs, hiccups):
    mac = ScriptedMac()
    for program in programs:
        stage(mac, **program)
    mac.hiccups = hiccups
    cleanup = mac.cleanup("A", "B")
    cleanup.end_programs(Deadline(60))
    cleanup.choose_shut_down(Deadline(60))

    assert mac.done[-1] == (mac.finder, "choose", "Shut Down") and len(mac.acts("choose")) == 1
    assert not {"Save", "Erase"} & set(mac.acts("answer"))
    assert not [act for act in mac.done if act[0].name == "Bystander"]
    assert mac.finder.windows == []
    assert sorted(cleanup.stayed) == sorted(p.name for p in mac.processes if p.name in ("A", "B"))
    launched = [program["end"] for program in programs if program["name"] != "Bystander"]
    assert bool(cleanup.stayed) == ("stays" in launched)
    has_crashed = any(program["end"] == "has crashed" for program in programs)
    was_quit = any(verb == "quit" and p not in mac.processes and "quit" in p.on for p, verb, _ in mac.done)
    assert bool(cleanup.errors) == (has_crashed or was_quit)


def test_the_way_out_that_changes_least_is_tried_first_and_then_the_next(mac):
    notes = mac.start("Notes", window("Preferences", "OK", "Cancel"), alert("Done", "Fine"))
    notes.on["Cancel"] = lambda: None
    mac.cleanup("Notes").end_programs(Deadline(60))
    assert [fields["button"] for _, fields in mac.events] == ["Cancel", "OK", "Fine"]
    assert notes not in mac.processes


def test_a_program_that_could_not_be_seen_to_end_has_not_ended(mac):
    mac.hiccups = ["unread"] * 10_000
    (cleanup := mac.cleanup("Notes")).end_programs(Deadline(60))
    assert cleanup.stayed == ["Notes"]


def test_shut_down_is_tried_until_a_busy_finder_takes_it_and_not_after_a_refusal(mac):
    mac.hiccups = ["busy", "busy"]
    mac.cleanup().choose_shut_down(Deadline(60))
    assert [fields["ok"] for _, fields in mac.events] == [False, False, True]

    def refuse():
        raise Refused("menuact", "forbidden", "not today")

    mac.finder.on["Shut Down"] = refuse
    with pytest.raises(GuestError, match=r"refused Special > Shut Down.*not today"):
        mac.cleanup().choose_shut_down(Deadline(60))
    assert len(mac.events) == 4


def test_a_program_that_keeps_the_front_is_named(mac):
    mac.start("Game")
    mac.finder.on["activate"] = lambda: None
    with pytest.raises(GuestTimeout, match="the menu bar belongs to 'Game'"):
        mac.cleanup().choose_shut_down(Deadline(60))


def test_what_holds_up_a_shut_down_is_named_and_left_alone_and_a_crash_is_noted(mac):
    mac.end(mac.start("Faulty"), 4)
    mac.read(None, 0)
    mac.start("Notes", alert("About Notes"))
    cleanup = mac.cleanup()
    assert cleanup.obstacles()[0] == "Notes shows a dialog: 'About Notes'"
    assert [crash.error_type for crash in cleanup.errors] == [4]
    assert not [act for act in mac.done if act[0].name == "Notes" and act[1] == "answer"]


def test_on_a_real_mac_another_programs_alert_is_not_answered(mac):
    other = mac.start("Somebody's", alert("Save changes?", "Don\u2019t Save", "Save"))
    mac.cleanup().choose_shut_down(Deadline(5))
    assert other.windows and mac.acts("answer") == []
