"""Why a guest has not dialled."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from macrig.base.waiting import Deadline
from macrig.now.switchboard.diagnosis import why_no_dial
from macrig.now.worker import ask_worker
from macrig.rig.emulated_mac import EmulatedMac
from support.images import failing
from support.linux import PROFILE

HOLD_REPLIES = (
    'machine.arguments = ["-object", "filter-buffer,id=hold,netdev=net,queue=tx,interval=900000000"]'
)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ("wire.port = 5251", "It dials port 5250, not 5251"),
        pytest.param(
            'wire.address = "10.0.2.9"', "It tries to reach 10.0.2.2, not 10.0.2.9", marks=pytest.mark.long
        ),
        pytest.param(HOLD_REPLIES, "asked for a DHCP lease and never used one", marks=pytest.mark.long),
    ],
    ids=["port", "address", "lease"],
)
@pytest.mark.long
def test_a_guest_that_never_dials_is_diagnosed_from_its_traffic(user, change, words):
    user.profile("silent", f"deadlines.boot = 10\n{change}")
    assert words in failing(user.macrig("image", "qualify", "silent", "--json").refused(1))["boots"]["detail"]


@given(
    st.lists(
        st.tuples(st.sampled_from([b"\x08\x00", b"\x08\x06", b"zz"]), st.binary(max_size=70)), max_size=4
    ),
    st.binary(max_size=20),
)
def test_any_capture_gets_a_diagnosis(frames, tail):
    packets = (bytes(12) + kind + body for kind, body in frames)
    pcap = bytes(24) + b"".join(
        bytes(8) + len(packet).to_bytes(4, "little") * 2 + packet for packet in packets
    )
    category, _ = why_no_dial(pcap + tail, ("10.0.2.2", 5250), "10.0.2.254")
    assert (category == "no-network") == all(len(body) < 28 for _, body in frames)


@pytest.mark.long
def test_a_guest_that_has_its_lease_and_dials_nothing(user, linux_images, monkeypatch):
    """Its boot is captured. It is diagnosed before the worker is asked, and after: it then looks for QEMU's address."""
    launch = EmulatedMac._launch
    monkeypatch.setattr(
        EmulatedMac, "_launch", lambda mac, date: (machine := launch(mac, date)).start_capture() or machine
    )
    with user.open_vm(PROFILE, cold=True) as vm:
        machine = vm._machine()
        quiet = (machine.places.scratch / "boot.pcap").read_bytes()
        assert machine.qemu.wait(ask_worker(vm.network.forward(1400), Deadline(60)))["machineId"] == "linux"
        asked = machine.stop_capture(keep=False)
    for pcap in (quiet, asked):
        category, cause = why_no_dial(pcap, ("10.0.2.9", 5250), machine.network.gateway)
        assert (category, cause.partition(". ")[0]) == (
            "no-dial",
            "Its network is up (10.0.2.15), and it dials nothing",
        )
