"""A file or a fork goes in whole, or the user is told."""

import re
from dataclasses import replace

import pytest
from macrig import ClassicFile, InputError
from macrig.disk.files import open_volumes
from macrig.disk.pack import pack_disk
from macrig.ui.titles import matches
from macrig.userfiles.packing import pack_folder
from macrig.userfiles.reader import Reader
from support.forms import APP, BLANK_FORK, FORMS, apple_file, double, finder_info, folder_of, stuffed, zipped

ONLY_RESOURCES = replace(APP, data=b"")


@pytest.mark.parametrize("form", [".finf", "CAP", "DAVE", ".AppleDouble", "__MACOSX"])
def test_a_fork_with_no_data_file_is_a_file(tmp_path, form):
    plain = FORMS[form]("App", APP)
    del plain["App"]
    folder_of(tmp_path, {"a.zip": zipped(plain)})
    for source in (folder_of(tmp_path / "in", plain), tmp_path / "in/App", tmp_path / "a.zip/*"):
        contents = Reader().read(source)
        assert (contents.files, contents.notes) == ({"App": ONLY_RESOURCES}, [])


@pytest.mark.parametrize(
    "first",
    [apple_file(0x51607, {9: bytes(32), 2: BLANK_FORK}), apple_file(0x51607, {9: finder_info(APP)})],
    ids=["blank", "type only"],
)
@pytest.mark.parametrize("form", [".finf", "%X", "__MACOSX"])
def test_a_sidecar_with_no_fork_does_not_hide_one_that_has_it(tmp_path, form, first):
    assert Reader().read(folder_of(tmp_path, FORMS[form]("App", APP) | {"._App": first})).files == {
        "App": APP
    }


NOTED = {
    ".finf/Gone is left out": {".finf/Gone": finder_info(APP)},
    ".rsrc/Folder is left out": {".rsrc/Folder/App": APP.resource},
    "__MACOSX/Gone is left out": {"__MACOSX/Gone/._App": double(APP)},
    "__MACOSX/plain is left out": {"__MACOSX/plain": b"text"},
    "own files: .git, In/.DS_Store": {".git/HEAD": b"", "In/.DS_Store": b""},
    ".rsrc/App is left out": {"App": b"", "._App": double(APP), ".rsrc/App": b"another fork"},
    "nothing gives its type": {"App": b"", "RESOURCE.FRK/App": APP.resource},
    "is PowerPC code": {"App": b"Joy!peffpwpc"},
    "a.cpt is in no form": {"a.cpt": b"\1\1"},
    "old is in no form": {"old": b"(This file must be converted with BinHex.Hex)\r#APPLDemo$2000\r"},
}


@pytest.mark.parametrize("words", NOTED)
def test_what_is_left_out_or_has_no_type_gets_a_note(tmp_path, words):
    [note] = Reader().read(folder_of(tmp_path, NOTED[words])).notes
    assert words in note


def test_what_the_fork_folders_say_of_folders_is_no_loss(tmp_path):
    plain = {
        "In/a.c": b"",
        ".finf/In": bytes(32),
        "__MACOSX/._In": double(APP),
        "In/.AppleDouble/.Parent": b"",
    }
    contents = Reader().read(folder_of(tmp_path, plain | {"__MACOSX/In/._.DS_Store": b""}))
    assert (list(contents.files), contents.notes) == (["In:a.c"], [])


def test_a_file_with_the_name_of_a_fork_folder_is_kept(tmp_path):
    assert list(Reader().read(folder_of(tmp_path, {".finf": b"mine"})).files) == [".finf"]


def test_the_desktop_database_of_an_image_is_left_out_with_a_note(tmp_path):
    pack_disk(tmp_path / "image", "Disk", {"Desktop DB": APP, "In:Desktop DB": APP})
    contents = Reader().read(tmp_path / "image/*")
    assert (list(contents.files), "own files: Desktop DB" in contents.notes[0]) == (["In:Desktop DB"], True)


def test_a_name_that_is_twice_in_a_stuffit_archive_is_refused(tmp_path):
    class Twice(dict):
        def items(self):
            return [("App", APP), ("App", ClassicFile(b"other"))]

    with pytest.raises(InputError, match="twice"):
        Reader().read(folder_of(tmp_path, {"a.sit": stuffed(Twice(a=1, b=2))}) / "a.sit/*")


def test_an_accent_may_follow_its_letter_in_what_the_user_types(tmp_path):
    typed, folder = (
        "Cafe\u0301",
        folder_of(tmp_path / "in", {"Café": FORMS["Retro68"]("App", APP)["a.macbinary"]}),
    )
    pack_folder(folder, tmp_path / "image", name=typed, raw=[typed])
    with open_volumes(tmp_path / "image") as [volume]:
        assert (volume.name, [item.name for item in volume.walk()]) == ("Café", ["Café"])
    assert list(Reader().read(folder / "Café").placed(f"{typed}:")[0]) == ["Café:App"]
    assert matches(re.compile(f"^{typed}$"), "Café")


def test_files_from_other_tools(shared):
    def read(source):
        files = Reader().read(f"{shared}/files/{source}").files
        return {name: (file.type, len(file.resource), file.flags) for name, file in files.items()}

    assert read("fork-without-data-file/in")["App"][:2] == ("APPL", 316)
    assert read("zip-from-maczip/maczip.zip/") == {"App": ("APPL", 286, 0x2000)}
    assert list(read("zip-dos-names/dos.zip/")) == ["Über café.txt"]
