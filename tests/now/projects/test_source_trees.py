from dataclasses import replace

import pytest
from macrig import ClassicFile, InputError, Sources
from macrig.now.formats.content import as_file
from macrig.now.projects.source_trees import read_tree, unbuilt
from macrig.userfiles.notices import FileNote
from support.forms import APP, double, folder_of, macbinary, stuffed, zipped

TEXT = "/* © Café… */\nint a;\n"
RESOURCES = ClassicFile(b"", APP.resource, "rsrc", "RSED", 0x0100)


def staged(folder, encoding="utf-8"):
    return {path: as_file(path, content) for path, content in read_tree(folder, encoding).files.items()}


@pytest.mark.parametrize("ending", ["\n", "\r", "\r\n"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_text_as_any_editor_saves_it(tmp_path, encoding, ending):
    folder_of(tmp_path, {"Main.c": TEXT.replace("\n", ending).encode(encoding)})
    assert Sources.from_folder(tmp_path) == {"Main.c": TEXT}


@pytest.mark.parametrize(
    ("encoding", "words"),
    [
        ("mac_roman", r'Main\.c, line 2: this is not utf-8 text.*encoding="mac_roman"'),
        ("utf-16", r"Main\.c, line 1: this is not utf-8 text"),
        ("utf-16-le", r"Main\.c, line 2: this is not utf-8 text"),
    ],
)
def test_a_source_in_another_encoding_is_refused_until_that_is_named(tmp_path, encoding, words):
    folder_of(tmp_path, {"Main.c": f"\r{TEXT}".encode(encoding)})
    with pytest.raises(InputError, match=words):
        Sources.from_folder(tmp_path)
    assert Sources.from_folder(tmp_path, encoding=encoding) == {"Main.c": f"\n{TEXT}"}


def test_a_source_with_zero_bytes_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"Main\.c has zero bytes"):
        Sources.from_folder(folder_of(tmp_path, {"Main.c": "int a;".encode("utf-16-le")}))


def test_another_encoding_can_be_named(tmp_path):
    every = bytes(range(1, 256)).replace(b"\n", b"") + "l\u2019été".encode("mac_roman")
    assert staged(folder_of(tmp_path, {"Main.c": every}), "mac_roman")["Main.c"].data == every
    assert Sources.from_folder(folder_of(tmp_path, {"Main.c": TEXT.encode("cp1252")}), encoding="cp1252") == {
        "Main.c": TEXT
    }
    with pytest.raises(InputError, match="no text encoding 'mac'"):
        Sources.from_folder(tmp_path, encoding="mac")


def test_a_source_that_macroman_cannot_hold_is_refused_by_line(tmp_path):
    with pytest.raises(InputError, match=r"Src/Main\.c, line 3: MacRoman has no '→'"):
        Sources.from_folder(folder_of(tmp_path, {"Src/Main.c": "a\rb\r→\r".encode()}))


def test_the_output_of_derez_keeps_its_bytes(tmp_path):
    dump = b'$"C280 A9"  /* \xc2\x80\xa9 */\n'
    assert staged(folder_of(tmp_path, {"App.r": dump}), "mac_roman")["App.r"].data == dump.replace(
        b"\n", b"\r"
    )


def test_a_tree_as_it_was_cloned(tmp_path):
    untouched = {
        "table": b"\0\n\r\n\1\2",
        "lib.a": b"!<arch>\n\0\n",
        "control": b"\1\n\2",
        "high": b"\xff\n\xfe",
        "README.md": "a → b\n".encode(),
        "Old.sit": stuffed({"App": APP}),
    }
    litter = {".git/HEAD": b"", "Icon\r": b"", "._Icon\r": double(APP), "build/App.o": b"", "n" * 32: b""}
    forked = {"Res.rsrc": b"", "._Res.rsrc": double(RESOURCES), "pi.bin": macbinary("Gamé.π.rsrc", RESOURCES)}
    folder = folder_of(tmp_path / "src", untouched | litter | forked | {"Makefile": b"all:\n"})
    (folder / "Shared").symlink_to(folder_of(tmp_path / "elsewhere", {"Lib.h": b"int a;\n"}))
    (folder / "loop").symlink_to(".")
    (folder / "dangling").symlink_to("nowhere")

    files = staged(folder)
    assert {path: files.pop(path).data for path in untouched} == untouched
    assert files == {
        "Res.rsrc": replace(RESOURCES, flags=0),
        "Game.pi.rsrc": replace(RESOURCES, flags=0),
        "Makefile": ClassicFile(b"all:\r"),
        "Shared/Lib.h": ClassicFile(b"int a;\r"),
    }
    notes = "\n".join(read_tree(folder, "utf-8").notes)
    assert f"Left out of the project: .git, Icon\r, build, {'n' * 32}" in notes
    assert all(
        words in notes
        for words in ("loop is left out", "dangling is left", "README.md keeps", "is called Game")
    )


def test_a_source_with_a_fork_is_converted_and_can_be_changed(tmp_path):
    source = ClassicFile(b"int a;\n", b"editor state", "TEXT", "CWIE")
    archive = (
        folder_of(tmp_path, {"src.zip": zipped({"Main.c": source.data, "._Main.c": double(source)})})
        / "src.zip"
    )
    assert Sources.from_folder(archive).replacing("a;\n", "b;\n") == {
        "Main.c": replace(source, data=b"int b;\r")
    }


def test_a_crowded_tree_keeps_its_sources(tmp_path):
    tree = read_tree(
        folder_of(tmp_path, {"Main.c": b""} | {f"art/{n}.gif": b"\0" for n in range(64)}), "utf-8"
    )
    assert (list(tree.files), "art/0.gif" in tree.notes[0]) == (["Main.c"], True)


def test_the_main_source_is_the_one_that_defines_main():
    assert (
        Sources({"A.c": "/* main (of B) */", "B.cp": 'int a;\nextern "C" void main(void) {}'}).main == "B.cp"
    )


def test_sources_that_no_action_reaches():
    texts = {
        "Main.c": '#include "a.h"',
        "a.h": "#include <Lib/b.c>",
        "Lib/b.c": "",
        "Src/ab.c": "",
        "X.r": "",
    }
    files = {path: as_file(path, text) for path, text in texts.items()}
    assert unbuilt(files, ["compile|Main.c|Build/Main.o"]) == ["Src/ab.c", "X.r"]


def test_a_large_tree_with_forks_is_built_and_its_idle_source_is_named(now, tmp_path):
    sources = now.sample("hello")
    large = ("\\ padding\n" * 6000 + sources[sources.main]).encode()
    folder_of(tmp_path, {sources.main: large, "Src/Doc.fth": b"", "r.bin": macbinary("Res.rsrc", RESOURCES)})
    with pytest.warns(FileNote) as notes:
        project = now.create_project("Big: one", tmp_path)
    assert [str(note.message)[:30] for note in notes] == [
        "No action compiles Src/Doc.fth",
        "A host takes no file as large ",
    ]
    assert project.read("Res.rsrc") == replace(RESOURCES, flags=0)
    assert project.read(sources.main).data == large.replace(b"\n", b"\r")
    assert project.stage().build().receipt


def test_trees_that_other_tools_wrote(shared):
    for name in ("sources-drop-fork", "sources-stray-files"):
        file = staged(shared / "files" / name / "src")["Res.rsrc"]
        assert (file.type, len(file.resource)) == ("rsrc", 316)
    folder = shared / "files/sources-macroman/src"
    assert staged(folder, "mac_roman")["Main.c"].data == (folder / "Main.c").read_bytes()
