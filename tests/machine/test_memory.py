"""Physical memory by both routes, in real QEMU."""

import contextlib
import os
import signal
from dataclasses import replace
from io import FileIO
from pathlib import Path

import pytest
from macrig import RigError
from macrig.machine import memory
from macrig.machine.command import Network, qemu_program
from macrig.machine.machine import Machine, Places
from macrig.machine.memory import Sample, Unreadable
from macrig.profiles.hardware import Hardware

SIZE = 64 << 20
PLACE, WORD = 0x20FFFE, bytes.fromhex("11223344")
# The processor never starts. QEMU's loader puts the word across the border of two pieces.
HARDWARE = Hardware(
    memory=SIZE >> 20,
    screen=False,
    arguments=("-S", "-device", f"loader,addr={PLACE:#x},data=0x44332211,data-len=4"),
)


@pytest.fixture
def start(tmp_path):
    def start(hardware=HARDWARE):
        machine = Machine(hardware, Network(), [], Places(*[tmp_path] * 3), lambda *_, **__: None)
        return machines.enter_context(contextlib.closing(machine))

    with contextlib.ExitStack() as machines:
        yield start


@pytest.fixture(params=["process", "monitor"])
def machine(request, start, monkeypatch):
    if request.param == "monitor":
        monkeypatch.setattr(memory, "open_process_memory", lambda _: FileIO("/no/such/file"))
    elif not Path("/proc/self/mem").exists():
        pytest.skip("this system does not show a process's memory as a file")
    machine = start()
    assert machine.memory.is_direct == (request.param == "process")
    return machine


def test_ram_is_read_to_its_end_and_no_further(machine):
    assert machine.memory.read_many([(PLACE, 4), (SIZE - 2, 2), (PLACE + 1, 1)]) == [WORD, b"\0\0", WORD[1:2]]
    assert Sample(machine.memory).read(PLACE - 1, 6) == b"\0" + WORD + b"\0"
    for address in (SIZE - 1, SIZE, -1):
        with pytest.raises(Unreadable, match="outside the machine's 64 MB"):
            machine.memory.read(address, 2)


def test_a_dead_qemu_is_named(machine):
    machine.memory.read(PLACE, 4)
    os.kill(machine.qemu.pid, signal.SIGKILL)
    with pytest.raises(RigError, match="SIGKILL"):
        while True:
            assert machine.memory.read(PLACE, 4) == WORD


def test_a_frozen_qemu_is_named(machine, monkeypatch):
    monkeypatch.setattr(memory, "_PULSE_SECONDS", 0)
    machine.memory.read(PLACE, 4)
    machine.qemu.monitor_seconds = 0.1
    os.kill(machine.qemu.pid, signal.SIGSTOP)
    with pytest.raises(RigError, match="is frozen"):
        for _ in range(1000):
            machine.memory.read(PLACE, 4)


def test_a_wrappers_memory_is_not_taken_for_qemus(start, tmp_path):
    wrapper = tmp_path / "wrapper"
    wrapper.write_text(f'#!/bin/sh\n"{qemu_program(HARDWARE)}" "$@"\nexit $?\n')
    wrapper.chmod(0o755)
    machine = start(replace(HARDWARE, program=str(wrapper)))
    assert (machine.memory.is_direct, machine.memory.read(PLACE, 4)) == (False, WORD)
