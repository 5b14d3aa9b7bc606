"""Failures are tied to a stage, and to a fault of this computer where there is one."""

import pytest

COLD_FIRMWARE = ("--macrig-image=firmware", "--macrig-cold")


def test_too_little_room_is_refused_before_qemu_starts(user):
    user.tests("import macrig.rig.places\nmacrig.rig.places.MIN_FREE_BYTES = 2**62\ndef test_it(vm): pass")
    result = user.pytest(*COLD_FIRMWARE).refused(1, "MiB are free in")
    assert (result.cause, result.events("qemu-started")) == (("prepare", "host-fault"), [])


@pytest.mark.parametrize("body", ['vm.serial.expect("never", timeout=0)', "pass"], ids=["timeout", "nothing"])
def test_a_full_disk_is_named_whatever_it_led_to(user, body):
    user.tests(f"""
        @pytest.mark.macrig(image="firmware", cold=True)
        def test_it(vm):
            macrig.rig.failures._FULL_BYTES = 2**62
            {body}
    """)
    assert user.pytest().refused(1, "is full. Make room").cause[1] == "host-fault"
