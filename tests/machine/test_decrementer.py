"""The processor's timer lasts through a saved state, on any QEMU."""

import contextlib
import shutil
import struct

import pytest
from macrig import RigError
from macrig.base.sockets import make_socket_folder
from macrig.machine import decrementer
from macrig.machine.command import Network
from macrig.machine.machine import Machine, Places
from macrig.machine.processor import read_registers
from macrig.machine.states import restore_state, save_state
from macrig.profiles.hardware import Hardware
from support.processes import until

SET = 0x70000000
LOOP = 0xFFF0010C


def firmware(path):
    """An ELF file whose reset vector sets the decrementer, clears r3 and spins."""
    code = struct.pack(">4I", 0x3C600000 | SET >> 16, 0x7C7603A6, 0x38600000, 0x48000000)
    header = b"\x7fELF\1\2\1".ljust(16, b"\0") + struct.pack(
        ">HHIIIIIHHHHHH", 2, 20, 1, 0, 52, 0, 0, 52, 32, 1, 0, 0, 0
    )
    path.write_bytes(header + struct.pack(">8I", 1, 84, 0xFFF00100, 0xFFF00100, 16, 16, 5, 4) + code)
    return path


@pytest.fixture
def start(tmp_path):
    hardware = Hardware(screen=False, memory=64, arguments=("-bios", str(firmware(tmp_path / "rom"))))
    with contextlib.ExitStack() as holds:
        sockets = make_socket_folder()
        holds.callback(shutil.rmtree, sockets)

        def start(**options):
            machine = Machine(
                hardware, Network(), [], Places(tmp_path, tmp_path, sockets), lambda *_, **__: None, **options
            )
            return holds.enter_context(contextlib.closing(machine))

        yield start


@pytest.fixture
def saved(start, tmp_path):
    qemu = (machine := start()).qemu
    assert until(lambda: qemu.wait(read_registers(qemu)).program_counter == LOOP)
    qemu.wait(qemu.execute("stop"))
    return tmp_path / "state", qemu.wait(save_state(machine, tmp_path / "state"))


def test_it_goes_on_from_where_it_was_and_nothing_else_has_changed(start, saved):
    qemu = (machine := start(restoring=True)).qemu
    qemu.wait(restore_state(machine, *saved))
    registers = qemu.wait(read_registers(qemu))
    assert 0 < registers.decrementer <= saved[1] < SET
    assert registers.program_counter == LOOP
    assert "GPR00 0000000000000000 0000000000000000 0000000000000000 0000000000000000" in qemu.wait(
        qemu.human("info registers")
    )
    assert qemu.wait(qemu.human("xp /1xw 0")).split()[-1] == "0x00000000"


def test_a_timer_that_cannot_be_set_again_makes_warm_starts_unsafe(start, saved, monkeypatch):
    monkeypatch.setattr(decrementer, "_MTDEC_R3", 0x60000000)  # nop
    qemu = (machine := start(restoring=True)).qemu
    with pytest.raises(RigError, match="Warm starts on it are unsafe"):
        qemu.wait(restore_state(machine, saved[0], saved[1] // 2))


def test_a_guest_that_sleeps_on_it_starts_warm(user, tmp_path):
    user.cache = tmp_path / "cache"
    assert user.tests("def test_it(vm): pass").pytest().passed().rung["start"] == "warm"
