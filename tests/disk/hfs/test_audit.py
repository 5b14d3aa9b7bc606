"""Volumes that are marked clean and are damaged, in chosen ways and at random."""

import contextlib
import struct

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from macrig import ClassicFile
from macrig.base.errors import InputError
from macrig.disk.chain import UnreadableImage, image_chain
from macrig.disk.check import check_disk, check_image, worst
from macrig.disk.files import volumes_of
from macrig.disk.image import Region, without_container
from macrig.disk.pack import pack_disk
from macrig.disk.qcow2 import refuse_if_cut
from support import disks
from support.disks import DIRTY, marked, partitioned, patched, write
from support.written_volumes import formatted, fsck, put

HEADER, BITMAP, CATALOG = 1024, 2048, 20 * 512 + 5 * 2048
PLUS_CATALOG_LEAF = 5 * 4096


@pytest.fixture(scope="module")
def packed(tmp_path_factory):
    """A bare volume with three levels of catalog. Each file's data is one block."""
    image = tmp_path_factory.mktemp("packed") / "image"
    pack_disk(image, "Packed", {f"Folder:f{number:02}": ClassicFile(b"x") for number in range(60)})
    return image.read_bytes()[64 * 512 :]


def record(volume, name):
    """Where the record of the file `name`, of three letters, begins."""
    return volume.index(b"\3%s\2" % name) + 4


def number(volume, offset, size=4):
    return int.from_bytes(volume[offset : offset + size])


def plus_one(volume, offset, size=4):
    return patched(volume, offset, (number(volume, offset, size) + 1).to_bytes(size))


def root_node(volume):
    return CATALOG + 512 * number(volume, CATALOG + 16)


HFS_DAMAGE = {
    "share block": lambda v: patched(v, record(v, b"f01") + 74, v[record(v, b"f02") + 74 :][:2]),
    "outside the volume": lambda v: patched(v, record(v, b"f01") + 74, b"\xff\xf0"),
    "longer than the blocks": lambda v: patched(v, record(v, b"f01") + 26, (2049).to_bytes(4)),
    "marks blocks of": lambda v: plus_one(patched(v, BITMAP + 4, b"\xef"), HEADER + 34, 2),
    "free blocks": lambda v: plus_one(v, HEADER + 34, 2),
    "bitmap is too small": lambda v: patched(v, HEADER + 14, b"\0\x14"),
    "header counts": lambda v: plus_one(v, HEADER + 84),
    "next item is taken": lambda v: patched(v, HEADER + 30, (20).to_bytes(4)),
    "the same ID": lambda v: plus_one(v, record(v, b"f01") + 20),
    "out of order": lambda v: v.replace(b"\3f03\2", b"\3f99\2"),
    "should hold 61": lambda v: plus_one(v, v.index(b"\6Folder\0\1") + 12, 2),
    "thread record of": lambda v: v.replace(b"\2\6Folder\0\0\0\0", b"\7\6Folder\0\0\0\0"),
    "damaged record": lambda v: patched(v, record(v, b"f01"), b"\7"),
    "records and should hold": lambda v: plus_one(v, CATALOG + 20),
    "damaged node": lambda v: patched(v, CATALOG + 3 * 512, bytes(512)),
    "linked otherwise": lambda v: patched(v, CATALOG + 3 * 512, (2).to_bytes(4)),
    "index key": lambda v: plus_one(v, root_node(v) + 16),
    "has no node": lambda v: patched(v, root_node(v) + 52, b"\x7f"),
    "as free, though": lambda v: patched(v, CATALOG + 248, b"\xbf"),
    "extents file has a damaged header": lambda v: patched(v, 20 * 512, bytes(512)),
}


@pytest.mark.parametrize("words", HFS_DAMAGE)
def test_damage_to_hfs_passes_the_quick_check_and_fails_the_deep_one(packed, words):
    assert check_disk(Region.of(packed), deep=True).verdict == "clean"
    damaged = Region.of(HFS_DAMAGE[words](packed))
    assert check_disk(damaged).verdict == "clean"
    result = check_disk(damaged, deep=True)
    assert result.verdict == "damaged"
    assert words in result.reasons[0]


@pytest.mark.parametrize(("format", "encoding"), [("hfs", "mac_roman"), ("hfs+", "utf-16-be")])
def test_a_wrong_name_in_a_thread_record_is_judged_as_apple_judges_it(tmp_path, format, encoding):
    put(image := formatted(tmp_path / "image", format), {"Folder:File": ClassicFile(b"x")})
    volume = image.read_bytes()
    write(image, patched(volume, volume.rindex("Folder".encode(encoding)), "Fodder".encode(encoding)))
    fsck(image)
    assert check_image(image, deep=True).verdict == "clean"
    put(image, {"Folder:Other": ClassicFile(b"y")})


def test_leaves_that_are_linked_in_a_loop_end_the_reading(packed):
    with pytest.raises(UnreadableImage, match="in a loop"):
        volumes_of(Region.of(HFS_DAMAGE["linked otherwise"](packed)))[0].list()


@pytest.mark.parametrize(
    ("offset", "new", "words"),
    [
        (4096 + 1, b"\0", "marks blocks of"),
        (3 * 4096, bytes(4096), "extents file has a damaged node"),
        (3 * 4096 + 14 + 11, b"\x09", "longer than the blocks"),
        (PLUS_CATALOG_LEAF, bytes(4096), "catalog has a damaged node"),
    ],
    ids=["bitmap", "extents leaf", "extents key", "catalog leaf"],
)
def test_damage_to_wrapped_hfs_plus(tmp_path, volumes, offset, new, words):
    image = write(tmp_path / "image", disks.wrapped(patched(volumes["hfs+"], offset, new)))
    result = check_image(image, deep=True)
    assert result.verdict == "damaged"
    assert words in result.reasons[0]


def test_a_failing_read_is_unknown_and_not_damage(packed):
    def source(offset, length):
        if offset <= CATALOG < offset + length:
            raise UnreadableImage("qemu-nbd stopped answering")
        return packed[offset : offset + length]

    disk = Region(source, 0, len(packed))
    assert (check_disk(disk).verdict, check_disk(disk, deep=True).verdict) == ("clean", "unknown")


def test_the_order_of_verdicts():
    assert worst(["clean", "unknown", "damaged"]) == "damaged"
    assert worst(["damaged", "dirty"]) == "dirty"


def corrupted(data, draw, places, spared=()):
    """`data` with a few fields changed somewhere in `places`."""
    values = st.sampled_from([b"\0", b"\1", b"\xff", b"\0\0\0\0", b"\xff\xff\xff\xff"]) | st.binary(
        min_size=1, max_size=2
    )
    offsets = st.one_of([st.integers(start, start + size - 1) for start, size in places])
    changed = bytearray(data)
    for offset, value in draw(st.lists(st.tuples(offsets, values), min_size=1, max_size=4)):
        changed[offset : offset + len(value)] = value
    for offset in spared:
        changed[offset] = data[offset]
    return bytes(changed)


@settings(max_examples=250)
@given(data=st.data(), format=st.sampled_from(["hfs", "hfs+", "wrapped"]))
def test_no_change_to_a_map_or_header_makes_a_dirty_volume_clean(volumes, data, format):
    volume = marked(volumes["hfs" if format == "hfs" else "hfs+"], DIRTY)
    disk = partitioned(disks.wrapped(volume) if format == "wrapped" else volume)
    outer = 3 * 512 + HEADER
    inner = outer + (8192 if format == "wrapped" else 0)
    # The attributes, and the mark that makes a wrapper one, are the truth itself.
    spared = [inner + (10 if format == "hfs" else 6), outer + 124, outer + 125]
    places = [(0, 84), (512, 80), (1024, 80), (outer, 162), (inner, 352)]
    damaged = corrupted(disk, data.draw, places, spared)
    with contextlib.suppress(UnreadableImage):
        assert check_disk(without_container(Region.of(damaged)), deep=True).verdict != "clean"


@settings(max_examples=350)
@given(data=st.data(), plus=st.booleans())
def test_a_volume_that_is_deeply_clean_gives_all_its_files(volumes, packed, data, plus):
    if plus:
        leaves = [
            (2 * 4096, 60),
            (3 * 4096, 170),
            (4 * 4096, 60),
            (PLUS_CATALOG_LEAF, 1400),
            (6 * 4096 - 24, 24),
        ]
        volume, count, places = volumes["hfs+"], 3, [(HEADER, 512), *leaves]
    else:
        nodes = [
            (CATALOG, 50),
            (CATALOG + 512, 1024),
            (root_node(packed), 100),
            (root_node(packed) + 500, 12),
        ]
        volume, count, places = packed, 60, [(HEADER, 162), (BITMAP, 12), (20 * 512, 50), *nodes]
    disk = Region.of(corrupted(volume, data.draw, places))
    verdict = check_disk(disk, deep=True).verdict
    try:
        [opened] = volumes_of(disk)
        files = [opened.read(item) for item in opened.walk() if not item.is_folder]
    except InputError:
        assert verdict != "clean"
    else:
        assert verdict != "clean" or len(files) == count


@pytest.fixture(scope="module")
def small_qcow2(tmp_path_factory, packed):
    return disks.qcow2(tmp_path_factory.mktemp("qcow2") / "image", packed, "-o", "cluster_size=1024")


@settings(max_examples=100)
@given(data=st.data())
def test_a_damaged_qcow2_header_is_accepted_or_refused_without_a_crash(small_qcow2, data):
    whole = small_qcow2.read_bytes()
    (l1_table,) = struct.unpack_from(">Q", whole, 40)
    image = write(small_qcow2.with_name("damaged"), corrupted(whole, data.draw, [(4, 100), (l1_table, 16)]))
    try:
        refuse_if_cut(image_chain(image)[0].path)
    except UnreadableImage as error:
        assert str(image.parent) in str(error) or "cannot open" in str(error)
