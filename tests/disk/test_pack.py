import os

import pexpect
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from macrig import ClassicFile
from macrig.base.errors import InputError
from macrig.classic import appledouble, macbinary
from macrig.disk.check import check_disk, check_image
from macrig.disk.export import export
from macrig.disk.files import open_volumes, volumes_of
from macrig.disk.hfs.names import sort_key
from macrig.disk.image import Region, open_image
from macrig.disk.pack import MAX_ITEMS, pack_disk
from macrig.disk.volumes import find_headers
from macrig.userfiles.packing import pack_folder
from support.disks import FILES, LONG, SAMPLE, Hfsutils, patched, write
from support.forms import apple_file

FINDER_INFO = b"TEXTttxt\x20\x00".ljust(32, b"\0")


DOUBLE = apple_file(0x51607, {9: FINDER_INFO + b"ATTR and more", 2: SAMPLE.resource})


def folder_of(folder, files):
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        write(folder / name, data)
    return folder


def files_on(image):
    with open_volumes(image) as [volume]:
        return {item.path: volume.read(item) for item in volume.walk() if not item.is_folder}


def packed(tmp_path, files):
    pack_folder(folder_of(tmp_path / "in", files), tmp_path / "image")
    return files_on(tmp_path / "image")


def test_hfsutils_finds_every_name_by_its_own_ordering_and_can_add_more(tmp_path):
    characters = bytes(range(0x20, 0x100)).decode("mac_roman")
    names = {sort_key(c): f"x{c}" for c in characters if c not in ":*?[]{}\\"}.values()
    files = {f"Names:{name}": ClassicFile(name.encode()) for name in names}
    # Enough for a catalog that needs map nodes.
    filler = {f"Filler:{'long name ' * 2}{number}": ClassicFile(b"") for number in range(6500)}
    pack_disk(tmp_path / "image", "Café", FILES | files | filler, size=8 << 20)
    assert check_image(tmp_path / "image", deep=True).verdict == "clean"

    hfs = Hfsutils(tmp_path / "image")
    assert b'"Caf\x8e"' in hfs("hmount", tmp_path / "image")
    assert {path: hfs.get(path) for path in FILES} == FILES
    assert len(hfs("hls", "-1", ":Filler").splitlines()) == len(filler)
    assert len(hfs("hls", "-1d", *(f":{path}" for path in files)).splitlines()) == len(files)
    for number in range(12):
        hfs.put(f"Filler:added {number}", LONG)
    hfs("humount")
    assert check_image(tmp_path / "image", deep=True).verdict == "clean"
    assert files_on(tmp_path / "image")["Filler:added 11"] == LONG


@pytest.mark.parametrize(("media", "index", "device"), [("disk", 0, "hd:2"), ("cdrom", 2, "cd:2")])
def test_the_firmware_reads_a_file_from_it_as_a_disk_and_as_a_cd(tmp_path, media, index, device):
    pack_folder(folder_of(tmp_path / "in", {"Tools/note": b"read-by-the-firmware"}), tmp_path / "image")
    assert (tmp_path / "image").stat().st_size % 2048 == 0
    arguments = ["-M", "mac99", "-nodefaults", "-nographic", "-serial", "stdio"]
    arguments += ["-prom-env", "auto-boot?=false"]
    arguments += ["-drive", f"file={tmp_path}/image,format=raw,media={media},index={index}"]
    # On a busy computer, OpenBIOS loses a drive that is alone on its channel.
    arguments += ["-drive", f"media=cdrom,index={index + 1}"]
    qemu = pexpect.spawn("qemu-system-ppc", arguments, timeout=90)

    def run(line):
        qemu.send(f"{line}\r")
        qemu.expect_exact("0 > ")
        return qemu.before

    try:
        qemu.expect_exact("0 > ")
        assert b" -1 " in run(f'" {device},\\Tools\\note" open-dev value f f 0<> .'), "it was not opened"
        assert b"read-by-the-firmware" in run('here 14 " read" f $call-method here swap type')
    finally:
        qemu.close(force=True)


NAMES = st.text("aAbé É/.\r", min_size=1, max_size=31)
CODES = st.binary(min_size=4, max_size=4).map(lambda code: code.decode("mac_roman"))
FORKS = st.sampled_from([0, 1, 2047, 2048, 2049]).map(lambda size: bytes(range(256)).ljust(size, b"!")[:size])
CLASSIC_FILES = st.builds(ClassicFile, FORKS, FORKS, CODES, CODES, st.integers(0, 0xFFFF))


@settings(max_examples=40)
@given(
    files=st.dictionaries(st.lists(NAMES, min_size=1, max_size=3).map(":".join), CLASSIC_FILES, max_size=20)
)
def test_what_is_packed_is_sound_and_reads_back(tmp_path_factory, files):
    image = tmp_path_factory.getbasetemp() / "any.img"
    try:
        pack_disk(image, "Any", files)
    except InputError as error:
        assert "clashes" in str(error)
        return
    disk = Region.of(image.read_bytes())
    assert check_disk(disk, deep=True).verdict == "clean"
    [volume] = volumes_of(disk)
    assert {item.path: volume.read(item) for item in volume.walk() if not item.is_folder} == files


@pytest.mark.parametrize("size", [800 << 10, (128 << 20) + 22 * 512, 2**31 - 2048])
def test_sizes_at_the_edges(tmp_path, size):
    pack_disk(tmp_path / "image", "Edge", FILES, size=size, blessed="Café")
    assert check_image(tmp_path / "image", deep=True).verdict == "clean"
    with open_volumes(tmp_path / "image") as [volume]:
        assert (volume.blessed, volume.read("Café:Long")) == ("Café", LONG)


@pytest.mark.parametrize("free", [0, 64 << 20, 200 << 20])
def test_a_guest_has_room_to_write(tmp_path, free):
    pack_disk(tmp_path / "image", "Roomy", FILES, free=free)
    with open_image(tmp_path / "image") as disk:
        [header] = find_headers(disk)[0].values()
    assert free <= header.free_blocks * header.block_size < 1.05 * free + (800 << 10)
    # Linux hangs on a volume that breaks either rule.
    assert header.bitmap // 2048 != 1024 // 2048
    assert header.extents_file.size > max(4, header.block_count // 128) * header.block_size


@pytest.mark.parametrize(
    ("files", "size", "words"),
    [
        ({"Éa": SAMPLE, "éA": SAMPLE}, None, "clashes"),
        ({"a b": SAMPLE, "a\xa0b": SAMPLE}, None, "clashes"),
        ({"a": SAMPLE, "a:b": SAMPLE}, None, "clashes"),
        ({"n" * 32: SAMPLE}, None, "1 to 31"),
        ({"日本": SAMPLE}, None, "only MacRoman names"),
        ({"a": ClassicFile(bytes(800 << 10))}, 800 << 10, "do not fit"),
        ({}, 1000, "800 KB to 2 GB"),
        (dict.fromkeys(map(str, range(MAX_ITEMS + 1)), SAMPLE), None, "at most 32767"),
    ],
)
def test_what_hfs_cannot_hold_is_refused(tmp_path, files, size, words):
    with pytest.raises(InputError, match=words):
        pack_disk(tmp_path / "image", "Disk", files, size=size)
    assert not (tmp_path / "image").exists()


BINARY = macbinary.encode("Sample", SAMPLE)
WAYS = {
    "MacBinary II": {"any name.bin": BINARY},
    "MacBinary without a suffix": {"download": BINARY},
    "MacBinary I": {"s.bin": patched(BINARY, 122, bytes(4))},
    "MacBinary with a download's sidecar": {"s.bin": BINARY, "._s.bin": apple_file(0x51607, {9: bytes(32)})},
    "AppleDouble": {"Sample": SAMPLE.data, "._Sample": DOUBLE, ".DS_Store": b"", "._.DS_Store": DOUBLE},
    "unar": {"Sample": SAMPLE.data, "Sample.rsrc": DOUBLE},
    "zip": {"Sample": SAMPLE.data, "__MACOSX/._Sample": DOUBLE},
    "netatalk": {"Sample": SAMPLE.data, ".AppleDouble/Sample": DOUBLE},
    "AppleSingle": {
        "s.as": apple_file(0x51600, {3: b"Sample", 9: FINDER_INFO, 2: SAMPLE.resource, 1: SAMPLE.data})
    },
    "Basilisk": {"Sample": SAMPLE.data, ".rsrc/Sample": SAMPLE.resource, ".finf/Sample": FINDER_INFO},
}


@pytest.mark.parametrize("way", WAYS)
def test_each_way_of_keeping_forks(tmp_path, way):
    assert packed(tmp_path, WAYS[way]) == {"Sample": SAMPLE}


def test_plain_files_and_odd_names(tmp_path):
    short = ClassicFile(b"abc", b"", "TEXT", "ttxt")
    files = {
        "Cafe\u0301, ok/a:b.c": b"int x;\n",
        "rom.bin": bytes([0, 5]) * 100,
        "._Icon\r": DOUBLE,
        "short.bin": macbinary.encode("Unpadded", short)[:131],
    }
    assert packed(tmp_path, files) == {
        "Café, ok:a/b.c": ClassicFile(b"int x;\n", b"", "TEXT", "MPS "),
        "rom.bin": ClassicFile(bytes([0, 5]) * 100, b"", "????", "????"),
        "Icon\r": ClassicFile(b"", SAMPLE.resource, "TEXT", "ttxt", 0x2000),
        "Unpadded": short,
    }


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({"s.bin": BINARY[:-1]}, "s.bin.*header calls for"),
        ({"s.bin": patched(BINARY, 66, b"x")}, "s.bin.*CRC"),
        ({"Sample": b"", "._Sample": DOUBLE[:-1]}, "_Sample.*cut short"),
        ({"Sample": b"", "._Sample": b"rubbish"}, "_Sample.*AppleDouble"),
        ({"Sample": b"", "s.bin": BINARY}, "would both be"),
        ({"s.bin": macbinary.encode("a:b", SAMPLE)}, "no colon"),
    ],
)
def test_a_bad_file_is_named_and_the_old_image_is_kept(tmp_path, files, words):
    write(tmp_path / "image", b"old")
    with pytest.raises(InputError, match=words):
        packed(tmp_path, files)
    assert (tmp_path / "image").read_bytes() == b"old"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["image", "in"]


def test_a_folder_that_cannot_be_packed(tmp_path):
    folder = folder_of(tmp_path / "in", {"a": b""})
    with pytest.raises(InputError, match="inside the folder"):
        pack_folder(folder, folder / "image")
    with pytest.raises(InputError, match="cannot write"):
        pack_folder(folder, tmp_path / "absent/image")
    (folder / "link").symlink_to(write(tmp_path / "private", b""))
    with pytest.raises(InputError, match="is a link"):
        pack_folder(folder, tmp_path / "image")
    (folder / "link").unlink()
    os.truncate(folder / "a", 3 << 30)
    with pytest.raises(InputError, match="more than a packed disk can"):
        pack_folder(folder, tmp_path / "image")


def test_the_same_files_give_the_same_bytes(tmp_path):
    one = folder_of(tmp_path / "one/Tools", {"s.bin": BINARY, "B/é": b"1", "a": b"2"})
    two = folder_of(tmp_path / "two/Tools", {"a": b"2", "B/e\u0301": b"1", **WAYS["AppleDouble"]})
    os.utime(two / "a", (1, 1))
    pack_folder(one, tmp_path / "1.img")
    pack_folder(two, tmp_path / "2.img")
    assert (tmp_path / "1.img").read_bytes() == (tmp_path / "2.img").read_bytes()
    assert check_image(tmp_path / "1.img").volumes[0].name == "Tools"


@pytest.mark.parametrize("form", ["macbinary", "appledouble"])
def test_what_is_copied_out_packs_again_unchanged(tmp_path, form):
    files = FILES | {"a/b": SAMPLE, "Inner.bin": ClassicFile(BINARY, b"", "BINA", "SITx")}
    pack_disk(tmp_path / "first", "Disk", files, folders=["Empty"])
    with open_volumes(tmp_path / "first") as [volume]:
        export(volume, volume.item(""), tmp_path / "Disk", form)
    pack_folder(tmp_path / "Disk", tmp_path / "second")
    assert (tmp_path / "second").read_bytes() == (tmp_path / "first").read_bytes()


def test_no_name_on_a_volume_leads_out_of_the_copy(tmp_path):
    pack_disk(tmp_path / "image", "Disk", {"..:a": SAMPLE, "../b": SAMPLE, "nul\0": SAMPLE})
    with open_volumes(tmp_path / "image") as [volume]:
        export(volume, volume.item(""), tmp_path / "out", "data")
    written = {path.relative_to(tmp_path).as_posix() for path in tmp_path.rglob("*") if path.is_file()}
    assert written == {"image", "out/_../a", "out/..:b", "out/nul␀"}


@given(
    file=CLASSIC_FILES,
    cut=st.integers(0, 200),
    offset=st.integers(0, 49),
    byte=st.binary(min_size=1, max_size=1),
)
def test_appledouble_round_trips_and_survives_damage(file, cut, offset, byte):
    stream = appledouble.encode_double(file)
    assert appledouble.decode_double(stream, file.data) == file
    try:
        damaged = appledouble.decode_double(patched(stream, offset, byte)[: len(stream) - cut], b"")
    except InputError:
        return
    assert len(damaged.resource) <= len(stream)
