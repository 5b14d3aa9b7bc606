"""`macrig memory read`."""

import gzip
import json
import zipfile

import pytest
from macrig import InputError
from macrig.cli.app import make_app
from support.mac_memory import furnished
from typer.testing import CliRunner


def read(path, *flags):
    return CliRunner().invoke(
        make_app(["memory"]), ["memory", "read", str(path), *flags], catch_exceptions=False
    )


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_logical_memory_is_described(tmp_path, pack):
    (tmp_path / "ram").write_bytes(pack(furnished().memory))
    said = json.loads(read(tmp_path / "ram", "--json").stdout)
    assert (said["application"], [window["title"] for window in said["windows"]]) == (
        "Notes",
        ["Options", "Note"],
    )
    wrap = {"kind": "check box", "title": "Wrap", "box": [110, 100, 250, 116], "enabled": True, "value": 1}
    assert said["windows"][0]["controls"][1] == wrap
    assert said["menus"][0] == {
        "title": "Apple",
        "items": [{"title": "Chooser", "enabled": True, "checked": False}],
    }


def test_guest_text_stays_text_and_an_unread_part_is_not_a_success(tmp_path):
    mac = furnished()
    mac.put(0x910, "32p", b"\x1b[2J")
    mac.put(mac.parts.document + 144, ">I", mac.parts.dialog)
    (tmp_path / "ram").write_bytes(mac.memory)
    result = read(tmp_path / "ram")
    assert (result.exit_code, "\x1b" in result.stdout + result.stderr) == (3, False)
    assert "runs in a circle" in result.stderr
    assert "menu item 'New', command-N" in result.stdout


def archive(path, name, text):
    with zipfile.ZipFile(path, "w") as file:
        file.writestr(name, text)


BAD_FILES = {
    "there is no file": lambda path: None,
    "is not a file": lambda path: path.mkdir(),
    "does not hold the memory of a running Mac OS": lambda path: path.write_bytes(b"text" * 2000),
    "is damaged: Compressed file ended": lambda path: path.write_bytes(
        gzip.compress(furnished().memory)[:500]
    ),
    "is damaged: File is not a zip": lambda path: path.write_bytes(b"PK\3\4 and no more"),
    "not a capture": lambda path: archive(path, "capture.json", '{"format": 1, "mmu": null}'),
    "of format 2, and this macrig reads format 1": lambda path: archive(
        path, "capture.json", '{"format": 2}'
    ),
}


@pytest.mark.parametrize("message", BAD_FILES)
def test_a_bad_file_is_named(tmp_path, message):
    BAD_FILES[message](tmp_path / "file")
    with pytest.raises(InputError, match=message):
        read(tmp_path / "file")
