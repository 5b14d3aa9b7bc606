"""Fixtures that give volumes of each format."""

import pytest

from support import disks


@pytest.fixture(scope="session")
def hfs(tmp_path_factory):
    return disks.hfs_volume(tmp_path_factory.mktemp("hfs"))


@pytest.fixture(scope="session")
def volumes(hfs):
    """The same files on each kind of volume, by its format."""
    plus = disks.plus_volume()
    return {
        "hfs": hfs,
        "hfs+": plus,
        "hfsx": disks.plus_volume(signature=b"HX"),
        "hfs+ (wrapped)": disks.wrapped(plus),
    }
