"""The setting `clock`: the date on the guest's clock, at a warm start, a rewind and a restart."""

import datetime

import macrig
import pytest
from macrig.base.quantities import MacDate
from macrig.evidence.events import read_events
from macrig.machine.clock import SavedClock
from macrig.profiles.profile import load_profile
from macrig.rig.disks.warm_state import may_share_across_dates

# Far more than a test takes, and far less than any wrong date is off by.
SLACK = 300
CHIP = '" get-time" " rtc" open-dev $call-method decimal . . . . . . hex'


def date(text):
    return MacDate.parse(text, "clock")


def guests_date(vm):
    vm.now.files.put("Dated", "by the guest")
    dated = vm.now.files.stat("Dated")["modified"]
    vm.now.files.trash("Dated")
    return dated


def booted(vm):
    return any(event.get("stage") == "boot" for event in read_events(vm.evidence))


def test_a_date_needs_no_boot_of_its_own(user, vm):
    with user.open_vm(clock="2020-02-29 12:00") as dated:
        assert 0 <= guests_date(dated) - date("2020-02-29T12:00") < SLACK
        assert not booted(dated)
    assert user.result.events("mishap")[0]["what"] == 'clock="2020-02-29T12:00:00"'


@pytest.mark.long
def test_a_date_holds_through_a_rewind(user):
    leap_day = date("2020-02-29T12:00")
    with user.open_vm(clock="2020-02-29 12:00") as dated:
        point = dated.checkpoint()
        point._state.facts["clock"] = vars(point._state.clock.older_by(10 * SLACK))
        dated.rewind(point)
        assert 0 <= guests_date(dated) - leap_day < SLACK


@pytest.mark.long
@pytest.mark.macrig(clock="2040-02-06T06:28:15")
def test_the_clock_ends_in_2040_and_goes_on_from_1904_through_a_read_and_a_restart(vm):
    assert (guests_date(vm) + 1) % 2**32 < SLACK
    with vm._rig.clean_disks() as (_, copys_dates):
        assert date("1904-01-04") in copys_dates
    before = (guests_date(vm) + 1) % 2**32
    vm.restart()
    assert before <= guests_date(vm) < SLACK


@pytest.mark.long
def test_a_guest_whose_clock_cannot_be_set_boots_with_the_date(user):
    user.profile("it", "clock = 1969-12-31T23:59:59", extends="firmware")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("macrig.rig.disks.warm_state.may_share_across_dates", lambda *_: True)
        with user.open_vm("it") as vm:
            assert vm.firmware.run(CHIP).split()[:4] == ["1970", "1", "1", "0"]


def test_a_state_is_not_shared_with_what_may_read_the_date_at_startup(tmp_path):
    reference = load_profile("reference", tmp_path)
    assert may_share_across_dates(reference, [{"path": "Applications:System Picker"}])
    assert not may_share_across_dates(reference, [{"path": "System Folder:Extensions:Mine"}])
    assert not may_share_across_dates(load_profile("firmware", tmp_path), [])


def test_setting_a_date_moves_the_chip_as_far_as_time():
    clock = SavedClock(0, 0, False, 0, 2**32 - 10, 0x420C, 1000, 1003).set_to(5000).older_by(99)
    setting = clock.setting()
    assert (setting.time_reading, clock.chip_reading, int.from_bytes(setting.chip_bytes)) == (
        5000,
        5003,
        3990,
    )


def test_a_profile_and_a_script_take_a_date_and_refuse_one_out_of_range(user):
    user.profile("it", "clock = 2020-02-29")
    profile = load_profile("it", user.path)
    assert (profile.settings.clock.text, profile.table["clock"]) == ("2020-02-29T00:00:00", "2020-02-29")
    with pytest.raises(macrig.InputError, match="1904-01-01T00:00:00 to 2040-02-06T06:28:15"):
        user.open_vm(clock=datetime.date(2041, 1, 1)).__enter__()
    assert not user.out.exists()
