"""Can a crash be seen on this disk?"""

import pytest

from macrig import VM
from macrig.images.crash_check import cause_crashes


@pytest.mark.macrig(name="crashes")
def test_crashes(vm: VM) -> None:
    """Launch a program that quits and one that crashes, by each route that the image has, and tell them apart."""
    assert cause_crashes(vm, vm._mac.setup.profile), (
        "the image has neither a screen nor NOW to launch them with"
    )
