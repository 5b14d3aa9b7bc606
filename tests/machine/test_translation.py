"""Address translation, against QEMU's own."""

import random
import re

import pytest
from macrig.machine.memory import PAGE
from macrig.machine.translation import read_mmu
from macrig.toolbox.guest_memory import NOT_MAC_OS
from macrig.toolbox.reader import reader_of
from support.linux import on_linux


def check_against_qemu(machine, segment_count):
    """Compare pages that are in the hash table, their neighbours, and pages that are most likely not."""
    qemu = machine.qemu
    assert reader_of(machine).snapshot(60).unread == NOT_MAC_OS
    qemu.wait(qemu.execute("stop"))
    while not int(re.search(r"MSR +(\w+)", qemu.wait(qemu.human("info registers")))[1], 16) & 0x10:
        qemu.wait(qemu.execute("cont"))
        qemu.wait(qemu.execute("stop"))
    mmu, chance = qemu.wait(read_mmu(qemu, segment_count)), random.Random(1)
    known = mmu.frames(machine.memory)
    mapped = chance.sample(sorted(known), min(len(known), 40))
    pages = [*mapped, *(page ^ 1 for page in mapped), *chance.sample(range(segment_count << 16), 20)]
    answers = [re.search(r"gpa: (\w+)", qemu.wait(qemu.human(f"gva2gpa {page * PAGE:#x}"))) for page in pages]
    frames = [mmu.frame(machine.memory.read, page) for page in pages]
    qemu.wait(qemu.execute("cont"))
    assert frames == [answer and int(answer[1], 16) for answer in answers] == list(map(known.get, pages))
    assert len(mapped) >= 10 and None in frames


@pytest.mark.macrig(image="firmware")
def test_it_agrees_under_openbios(vm):
    check_against_qemu(vm._machine(), 16)


@pytest.mark.long
@on_linux
def test_it_agrees_under_linux(vm):
    # Linux maps its kernel, in the segments above these, by block translations.
    check_against_qemu(vm._machine(), 12)
