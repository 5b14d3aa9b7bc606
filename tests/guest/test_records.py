"""Mac OS's records in the guest's memory: the address space, the heaps, and the ways in which they are awkward."""

import contextlib
import mmap
import re

import pytest
from support.guest_memory import PAGE, GuestMemory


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
