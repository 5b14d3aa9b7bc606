"""Disks that fail or are slow, and a network that is down or slow."""

import errno
import re
import socket
import struct
import time

import macrig
import pytest
from hypothesis import given
from hypothesis import strategies as st
from macrig.evidence.events import read_events
from macrig.machine.block_filters import filtered
from macrig.machine.mishaps import overlapping
from macrig.machine.network_faults import is_spared

NOW = ("10.0.2.2", 5250)
HELLO = b'{"proto":1,"id":1,"verb":"hello","args":{}}\n'


def mishaps(vm):
    return [(e["what"], e["state"]) for e in read_events(vm.evidence) if e["event"] == "mishap"]


def speed_limit(vm):
    return vm.qmp.execute("query-block")[0]["inserted"]["bps"]


def ask_worker(port, timeout=30):
    with socket.create_connection(("127.0.0.1", port), timeout) as worker:
        worker.sendall(HELLO)
        assert b"machineId" in worker.recv(1000)


def test_a_failing_disk_fails_only_in_its_block_and_only_as_asked(vm, now):
    now.files.put("Old", "old")
    with vm.disk.failing("write"):
        with vm.disk.failing("write"), vm.disk.failing("read"), pytest.raises(macrig.Refused):
            now.files.get("Old")
        assert now.files.get("Old").data == b"old"
        with pytest.raises(macrig.Refused):
            now.files.put("New", "new")
    failing_reads = vm.disk.failing("read")  # It is kept, since dropping it would end it too.
    with pytest.raises(macrig.Refused) as raised, failing_reads:
        now.files.get("Old")
    now.files.put("New", "new")
    assert now.files.get("New").data == b"new"

    assert '  during: vm.disk.failing("read")' in raised.value.__notes__
    assert mishaps(vm)[-2:] == [('vm.disk.failing("read")', "began"), ('vm.disk.failing("read")', "ended")]
    failed = [(e["access"], e["count"]) for e in read_events(vm.evidence) if e["event"] == "disk-errors"]
    assert [access for access, count in failed if count] == ["read", "write", "read"]
    assert failed[0] == failed[2]
    steps = [(e["action"], e["arguments"]) for e in read_events(vm.evidence) if e["event"] == "step"]
    assert ("MachineDisk.failing", "'read'") in steps


def test_the_slowest_of_nested_speeds_holds(vm, now):
    with vm.disk.slow("100K"):
        with vm.disk.slow(1e6):
            assert speed_limit(vm) == 102_400
        with vm.disk.slow(50_000):
            assert speed_limit(vm) == 50_000
        assert speed_limit(vm) == 102_400
        began = time.monotonic()
        now.files.put("Large", bytes(60_000))
        assert time.monotonic() - began > 0.3
    assert speed_limit(vm) == 0


def test_now_works_while_the_network_is_down_or_slow(vm, now):
    port, line = vm.network.forward(1400), vm._mac.switchboard.application_line
    with vm.network.slow(0.1), vm.network.down():
        with pytest.raises(TimeoutError):
            ask_worker(port, 0.7)
        now.files.put("Large", bytes(100_000))
    with vm.network.slow(300):
        assert len(now.files.get("Large").data) == 100_000
    with vm.network.slow(0.1):
        began = time.monotonic()
        ask_worker(port)
        assert time.monotonic() - began > 0.4  # Two round trips.
    assert vm._mac.switchboard.application_line is line


@pytest.mark.long
def test_what_would_end_a_mishap_is_refused_and_changes_nothing(vm):
    asked_for_earlier = [vm.disk.slow(10**6), vm.network.down()]
    point = vm.checkpoint()
    pid = vm.pid
    for mishap in asked_for_earlier:
        with mishap:
            for call in (vm.checkpoint, vm.restart, lambda: vm.rewind(point), vm.restarting().__enter__):
                with pytest.raises(macrig.InputError, match=r"cannot be used inside `with vm\.\w+\.\w+\("):
                    call()
    assert (vm.pid, vm.qmp.execute("query-status")["running"]) == (pid, True)


def test_wrong_arguments_are_refused_before_anything_is_staged(vm):
    wrong = {
        vm.disk.failing: ["both", "Write", None, ["read"]],
        vm.disk.slow: [0, -1, 0.5, True, "fast", float("nan"), float("inf")],
        vm.network.slow: [0, -1, 601, True, "1", float("nan")],
    }
    for method, values in wrong.items():
        for value in values:
            with pytest.raises(macrig.InputError, match=method.__name__):
                method(value)
    assert mishaps(vm) == []


@pytest.mark.parametrize(
    ("call", "body"),
    [
        ("vm.network.down()", lambda vm: vm.network.down()),
        ("vm.disk.recording()", lambda vm: (vm.disk.recording(), vm.cut_power())),
        pytest.param(
            "vm.disk.slow(5)", lambda vm: (vm.disk.slow(5), vm.checkpoint()), marks=pytest.mark.long
        ),
    ],
    ids=["alone", "before-a-cut", "before-a-checkpoint"],
)
def test_a_mishap_that_is_never_entered_fails_the_test(user, call, body):
    with pytest.raises(macrig.InputError, match=re.escape(f"Write `with {call}:`")), user.open_vm() as vm:
        body(vm)
    assert (user.result.rung["outcome"], user.result.events("gate")[-1]["passed"]) == ("failed", True)


def broken(access):
    """A filter that stands for this computer's own disk failing."""
    rule = {"event": "none", "iotype": access, "errno": errno.EIO}
    return lambda _, under: {"driver": "blkdebug", "image": under, "inject-error": [rule]}


def test_a_real_error_inside_a_mishap_is_this_computers_fault(user):
    with (
        pytest.raises(macrig.MacrigError),
        user.open_vm() as vm,
        vm.disk.failing("read"),
        filtered(vm._machine(), "writes", broken("write")),
    ):
        vm.now.files.put("New", "new")
    assert user.result.cause == ("test", "host-fault")
    assert "cannot use the guest's disk: Input/output error" in user.result.rung["failure"]["message"]


@pytest.mark.long
def test_files_can_be_read_inside_a_mishap(vm, now):
    now.files.put("Old", "old")
    with vm.disk.failing("read"), vm.disk.failing("write"), vm.disk.slow(10**6), vm.network.down():
        assert vm.files.get("Old").data == b"old"
        with pytest.raises(macrig.Refused):
            now.files.get("Old")


@given(
    st.lists(st.integers(1, 4), max_size=5).flatmap(
        lambda v: st.tuples(st.just(v), st.permutations(range(len(v))))
    )
)
def test_blocks_may_end_in_any_order(case):
    (values, order), held, applied = case, [], [None]
    blocks = [overlapping(held, value, applied.append) for value in values]
    for count, block in enumerate(blocks, 1):
        block.__enter__()
        assert applied[-1] == max(values[:count])
    for count, number in enumerate(order, 1):
        blocks[number].__exit__(None, None, None)
        assert applied[-1] == max((values[each] for each in order[count:]), default=None)


def frame(source, target, protocol=6, options=b""):
    header = struct.pack(">B8xB2x", 0x45 + len(options) // 4, protocol)
    addresses = socket.inet_aton(source[0]) + socket.inet_aton(target[0])
    return bytes(12) + b"\x08\x00" + header + addresses + options + struct.pack(">HH", source[1], target[1])


@given(st.binary(max_size=60))
def test_only_arp_and_the_link_to_now_are_spared(junk):
    guest = ("10.0.2.15", 5250)
    assert is_spared(frame(guest, NOW), NOW) and is_spared(frame(NOW, guest, options=bytes(8)), NOW)
    assert not is_spared(frame(guest, NOW, protocol=17), NOW)
    assert not is_spared(frame(guest, ("10.0.2.2", 80)), NOW)
    assert not is_spared(frame(guest, NOW), None)
    assert is_spared(bytes(12) + b"\x08\x06" + junk, None)
    assert not is_spared(bytes(12) + b"\x08\x00" + junk, NOW)
