"""What a failure to save or restore is put down to. Whole warm starts are in disks/test_warm.py."""

from types import SimpleNamespace

import pytest
from macrig import RigError
from macrig.rig.warm_start import _raise_if_this_computers


def test_a_full_disk_is_named_before_the_half_made_state_frees_it():
    mac = SimpleNamespace(fault=lambda: RigError("the disk is full", category="host-fault"))
    with pytest.raises(RigError, match=r"(?s)is full.*SIGBUS") as caught:
        _raise_if_this_computers(RigError("QEMU was killed by SIGBUS", category="qemu-died"), mac)
    assert caught.value.category == "host-fault"
