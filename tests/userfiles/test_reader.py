import shutil
import warnings
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from macrig import ClassicFile, InputError, Sources
from macrig.classic import binhex
from macrig.disk.files import volumes_of
from macrig.disk.image import Region
from macrig.profiles.profile import load_profile
from macrig.profiles.settings import Install
from macrig.rig.disks.install import read_parcels
from macrig.userfiles.notices import FileNote
from macrig.userfiles.packing import pack_folder
from macrig.userfiles.reader import Reader, needs_packing
from support.disks import FILES, LONG, diskcopy, partitioned, patched, qcow2
from support.forms import APP, BLANK_FORK, FORMS, apple_file, double, folder_of, macbinary, stuffed, zipped

CODES = st.text("ABCdef #?", min_size=4, max_size=4).filter(lambda code: code not in ("TEXT", "????"))
FORKS = st.lists(st.sampled_from([b"\x90", b"\0" * 127, b"\r\n", b"\xff", b"text"]), max_size=5).map(b"".join)
# MacBinary I has room for only the high byte of the flags.
ANY_FILE = st.builds(ClassicFile, FORKS, FORKS, CODES, CODES, st.integers(0, 255).map(lambda high: high << 8))


def installed(root, source, to=":"):
    profile = load_profile("reference", root).installing([Install(str(source), to)])
    return {parcel.path: parcel.file for parcel in read_parcels(profile)}


def packed(source, image):
    pack_folder(source, image)
    [volume] = volumes_of(Region.of(image.read_bytes()))
    return {item.path: volume.read(item) for item in volume.walk() if not item.is_folder}


@pytest.mark.filterwarnings("ignore::macrig.userfiles.notices.FileNote")
@pytest.mark.parametrize("form", FORMS)
@settings(max_examples=12)
@given(name=st.sampled_from(["App", "Café• 1.0", "a.b c"]), file=ANY_FILE)
def test_any_file_in_each_form_comes_out_equal_by_each_way_in(tmp_path_factory, form, name, file):
    root, plain = tmp_path_factory.mktemp("forms"), FORMS[form](name, file)
    folder, first = folder_of(root / "in", plain), next(iter(plain))
    folder_of(root, {"a.zip": zipped(plain)})
    assert ClassicFile.load(folder / first) == ClassicFile.load(root / "a.zip" / first) == file
    for source in (folder / first, folder / "*", f"{root}/a.zip/"):
        assert installed(root, source) == packed(source, root / "image") == {name: file}
    assert installed(root, folder) == {f"in:{name}": file}
    assert packed(folder, root / "image") == {name: file}
    assert list(Sources.from_folder(folder).values()) == [replace(file, flags=0)]
    assert needs_packing(folder / first)


@pytest.mark.parametrize("suffix", [".bin", ".hqx", ".as", ".txt", ""])
@settings(max_examples=15)
@given(file=ANY_FILE, flags=st.integers(0, 0xFFFF))
def test_what_is_saved_loads_again(tmp_path_factory, suffix, file, flags):
    path, file = tmp_path_factory.getbasetemp() / f"Café{suffix}", replace(file, flags=flags)
    file.save(path)
    assert Reader().read(path).files == {path.stem if suffix in (".bin", ".hqx", ".as") else path.name: file}


@pytest.mark.parametrize("form", FORMS)
def test_a_file_that_is_cut_short_is_refused_and_can_be_had_raw(tmp_path, form):
    plain = FORMS[form]("App", replace(APP, resource=BLANK_FORK.replace(b"blank", b"whole")))
    cut = max(plain, key=lambda name: len(plain[name]) * (name != "App"))
    folder_of(tmp_path, plain | {cut: plain[cut][: len(plain[cut]) // 2]})
    with pytest.raises(InputError, match="cut short"):
        Reader().read(tmp_path)
    path = tmp_path / next(iter(plain))
    assert ClassicFile.load(path, raw=True).data == ClassicFile.load(f"{path}:raw").data == path.read_bytes()


def test_files_that_only_look_like_a_form_stay_as_they_are(tmp_path):
    quoting = b"Like this:\n" + binhex.encode("App", APP)
    plain = {
        "%notes": b"100%",
        "notes.rsrc": b"no",
        "quote.txt": quoting,
        "rom.bin": bytes([0, 5]) * 100,
        "BD": b"BD" * 999,
    }
    assert {
        name: file.data for name, file in Reader().read(folder_of(tmp_path, plain)).files.items()
    } == plain


def test_a_sidecar_that_says_nothing_gives_no_type(tmp_path):
    blank, busy = apple_file(0x51607, {9: bytes(32), 2: BLANK_FORK}), apple_file(0x51607, {9: b"brokMACS"})
    folder_of(tmp_path, {"a.c": b"int a;", "._a.c": blank, "b.c": b"int a;", "._b.c": busy})
    assert set(Reader().read(tmp_path).files.values()) == {ClassicFile(b"int a;")}


def test_sidecars_are_found_above_the_folder_and_beside_a_links_target(tmp_path):
    folder_of(tmp_path, {"Top/In/App": APP.data, "__MACOSX/Top/In/._App": double(APP)})
    (tmp_path / "latest").symlink_to("Top/In/App")
    assert Reader().read(tmp_path / "Top").files == {"In:App": APP}
    assert Reader().read(tmp_path / "latest").files == {"latest": APP}


def test_a_build_in_two_forms_is_one_file_and_an_older_binhex_stays_wrapped(tmp_path):
    old = binhex.encode("App", LONG)
    contents = Reader().read(
        folder_of(
            tmp_path, {"a.bin": macbinary("App", APP), "a.hqx": binhex.encode("App", APP), "0.hqx": old}
        )
    )
    assert contents.files == {"App": APP, "0.hqx": ClassicFile(old)}
    assert "0.hqx stays BinHex" in contents.notes[0]


@pytest.fixture
def containers(hfs, volumes):
    """Each holds FILES, and comes with the type that it has when it is left unopened."""
    plain = {path.replace(":", "/"): file for path, file in FILES.items()}
    forks = {
        "__MACOSX/{}/._{}".format(*path.rpartition("/")[::2]): double(file) for path, file in plain.items()
    }
    sit = stuffed({"Sample": FILES["Sample"], "Café": {"Long": LONG, "Empty": FILES["Café:Empty"]}})
    return {
        "a.dsk": (hfs, "DDim"),
        "a.hda": (partitioned(volumes["hfs+"]), "DDim"),
        "a.image": (diskcopy(hfs), "dImg"),
        "a.zip": (zipped({path: file.data for path, file in plain.items()} | forks), "ZIP "),
        "a.sit": (sit, "SIT!"),
        "a.sit.hqx": (binhex.encode("a.sit", ClassicFile(sit, b"", "SITD", "SIT!")), "SITD"),
        "a.img.bin": (macbinary("a.img", ClassicFile(hfs, b"", "dimg", "ddsk")), "dimg"),
    }


def test_a_path_reaches_inside_each_container(tmp_path, containers):
    for name, (data, file_type) in containers.items():
        folder_of(tmp_path, {name: data, "outer.zip": zipped({name: data})})
        assert Reader().read(f"{tmp_path}/{name}/").files == FILES
        assert Reader().read(tmp_path / "outer.zip" / name / "*").files == FILES
        for typed in ("Café/Long", "CAFE\u0301/long", "Café:Long"):
            assert ClassicFile.load(tmp_path / name / typed) == LONG
        with pytest.raises(InputError, match=r"no 'Simple' in .* It holds: Café, Sample"):
            ClassicFile.load(tmp_path / name / "Simple")
        with pytest.warns(FileNote, match=f"unopened. For what it holds, give {name}/NAME"):
            assert ClassicFile.load(tmp_path / name).type == file_type
        assert needs_packing(tmp_path / name) == (file_type not in ("DDim", "dImg"))


def test_a_container_that_is_cut_short_is_refused(tmp_path, containers):
    for name, (data, _) in containers.items():
        folder_of(tmp_path, {name: data[: len(data) // 2]})
        for typed in [f"{name}/Sample"] + [name] * (name != "a.hda"):
            with pytest.raises(InputError, match=r"cut short|missing"):
                ClassicFile.load(tmp_path / typed)


def test_an_image_with_two_volumes_has_a_folder_for_each(tmp_path, volumes):
    image = qcow2(tmp_path / "two", partitioned(volumes["hfs"], bytes(4096), volumes["hfs+"]))
    contents = Reader().read(image / "Plus Disk/Café")
    assert (contents.files["Long"], "partition 3" in contents.notes[0]) == (LONG, True)


def test_where_things_go(tmp_path):
    folder_of(
        tmp_path, {"Game/a.bin": macbinary("App", APP), "a.zip": zipped({"a.bin": macbinary("App", APP)})}
    )
    for source, to, path in [
        ("Game/a.bin", "Apps:", "Apps:App"),
        ("Game/a.bin", "Apps:Other", "Apps:Other"),
        ("Game/", "Apps:", "Apps:Game:App"),
        ("Game", "Apps:Other", "Apps:Other:App"),
        ("Game/*", "Apps:", "Apps:App"),
        ("a.zip/", "Apps:", "Apps:App"),
    ]:
        assert installed(tmp_path, f"{tmp_path}/{source}", to) == {path: APP}


def test_a_note_is_shown_and_not_raised_where_warnings_are_errors(tmp_path):
    with warnings.catch_warnings(record=True) as shown:
        warnings.simplefilter("error")
        ClassicFile.load(folder_of(tmp_path, {"a\x1b.zip": zipped({})}) / "a\x1b.zip")
    assert "a\\x1b.zip is a zip archive" in str(shown[0].message)


@settings(max_examples=150)
@given(
    form=st.sampled_from([*FORMS, "zip"]), offset=st.integers(0, 700), byte=st.binary(min_size=1, max_size=1)
)
def test_damage_is_refused_or_read_and_never_crashes(tmp_path_factory, form, offset, byte):
    plain = {"a.zip": zipped(FORMS["._X"]("App", APP))} if form == "zip" else FORMS[form]("App", APP)
    shutil.rmtree(folder := tmp_path_factory.getbasetemp() / "damaged", ignore_errors=True)
    folder_of(folder, {name: patched(data, offset % len(data), byte) for name, data in plain.items()})
    try:
        files = Reader().read(folder / "a.zip/*" if form == "zip" else folder).files
    except InputError:
        return
    assert all(len(file.resource) < 2000 for file in files.values())


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        *(
            (f"install-ignores-sidecars/in/{name}", {name: ("APPL", 316)})
            for name in ("Atalk", "Unar", "Zip")
        ),
        ("percent-appledouble/in/*", {"App.ad": ("APPL", 316)}),
        ("install-empty-over-app/App.ad", {"App.ad": ("APPL", 316)}),
        ("retro68-bin-cut/in/Whole.macbinary", {"App": ("APPL", 1264)}),
        ("blank-macos-sidecar/in/*", {"App": ("APPL", 316), "main.c": ("TEXT", 0)}),
        ("applesingle-utf8-name/in/*", {"Café•": ("TEXT", 0)}),
        ("install-binhex-or-dsk/App.hqx", {"App": ("APPL", 316)}),
    ],
)
def test_files_that_other_tools_wrote(shared, tmp_path, source, expected):
    found = installed(tmp_path, Path(shared, "files", source))
    assert {path: (file.type, len(file.resource)) for path, file in found.items()} == expected
