"""A night with one of each outcome. runs/failed is its run."""

import pytest

firmware = pytest.mark.macrig(image="firmware")


@firmware
def test_passes(vm):
    vm.qmp.execute("query-status")
    assert vm.firmware.run("decimal 6 7 * .") == "42"


@firmware
def test_fails(vm):
    pytest.fail(f"drew {vm.random.randrange(10**9)} in a café")


@pytest.fixture
def broken(vm):
    raise RuntimeError("a fixture broke")


@firmware
def test_has_an_error(broken):
    pass


@firmware
def test_is_skipped(vm):
    pytest.skip("not tonight")


@firmware
def test_is_unsupported(vm):
    pytest.skip("unsupported: no such host")


@firmware
@pytest.mark.xfail(reason="known")
def test_is_expected_to_fail(vm):
    raise AssertionError


@pytest.mark.macrig(image="mymac", cold=True)
def test_the_screen_differs(vm):
    vm.keyboard.press("escape")
    vm.screen.wait_for("black.png", region=(0, 0, 320, 20), timeout=0.1)


@pytest.mark.macrig(image="mymac", fault="dirty-shutdown", cold=True)
def test_leaves_a_dirty_disk(vm):
    pass
