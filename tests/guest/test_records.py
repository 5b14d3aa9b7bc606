"""Mac OS's records in the guest's memory: the address space, the heaps, and the ways in which they are awkward."""

import contextlib
import itertools
import mmap
import random
import re
import struct

import pytest
from macrig.toolbox.records.low_memory import roots_of, scrap_text
from macrig.toolbox.records.programs import read_program
from support.guest_desk import forth_application
from support.guest_hands import Hands
from support.guest_memory import PAGE, GuestMemory
from support.native_guest import ask

MODELESS, MODAL = 1, 2
FIELD, LABEL, POPUP, SCROLL_BAR, LIST = 5, 6, 9, 10, 11


def test_qemu_translates_as_the_hash_table_and_the_page_map_say(boot, tmp_path):
    guest = boot()
    guest.connect()

    def monitor(command):
        return guest.execute("human-monitor-command", **{"command-line": command})

    guest.execute("stop")
    while monitor("gva2gpa 0x16a").split() != ["gpa:", "0x416a"]:
        guest.execute("cont")
        guest.execute("stop")
    sdr1 = int(re.search(r"SDR1 ([0-9a-f]+)", monitor("info registers"))[1], 16)
    segments = [int(monitor(f"p/x $sr{number}"), 16) for number in range(16)]
    with (tmp_path / "ram").open("w+b") as ram:
        ram.truncate(256 << 20)
        for start, size in [(0x4000, PAGE), (0x03F00000, 1 << 20), (sdr1 & 0xFFFF0000, 1 << 16)]:
            guest.execute("pmemsave", val=start, size=size, filename=str(tmp_path / "part"))
            ram.seek(start)
            ram.write((tmp_path / "part").read_bytes())
        ram.flush()
        memory = GuestMemory(mmap.mmap(ram.fileno(), 0), sdr1, segments)
    resident = memory.resident()
    assert {address >> 24 for address in resident} == {0, 0x1E}
    for address in [*resident, 0x100000, 0x1000000, 0x1FF00000]:
        answer = re.search(r"0x\w+", monitor(f"gva2gpa {address:#x}"))
        assert memory.hashed(address) == (answer and int(answer[0], 16))
        assert memory.hashed(address) in (None, resident.get(address))
    assert sum(memory.hashed(address) is not None for address in resident) > len(resident) / 2
    assert memory.ram[0x4BAA:0x4BAC] == b"\0\x14"


@pytest.fixture
def start(native, tmp_path):
    """Starts the native build with its records, and gives it with its memory."""
    with contextlib.ExitStack() as running:

        def start(*disk, habits=""):
            guest = running.enter_context(native(*disk, habits=habits, ram=tmp_path / "ram"))
            guest.run(0)
            logged = next(line for line in guest.log if line.startswith("registers"))
            sdr1, *segments = (int(word, 16) for word in logged.split()[1:])
            with (tmp_path / "ram").open("r+b") as ram:
                return guest, GuestMemory(mmap.mmap(ram.fileno(), 0), sdr1, segments)

        yield start


def samples(guest, look, count=60):
    """Return what `look` gives at moments 20 ms apart."""
    return [guest.sleep(0.02) or look() for _ in range(count)]


def test_low_memory_belongs_to_each_process_in_turn(start):
    guest, memory = start()
    seen = samples(guest, lambda: (memory.current, *memory.windows()))
    front = ("New Old World", "New Old World")
    assert set(seen) == {front, ("Finder", "Desktop"), ("Folder Actions",)}
    assert 0.5 < seen.count(front) / len(seen) < 0.85


def test_a_page_that_leaves_the_hash_table_comes_back(start):
    guest, memory = start()
    resident = memory.resident()
    missing = samples(guest, lambda: frozenset(page for page in resident if memory.hashed(page) is None), 150)
    assert len(set(missing)) > 5
    assert not frozenset.intersection(*missing)
    assert all(0 not in pages for pages in missing)


def test_a_window_lies_across_pages_that_are_far_apart(start):
    _, memory = start()
    [window] = memory.windows().values()
    assert 0x1E000000 < window < 0x1F800000
    assert abs(memory.physical(window + 155) - memory.physical(window)) > PAGE


def test_without_virtual_memory_every_page_is_in_its_place(start):
    _, memory = start(habits="no-virtual-memory")
    assert list(memory.windows()) == ["New Old World"]
    assert {frame - page for page, frame in memory.resident().items()} == {0x4000}


def test_without_a_page_map_only_the_hash_table_translates(start):
    _, memory = start(habits="no-page-map")
    assert (memory.resident(), memory.hashed(0x16A)) == ({}, 0x416A)


@pytest.mark.parametrize(("habits", "header"), [("", 16), ("classic-heaps", 12)])
def test_a_block_moves_and_its_old_place_is_overwritten(start, habits, header):
    guest, memory = start(habits=habits)
    title = memory.long(memory.windows()["New Old World"] + 134)
    place = memory.long(title)
    for _ in range(100):
        assert memory.contents(title, header) == b"\x0dNew Old World"
        if memory.long(title) != place:
            break
        guest.sleep(0.1)
    assert memory.read(place, 14) != b"\x0dNew Old World"


def blocks(memory, zone, header):
    """Walk a heap from its first block to its limit, and yield the tag, the data's address and the owner of each."""
    at, limit = zone + 52 + -(zone + 52) % (4 if header == 12 else 16), memory.long(zone)
    while at < limit:
        tag, size, owner = memory.unpack("B3xII", at + header - 12)
        assert size >= 16
        yield tag, at + header, owner
        at += size
    assert at == limit


def run_program(start, make_disk, steps, habits=""):
    """Launch a program that makes these requests and then waits, and return when it is the current process."""
    source = "\r".join([*steps, ask("event"), ""])
    guest, memory = start(make_disk({"Applications:Sample": forth_application("\r" + source)}), habits=habits)
    host = guest.connect()
    host.command("launch", target="Macintosh HD:Applications:Sample")
    guest.sleep(1)
    wait_for_turn(guest, memory, "Sample")
    return guest, memory, host


def wait_for_turn(guest, memory, name):
    assert any(memory.current == name or guest.sleep(0.02) for _ in range(60)), f"{name} had no turn"


@pytest.mark.parametrize(("habits", "header"), [("", 16), ("classic-heaps", 12)])
def test_a_heap_stays_whole_and_small_while_texts_grow_and_shrink(start, make_disk, habits, header):
    lengths = random.Random(1).choices([0, 1, 15, 16, 300, 1000], k=40)
    steps = [
        ask("window", "Text", MODELESS, box=(0, 0, 200, 100)),
        ask("part", "", FIELD, box=(4, 4, 99, 40)),
    ]
    steps += [ask("show", first="@0")]
    for length in [*lengths, 7]:
        steps += [ask("set-text", "x" * length, "@1"), ask("pause", first=1)]
    guest, memory, _ = run_program(start, make_disk, steps, habits)
    guest.sleep(20)
    wait_for_turn(guest, memory, "Sample")
    text_edit = memory.follow(memory.windows()["Text"] + 160)
    assert memory.contents(memory.long(text_edit + 62), header) == b"x" * 7
    for zone in memory.long(0x2A6), memory.long(0x2AA):
        movable = [(data, owner) for tag, data, owner in blocks(memory, zone, header) if tag == 0x80]
        assert len(movable) > 10
        assert all(memory.long(zone + owner) == data for data, owner in movable)
        assert memory.long(zone) - zone < 64 * 1024


def points(region):
    """Return the points of a region: each corner inverts all that is below it and to its right."""
    size, top, left, bottom, right, *rows = struct.unpack(f">{len(region) // 2}h", region)
    assert size == len(region)
    corners = {(x, y) for x in (left, right) for y in (top, bottom)} if not rows else set()
    for is_end, row in itertools.groupby(rows, lambda number: number == 0x7FFF):
        y, *xs = row
        corners |= set() if is_end else {(x, y) for x in xs}
    inside = set()
    for x, y in corners:
        inside ^= set(itertools.product(range(x, right), range(y, bottom)))
    return inside


def test_a_visible_region_lacks_what_another_programs_window_covers(start, make_disk):
    steps = [ask("window", "Cover", box=(0, 0, 60, 70)), ask("show", first="@0")]
    guest, memory, _ = run_program(start, make_disk, steps)
    cover = points(memory.contents(memory.long(memory.windows()["Cover"] + 114)))
    wait_for_turn(guest, memory, "New Old World")
    window = memory.windows()["New Old World"]
    content = points(memory.contents(memory.long(window + 118)))
    top, left = memory.unpack("hh", window + 8)
    visible = {(x - left, y - top) for x, y in points(memory.contents(memory.long(window + 24)))}
    assert content & cover
    assert visible == content - cover


def dialog_items(memory, window):
    """Return the type, the template and the handle of each item."""
    items, at, found = memory.contents(memory.long(window + 156)), 2, []
    while at < len(items):
        handle, kind, length = struct.unpack_from(">I8xBB", items, at)
        found.append((kind, items[at + 14 : at + 14 + length], handle))
        at += 14 + length + length % 2
    return found


@pytest.mark.parametrize(
    ("habits", "text", "controls"),
    [("", b"later", ["OK"]), ("appearance-dialogs", b"^0 first", ["", "OK", ""])],
)
def test_an_item_list_holds_only_the_template(start, make_disk, habits, text, controls):
    steps = [ask("window", "Ask", MODAL, box=(0, 0, 200, 100)), ask("part", "OK", box=(4, 60, 60, 20))]
    steps += [ask("part", "^0 first", LABEL, box=(4, 4, 99, 40)), ask("set-text", "later", "@2")]
    _, memory, _ = run_program(start, make_disk, steps, habits)
    window = memory.windows()["Ask"]
    assert memory.read(window + 110, 1) == b"\0", "the window was never shown"
    button, label = dialog_items(memory, window)
    assert (button[:2], label[:2], memory.contents(label[2])) == ((4, b"OK"), (136, b"^0 first"), text)
    control, titles = memory.long(window + 140), []
    while control:
        titles.append(memory.string(memory.long(control) + 40))
        control = memory.follow(control)
    assert titles == controls


def menus(memory):
    """Return the title and the items of each menu of the bar, by ID. A ticked item ends with a star."""
    entries, found = memory.follow(0xA1C), {}
    for entry in range(6, memory.unpack("H", entries)[0] + 1, 6):
        at = (menu := memory.follow(entries + entry)) + 15 + len(memory.string(menu + 14))
        found[memory.unpack("h", menu)[0]] = texts = [memory.string(menu + 14)]
        while text := memory.string(at):
            texts.append(text + "*" * (memory.read(at + len(text) + 3, 1) == b"\x12"))
            at += len(text) + 5
    return found


@pytest.mark.parametrize(
    ("habits", "programs"),
    [
        ("", ["Finder", "New Old World", "Sample*"]),
        ("stale-application-menu", ["Finder*", "New Old World"]),
        ("self-ticking-application-menu", ["Finder*", "New Old World", "Sample"]),
    ],
)
def test_the_finders_menus_while_it_is_behind(start, make_disk, habits, programs):
    guest, memory, _ = run_program(start, make_disk, [], habits)
    wait_for_turn(guest, memory, "Finder")
    found = menus(memory)
    assert (found[256][0], found[260][-1]) == ("\x14", "Shut Down ")
    assert found[-16489][2:] == ["Hide Others", "Show All", "-", *programs]


def test_a_crash_changes_the_system_error(start, make_disk):
    guest, memory, _ = run_program(start, make_disk, [ask("pause", first=5000), ask("exit", first=11)])
    assert memory.unpack("h", 0xAF0) == (40,)
    guest.sleep(6)
    assert memory.unpack("h", 0xAF0) == (11,)
    assert "Sample" not in samples(guest, lambda: memory.current)


@pytest.mark.parametrize(
    ("habits", "measured_at_first", "held"),
    [("", True, (260, 3)), ("still-menu-disable,unmeasured-menus", False, (0, 0))],
)
def test_an_open_menu_keeps_its_process_current_and_is_as_high_as_it_is_drawn(
    start, habits, measured_at_first, held
):
    guest, memory = start(habits=f"no-now,{habits}")
    left = memory.unpack("h", memory.follow(0xA1C) + 40)[0]

    def special_menus_height():
        return memory.unpack("h", memory.follow(memory.follow(0xA1C) + 36) + 4)[0]

    assert special_menus_height() == (6 * 16 + 2 * 6 if measured_at_first else 0)
    hands = Hands(guest)
    hands.press(left + 10, 10)
    hands.move(left + 10, 20 + 16 + 6, pressed=True)
    assert (memory.unpack("h", 0xA26), memory.unpack("hh", 0xB54)) == ((260,), held)
    assert set(samples(guest, lambda: memory.current)) == {"Finder"}
    assert special_menus_height() == 6 * 16 + 2 * 6


@pytest.mark.parametrize(("habits", "lit"), [("no-now", b"\1"), ("no-now,unlit-desktop", b"\0")])
def test_the_desktop_is_a_window_in_the_system_heap(start, habits, lit):
    _, memory = start(habits=habits)
    desktop = memory.windows()["Desktop"]
    assert memory.long(0x2A6) < desktop < memory.long(memory.long(0x2A6))
    assert memory.read(desktop + 111, 1) == lit


def test_keys_wait_in_the_event_queue_while_a_program_is_busy(start, make_disk):
    guest, memory, _ = run_program(start, make_disk, [ask("pause", first=5000)])
    Hands(guest).keys("a", "b")
    first, last = memory.unpack("II", 0x14C)
    assert [memory.unpack("I7xc", event) for event in (first, last)] == [(last, b"a"), (0, b"b")]
    guest.sleep(5)
    assert memory.unpack("II", 0x14C) == (0, 0)


@pytest.mark.parametrize("habits", ["", "classic-heaps,no-virtual-memory", "appearance-dialogs"])
def test_the_harness_decodes_lists_popups_submenus_and_the_clipboard(start, make_disk, habits):
    steps = [
        ask("window", "All", MODELESS, box=(0, 0, 300, 100)),
        ask("part", "Size:", POPUP, box=(4, 4, 150, 20)),
    ]
    steps += [
        ask("part", "One~~Three~", LIST, box=(4, 30, 99, 32)),
        ask("part", "", SCROLL_BAR, box=(4, 70, 99, 16)),
    ]
    steps += [
        ask("part", "Dear ^1", LABEL, box=(160, 4, 99, 16)),
        ask("part", "", FIELD, box=(160, 30, 99, 16)),
    ]
    steps += [ask("menu"), ask("menu", "Format"), ask("item", "Font"), ask("items-to", first="@8")]
    steps += [ask("item", "Geneva"), ask("items-to", first="@1"), ask("item", "Small"), ask("item", "Large")]
    steps += [ask("set-value", first="@1", second=2), ask("limits", first="@3", box=(2, 9, 0, 0))]
    steps += [ask("param-text", "Ada", 1), ask("set-text", "odd", "@5"), ask("show", first="@0")]
    steps += [ask("edit", first=ord("a")), ask("edit", first=ord("c"))]
    _, memory, _ = run_program(start, make_disk, steps, habits)
    low_memory = memory.read(0, PAGE)
    app, _ = read_program(memory.read, roots_of(low_memory), front=True)
    found = {element.kind: element for element in reversed(app.windows[0].elements)}
    assert (found["pop-up"].value, [item.title for item in found["pop-up"].choices]) == (
        2,
        ["Small", "Large"],
    )
    assert [row.title for row in found["list"].choices] == ["One", "", "Three"]
    assert (2, 9) in [element.span for element in app.windows[0].elements]
    assert [item.title for item in app.menus[1].items[0].choices] == ["Geneva"]
    assert scrap_text(low_memory, memory.read) == "odd"
    if habits != "appearance-dialogs":
        assert (found["label"].text, found["field"].text) == ("Dear Ada", "odd")
