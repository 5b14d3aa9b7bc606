"""Fields, controls, windows and menus under the keyboard and mouse. The native build is watched through NOW."""

import contextlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.guest_desk import Application, forth_application
from support.guest_hands import KEYS, MODIFIERS, Hands
from support.native_guest import ask

BUTTON, FIELD, LABEL, POPUP, SCROLL_BAR, LIST = 0, 5, 6, 9, 10, 11
# The window's content is at 100, 100. A native program goes on to its next step at each press.
WINDOW = [
    ask("window", "Main", first=1, box=(0, 0, 400, 300)),
    ask("part", "", FIELD, box=(10, 10, 300, 48)),
    ask("part", "Size:", POPUP, box=(10, 100, 200, 20)),
    ask("part", "", SCROLL_BAR, box=(10, 200, 148, 16)),
    ask("part", "", LIST, box=(250, 100, 100, 64)),
    ask("limits", first="@3", box=(0, 100, 0, 0)),
    ask("items-to", first="@2"),
    *(ask("item", title) for title in ["Small", "Medium", "Large"]),
    ask("move", first="@0", box=(100, 100, 0, 0)),
    ask("show", first="@0"),
]
MENUS = [
    *(ask("menu", title) for title in ["", "File"]),
    ask("item", "Outer"),  # Step 14.
    ask("item", "Late"),
    ask("enable", first="@15"),
    ask("key", first="@15", second=ord("L")),
    ask("items-to", first="@14"),
    ask("item", "Inner"),
    ask("items-to", first="@19"),
    ask("item", "Deep"),
    ask("key", first="@21", second=ord("D")),
]
EVENTS = [ask("event")] * 200
PROGRAMS = {
    "Plain": [*WINDOW, *MENUS, *EVENTS],
    "Busy": [*WINDOW, ask("pause", first=2000), *EVENTS],
    "Late": [*WINDOW, *MENUS, ask("watch-menu-bar"), ask("event"), ask("enable", "", "@15", 1), *EVENTS],
    "Asks": [
        ask("window", "Question", first=2, box=(0, 0, 200, 100)),
        ask("part", "OK", BUTTON, box=(10, 10, 60, 20)),
        ask("part", "Cancel", BUTTON, box=(100, 10, 60, 20)),
        ask("show", first="@0"),
        ask("event"),
    ],
}


class Desk(Hands):
    """One of the programs above, in front."""

    def __init__(self, guest, name):
        super().__init__(guest)
        self.app = Application.launch(guest.connect(), name)
        self.app.host.until(self.app.windows)

    @property
    def window(self):
        return self.app.windows()[0]

    @property
    def text(self):
        return self.window["text"]["content"]

    @property
    def values(self):
        """Those of the pop-up and the lone scroll bar."""
        return [control["value"] for control in reversed(self.window["controls"])][:2]

    @property
    def chosen(self):
        return [line.removeprefix("chose ") for line in self.guest.log if line.startswith("chose ")]


@pytest.fixture(scope="module")
def disk(make_disk):
    return make_disk({name: forth_application("\n".join(steps)) for name, steps in PROGRAMS.items()})


@pytest.fixture
def start(native, disk):
    with contextlib.ExitStack() as running:
        yield lambda name="Plain", **options: Desk(
            running.enter_context(native(disk, full_screen=True, **options)), name
        )


def test_option_and_dead_keys_type_the_whole_upper_half_of_macroman(start):
    desk = start()
    keys = [key for key in KEYS if len(key) == 1 and key != "#"]
    strokes = [[f"{held}+{key}"] for held in ("option", "option+shift") for key in keys]
    strokes = [each for each in strokes if each[0] not in [f"option+{key}" for key in "e`iun"]]
    for accent, letters in {"e": "aeiou", "`": "aeiou", "i": "aeiou", "u": "aeiouy", "n": "ano"}.items():
        strokes += [[f"option+{accent}", held + letter] for letter in letters for held in ("", "shift+")]
    for first in range(0, len(strokes), 20):
        desk.keys(*(chord for each in strokes[first : first + 20] for chord in each), wait=0.04)
    assert set(desk.text) == {"`", *bytes(range(128, 256)).decode("mac_roman")}


def test_what_each_modifier_does_to_a_key(start):
    desk = start()
    desk.keys(
        "option+e", "e", "option+e", "x", "option+n", " ", "option+shift+k", "control+a", "end", "command+j"
    )
    desk.keys("caps", "a", "1", "option+o", "caps", "keypad7", "f1", "help", "clear", "b", "left", "forward")
    assert desk.text == "é\N{ACUTE ACCENT}x\N{SMALL TILDE}\uf8ffA1Ø7"


def test_the_key_map_has_every_key_that_is_down(native, tmp_path):
    with native(ram=tmp_path / "ram") as guest:

        def down(modifiers, *keys):
            guest.report_keys(modifiers, *(KEYS[key] for key in keys))
            guest.run(0)
            with (tmp_path / "ram").open("rb") as ram:
                bits = int.from_bytes(ram.read(0x4184)[0x4174:], "little")
            return {code for code in range(128) if bits >> code & 1}

        assert down(0xF0, "a", "f15", "clear", "help") == {0x37, 0x38, 0x3A, 0x3B, 0, 0x71, 0x47, 0x72}
        assert down(0, "caps") == down(0) == {0x39}
        assert down(0, "caps") == set()


def test_a_busy_program_gets_only_the_last_twenty_keys(start):
    desk = start("Busy")
    desk.keys(*"abcdefghijklmnopqrstuvwxyz", wait=2)
    assert desk.text == "ghijklmnopqrstuvwxyz"


def test_text_is_selected_cut_and_pasted(start):
    desk = start()
    desk.keys(*"one two three")
    desk.click(147, 118)
    desk.click(147, 118)
    desk.keys("command+x", "end", "command+v")
    assert desk.text == "one  threetwo"
    desk.click(110, 118)
    desk.click(133, 118, holding="shift")
    desk.keys("1")
    assert desk.text == "1  threetwo"
    desk.drag((300, 118), (120, 118))
    desk.keys("command+c", "command+a", "command+v", "shift+left", "x")
    assert desk.text == " threetwx"
    desk.keys("tab", "y")
    assert desk.text == "y"


@pytest.mark.parametrize("key", ["escape", "command+."])
def test_a_dialog_is_cancelled_by_key(start, key):
    desk = start("Asks")
    desk.keys(".", "command+q")
    assert desk.window["title"] == "Question"
    desk.keys(key)
    assert desk.guest.log[-1] == "Asks quit"


@pytest.mark.parametrize(("habits", "back", "track"), [("", 234, 110), ("arrows-apart", 118, 126)])
def test_a_scroll_bar_steps_pages_repeats_and_is_dragged(start, habits, back, track):
    desk = start(habits=habits)
    for x, value in [(250, 1), (track + 90, 11), (back, 10), (track + 2, 0)]:
        desk.click(x, 308)
        assert desk.values[1] == value
    desk.drag((track + 8, 308), (track + 48, 400))
    assert desk.values[1] == 0, "the pointer strayed"
    desk.drag((track + 8, 308), (track + 48, 308))
    assert desk.values[1] == 40
    desk.press(track + 90, 308)
    desk.guest.sleep(1)
    assert desk.values[1] == 80, "the thumb stops under the pointer"


def test_a_pop_up_opens_with_its_current_item_under_the_pointer(start):
    desk = start()
    desk.drag((300, 210), (300, 210 + 32))
    assert desk.values[0] == 3
    desk.click(300, 210)
    desk.click(300, 210 - 16)
    desk.click(115, 210)
    desk.click(300, 210 - 16)
    assert (desk.values[0], desk.chosen) == (2, ["Large", "Medium"]), "its label opens nothing"


def test_a_submenu_opens_only_after_a_delay(start):
    desk = start()
    desk.drag((50, 10), (50, 28), (160, 28), (240, 28))
    assert desk.chosen == []
    desk.press(50, 10)
    for x in (50, 160, 240):
        desk.move(x, 28, pressed=True)
        desk.guest.sleep(0.2)
    desk.release()
    assert desk.chosen == ["Deep"]


def test_a_command_key_lights_the_title_only_of_an_enabled_item(start, tmp_path):
    desk = start(ram=tmp_path / "ram")

    def lit_by(chord):
        desk.keys(chord, wait=0.05)
        with (tmp_path / "ram").open("rb") as ram:
            return int.from_bytes(ram.read(0x4A28)[0x4A26:])

    assert [lit_by(chord) for chord in ["command+l", "command+d", "a", "a"]] == [0, 129, 129, 0]


def test_a_program_can_update_its_menus_at_the_click(start):
    desk = start("Late")
    assert not desk.app.enabled("File", "Late")
    desk.drag((50, 10), (50, 44))
    assert desk.chosen == ["Late"]


def test_a_window_is_moved_and_grown_and_a_click_behind_only_brings_it_forward(start):
    desk = start()
    desk.drag((300, 88), (310, 108))
    desk.drag((505, 415), (555, 425))
    assert desk.window["rect"] == {"l": 110, "t": 100, "r": 560, "b": 430}
    desk.click(700, 300)
    desk.click(260, 328)
    assert (desk.window["front"], desk.values[1]) == (True, 0)


PLACES = st.sampled_from(
    [(50, 10), (50, 28), (160, 28), (780, 10), (780, 28), (150, 118), (300, 210), (120, 308), (250, 308), (360, 210),
     (458, 210), (495, 395), (105, 88), (478, 88), (300, 88), (735, 58), (90, 90), (0, 599)]
)  # fmt: skip
CHORDS = st.tuples(st.sampled_from([0, *MODIFIERS.values(), 10, 12]), st.integers(0, 0x70))


@pytest.mark.long
@settings(max_examples=15, deadline=None)
@given(st.lists(st.tuples(PLACES, st.booleans(), st.none() | CHORDS), min_size=30, max_size=60))
def test_no_input_upsets_the_sanitizers(native, disk, steps):
    with native(disk, full_screen=True) as guest:
        desk = Desk(guest, "Plain")
        for place, pressed, chord in steps:
            guest.report_keys(*chord or [0])
            desk.move(*place, pressed=pressed)
        assert "Finder" in desk.app.host.processes()
