"""macrig's two 68K programs, and the guest's interpreter for them, in the native build."""

import struct
from dataclasses import replace

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from macrig import ClassicFile
from macrig.classic.resources import find_resource
from macrig.images.crash_check import CRASHES, QUITS
from support.bare_guest import Refusal
from support.guest_desk import Application
from support.guest_hands import Hands

from scripts.crash_programs import crashing_program, quitting_program, resource_fork

ENDS = {"Quits": "Quits quit", "Crashes": "Crashes crashed with an error of type 3"}


def with_code(code):
    program = quitting_program()
    segments = {0: find_resource(program.resource, b"CODE", 0), 1: struct.pack(">2H", 0, 1) + code}
    return replace(program, resource=resource_fork({b"CODE": segments}))


@pytest.fixture(scope="module")
def disk(make_disk):
    return make_disk({"Quits": quitting_program(), "Crashes": crashing_program()})


def test_the_programs_that_are_shipped_are_those_of_the_listing():
    shipped = [ClassicFile.load(path) for path in (CRASHES, QUITS)]
    assert [(file.type, file.resource) for file in shipped] == [
        ("APPL", program().resource) for program in (crashing_program, quitting_program)
    ]


def choose_quit(hands, host, name):
    hands.press(50, 10)
    hands.move(60, 28, pressed=True)
    hands.release()


WAYS = {
    "key": lambda hands, host, name: hands.keys("command+q"),
    "menu": choose_quit,
    "Apple event": lambda hands, host, name: host.command("quit", target=name),
}


@pytest.mark.parametrize("way", WAYS)
def test_each_program_waits_to_be_asked_and_then_ends_in_its_own_way(native, disk, way):
    with native(disk) as guest:
        hands, host = Hands(guest), guest.connect()
        for name, end in ENDS.items():
            app = Application.launch(host, name)
            assert app.enabled("File", "Quit")
            hands.keys("q", "command+w", "return")
            assert name in host.processes()
            WAYS[way](hands, host, name)
            guest.wait(lambda end=end: end in guest.log, 0.5)


def test_a_program_that_is_not_asked_ends_after_ten_seconds(native, disk):
    with native(disk) as guest:
        guest.connect().command("launch", target="Quits")
        guest.sleep(9.8)
        assert ENDS["Quits"] not in guest.log
        guest.sleep(0.4)
        assert ENDS["Quits"] in guest.log


def test_faults_have_their_error_types(guest, host):
    faults = {
        "4E71 A9F4": 3,  # NOP, which the programs do not use
        "A9C8 A9F4": 3,  # SysBeep, likewise
        "4859 A9F4": 3,  # pea (a1)+, which no processor has
        "207C 0000 1001 4ED0": 2,  # a jump to an odd address
        "207C 00F0 0000 4290 A9F4": 1,  # a store outside memory
        "A912 A9F4": 1,  # InitWindows before InitGraf
    }
    for number, (code, error_type) in enumerate(faults.items()):
        host.put(name := f"Fault {number}", with_code(bytes.fromhex(code)))
        host.command("launch", target=name)
        guest.sleep(0.1)
        assert f"{name} crashed with an error of type {error_type}" in guest.log


@settings(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.dictionaries(st.integers(0, len(quitting_program().resource) - 1), st.integers(0, 255), max_size=12)
)
def test_a_damaged_program_harms_only_itself(native, disk, damage):
    fork = bytes(damage.get(at, byte) for at, byte in enumerate(quitting_program().resource))
    with native(disk) as guest:
        host = guest.connect()
        host.put("Damaged", replace(quitting_program(), resource=fork))
        try:
            host.command("launch", target="Damaged")
        except Refusal:
            assert "launched Damaged" not in guest.log
        Hands(guest).keys("command+q")
        assert "Finder" in host.processes()
