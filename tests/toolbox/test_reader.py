"""The live reader, on staged memory that changes between its reads."""

import itertools
from types import SimpleNamespace

import pytest
from macrig import GuestError
from macrig.base.waiting import Deadline
from macrig.machine.geometry import Box
from macrig.machine.text.phrases import Line, Word
from macrig.profiles.hardware import Hardware
from macrig.toolbox import front, guest_memory
from macrig.toolbox.reader import DesktopReader
from macrig.toolbox.screen_text import with_text_from
from support.mac_memory import Mac, PagedRam, furnished

LOW_MEMORY, FINDER_ZONE = 0x4000, 0x1F000000


@pytest.fixture
def reader_for(monkeypatch):
    """Makes a reader of a Mac. Before each sample of low memory, the next of `turns` is given that memory."""
    monkeypatch.setattr(guest_memory, "read_mmu", lambda *_: PagedRam.mmu)

    def make(mac, *turns, **paging):
        ram, rota = PagedRam(mac, **paging), itertools.cycle(turns)
        if turns:
            ram.on_read = lambda address: address == LOW_MEMORY and mac.run(*next(rota))
        qemu = SimpleNamespace(wait=lambda answer: answer)
        reader = DesktopReader(SimpleNamespace(memory=ram, qemu=qemu, hardware=Hardware()))
        reader.ram = ram
        return reader

    return make


def titles(snapshot):
    return [(app.name, app.front, app.unread or [w.title for w in app.windows]) for app in snapshot.apps]


def test_the_front_program_is_waited_for_and_the_others_are_remembered(reader_for):
    mac = Mac()
    bar = mac.bar(mac.menu(1, "File", "Quit"), mac.programs(1, "Finder", "Notes"))
    finder, notes = (
        ("Finder", mac.window("Disk", active=False), bar, FINDER_ZONE),
        ("Notes", mac.window("Note"), bar),
    )
    reader = reader_for(mac, ("Faceless", 0, 0, 0x1D000000), finder, notes)
    snapshot = reader.snapshot(5)
    assert titles(snapshot) == [("Finder", False, ["Disk"]), ("Notes", True, ["Note"])]
    assert [(app.handle.number, bool(app.menus)) for app in snapshot.apps] == [(4, False), (5, True)]
    assert reader.names_seen == {"Faceless", "Finder", "Notes"}
    assert reader.snapshot(5) is snapshot
    programs = reader.snapshot(5, programs_only=True).apps
    assert [(app.serial, bool(app.unread)) for app in programs] == [
        (app.serial, True) for app in snapshot.apps
    ]


def test_a_program_that_was_never_seen_running_is_unread(reader_for):
    finder, notes = reader_for(furnished()).snapshot(0).apps
    assert finder.unread and finder.serial is None and not notes.unread


def test_a_background_process_is_not_taken_for_the_front_one(reader_for):
    mac = Mac()
    ticks_notes, ticks_itself = (mac.bar(mac.programs(front, "Finder", "Notes")) for front in (1, 0))
    assert "'Notes', was not seen" in reader_for(mac, ("Finder", 0, ticks_notes)).snapshot(0).unread
    inactive = mac.window("Disk", active=False)
    assert "no active window" in reader_for(mac, ("Finder", inactive, ticks_itself)).snapshot(0).unread


def test_with_no_active_window_and_a_menu_each_the_program_that_runs_most_is_in_front(
    reader_for, monkeypatch
):
    monkeypatch.setattr(front, "time", SimpleNamespace(monotonic=itertools.count(0, 0.011).__next__))
    mac = Mac()
    desktop = mac.window("Desktop", active=False, frame=0)
    finder = "Finder", desktop, mac.bar(mac.programs(0, "Finder")), 0x1000
    notes = "Notes", 0, mac.bar(mac.programs(1, "Finder", "Notes")), 0x1004
    reader = reader_for(mac, finder, finder, *[notes] * 5)
    assert {app.name for _ in range(7) for app in reader.snapshot(5).apps if app.front} == {"Notes"}


def test_a_switch_of_processes_that_is_half_done_is_not_believed(reader_for):
    mac = Mac()
    bar = mac.bar(mac.programs(0, "Notes"))
    reader = reader_for(mac, ("Notes", 0, bar), *[("Notes", mac.window("Note"), bar)] * 9)
    assert titles(reader.snapshot(5)) == [("Notes", True, ["Note"])]


def test_a_block_that_moves_in_mid_reading_is_read_again(reader_for):
    mac = furnished()
    reader, handle = reader_for(mac), mac.long(mac.parts.dialog + 134)
    new, mac.top = mac.long(handle), 0x8000
    mac.put(handle, ">I", mac.block(b"\7Rubbish"))
    # The master pointer has been read by the time that the page of the old block is.
    reader.ram.on_read = lambda address: reader.ram.pages.get(address) == 8 and mac.put(handle, ">I", new)
    assert reader.snapshot(5).apps[1].windows[0].title == "Options"


def test_blocks_that_move_between_all_readings_do_not_prevent_one(reader_for):
    mac = furnished()
    reader, label = reader_for(mac), mac.parts.label
    places = itertools.cycle([mac.block(b"Moving") for _ in range(3)])
    reader.ram.on_read = lambda address: address == LOW_MEMORY and mac.put(label, ">I", next(places))
    assert reader.snapshot(0).apps[1].windows[0].text.startswith("Moving")


def test_a_change_is_seen_and_a_reopened_window_is_a_new_one(reader_for):
    mac = furnished()
    reader, parts = reader_for(mac), mac.parts

    def ids():
        return [window.id for window in reader.snapshot(5).apps[1].windows]

    dialog, document = ids()
    mac.put(mac.long(parts.label), "4s", b"Keep")
    assert reader.snapshot(5).apps[1].windows[0].text.startswith("Keep")
    mac.put(parts.document + 110, "?", False)
    assert ids() == [dialog]
    mac.put(parts.document + 110, "??", True, True)
    mac.put(0x9D6, ">I", parts.document)
    assert ids() == [document]
    mac.put(0x9D6, ">I", parts.dialog)
    assert [now in (dialog, document) for now in ids()] == [False, True]


def test_a_page_that_the_hash_table_lacks_comes_from_the_page_map_or_is_unreadable(reader_for):
    mac = furnished()
    assert reader_for(mac, missing={1}).snapshot(5).apps == reader_for(mac).snapshot(5).apps != ()
    assert "not in the machine's memory" in reader_for(mac, missing={1}, page_map=None).snapshot(0).unread


def test_a_missing_page_is_waited_for(reader_for):
    mac = furnished()
    mac.top = 0x8000
    mac.put(mac.parts.label, ">I", mac.block(b"Back"))
    reader, samples = reader_for(mac, missing={8}, page_map=None), itertools.count()
    assert "not in the machine's memory" in reader.snapshot(0).apps[1].windows[0].text_doubt

    def bring_back(address):
        if address == LOW_MEMORY and next(samples) == 3:
            reader.ram.tables = PagedRam(mac, page_map=None).tables

    reader._wait_for_pages, reader.ram.on_read = Deadline(60), bring_back
    assert reader.snapshot(60).apps[1].windows[0].text.startswith("Back")


def test_another_system_is_unreadable_until_mac_os_has_started(reader_for):
    mac = furnished()
    reader, started = reader_for(mac), bytes(mac.memory)
    mac.memory[:] = b"\x60\0\0\0" * (len(started) // 4)
    assert (reader.low_memory(), reader.snapshot(1000).unread) == (None, guest_memory.NOT_MAC_OS)
    for ask in (reader.volumes, reader.clipboard_text):
        with pytest.raises(GuestError, match="no running Mac OS") as raised:
            ask(1000)
        assert raised.value.category == "cannot-tell"
    mac.memory[:] = started
    assert (reader.low_memory().current_program, reader.clipboard_text()) == ("Notes", "")
    assert reader.snapshot(5).apps[1].front


def test_text_from_the_screen_is_in_doubt_and_never_from_a_covered_part():
    mac = furnished()
    mac.put(
        mac.parts.document + 24, ">I", mac.region((0, 0, 300, 200), (0, 50, 300), (40, 0, 50), (200, 0, 300))
    )
    places = {"alert": (105, 90, 140, 100), "half": (145, 90, 170, 100), "milk": (180, 115, 210, 125)}
    lines = [Line(tuple(Word(text, Box(*box)) for text, box in places.items()))]
    window = with_text_from(lambda _: lines, mac.view().windows[1])
    assert (window.text, window.text_unread, window.text_may_be_missing) == ("milk", None, True)
    assert window.text_doubt
