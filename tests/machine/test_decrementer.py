"""The processor's timer lasts through a saved state, on any QEMU."""

import contextlib
import shutil
import struct

import pytest
from macrig import RigError
from macrig.base.sockets import make_socket_folder
from macrig.machine import decrementer
from macrig.machine.clock import SavedClock
from macrig.machine.command import Network
from macrig.machine.machine import Machine, Places
from macrig.machine.processor import read_registers
from macrig.machine.states import memory_of, restore_state, save_state
from macrig.profiles.hardware import Hardware
from support.processes import until

SET = 0x70000000
LOOP = 0xFFF0010C
MTDEC_R3 = 0x7C7603A6
# Sets the decrementer, clears r3 and spins.
SPINNING = [0x3C600000 | SET >> 16, MTDEC_R3, 0x38600000, 0x48000000]
# Allows naps, sets the decrementer and naps. Its interrupt, 0x800 further on, begins again.
NAPPING = [0x3C600040, 0x7C70FBA6, 0x3C600100, MTDEC_R3, 0x3C800004, 0x60848040, 0x7C800124, 0x48000000]
NAPPING += [0] * (0x200 - len(NAPPING)) + [0x4BFFF800]


def firmware(path, words):
    """An ELF file with these instructions at the reset vector."""
    code = struct.pack(f">{len(words)}I", *words)
    header = b"\x7fELF\1\2\1".ljust(16, b"\0") + struct.pack(
        ">HHIIIIIHHHHHH", 2, 20, 1, 0, 52, 0, 0, 52, 32, 1, 0, 0, 0
    )
    path.write_bytes(
        header + struct.pack(">8I", 1, 84, 0xFFF00100, 0xFFF00100, len(code), len(code), 5, 4) + code
    )
    return path


def restore(machine, folder, facts):
    machine.qemu.wait(restore_state(machine, folder, facts, SavedClock(**facts["clock"]).setting()), 20)


@pytest.fixture
def start(tmp_path, request):
    rom = firmware(tmp_path / "rom", getattr(request, "param", SPINNING))
    hardware = Hardware(screen=False, memory=64, arguments=("-bios", str(rom)))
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
    return tmp_path, save_state(machine, tmp_path, 60)


def test_it_goes_on_from_where_it_was_and_nothing_else_has_changed(start, saved):
    qemu = (machine := start(memory=memory_of(*saved))).qemu
    restore(machine, *saved)
    registers = qemu.wait(read_registers(qemu))
    assert 0 < registers.decrementer <= saved[1]["decrementer"] < SET
    assert registers.program_counter == LOOP
    assert "GPR00 0000000000000000 0000000000000000 0000000000000000 0000000000000000" in qemu.wait(
        qemu.human("info registers")
    )
    assert qemu.wait(qemu.human("xp /1xw 0")).split()[-1] == "0x00000000"


def test_a_timer_that_cannot_be_set_again_makes_warm_starts_unsafe(start, saved, monkeypatch):
    monkeypatch.setattr(decrementer, "_MTDEC_R3", 0x60000000)  # nop
    machine = start(memory=memory_of(*saved))
    with pytest.raises(RigError, match="Warm starts on it are unsafe"):
        restore(machine, saved[0], saved[1] | {"decrementer": SET // 2})


@pytest.mark.parametrize("start", [NAPPING], indirect=True, ids=["napping"])
def test_a_processor_that_is_stopped_asleep_is_restored(start, tmp_path):
    qemu = (machine := start()).qemu

    def stop_if_asleep():
        qemu.wait(qemu.execute("stop"))
        return qemu.wait(read_registers(qemu)).is_asleep or qemu.wait(qemu.execute("cont"))

    assert until(stop_if_asleep)
    facts = save_state(machine, tmp_path, 60)
    qemu = (machine := start(memory=memory_of(tmp_path, facts))).qemu
    restore(machine, tmp_path, facts)
    assert until(lambda: (now := qemu.wait(read_registers(qemu))).is_asleep and now.decrementer <= 1 << 24)
