"""From a disk image to a green ladder, with the reference guest's disk standing in for Mac OS 9."""

import re

import pytest
from support import disks
from support.images import add, digest


def test_add_then_qualify(user, disk):
    before = digest(disk)
    assert add(user, disk, "--sha256", before.upper()).status == 0
    assert digest(disk) == digest(user.path / "vm-images/mine-1.img") == before
    assert before in (user.path / "vm-images/mine.toml").read_text()

    # A runner has the profile from version control, and not yet the disk.
    (user.path / "vm-images/mine-1.img").unlink()
    user.macrig("doctor").refused(1, "macrig image add mine FILE")
    assert add(user, disk).status == 0
    assert re.search(r"mine +ready", user.macrig("image", "list").out)
    assert user.macrig("doctor").status == 0

    result = user.macrig("image", "qualify", "mine")
    assert result.status == 0, result.text
    passed = re.findall("\nok +([^:\n]+)", result.out)
    assert {"volume clean", "toolchain is qualified", "windows", "menus", "typing", "shuts down"} <= set(
        passed
    )


@pytest.mark.parametrize("container", ["diskcopy", "chain"])
def test_other_containers_become_one_plain_file(user, tmp_path, container):
    data = disks.partitioned(disks.plus_volume())
    if container == "diskcopy":
        source = disks.write(tmp_path / "disk.image", disks.diskcopy(data))
    else:
        source = disks.overlay(tmp_path / "top.qcow2", disks.qcow2(tmp_path / "base.qcow2", data), data)
    assert add(user, source).status == 0
    for path in tmp_path.glob("*.*"):
        path.unlink()
    (copy,) = (user.path / "vm-images").glob("mine-1.*")
    assert user.macrig("volume", "check", copy).status == 0


def test_what_cannot_be_added_leaves_nothing_behind(user, disk, tmp_path):
    plus = disks.plus_volume()
    add(user, disk, "--sha256", "0" * 64).refused(1, digest(disk))
    add(user, disks.write(tmp_path / "bare.hfv", plus)).refused(1, "SheepShaver", "macrig image new")
    add(user, disks.write(tmp_path / "dirty.img", disks.partitioned(disks.marked(plus, 0)))).refused(
        1, "Shut Down"
    )
    add(user, tmp_path / "absent").refused(2, "cannot open")
    user.macrig("image", "add", "../up", disk).refused(2, "cannot name an image")
    assert not (user.path / "vm-images").exists()

    assert add(user, disk).status == 0
    add(user, disks.write(tmp_path / "other.img", disks.partitioned(plus))).refused(2, "Choose another name")
    assert sorted(path.name for path in (user.path / "vm-images").iterdir()) == ["mine-1.img", "mine.toml"]
