from contextlib import ExitStack

import pytest
from macrig import ClassicFile
from macrig.cache import digests
from macrig.cache.store import Cache
from macrig.disk.check import check_image
from macrig.disk.files import open_volumes
from macrig.profiles.mark import Mark
from macrig.profiles.profile import load_profile
from macrig.rig.disks.bases import find_bases
from macrig.userfiles.notices import FileNote
from support.forms import APP, double, folder_of, macbinary, zipped
from support.linux import on_linux, run


def attached(root, typed, image="firmware"):
    profile = Mark.of({"attach": typed}).added_to(load_profile(image, root), root)
    with ExitStack() as holds:
        [base] = find_bases(profile, Cache(), holds)
        with open_volumes(base.path) as [volume]:
            return base.path.stat().st_size >> 20, {item.path: volume.read(item) for item in volume.walk()}


def test_a_file_or_a_containers_contents_can_be_attached(tmp_path, hfs, monkeypatch):
    monkeypatch.setattr(digests, "SETTLE_SECONDS", -1)
    archive = zipped({"a.bin": macbinary("App", APP)})
    folder_of(tmp_path, {"App": APP.data, "%App": double(APP), "a.zip": archive, "a.dsk": hfs})
    for typed in ("App", "a.zip/", "a.zip/a.bin"):
        assert attached(tmp_path, typed) == (0, {"App": APP})
    assert list(attached(tmp_path, "a.dsk/Sample")[1]) == ["Sample"]
    for _ in ("packed", "cached"):
        with pytest.warns(FileNote, match="goes in unopened"):
            assert attached(tmp_path, "a.zip")[1] == {"a.zip": ClassicFile(archive, b"", "ZIP ", "SITx")}

    folder_of(tmp_path, {"%App": double(ClassicFile(b"", b"rebuilt", "APPL"))})
    assert attached(tmp_path, "App")[1]["App"].resource == b"rebuilt"


def test_a_writable_packed_disk_has_free_space(user):
    folder_of(user.path, {"vm-images/in/a": b""})
    for name, text, mebibytes in (("usual", "", 65), ("small", "free = 5", 5)):
        user.profile(
            name, f'[shutdown]\nroute = "test"\n[[disks]]\nfolder = "in"\ncdrom = false\n{text}', "firmware"
        )
        assert abs(attached(user.path, [], name)[0] - mebibytes) <= 1


@pytest.mark.long
@on_linux
def test_linux_grows_the_trees_of_a_packed_disk_and_leaves_it_sound(vm):
    for command in ("mount /dev/sdb2 /cd hfs", "churn /cd/Many 3000", "umount /cd"):
        run(vm, command)
    packed = vm.shut_down().images[1]
    assert check_image(packed, deep=True).verdict == "clean"
    with open_volumes(packed) as [volume]:
        assert volume.read("Many:file 2999").data == b"/cd/Many/file 2999"
