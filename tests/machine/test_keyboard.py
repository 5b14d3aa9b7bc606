"""The keyboard."""

import string
import struct
import unicodedata
from itertools import groupby

import pytest
from macrig import GuestTimeout, InputError, expect
from macrig.base.key_layout import NAMED
from macrig.machine import key_pace, low_memory
from macrig.machine.keyboard import keys_for_chord, keys_for_text
from support.linux import on_linux


@pytest.mark.parametrize(
    ("chord", "keys"),
    [
        ("Command-Q", ["meta_l", "q"]),
        ("Q", ["shift", "q"]),
        ("command--", ["meta_l", "minus"]),
        ("option-shift-return", ["alt", "shift", "ret"]),
        ("shift-Forward Delete", ["shift", "delete"]),
        ("command-keypad-", ["meta_l", "kp_subtract"]),
        ("caps lock", ["caps_lock"]),
        ("ƒ", ["alt", "f"]),
    ],
)
def test_chords(chord, keys):
    assert keys_for_chord(chord) == keys


def test_a_misspelt_chord_is_refused():
    with pytest.raises(InputError, match="Did you mean command"):
        keys_for_chord("comand-q")


MAC_ROMAN = bytes([*range(32, 127), *range(128, 256)]).decode("mac_roman")


def test_each_character_of_mac_roman_has_keys_of_its_own_composed_or_not():
    assert len({repr(keys_for_text(character)) for character in MAC_ROMAN}) == len(MAC_ROMAN)
    assert keys_for_text(unicodedata.normalize("NFD", MAC_ROMAN)) == keys_for_text(MAC_ROMAN)
    assert keys_for_text("É”") == [["alt", "e"], ["shift", "e"], ["alt", "shift", "bracket_left"]]


@pytest.mark.long
@pytest.mark.macrig(image="reference-plain")
def test_all_of_mac_roman_is_typed_into_notes_and_saved(vm):
    app = vm.launch("Applications:Notes")
    app.menu("File", "New")
    app.window("untitled").field().fill("")
    vm.keyboard.type(unicodedata.normalize("NFD", MAC_ROMAN))
    app.menu("File", "Save As…")
    app.window("Save").field().fill("Note")
    app.window("Save").button("Save").press()
    expect(app.window("Note")).to_be_visible()
    with vm.keyboard.holding("command", "option"):  # The copy that is read must shut down without them.
        assert vm.files.get("Note").data.decode("mac_roman") == MAC_ROMAN


def test_what_cannot_be_sent_is_refused_before_any_key(vm):
    for mistake, words in [
        (lambda: vm.keyboard.type("ok ✓"), "MacRoman has no '✓'"),
        (lambda: vm.keyboard.type("x\u0301"), "MacRoman has no"),
        (lambda: vm.keyboard.type("\x1b"), "control character"),
        (lambda: vm.keyboard.type(b"a"), "not as bytes"),
        (lambda: vm.keyboard.press(5), "not as int"),
        (lambda: vm.keyboard.press("é"), "two keystrokes"),
        (lambda: vm.keyboard.press("keypad="), "cannot send"),
        (lambda: vm.keyboard.holding("shift", "a"), "not 'a'"),
        (lambda: vm.keyboard.holding("capslock"), "not 'capslock'"),
        (lambda: vm.keyboard.holding(), "not nothing"),
    ]:
        with pytest.raises(InputError, match=words):
            mistake()
    assert vm._machine().inputs.key_pace is None


def is_shift_down(vm):
    return low_memory.is_key_down(vm._machine(), 0x4000, 56)


@pytest.mark.long
def test_a_modifier_is_held_through_keys_and_rewinds_and_let_go_after_an_error(vm):
    before = vm.checkpoint()
    with pytest.raises(ZeroDivisionError), vm.keyboard.holding("shift"):
        assert is_shift_down(vm)
        with vm.keyboard.holding("shift"):
            vm.keyboard.type("A")
        assert is_shift_down(vm)
        inside = vm.checkpoint()
        assert is_shift_down(vm)
        vm.rewind(before)
        assert is_shift_down(vm)
        raise ZeroDivisionError
    assert not is_shift_down(vm)
    vm.rewind(inside)
    assert not is_shift_down(vm)


@pytest.mark.long
def test_a_modifier_is_held_again_after_a_restart(vm):
    with vm.keyboard.holding("shift"):
        vm.restart()
        assert is_shift_down(vm)
        vm.shut_down()


class BusyProgram:
    """Mac OS's event queue, with one event that is never taken, and a program that looks at it now and then."""

    def __init__(self, monkeypatch, looks_between_turns):
        self.waiting = self.most_waiting = self.sent = self._looks = 0
        self._looks_between_turns = looks_between_turns
        monkeypatch.setattr(key_pace.KeyPace, "send", self.send)
        monkeypatch.setattr(low_memory, "last_event", self.last_event)

    def send(self, changes):
        self.sent += len(changes)
        self.waiting += len(changes)
        self.most_waiting = max(self.most_waiting, self.waiting)

    def last_event(self, *_):
        self._looks += 1
        if self._looks % self._looks_between_turns == 0:
            self.waiting = 0
        return 0x9000 + 22 * self.waiting


def test_a_busy_program_loses_no_key(vm, monkeypatch):
    program = BusyProgram(monkeypatch, 15)
    vm.keyboard.type("a" * 30)
    for _ in range(30):
        vm.keyboard.press("down")
    assert (program.sent, program.most_waiting) == (120, 16)


def test_a_program_that_takes_no_events_gets_single_keys_but_no_text(vm, monkeypatch):
    program = BusyProgram(monkeypatch, 10**9)
    monkeypatch.setattr(key_pace, "_NEGLECT_SECONDS", 0.01)
    monkeypatch.setattr(vm._machine(), "_timeout", 0.01)
    with pytest.raises(GuestTimeout, match=r"had not taken its keys.*8 of 30 keys"):
        vm.keyboard.type("a" * 30)
    for _ in range(30):
        vm.keyboard.press("space")
    assert program.sent == 2 * 38
    monkeypatch.undo()


# From the USB HID usage tables.
USAGES = {
    **{"f13": 0x46, "f14": 0x47, "f15": 0x48, "help": 0x49, "forwarddelete": 0x4C, "clear": 0x53},
    **{"keypad/": 0x54, "keypad*": 0x55, "keypad-": 0x56, "keypad+": 0x57, "keypad.": 0x63, "keypad0": 0x62},
    **{f"keypad{digit}": 0x58 + digit for digit in range(1, 10)},
    **{"capslock": 0x39, "f12": 0x45, "enter": 0x58, "left": 0x50},
}


@pytest.mark.long
def test_each_named_key_arrives_as_that_key(user, tmp_path, linux_images):
    assert set(USAGES) - set(NAMED) == {"capslock"}
    capture = tmp_path / "keyboard.pcap"
    user.profile(
        "captured",
        f"""
        disks = [{{ file = "{linux_images}/boot.img" }}]
        machine.arguments = ["-global", "usb-kbd.pcap={capture}"]
        worker = {{ probe = "serial", pattern = "linux ready" }}
        shutdown.route = "test"
        """,
        extends="plain",
    )
    user.tests(f"""
        def test_it(vm):
            for name in {list(USAGES)}:
                vm.keyboard.press(name)
            vm.serial.send("off\\n")
    """)
    user.pytest("--macrig-image=captured", "--macrig-cold").passed()
    data, at, keys = capture.read_bytes(), 24, []
    while at < len(data):
        (size,) = struct.unpack_from("=I", data, at + 8)
        packet, at = data[at + 16 : at + 16 + size], at + 16 + size
        if packet[8:11] == b"C\x01\x81" and len(packet) == 72:  # A finished interrupt transfer to the guest.
            keys.append(packet[66])
    assert [key for key, _ in groupby(keys) if key] == [*USAGES.values()]


@pytest.mark.long
def test_no_key_of_a_long_line_is_lost(user):
    machine = 'machine = { screen = true, type = "mac99,via=pmu,graphics=off" }'
    user.profile("typed", machine, extends="firmware")
    user.tests("""
        def test_it(vm):
            vm.serial.send('" keyboard" input\\r')
            vm.serial.expect(r"(?s)keyboard. input.*0 > ")
            vm.keyboard.type("0" + " 1 +" * 15 + " .\\n")
            vm.serial.expect(r"\\. f +ok")
    """)
    user.pytest("--macrig-image=typed", "--macrig-cold").passed()
    assert "via=pmu" in (user.out / "test_it/qemu-command.log").read_text()


@on_linux
def test_a_long_line_reaches_linux_whole(vm):
    text = "".join(vm.random.choices(string.ascii_letters + string.digits + "!@#-", k=150))
    vm.keyboard.type(f"echo {text}\n")
    assert vm.serial.expect(r"(?m)^ok (\S{20,})\s")[1] == text
