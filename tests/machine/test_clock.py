"""A restored guest has the right date. States are made old by changing when their manifests say they were saved."""

import calendar
import json
import struct
import time
from dataclasses import replace
from types import SimpleNamespace

import macrig
import pytest
from hypothesis import given
from hypothesis import strategies as st
from macrig.machine import clock
from macrig.machine.clock import SavedClock, find_time
from macrig.machine.low_memory import read_memory
from macrig.machine.machine import RestoredClock
from support import linux

DAY = 24 * 3600
WEEKS = 21 * DAY
FROM_1904_TO_1970 = 2082844800
NOW = 3_900_000_000
# Far more than a restore loses, and far less than any state here is aged by.
SLACK = 30
CHIP = '" get-time" " rtc" open-dev $call-method decimal . . . . . . hex'


@pytest.fixture
def alone(user, tmp_path, monkeypatch):
    user.cache = tmp_path / "cache"
    monkeypatch.setenv("MACRIG_CACHE", str(user.cache))
    return user


def age_state(user, seconds):
    """The guest's clocks stay as they were saved, so a restore should put them that far ahead of this computer's."""
    (path,) = user.cache.glob("v1/warm/*/manifest.json")
    manifest = json.loads(path.read_text())
    manifest["clock"] = vars(SavedClock(**manifest["clock"]).older_by(seconds))
    path.write_text(json.dumps(manifest))


def chip_time(vm):
    return calendar.timegm([int(word) for word in vm.firmware.run(CHIP).split()])


def clock_in_receipt(user):
    (receipt,) = user.out.glob("*/receipt.json")
    life = json.loads(receipt.read_text())["lives"][0]
    return life["clock"], life["clock_behind_seconds"]


def booted(user):
    return "boot" in [event["stage"] for event in user.result.events("stage")]


@pytest.mark.long
def test_mac_os_time_is_set_at_a_warm_start_and_a_rewind(alone):
    def ahead():
        mac_time = int.from_bytes(read_memory(vm._machine(), 0x420C, 4))
        return mac_time - FROM_1904_TO_1970 - time.time()

    with alone.open_vm("reference") as vm:
        assert abs(ahead()) < SLACK
    age_state(alone, WEEKS)
    with alone.open_vm("reference") as vm:
        assert ahead() == pytest.approx(WEEKS, abs=SLACK)
        point = vm.checkpoint()
        point._state.facts["clock"] = vars(point._state.clock.older_by(DAY))
        vm.rewind(point)
        vm.now.files.put("Dated", "by the guest")
        written = vm.now.files.stat("Dated")["modified"]
    assert written - FROM_1904_TO_1970 - time.time() == pytest.approx(WEEKS + DAY, abs=SLACK)
    assert (booted(alone), clock_in_receipt(alone)) == (False, ("set", 0))
    assert alone.macrig("verify", alone.out).status == 0


@pytest.mark.parametrize("via", ["pmu", "cuda"])
@pytest.mark.long
def test_the_chip_is_set(alone, via):
    alone.profile("it", f'machine.type = "mac99,via={via}"', extends="firmware")
    with alone.open_vm("it") as vm:
        assert chip_time(vm) == pytest.approx(time.time(), abs=SLACK)
        point = vm.checkpoint()
        point._state.facts["clock"] = vars(point._state.clock.older_by(WEEKS))
        vm.rewind(point)
        assert chip_time(vm) == pytest.approx(time.time() + WEEKS, abs=SLACK)
        vm.checkpoint()  # The guest's own clock is no less behind for being saved again.
    assert clock_in_receipt(alone) == ("chip-only", pytest.approx(WEEKS, abs=SLACK))
    assert alone.result.events("clock")[-1]["behind"] == pytest.approx(WEEKS, abs=SLACK)


def test_a_date_that_the_profile_fixes_is_kept(alone):
    alone.profile("it", 'machine.arguments = ["-rtc", "base=2001-02-03T04:05:06"]', extends="firmware")
    with alone.open_vm("it"):
        age_state(alone, WEEKS)
    with alone.open_vm("it") as vm:
        assert time.gmtime(chip_time(vm))[:4] == (2001, 2, 3, 4)
    assert (booted(alone), clock_in_receipt(alone)) == (False, ("fixed", 0))


@pytest.mark.long
def test_a_state_whose_guests_clock_is_unknown_is_not_used_on_a_later_day(alone):
    with alone.open_vm("firmware"):
        age_state(alone, DAY)
    with alone.open_vm("firmware"):
        pass
    assert booted(alone)


@pytest.mark.long
def test_a_guest_that_does_not_count_on_from_its_time_is_not_said_to_be_set(alone, monkeypatch):
    # QEMU then writes nothing, which looks the same as a guest that puts its own count back.
    monkeypatch.setattr(clock.ClockSetting, "options", [])
    with alone.open_vm("reference") as vm:
        vm.checkpoint()
    assert [event["state"] for event in alone.result.events("clock")[-2:]] == ["chip-only"] * 2


@pytest.mark.parametrize(
    ("reading", "counts"), [(NOW + 1, True), (NOW, False), (NOW - 3599, False), (1, False)]
)
def test_only_a_count_that_goes_on_from_the_given_time_confirms_it(monkeypatch, reading, counts):
    monkeypatch.setattr(clock, "_TICK_SECONDS", 0)
    monkeypatch.setattr(clock, "read_memory", lambda *_: reading.to_bytes(4))
    machine = SimpleNamespace(restored_clock=RestoredClock(0, 0, NOW))
    assert clock.counts_on(machine, SavedClock(0, 0, False, 0, 0, 0x420C, 0)) is counts


@pytest.mark.usefixtures("linux_images")
@pytest.mark.long
def test_linux_has_the_chip_set_and_its_own_clock_reported(user):
    with user.open_vm(linux.PROFILE) as vm:
        point = vm.checkpoint()
        point._state.facts["clock"] = vars(point._state.clock.older_by(WEEKS))
        vm.rewind(point)
        own, _, chip = map(float, linux.run(vm, "time").split())
        assert chip == pytest.approx(time.time() + WEEKS, abs=SLACK)
    assert clock_in_receipt(user) == ("chip-only", pytest.approx(chip - own, abs=SLACK))


def test_the_day_must_be_the_same_in_utc_and_here(monkeypatch):
    def gives_right_day(saved_hour, hour):
        monkeypatch.setattr(time, "time", lambda: hour * 3600)
        return replace(saved, guest_right_at=saved_hour * 3600).gives_right_day

    saved = SavedClock(0, 0, False, 0, 0, None, 0)
    monkeypatch.setattr(time, "localtime", lambda seconds: time.gmtime(seconds + 9 * 3600))
    assert [gives_right_day(*hours) for hours in [(1, 14), (14, 16), (23, 25)]] == [True, False, False]


def low_memory(*readings):
    pages = [bytearray(0x1000) for _ in readings]
    for page, reading in zip(pages, readings, strict=True):
        struct.pack_into(">I", page, 0x20C, reading)
    return b"".join(pages)


@given(st.integers(3 * 10**9, 4 * 10**9), st.integers(-56, 56), st.integers(-120, 120))
def test_time_is_found_in_any_zone_and_only_where_it_is_unmistakable(chip, quarter_hours, drift):
    reading = chip + quarter_hours * 900 + drift
    assert find_time(low_memory(0, reading), chip) == 0x120C
    assert find_time(low_memory(reading, reading), chip) is None
    assert find_time(low_memory(reading + 450, reading + 2 * DAY), chip) is None
    assert find_time(low_memory(reading)[:0x828] + b"\1" + bytes(0x7D7), chip) is None


@given(st.binary(max_size=40), st.sampled_from([b"", b"\0\6\0\0\0\0{}", b'\0\6\0\0\0\0{"devices": []}']))
def test_a_state_of_an_unknown_layout_is_refused(start, end):
    with pytest.raises(macrig.RigError, match="could not be put right"):
        clock._saved_field(start + end, ("pmu",), "tick_offset")
