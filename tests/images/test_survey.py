"""What `image add` sees on a disk, what it says of one that it cannot take, and the video driver."""

import plistlib
import struct
import tomllib

import pytest
from hypothesis import given
from hypothesis import strategies as st
from macrig.base.errors import InputError
from macrig.cache.store import Cache
from macrig.classic.files import MacFile
from macrig.classic.resources import find_resource
from macrig.disk.identify import describe_image
from macrig.disk.pack import pack_disk
from macrig.images.add import add_image
from macrig.images.utm import utm_disks
from macrig.images.video_driver import check_video_driver
from macrig.profiles.profile import load_profile
from support import disks

NOW = {"System Folder:Startup Items:New Old World": MacFile(b"x", b"", "APPL", "NOWo")}
TOOL = {"MPW:ToolServer": MacFile(b"x", b"", "APPL", "MPSX")}


def fork_of(resources):
    """A resource fork with these resources, which are given as {type: {ID: data}}."""
    data = types = references = b""
    for kind, by_number in resources.items():
        types += struct.pack(">4sHH", kind, len(by_number) - 1, 2 + 8 * len(resources) + len(references))
        for number, content in by_number.items():
            references += struct.pack(">hhI4x", number, -1, 0x20 << 24 | len(data))
            data += struct.pack(">I", len(content)) + content
    table = struct.pack(">24xHHh", 28, 30 + len(types + references), len(resources) - 1) + types + references
    return struct.pack(">4I240x", 256, 256 + len(data), len(data), len(table)) + data + table


def mac_os(version):
    # Resource 2 names the package that a file belongs to, and resource 1 the file itself.
    fork = fork_of({b"STR ": {1: b"no"}, b"vers": {2: b"\x07\x50", 1: bytes.fromhex(version + "8000")}})
    return {
        "System Folder:Mac OS ROM": MacFile(b"x", b"", "tbxi", "chrp"),
        "System Folder:System": MacFile(b"", fork, "zsys", "MACS"),
    }


BY_NUMBER = st.dictionaries(st.integers(-32768, 32767), st.binary(max_size=9), min_size=1, max_size=3)


@given(st.dictionaries(st.binary(min_size=4, max_size=4), BY_NUMBER, max_size=3), st.data())
def test_every_resource_is_found_and_a_damaged_fork_raises_nothing(resources, data):
    fork = fork_of(resources)
    at = data.draw(st.integers(0, len(fork)))
    for kind, by_number in resources.items():
        for number, content in by_number.items():
            assert find_resource(fork, kind, number) == content
            assert find_resource(fork[:at], kind, number) in (content, None)
            find_resource(disks.patched(fork, at, b"\xff\xfe"), kind, number)


CUDA = {"machine": {"type": "mac99,via=cuda"}}
DISKS = {
    "plain": (mac_os("0922"), None, {"extends": "os9"}),
    "9.0.4": (mac_os("0904"), None, {"extends": "os9"} | CUDA),
    "9.0": (mac_os("0900"), "os91", {"extends": "os91"} | CUDA),
    "now": (mac_os("0910") | NOW, None, {"extends": "os91", "wire": {"toolchain": False}}),
    "part-of-mpw": (mac_os("0910") | NOW | TOOL, None, {"extends": "os91"}),
    "other": ({"System Folder:bootinfo": MacFile(b"x", b"", "tbxi", "chrp")}, None, {"extends": "plain"}),
}


@pytest.mark.parametrize("case", DISKS)
def test_the_profile_suits_the_disk(tmp_path, case):
    files, like, expected = DISKS[case]
    pack_disk(disk := tmp_path / "disk.img", "HD", files, blessed="System Folder")
    table = tomllib.loads(add_image("mine", disk, tmp_path, like, None, lambda *_: None).path.read_text())
    assert {key: table[key] for key in table.keys() - {"format", "disks"}} == expected


def test_adding_the_disk_again_keeps_a_profile_that_expects_now(tmp_path):
    pack_disk(disk := tmp_path / "disk.img", "HD", mac_os("0910"), blessed="System Folder")
    for like, has_now in ((None, False), ("os91", True), (None, True)):
        assert bool(add_image("mine", disk, tmp_path, like, None, lambda *_: None).settings.wire) == has_now


def bundle_of(folder, config):
    (bundle := folder / "Mac OS 9.utm").mkdir()
    (bundle / "config.plist").write_bytes(config if isinstance(config, bytes) else plistlib.dumps(config))
    return bundle


def test_a_utm_bundle_is_added(user):
    drives = [
        {"ImageType": "CD", "ImageName": "cd.iso"},
        *({"ImageType": "Disk", "ImageName": n} for n in "ab"),
    ]
    bundle = bundle_of(user.path, {"System": {"Architecture": "ppc"}, "Drive": drives})
    (bundle / "Data").mkdir()
    pack_disk(bundle / "Data/a", "HD", mac_os("0904"), blessed="System Folder")
    user.macrig("image", "add", "mine", bundle).refused(
        0, "Mac OS 9.0.4 without NOW", "via=cuda", "Data/b too"
    )


def test_an_older_bundle_keeps_its_disks_in_images(tmp_path):
    drives = [{"ImagePath": "cd.iso", "Cdrom": True}, {"ImagePath": "a.qcow2", "ImageType": "disk"}]
    bundle = bundle_of(tmp_path, {"Drives": drives})
    assert utm_disks(bundle) == [bundle / "Images/a.qcow2"]


@pytest.mark.parametrize(
    ("config", "words"),
    [
        (b"<plist", "cannot read"),
        ({"Drive": 3}, "cannot read"),
        ({"System": {"Architecture": "m68k"}}, "processor m68k"),
        ({"Drive": [{"ImageType": "Disk"}]}, "no hard disk of its own"),
    ],
)
def test_a_bundle_that_cannot_be_used(tmp_path, config, words):
    with pytest.raises(InputError, match=words):
        utm_disks(bundle_of(tmp_path, config))


def test_only_a_disk_that_is_cut_short_is_to_be_copied_again(tmp_path):
    whole = disks.partitioned(disks.plus_volume())
    length_at = next(at for at in range(512, 4096, 512) if whole[at + 48 : at + 57] == b"Apple_HFS") + 12
    cases = {
        "fewer blocks than its volume": disks.patched(whole, length_at, struct.pack(">I", 16)),
        "is blank": bytes(2 << 20),
        "no HFS or HFS+ header": b"text" * 4096,
        "too few for a disk image": b"hello\n",
        "Copy it again": whole[:-4096],
    }
    for words, data in cases.items():
        refusal = describe_image(disks.write(tmp_path / "disk.img", data)).refusal
        assert words in refusal
        assert ("Copy it again" in refusal) == (words == "Copy it again")


def test_a_video_driver_beside_the_profiles_reaches_qemu(user):
    def check():
        return check_video_driver(load_profile("reference", user.path), Cache(user.cache))

    assert "qemu_vga.ndrv" in check().detail
    assert bool(check().remedy) == ("has no" in check().detail)
    driver = user.write("vm-images/qemu_vga.ndrv", "<html>")
    assert not check().ok
    driver.write_bytes(b"Joy!peffpwpc")
    assert (check().ok, check().detail, check().remedy) == (True, str(driver), "")
