"""`macrig image new`."""

import re
import shutil

import pytest
from macrig.base.bundled import bundled
from macrig.base.errors import InputError, MacrigError
from macrig.classic.files import MacFile
from macrig.disk.pack import pack_disk
from macrig.images.new import Installation
from support import disks

ROM = {"System Folder:Mac OS ROM": MacFile(b"x", b"", "tbxi", "chrp")}


def test_what_is_no_bootable_cd_is_refused_before_a_disk_is_made(tmp_path):
    pack_disk(tmp_path / "old", "CD", {"System Folder:System": MacFile(b"x")}, blessed="System Folder")
    pack_disk(tmp_path / "data", "CD", ROM)
    disks.write(tmp_path / "pc", disks.patched(bytes(1 << 20), 0x8000, b"\1CD001"))
    disks.write(tmp_path / "packed", b"\x1f\x8b\x08" + bytes(4096))
    causes = {
        "old": "older Mac",
        "data": "no blessed",
        "pc": "no HFS volume",
        "packed": "gzip",
        "gone": "cannot open",
    }
    for name, words in causes.items():
        with pytest.raises(MacrigError, match=words):
            Installation("mine", tmp_path, tmp_path / name, None, from_cd=False)
    assert not (tmp_path / "vm-images").exists()


def test_only_a_clean_disk_with_a_system_becomes_an_image(tmp_path):
    pack_disk(cd := tmp_path / "cd", "CD", ROM, blessed="System Folder")
    installation = Installation("mine", tmp_path, cd, None, from_cd=True)
    with pytest.raises(InputError, match="from 64M"):
        installation.make_disk(1, fresh=False)
    assert installation.make_disk(None, fresh=False)
    with pytest.raises(MacrigError, match="no system on its disk"):
        installation.finish(lambda *_: None)

    installation.disk.unlink()
    disks.qcow2(installation.disk, disks.patched(cd.read_bytes(), 64 * 512 + 1024 + 10, bytes(2)))
    assert not installation.make_disk(None, fresh=False)
    assert [installation.next_boot().hardware.arguments[-1] for _ in range(2)] == ["d", "c"]
    with pytest.raises(MacrigError, match="the new disk is dirty"):
        installation.finish(lambda *_: None)
    assert installation.disk.exists()
    assert not list(tmp_path.rglob("*.toml"))


@pytest.mark.long
def test_an_installation_outlasts_a_restart_and_two_interruptions(user, linux_images):
    shutil.copy(bundled("tests/support/installer.py"), user.path)
    system = shutil.copy(linux_images / "boot.img", user.path / "system.img")
    (user.path / "cd.iso").write_bytes(system.read_bytes().replace(b'" hd:2,', b'" cd:2,'))

    def install(*starts):
        process = user.start("installer", "image", "new", "mine", "--cd=cd.iso", "--size=100M", "--vnc")
        result = user.finish(process, "".join(f"{line}\n" for line in starts))
        return result, re.findall("starting from (the CD|its new disk)", result.out)

    result, starts = install("close")
    result.refused(1, "window was closed", "mine is not an image yet")
    result, more = install("reboot", "install kill")
    assert result.status != 0
    assert "Going on with" in result.out and "mine is not an image yet" in result.out
    assert [path.name for path in (user.path / "vm-images").iterdir()] == ["mine-unfinished.qcow2"]
    result, last = install("off")
    result.refused(0, "Next: macrig image qualify mine")
    assert starts + more + last == ["the CD", "the CD", "its new disk"]  # The killed start says nothing.
    assert sorted(path.name for path in (user.path / "vm-images").iterdir()) == ["mine-1.qcow2", "mine.toml"]
