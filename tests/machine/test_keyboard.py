"""The keyboard."""

import string

import pytest
from macrig import InputError
from macrig.machine.keyboard import keys_for_chord
from support.linux import on_linux


@pytest.mark.parametrize(
    ("chord", "keys"),
    [
        ("Command-Q", ["meta_l", "q"]),
        ("Q", ["shift", "q"]),
        ("command--", ["meta_l", "minus"]),
        ("option-shift-return", ["alt", "shift", "ret"]),
    ],
)
def test_chords(chord, keys):
    assert keys_for_chord(chord) == keys


def test_a_misspelt_chord_is_refused():
    with pytest.raises(InputError, match="Did you mean command"):
        keys_for_chord("comand-q")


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
