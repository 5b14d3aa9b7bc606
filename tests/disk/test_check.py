import json
import lzma
import subprocess
from contextlib import contextmanager

import pytest
from macrig.disk.chain import MAX_CHAIN_LENGTH
from macrig.disk.check import check_disk, check_image, worst
from macrig.disk.image import Region, without_container
from macrig.disk.overlay import create_overlay, rebase_overlay
from macrig.disk.partitions import MAX_PARTITIONS
from support import disks
from support.disks import CLEAN, DIRTY, marked, partitioned, patched, qcow2, write

CONTAINERS = {
    "bare": write,
    "map": lambda path, volume: write(path, partitioned(volume)),
    "map of 2048": lambda path, volume: write(path, partitioned(volume, block=2048)),
    "cd map": lambda path, volume: write(path, partitioned(volume, declared_block=2048)),
    "diskcopy": lambda path, volume: write(path, disks.diskcopy(volume)),
    "qcow2": lambda path, volume: qcow2(path, partitioned(volume)),
    "qcow2 v2": lambda path, volume: qcow2(path, volume, "-o", "compat=0.10"),
    "compressed": lambda path, volume: qcow2(path, volume, "-c"),
    "subclusters": lambda path, volume: qcow2(path, volume, "-o", "extended_l2=on"),
    "small clusters": lambda path, volume: qcow2(path, volume, "-o", "cluster_size=512"),
}


def verdict(data):
    return check_disk(without_container(Region.of(data))).verdict


@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize("format", ["hfs", "hfs+", "hfsx", "hfs+ (wrapped)"])
def test_each_format_reads_as_its_volume_is_marked(tmp_path, volumes, format, container):
    name = "Old Disk" if format == "hfs" else "Plus Disk"
    for state, attributes in (("clean", CLEAN), ("dirty", DIRTY)):
        if "wrapped" in format:
            volume = disks.wrapped(marked(volumes["hfs+"], attributes))
        else:
            volume = marked(volumes[format], attributes)
        image = CONTAINERS[container](tmp_path / f"a, é: {state}", volume)
        result = check_image(image, deep=container == "qcow2").to_json()
        assert result["verdict"] == state
        assert result["volumes"] == [{"name": name, "format": format, "state": state}]


@pytest.mark.parametrize(
    ("attributes", "expected"),
    [
        (0x0100, "clean"),
        (0xA300, "clean"),
        (0, "dirty"),
        (0x0800, "dirty"),
        (0x0900, "dirty"),
        (0x2000, "dirty"),
    ],
)
def test_attribute_bits(volumes, attributes, expected):
    assert [verdict(marked(volumes[format], attributes)) for format in ("hfs", "hfs+")] == [expected] * 2


def test_one_bad_volume_among_several_decides(volumes):
    hfs, plus = volumes["hfs"], volumes["hfs+"]
    result = check_disk(Region.of(partitioned(hfs, marked(plus, DIRTY), disks.wrapped(plus))))
    assert [volume.state for volume in result.volumes] == ["clean", "dirty", "clean"]
    assert (result.verdict, result.reasons) == ("dirty", ['volume "Plus Disk" was not unmounted'])
    assert verdict(partitioned(hfs, plus)) == "clean"
    assert verdict(partitioned(hfs, disks.wrapped(marked(plus, DIRTY)))) == "dirty"
    assert verdict(partitioned(hfs, bytes(8192))) == "unknown"
    assert verdict(partitioned(bytes(8192), marked(hfs, DIRTY))) == "dirty"


def test_nothing_is_not_clean(tmp_path):
    assert worst([]) == "unknown"
    for data in (b"", b"ER", bytes(1 << 20), partitioned(), b"QFI\xfb"):
        assert check_image(write(tmp_path / "image", data)).verdict == "unknown"
    assert check_image(tmp_path).verdict == check_image(tmp_path / "absent").verdict == "unknown"


def test_the_top_of_a_chain_decides_and_nothing_is_written(tmp_path, hfs):
    base = qcow2(tmp_path / "base", hfs)
    mounted = disks.overlay(tmp_path / "mounted", base, marked(hfs, DIRTY))
    unmounted = disks.overlay(tmp_path / "unmounted", mounted, hfs)
    create_overlay(tmp_path / "untouched", mounted)
    images = [base, mounted, unmounted, tmp_path / "untouched"]
    before = [image.read_bytes() for image in images]
    assert [check_image(image).verdict for image in images] == ["clean", "dirty", "clean", "dirty"]
    assert [image.read_bytes() for image in images] == before

    rebase_overlay(unmounted, None)
    base.unlink()
    assert check_image(unmounted).verdict == "clean"
    assert f"cannot open {base}" in check_image(mounted).reasons[0]


@contextmanager
def running_from(image, format):
    command = ["qemu-system-ppc", "-M", "mac99", "-nodefaults", "-display", "none", "-S", "-qmp", "stdio"]
    command += ["-drive", f"file={image},format={format}"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as qemu:
        try:
            qemu.stdin.write(b'{"execute": "qmp_capabilities"}\n')
            assert b"QMP" in qemu.stdout.readline()
            assert b"return" in qemu.stdout.readline()
            yield
        finally:
            qemu.kill()


@pytest.mark.parametrize("format", ["raw", "qcow2"])
def test_an_image_that_a_machine_holds_is_unknown(tmp_path, hfs, format):
    image = (write if format == "raw" else qcow2)(tmp_path / "image", hfs)
    create_overlay(tmp_path / "above", image)
    with running_from(image, format):
        for held in (image, tmp_path / "above"):
            assert check_image(held).verdict == "unknown"
            assert "a running process holds" in check_image(held).reasons[0]
    assert check_image(image).verdict == "clean"


def test_a_base_that_a_machine_only_reads_can_be_checked(tmp_path, hfs):
    base = write(tmp_path / "base", hfs)
    create_overlay(tmp_path / "above", base)
    with running_from(tmp_path / "above", "qcow2"):
        assert check_image(base).verdict == "clean"


@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize("format", ["hfs", "hfs+ (wrapped)"])
def test_a_cut_image_is_never_clean(tmp_path, volumes, format, container):
    whole = CONTAINERS[container](tmp_path / "whole", volumes[format]).read_bytes()
    # A qcow2 file ends in padding, which is no part of the disk.
    end = len(whole.rstrip(b"\0") if whole.startswith(b"QFI") else whole)
    for size in (60, 1500, end // 2, end - 5000, end - (512 if container == "compressed" else 1)):
        assert check_image(write(tmp_path / "cut", whole[:size])).verdict == "unknown", size


def test_a_partition_that_is_cut_after_its_volume_is_unknown(hfs):
    assert verdict(partitioned(hfs + bytes(4096))[:-512]) == "unknown"


def test_a_cut_overlay_does_not_show_the_clean_disk_below(tmp_path, hfs):
    whole = disks.overlay(tmp_path / "whole", qcow2(tmp_path / "base", hfs), marked(hfs, DIRTY)).read_bytes()
    for size in range(1 << 16, len(whole), 1 << 16):
        assert "cut short" in check_image(write(tmp_path / "cut", whole[:size])).reasons[0]


def test_an_image_that_qemu_marked_corrupt_is_unknown(tmp_path, hfs):
    image = qcow2(tmp_path / "image", hfs)
    write(image, patched(image.read_bytes(), 79, b"\2"))
    assert check_image(image).verdict == "unknown"


def layer(path, below):
    disks.tool("qemu-img", "create", "-f", "qcow2", "-u", "-F", "qcow2", "-b", below, path, "800K")
    return path


def test_the_limit_on_a_chain(tmp_path, hfs):
    qcow2(tmp_path / "layer-01", hfs)
    template = layer(tmp_path / "template", "layer-00").read_bytes()
    for number in range(2, MAX_CHAIN_LENGTH + 2):
        write(tmp_path / f"layer-{number:02}", template.replace(b"layer-00", b"layer-%02d" % (number - 1)))
    assert check_image(tmp_path / f"layer-{MAX_CHAIN_LENGTH}").verdict == "clean"
    for image in (tmp_path / f"layer-{MAX_CHAIN_LENGTH + 1}", write(tmp_path / "layer-00", template)):
        assert "more than 32 files, or one that loops" in "".join(check_image(image).reasons)


def test_a_backing_name_that_qemu_would_not_take_for_a_file_is_refused(tmp_path, hfs):
    qcow2(tmp_path / "file:base", hfs)
    qcow2(tmp_path / "base", marked(hfs, DIRTY))
    assert "not a file" in check_image(layer(tmp_path / "top", "file:base")).reasons[0]


def test_the_limit_on_partitions(hfs):
    assert verdict(partitioned(hfs, empty_entries=MAX_PARTITIONS - 2)) == "clean"
    result = check_disk(Region.of(partitioned(hfs, empty_entries=MAX_PARTITIONS - 1)))
    assert result.reasons == ["the partition map claims 257 entries; the limit is 256"]


def test_only_a_few_sectors_are_read(volumes):
    data, lengths = partitioned(*volumes.values()), []

    def counted(offset, length):
        lengths.append(length)
        return data[offset : offset + length]

    assert check_disk(Region(counted, 0, len(data))).verdict == "clean"
    assert sum(lengths) < 20_000


def test_the_corpus(shared, tmp_path):
    for source in (shared / "volumes").iterdir():
        data = source.read_bytes()
        write(
            tmp_path / source.name.removesuffix(".xz"),
            lzma.decompress(data) if source.suffix == ".xz" else data,
        )
    truths = json.loads((tmp_path / "truth.json").read_text())
    assert truths
    for truth in truths:
        for deep in (False, True):
            result = check_image(tmp_path / truth["file"].removesuffix(".xz"), deep).to_json()
            assert (result["verdict"], result["volumes"]) == (truth["verdict"], truth["volumes"]), truth[
                "file"
            ]


def test_only_a_whole_hybrid_cd_may_lack_the_spare_header(hfs):
    def verdict(attributes, iso_sectors):
        """The ISO 9660 header lies in the gap that a long partition map leaves."""
        disk = disks.partitioned(disks.marked(hfs, attributes)[:-1024], empty_entries=99)
        entries = disks.patched(disk, 512 + 4, (2).to_bytes(4))
        entries = disks.patched(entries, 1024, disk[101 * 512 :][:512])
        iso = b"\1CD001".ljust(84, b"\0") + (len(disk) // 2048 + iso_sectors).to_bytes(4)
        return check_disk(
            Region.of(entries if iso_sectors < 0 else disks.patched(entries, 0x8000, iso))
        ).verdict

    locked = 0x8180
    assert verdict(locked, 0) == "clean"
    assert [verdict(locked, 1), verdict(locked, -1), verdict(disks.CLEAN, 0)] == ["unknown"] * 3


def test_a_partition_that_is_not_hfs_is_named_as_unchecked(hfs):
    disk = disks.partitioned(bytes(512), bytes(512), hfs, empty_entries=1)
    disk = disk.replace(b"Apple_HFS".ljust(16, b"\0"), b"Apple_Driver_ATA", 1)
    disk = disk.replace(b"Apple_HFS".ljust(15, b"\0"), b"Apple_UNIX_SVR2", 1)
    report = check_disk(Region.of(disk)).to_json()
    assert report["verdict"] == "clean"
    assert report["unchecked"] == ["partition 4 is Apple_UNIX_SVR2, not HFS, and is unchecked"]
