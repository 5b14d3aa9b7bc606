"""Each way to fail. runs/failed is its run."""

import pytest

firmware = pytest.mark.macrig(image="firmware")


@firmware
def test_fails(vm):
    pytest.fail("no café")


@firmware
@pytest.mark.xfail(reason="known")
def test_is_expected_to_fail(vm):
    raise AssertionError


@pytest.mark.macrig(fault="dirty-shutdown")
def test_leaves_a_dirty_disk(vm):
    pass


@pytest.mark.xfail(reason="known")
@pytest.mark.macrig(fault="dirty-shutdown")
def test_is_expected_to_fail_and_leaves_a_dirty_disk(vm):
    raise AssertionError
