"""The waits of `vm` and of `now` have one default, the profile's `deadlines.scene`."""

import pytest


@pytest.mark.parametrize(("scene", "expected"), [(45, 45), (2, 30)])
def test_the_waits_of_vm_take_the_profiles_default_but_at_least_30_s(user, scene, expected):
    user.profile("own", f"deadlines.scene = {scene}", extends="firmware")
    with user.open_vm("own") as vm:
        assert (vm._machine().deadline(None).seconds, vm._machine().deadline(0).seconds) == (expected, 0)
