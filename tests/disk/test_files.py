import gzip
import hashlib
import json
import lzma
import shutil

import pytest
from macrig import ClassicFile
from macrig.base.errors import InputError
from macrig.disk.chain import UnreadableImage
from macrig.disk.check import check_image
from macrig.disk.files import MAX_DEPTH, open_volumes, volumes_of
from macrig.disk.hfs.forks import Forks
from macrig.disk.hfs.header import read_header
from macrig.disk.image import Region
from macrig.disk.pack import pack_disk
from support.disks import FILES, LONG, SAMPLE, Hfsutils, partitioned, patched, plus_volume, qcow2, tool, write


def test_every_format_gives_both_forks_and_finder_info(tmp_path, volumes):
    with open_volumes(qcow2(tmp_path / "image", partitioned(*volumes.values()), "-c")) as opened:
        assert [volume.format for volume in opened] == list(volumes)
        for volume in opened:
            assert {item.path: volume.read(item) for item in volume.walk() if not item.is_folder} == FILES
            assert [(item.name, item.is_folder) for item in volume.list()] == [
                ("Café", True),
                ("Sample", False),
            ]
            assert volume.read(":CAFE\u0301:long") == LONG
            assert volume.blessed == (None if volume.format == "hfs" else "Café")


def test_the_long_file_really_lies_in_overflow_extents(volumes):
    for volume in volumes.values():
        assert len(list(Forks(read_header(Region.of(volume))).extents_tree.records())) >= 2


def test_7zip_reads_the_same_from_the_hfs_plus_volume(tmp_path, volumes):
    tool("7zz", "x", "-sns", f"-o{tmp_path}/out", write(tmp_path / "plus.hfs", volumes["hfs+"]))
    [long] = tmp_path.glob("out/Plus Disk/*/Long")
    assert (long.read_bytes(), long.with_name("Long:rsrc").read_bytes()) == (LONG.data, LONG.resource)


def test_a_large_hfs_plus_catalog_made_by_xorriso(tmp_path):
    folder = tmp_path / "source" / "Système"
    folder.mkdir(parents=True)
    contents = {f"{'fF'[number % 2]}ile_{number}": b"%d" % number * number for number in range(600)}
    for name, data in contents.items():
        write(folder / name, data)
    options = ["-hfsplus", "-input-charset", "utf-8", "-V", "Hybrid", "-hfs-bless-by", "9", "/Système"]
    options += ["-hfsplus-file-creator-type", "CREA", "TYPE", "/Système/File_1"]
    tool("xorriso", "-as", "mkisofs", *options, "-o", tmp_path / "cd.iso", folder.parent)
    # xorriso can leave its last blocks out of the bitmap, as fsck also finds. The trees are checked first.
    assert all("bitmap" in reason for reason in check_image(tmp_path / "cd.iso", deep=True).reasons)
    with open_volumes(tmp_path / "cd.iso") as [volume]:
        assert (volume.name, volume.blessed) == ("Hybrid", "Système")
        assert {item.name: volume.read(item).data for item in volume.list("Système")} == contents
        assert volume.read("Système:File_1") == ClassicFile(b"1", b"", "TYPE", "CREA")


@pytest.mark.parametrize(
    ("path", "words"),
    [
        ("Café:Lung", "Did you mean Long?"),
        ("Café/Long", "Put a colon"),
        ("Sample:Inner", "'Sample' is a file"),
        ("Café", "is a folder"),
    ],
)
def test_a_wrong_path_says_what_is_wrong(hfs, path, words):
    with pytest.raises(InputError, match=words):
        volumes_of(Region.of(hfs))[0].read(path)


def test_a_volume_that_cannot_be_read_is_not_left_out(tmp_path, hfs):
    image = write(tmp_path / "image", partitioned(hfs, bytes(4096)))
    with pytest.raises(UnreadableImage, match="partition 3"), open_volumes(image):
        pass


def test_folders_that_hold_themselves_or_nest_too_deep_end_the_walk(tmp_path):
    pack_disk(tmp_path / "image", "Loop", {}, folders=["Outer:Inner"])
    data = (tmp_path / "image").read_bytes()
    looped = patched(data, data.index(b"\5Inner\1") + 12, (16).to_bytes(4))
    with pytest.raises(UnreadableImage, match="the ID of another folder"):
        list(volumes_of(Region.of(looped))[0].walk())

    pack_disk(tmp_path / "image", "Deep", {}, folders=[":".join("a" * (MAX_DEPTH + 1))])
    with open_volumes(tmp_path / "image") as [volume], pytest.raises(UnreadableImage, match="nested"):
        list(volume.walk())


def test_the_limits_on_what_is_read_into_memory(hfs, monkeypatch):
    monkeypatch.setattr("macrig.disk.files.MAX_FILE_BYTES", 2 * len(LONG.data) - 1)
    with pytest.raises(UnreadableImage, match="larger than the limit"):
        volumes_of(Region.of(hfs))[0].read("Café:Long")
    monkeypatch.setattr("macrig.disk.hfs.forks.MAX_TREE_BYTES", 512)
    with pytest.raises(UnreadableImage, match="catalog is larger than the limit"):
        volumes_of(Region.of(hfs))[0].list()


def test_files_that_other_systems_wrote(shared, tmp_path):
    def unpacked(name):
        return write(tmp_path / name, lzma.decompress((shared / f"volumes/{name}.xz").read_bytes()))

    with open_volumes(unpacked("hfs-clean.img")) as [volume]:
        assert volume.read("Sample") == SAMPLE
    with open_volumes(shared / "volumes/os9-clean.qcow2") as [volume]:
        file = volume.read("Sample")
        assert (file.data, file.resource, file.flags) == (SAMPLE.data, SAMPLE.resource, SAMPLE.flags)
    with open_volumes(unpacked("dfvfs-hfsplus.raw")) as [volume]:
        assert volume.read("a_directory:a_resourcefork").resource == b"My resource fork\n"


def test_a_hard_link_gives_the_file_that_it_stands_for():
    link = ClassicFile(b"", b"", "hlnk", "hfs+")
    files = {"\0\0\0\0HFS+ Private Data:iNode77": SAMPLE, "One": link, "Inner:Two": link}
    unix = dict.fromkeys(["One", "Inner:Two"], (0x20, 2, 0o100444, 77))
    [volume] = volumes_of(Region.of(plus_volume(files=files, unix=unix)))
    found = {item.path: volume.read(item) for item in volume.walk() if not item.is_folder}
    assert found == {"One": SAMPLE, "Inner:Two": SAMPLE}
    assert volume.item("One").data_size == len(SAMPLE.data)


@pytest.mark.parametrize(
    ("file", "unix", "path", "words"),
    [
        (ClassicFile(b"", b"", "hlnk", "hfs+"), (0, 0, 0, 5), "Odd", "a file that is gone"),
        (ClassicFile(b"../x", b"", "slnk", "rhap"), (0, 0, 0o120755, 0), "Odd", "link to '../x'"),
        (ClassicFile(b"../x", b"", "slnk", "rhap"), (0, 0, 0o120755, 0), "Odd:Inner", "link to '../x'"),
        (ClassicFile(b"", b"", "fdrp", "MACS"), (0x20, 0, 0o100444, 5), "Odd:Inner", "a folder link"),
        (ClassicFile(b"", b"packed"), (0, 0x20, 0o100644, 0), "Odd", "a compressed file"),
        (ClassicFile(b""), (0, 0, 0o010644, 0), "Odd", "a device or pipe"),
    ],
)
def test_a_file_whose_forks_are_not_its_contents_is_refused(file, unix, path, words):
    alias = ClassicFile(b"", b"alis", "fdrp", "MACS", 0x8000)
    [volume] = volumes_of(Region.of(plus_volume(files={"Odd": file, "Alias": alias}, unix={"Odd": unix})))
    with pytest.raises(InputError, match=words):
        volume.read(path)
    assert volume.read("Alias") == alias


def test_a_catalog_that_is_longer_than_the_header_counts_is_listed(tmp_path):
    pack_disk(tmp_path / "image", "Short", {})
    volume = write(tmp_path / "volume", (tmp_path / "image").read_bytes()[64 * 512 :])
    hfs, names = Hfsutils(volume), [f"A long file name number {number}" for number in range(150)]
    hfs("hmount", volume)
    hfs("hcopy", "-r", *(write(tmp_path / name, b"x") for name in names), ":")
    hfs("humount")
    catalog = read_header(Region.of(volume.read_bytes())).catalog_file
    counted = 2048 * sum(count for _, count in catalog.extents)
    assert counted < catalog.size
    [short] = volumes_of(Region.of(patched(volume.read_bytes(), 1024 + 146, counted.to_bytes(4))))
    assert {item.name for item in short.list()} == set(names)


def test_disks_with_the_habits_of_other_tools(shared, tmp_path):
    def listed(name):
        image = write(tmp_path / "image", lzma.decompress((shared / f"files/{name}.xz").read_bytes()))
        with open_volumes(image, []) as [volume]:
            return check_image(image).verdict, [item.name for item in volume.list() if volume.read(item).data]

    assert listed("mkisofs-hfs-part/cd.iso") == ("clean", ["a.txt", "Desktop DB"])
    assert listed("one-unformatted-partition/disk.hda") == ("unknown", ["Note"])
    assert len(listed("catalog-length-short/disk.img")[1]) == 421


@pytest.mark.parametrize("number", [0, 1], ids=["many extents", "Mac OS 9.2.2"])
def test_volumes_that_mac_os_wrote(shared, tmp_path, number):
    def described(volume, item):
        if item.is_folder:
            return "folder"
        file = volume.read(item)
        identity = {"type": file.type, "creator": file.creator, "flags": file.flags}
        sizes = {"data": len(file.data), "resource": len(file.resource)}
        return (
            identity
            | sizes
            | {"sha256_of_data_then_resource": hashlib.sha256(file.data + file.resource).hexdigest()}
        )

    folder = shared / "volumes-by-mac-os"
    truth = json.loads(gzip.decompress((folder / "truth.json.gz").read_bytes()))[number]
    with gzip.open(folder / truth["file"]) as packed, (image := tmp_path / "image").open("wb") as plain:
        shutil.copyfileobj(packed, plain)
    assert check_image(image).verdict == truth["check"]
    assert check_image(image, deep=True).verdict == "clean"
    with open_volumes(image) as [volume]:
        items = [item for item in volume.walk() if item.path not in ("Desktop", "Desktop DB", "Desktop DF")]
        assert {item.path: described(volume, item) for item in items} == truth["items"]
    image.unlink()
