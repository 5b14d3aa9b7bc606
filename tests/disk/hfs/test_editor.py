"""Writing into existing volumes, judged by Apple's fsck_hfs, hfsutils and 7-Zip."""

import gzip
import os
import random
import struct
import unicodedata
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from macrig.base.errors import InputError
from macrig.classic.files import MacFile
from macrig.disk.check import check_image
from macrig.disk.files import volumes_of
from macrig.disk.hfs import names, plus_names
from macrig.disk.hfs.audit import audit, read_bitmap
from macrig.disk.hfs.editor import VolumeEditor, VolumeFull
from macrig.disk.hfs.forks import Forks
from macrig.disk.hfs.free_space import FreeSpace
from macrig.disk.hfs.header import DamagedVolume
from support import disks
from support.disks import FILES, LONG, SAMPLE, Hfsutils, patched, tool, write
from support.written_volumes import FORMATS, apple, files_on, formatted, fsck, header_of, put, region_of

# ruff: noqa: RUF001 (these are MacRoman's own characters)
EMPTY = MacFile(b"")
MAC_ROMAN = bytes(range(256)).decode("mac_roman").replace(":", "")
# Characters that one format folds, decomposes or sorts otherwise than the other, or than Unicode does.
AWKWARD = 'aAàÀáÁäÄ`_zZ \xa0eéÉèÈøØæÆœŒßÿŸµΩπ∏≠=/ıiIﬁ“"\r\0'


def noise(size, seed=0):
    return random.Random(seed).randbytes(size)


def many(count, folder="Many"):
    return {f"{folder}:file {n}": MacFile(b"data %d" % n, b"rsrc" * (n % 2)) for n in range(count)}


def assert_holds(image, files):
    audit(header_of(image))
    assert files_on(image) == files
    fsck(image)


def room_on(image):
    """The last block of HFS is left free. On HFS+ the spare header has it."""
    header = header_of(image)
    return (header.free_blocks - (not header.is_plus)) * header.block_size


def fragment(image, gaps):
    """Leave only `gaps` single free blocks and one short run. Return the files that fill the rest."""
    block = header_of(image).block_size
    files = {f"Gaps:{n:04}": MacFile(bytes(block)) for n in range(2 * gaps)}
    put(image, files | {"Run": MacFile(bytes(64 * 1024)), "Rest": EMPTY})
    files |= {"Rest": MacFile(bytes(room_on(image)))}
    put(image, {"Rest": files["Rest"]})
    emptied = dict.fromkeys(["Run", *list(files)[: 2 * gaps : 2]], EMPTY)
    put(image, emptied)
    return files | emptied


def shrink_extents_file(image):
    """Cut the extents file of a new HFS volume of 2 MB from 32 nodes to 2. newfs_hfs has no option for that."""
    raw, header = image.read_bytes(), header_of(image)
    raw = patched(raw, header.first_block_offset + 36, struct.pack(">II", 2, 1))
    raw = patched(raw, header.bitmap, b"\xc0\0\0\0")
    raw = patched(raw, 1024 + 34, (header.free_blocks + 30).to_bytes(2))
    write(image, patched(raw, 1024 + 130, struct.pack(">IHH", 1024, 0, 2)))


@pytest.fixture(params=FORMATS)
def image(request, tmp_path):
    path = formatted(tmp_path / "disk.img", request.param)
    assert header_of(path).format == request.param
    return path


def test_files_arrive_with_both_forks_and_their_finder_info(image):
    put(image, FILES, ["Café:Nothing:Inside"])
    assert_holds(image, FILES)
    assert VolumeEditor(header_of(image), "").find("CAFÉ:nothing:inside").item_count == 0


def test_a_replaced_file_keeps_its_id_takes_the_new_spelling_and_frees_its_blocks(image):
    put(image, {"Café:App": SAMPLE})
    free, old = header_of(image).free_blocks, VolumeEditor(header_of(image), "").find("Café:App")
    put(image, {"café:app": LONG})
    put(image, {"CAFÉ:APP": SAMPLE})
    assert_holds(image, {"Café:APP": SAMPLE})
    assert (header_of(image).free_blocks, VolumeEditor(header_of(image), "").find("Café:App").id) == (
        free,
        old.id,
    )


def test_the_catalog_grows_and_the_spare_header_follows(image):
    before = header_of(image).catalog_file.size
    put(image, many(300))
    header = header_of(image)
    assert header.catalog_file.size > before
    assert header.region.read(header.region.size - 1024, 512) == header.region.read(1024, 512)
    assert_holds(image, many(300))


def test_a_large_hfs_catalog_gets_map_nodes(tmp_path):
    image, files = formatted(tmp_path / "disk.img", "hfs"), {f"{n:031}": EMPTY for n in range(5000)}
    put(image, files)
    assert Forks(header_of(image)).load_whole_catalog().head[:4] != bytes(4)
    put(image, {"One more": SAMPLE})
    assert_holds(image, files | {"One more": SAMPLE})


@pytest.mark.parametrize(
    ("format", "options"),
    [("hfs", ()), ("hfs+", ("-b", "512", "-c", "e=8", "-n", "e=1024"))],
)
def test_fragmented_space_is_used_and_given_back(tmp_path, format, options):
    image = formatted(tmp_path / "disk.img", format, *options, megabytes=2)
    if format == "hfs":
        shrink_extents_file(image)
    files = fragment(image, 300)
    before = header_of(image)
    overflow = Forks(before).overflow
    scattered = MacFile(noise(before.free_blocks * 300), noise(before.free_blocks * 150, 1))
    put(image, {"Run": scattered})
    assert len(Forks(header_of(image)).overflow) > 30
    assert header_of(image).extents_file.size > before.extents_file.size
    assert_holds(image, files | {"Run": scattered})

    put(image, {"Run": EMPTY})
    after = header_of(image)
    grown = (after.extents_file.size - before.extents_file.size) // before.block_size
    assert after.free_blocks == before.free_blocks - grown
    assert Forks(after).overflow == overflow
    assert_holds(image, files)


def test_an_extents_file_with_no_long_run_to_grow_into_is_refused(tmp_path):
    image = formatted(tmp_path / "disk.img", "hfs", megabytes=2)
    shrink_extents_file(image)
    fragment(image, 300)
    put(image, {"Run": MacFile(bytes(64 * 1024))})
    with pytest.raises(VolumeFull, match="pieces too small for its extents file"):
        put(image, {"Gaps:0000": MacFile(bytes(250 * 512))})


def test_nodes_that_fall_free_are_zeroed(tmp_path, hfs):
    """hfsutils leaves its nodes half empty, so the packed catalog needs fewer."""
    put(image := write(tmp_path / "disk.img", hfs), {})
    catalog = Forks(header := header_of(image)).read(header.catalog_file)
    total, free = struct.unpack_from(">II", catalog, 36)
    assert not any(catalog[(total - free) * 512 :][:1024])


def test_the_spare_header_is_found_in_a_partition_longer_than_the_volume(tmp_path, volumes):
    plus = volumes["hfs+"]
    put(image := write(tmp_path / "disk.img", plus + bytes(65536)), {"New": SAMPLE})
    raw = image.read_bytes()
    assert raw[len(plus) - 1024 :] == raw[1024:1536] + bytes(512 + 65536)


def test_a_catalog_in_more_pieces_than_the_header_lists_uses_the_extents_file(tmp_path):
    image = formatted(tmp_path / "disk.img", "hfs", megabytes=2)
    files = fragment(image, 700)
    more = {f"More:{n}": EMPTY for n in range(1100)}
    for added in (more, {"Last": SAMPLE}):
        put(image, added)
        assert any(file_id == 4 for file_id, _, _ in Forks(header_of(image)).overflow)
        assert_holds(image, files := files | added)


def test_a_volume_can_be_filled_to_its_last_block_and_no_further(image):
    room = room_on(image)
    with pytest.raises(VolumeFull, match=r'"Disk" is too full .* needs [14] KB more'):
        put(image, {"Big": MacFile(bytes(room + 1))})
    for seed in (1, 2):  # The second fits only in the blocks of the first.
        put(image, {"Big": MacFile(noise(room, seed))})
    assert_holds(image, {"Big": MacFile(noise(room, 2))})


@pytest.mark.parametrize("format", FORMATS)
def test_fragmented_files_of_other_writers_are_replaced_and_the_blessing_stays(tmp_path, volumes, format):
    image = write(tmp_path / "disk.img", volumes[format])
    before = header_of(image)
    assert Forks(before).overflow
    put(image, {"café:LONG": SAMPLE})
    audit(after := header_of(image))
    assert (Forks(after).overflow, after.blessed_id) == ({}, before.blessed_id)
    assert after.free_blocks > before.free_blocks
    assert files_on(image) == {"Sample": SAMPLE, "Café:LONG": SAMPLE, "Café:Empty": EMPTY}


def test_hfsutils_finds_every_file_and_goes_on_writing(tmp_path, hfs):
    image, hfsutils = write(tmp_path / "disk.img", hfs), Hfsutils(tmp_path / "disk.img")
    files = {f"New:{a}{b}": MacFile((a + b).encode(), b"r") for a in "aáZ_éØ" for b in "1`ü"}
    put(image, files | many(200) | {"New:Long": LONG})
    hfsutils("hmount", image)
    assert {path: hfsutils.get(path) for path in files} == files
    assert hfsutils.get("New:Long") == LONG
    hfsutils.put("Many:file 10a", SAMPLE)
    hfsutils("hdel", ":Many:file 1??")
    hfsutils("humount")
    audit(header_of(image))
    assert len(files_on(image)) == len(FILES) + len(files) + 1 + 100  # hdel takes 100 to 199, and 10a.


def test_7_zip_reads_both_forks_from_hfs_plus(tmp_path):
    image = formatted(tmp_path / "disk.hfs", "hfs+")
    put(image, many(200) | {"Café:Long": LONG})
    tool("7zz", "x", "-sns", f"-o{tmp_path}/out", image, env=os.environ | {"LC_ALL": "C.UTF-8"})
    top = tmp_path / "out/Disk"
    assert (top / "Cafe\u0301/Long").read_bytes() == LONG.data
    assert (top / "Cafe\u0301/Long:rsrc").read_bytes() == LONG.resource
    assert [(top / f"Many/file {n}").read_bytes() for n in range(200)] == [b"data %d" % n for n in range(200)]


def check_names_against_fsck(folder, format, batches):
    image, expected = formatted(folder / "disk.img", format, megabytes=1 if format == "hfs" else 4), {}
    for batch in batches:
        files = {name: MacFile(name.encode()) for name in batch if name not in (".", "..")}
        put(image, files)
        for name, file in files.items():
            key = names.sort_key(name) if format == "hfs" else unicodedata.normalize("NFD", name).lower()
            expected[key] = name, file
    assert_holds(image, dict(expected.values()))


NAMES = st.text(AWKWARD, min_size=1, max_size=3) | st.text(MAC_ROMAN, min_size=1, max_size=31)
BATCHES = st.lists(st.lists(NAMES, min_size=8, max_size=40), min_size=1, max_size=3)


@pytest.mark.parametrize("format", ["hfs", "hfs+"])
@settings(max_examples=15)
@given(batches=BATCHES)
def test_awkward_names_are_kept_in_apples_order(tmp_path_factory, format, batches):
    check_names_against_fsck(tmp_path_factory.mktemp("names"), format, batches)


@pytest.mark.long
@pytest.mark.parametrize("format", FORMATS)
@settings(max_examples=150)
@given(batches=BATCHES)
def test_many_more_awkward_names_are_kept_in_apples_order(tmp_path_factory, format, batches):
    check_names_against_fsck(tmp_path_factory.mktemp("names"), format, batches)


@pytest.mark.parametrize("format", ["hfs", "hfs+"])
def test_every_character_is_kept_in_apples_order(tmp_path, format):
    check_names_against_fsck(tmp_path, format, [MAC_ROMAN, [f"{c}x" for c in MAC_ROMAN]])


def test_case_is_folded_as_by_the_table_in_apples_fsck():
    program = Path(apple("fsck.hfsplus")).read_bytes()
    table = struct.unpack_from("=2816H", program, program.index(struct.pack("=4H", 0x100, 0x200, 0, 0x300)))
    for code in range(0x10000):
        folded = table[table[code >> 8] + code % 256] if table[code >> 8] else code
        assert plus_names.sort_key(code.to_bytes(2)) == (folded.to_bytes(2) if folded else b"")


def test_accents_are_stored_after_their_letters_but_symbols_stay_whole():
    assert plus_names.stored_name("é≠ﬁ").decode("utf-16-be") == "e\u0301≠ﬁ"


def test_names_that_mac_os_9_could_not_make_stay_and_can_hold_new_files(tmp_path):
    image = write(tmp_path / "disk.img", disks.plus_volume(files={"Дом:猫": SAMPLE}))
    put(image, {"дом:New": SAMPLE})
    assert files_on(image) == {"Дом:New": SAMPLE, "Дом:猫": SAMPLE}


@given(st.binary(min_size=1, max_size=12), st.integers(0, 7), st.integers(1, 40), st.integers(1, 3))
def test_only_free_blocks_are_taken(bitmap, cut, units, unit):
    count = 8 * len(bitmap) - cut
    free = {n for n in range(count) if not bitmap[n // 8] & 0x80 >> n % 8}
    space = FreeSpace(bitmap, count, len(free))
    if (extents := space.take(units * unit, unit)) is None:
        assert unit > 1 or units > len(free - {count - 1})
    else:
        taken = [block for start, length in extents for block in range(start, start + length)]
        assert len(set(taken) & free) == len(taken) == units * unit == len(free) - space.free_blocks
        assert all(length % unit == 0 for _, length in extents) and all(map(space.is_used, taken))
        space.release(extents)
    assert (space.bitmap, space.free_blocks) == (bitmap, len(free))


@pytest.mark.parametrize(
    ("path", "cause"),
    [
        ("Café", "is a folder. End it with a colon"),
        ("Sample:Inside", "'Sample' is a file"),
        ("Café:..", "calls illegal"),
        ("x" * 32, "1 to 31 characters"),
        ("Café::File", "1 to 31 characters"),
        ("猫:File", "macrig writes only MacRoman names"),
    ],
)
@pytest.mark.parametrize("format", ["hfs", "hfs+"])
def test_an_impossible_path_is_refused(tmp_path, volumes, format, path, cause):
    with pytest.raises(InputError, match=cause):
        put(write(tmp_path / "disk.img", volumes[format]), {path: SAMPLE})


def test_a_link_is_not_replaced(tmp_path):
    volume = disks.plus_volume(files={"Link": MacFile(b"there", b"", "slnk", "rhap")})
    with pytest.raises(InputError, match="symbolic link"):
        put(write(tmp_path / "disk.img", volume), {"Link": SAMPLE})


@pytest.mark.parametrize("format", ["hfs", "hfs+"])
@pytest.mark.parametrize(
    ("attributes", "cause"), [(0, "was not unmounted"), (0x0900, "was not unmounted"), (0x8100, "is locked")]
)
def test_a_dirty_or_locked_volume_is_refused(tmp_path, volumes, format, attributes, cause):
    with pytest.raises(InputError, match=cause):
        put(write(tmp_path / "disk.img", disks.marked(volumes[format], attributes)), FILES)


def test_hfsx_is_refused(tmp_path, volumes):
    with pytest.raises(InputError, match="HFSX, which Mac OS 9 cannot mount"):
        put(write(tmp_path / "disk.img", volumes["hfsx"]), FILES)


def test_damage_that_would_make_a_write_destroy_something_is_refused(tmp_path, volumes):
    plus = volumes["hfs+"]
    header = header_of(write(tmp_path / "disk.img", plus))
    bitmap, one_more_free = (
        read_bitmap(Forks(header)),
        patched(plus, 1072, (header.free_blocks + 1).to_bytes(4)),
    )
    sample = plus.index(b"TEXTttxt") - 48
    damaged = {
        "marks blocks of 'Sample' as free": patched(one_more_free, 4097, bytes([bitmap[1] & ~0x20])),
        "blocks of its header as free": patched(one_more_free, 4096, bytes([bitmap[0] & 0x7F])),
        "do not add up": patched(plus, sample + 100, (9).to_bytes(4)),
        "out of order at 'Sample'": plus.replace("Caf".encode("utf-16-be"), "Øaf".encode("utf-16-be")),
    }
    for cause, volume in damaged.items():
        with pytest.raises(DamagedVolume, match=f'"Disk" is damaged: .*{cause}'):
            put(write(tmp_path / "disk.img", volume), {"Sample": LONG})


def test_a_journaled_volume_is_written_only_while_its_journal_is_empty(tmp_path):
    image = formatted(tmp_path / "disk.img", "hfs+", "-J", megabytes=16)
    put(image, {"Sample": SAMPLE})
    fsck(image)
    with pytest.raises(InputError, match="part of the volume's journal"):
        put(image, {".journal": SAMPLE})

    raw = image.read_bytes()
    assert raw[1032:1036] != b"HFSJ"
    info = int.from_bytes(raw[1036:1040]) * 4096
    used, journal = patched(raw, info, (1).to_bytes(4)), int.from_bytes(raw[info + 36 : info + 44])
    put(write(image, patched(used, journal, struct.pack(">4s4xQQ", b"JNLx", 512, 512))), {"Long": LONG})
    assert files_on(image)["Long"] == LONG
    with pytest.raises(InputError, match="journal that may hold unfinished changes"):
        put(write(image, patched(used, journal, struct.pack(">4s4xQQ", b"JNLx", 512, 4096))), FILES)


def test_a_folder_takes_no_more_items_than_mac_os_allows(tmp_path, hfs, monkeypatch):
    monkeypatch.setattr("macrig.disk.hfs.catalog_editor.MOST_ITEMS_IN_A_FOLDER", 3)
    put(image := write(tmp_path / "disk.img", hfs), {"Café:Third": EMPTY, "Café:Long": EMPTY})
    with pytest.raises(InputError, match="would hold more than the 3 items"):
        put(image, {"Café:Fourth": EMPTY})


def test_ids_that_are_in_use_are_not_given_again(tmp_path, volumes):
    wrapped_round = patched(disks.marked(volumes["hfs+"], 0x1100), 1024 + 64, (16).to_bytes(4))
    put(image := write(tmp_path / "disk.img", wrapped_round), {"New": SAMPLE})
    audit(header_of(image))
    with pytest.raises(InputError, match="used up its file IDs"):
        put(write(image, patched(volumes["hfs+"], 1024 + 64, b"\xff" * 4)), {"New": SAMPLE})


def by_mac_os(shared, name, folder):
    image = folder / "disk.img"
    with gzip.open(shared / "volumes-by-mac-os" / name) as packed, image.open("wb") as disk:
        while piece := packed.read(1 << 20):
            disk.write(piece) if piece.count(0) < len(piece) else disk.seek(len(piece), 1)
        disk.truncate()
    return image


def test_the_catalog_of_mac_os_9_2_2_takes_new_files(shared, tmp_path):
    def listing():
        [volume] = volumes_of(region_of(image))
        return volume, {item.path: item for item in volume.walk()}

    image = by_mac_os(shared, "os922-zeroed.img.gz", tmp_path)
    assert check_image(image, deep=True).verdict == "clean"
    before = listing()[1]
    folders = [path for path, item in before.items() if item.is_folder]
    files = {f"{folder}:Médium": SAMPLE for folder in folders} | many(200) | {"System Folder:Finder": LONG}
    put(image, files)
    fsck(image)
    volume, after = listing()
    assert volume.blessed == "System Folder"
    assert {path: volume.read(after[path]) for path in files} == files
    assert [path for path in before if after[path] != before[path]] == ["System Folder:Finder"]


def test_a_file_that_mac_os_left_in_many_extents_is_replaced(shared, tmp_path):
    image = by_mac_os(shared, "many-extents.img.gz", tmp_path)
    files, records = files_on(image), len(Forks(header_of(image)).overflow)
    put(image, {"File1": SAMPLE})
    assert 0 < len(Forks(header_of(image)).overflow) < records
    assert_holds(image, files | {"File1": SAMPLE})
