"""The Finder and the Application menu under the keyboard and mouse, in the native build."""

import contextlib

import pytest
from macrig import ClassicFile
from support.guest_desk import forth_application
from support.guest_hands import Hands
from support.native_guest import ask

DESKTOP, OPEN = "command+shift+up", "command+o"
WAITS = "\n".join([ask("window", "Page", box=(0, 0, 200, 100)), ask("show", first="@0"), ask("event")])


@pytest.fixture(scope="module")
def disk(make_disk):
    def document(creator="NONE", **more):
        return ClassicFile(b"", b"", "TEXT", creator, **more)

    return make_disk(
        {f"Many:Item {number:03}:Inside": document() for number in range(40)}
        | {f"Names:{name}:Inside": document() for name in ["Eagle", "Écho", "edge", "Zebra"]}
        | {"Names:Ghost": document(flags=0x4000), "Orphan": document(), "Letter": document("TEST")}
        | {"Writer": forth_application(WAITS)}
    )


@pytest.fixture
def start(native, disk):
    with contextlib.ExitStack() as running:
        yield lambda habits="": Hands(
            running.enter_context(native(disk, habits=f"no-now,{habits}", full_screen=True))
        )


def open_path(hands, *names):
    """Returns the guest's last word."""
    hands.keys(DESKTOP, OPEN)
    for name in names:
        hands.keys(*name, OPEN)
    return hands.guest.log[-1]


@pytest.mark.parametrize(
    ("folder", "typed", "opened"),
    [
        ("names", "ec", "Écho"),
        ("names", "eb", "Écho"),
        ("names", "ed", "edge"),
        ("names", "ghost", "Zebra"),
        ("names", "zz", "Zebra"),
        ("names", ["e", "tab", "tab", "shift+tab"], "Écho"),
        ("many", "item 037", "Item 037"),
    ],
)
def test_typing_selects_the_first_visible_name_at_or_after_it(start, folder, typed, opened):
    assert open_path(start(), folder, typed) == f"Finder opened {opened}".replace("É", "?")


def test_typing_starts_afresh_only_after_a_pause(start):
    hands = start()
    open_path(hands, "names")
    hands.keys("e", wait=0.9)
    hands.keys("d", OPEN)
    assert hands.guest.log[-1] == "Finder opened edge"
    hands.keys("command+w", "z", wait=1.1)
    hands.keys("e", OPEN)
    assert hands.guest.log[-1] == "Finder opened Eagle"


def test_keys_typed_while_a_folder_opens_go_to_the_old_window(start):
    hands = start()
    hands.keys(DESKTOP, OPEN, *"tr")
    hands.keys(OPEN)
    assert hands.guest.log[-1] == "Finder opened Macintosh HD"
    hands.keys("command+w", OPEN)
    assert hands.guest.log[-1] == "Finder opened Trash"


def test_return_renames_and_does_not_open(start):
    hands = start()
    open_path(hands)
    hands.keys(*"names", "return", *"words", "return")
    assert hands.guest.log[-2:] == ["Finder opened Macintosh HD", "Finder renamed an item to words"]
    hands.keys("return", *"many", "return")
    assert hands.guest.log[-1] == "Finder shows an alert"


def test_command_up_opens_the_parent_and_option_closes_every_window(start):
    hands = start()
    open_path(hands, "names", "zebra")
    hands.keys("command+up")
    hands.keys(OPEN)
    assert hands.guest.log[-2:] == ["Finder opened Names", "Finder opened Zebra"]
    hands.keys("command+option+w", "t", OPEN)
    assert hands.guest.log[-1] == "Finder opened Trash"


def test_without_the_desktop_key_a_click_and_the_window_menu_still_reach_the_desktop(start):
    hands = start("no-desktop-key")
    hands.keys(DESKTOP, OPEN)
    assert "Finder opened Macintosh HD" not in hands.guest.log
    hands.click(600, 400)
    hands.keys("m", OPEN)
    assert hands.guest.log[-1] == "Finder opened Macintosh HD"
    hands.drag((160, 10), (160, 28))
    hands.keys("t", OPEN)
    assert hands.guest.log[-1] == "Finder opened Trash"
    hands.drag((160, 10), (160, 66))
    hands.keys("n", OPEN)
    assert hands.guest.log[-1] == "Finder opened Names"


def test_a_document_is_sent_to_its_creator(start):
    hands = start()
    assert open_path(hands, "orphan") == "Finder shows an alert"
    hands.keys("return")
    open_path(hands, "letter")
    # The program ends at its first event that is not an idle one.
    assert hands.guest.log[-2:] == ["launched Writer", "Writer quit"]


@pytest.mark.parametrize(
    ("habits", "left", "title"), [("", 224, "Shut Down"), ("german", 334, "Ausschalten")]
)
def test_shut_down_is_the_last_item_of_special_in_either_language(start, habits, left, title):
    hands = start(habits)
    with pytest.raises(TimeoutError):
        hands.drag((left, 10), (left, 20 + 5 * 16 + 2 * 6 + 8))
    assert hands.guest.log[-3:] == [f"chose {title}", "Shut Down chosen", "unmounted Macintosh HD"]


def test_the_application_menu_and_command_tab_switch_programs(start):
    hands = start()
    open_path(hands, "writer")

    def choose(y):
        hands.drag((780, 10), (780, y))
        return hands.guest.log[-1]

    assert choose(28) == "chose Hide Writer"
    assert choose(28).startswith("mouse up"), "the last program that is shown cannot be hidden"
    assert choose(60) == "chose Show All"
    hands.keys("command+tab")
    assert choose(82) == "chose Finder"
    assert choose(28) == "chose Hide Finder"


def test_without_now_nothing_dials(start):
    guest = start().guest
    guest.sleep(10)
    assert not guest.dials
