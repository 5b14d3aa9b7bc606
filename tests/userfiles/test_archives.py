import io
import stat
import zipfile

import pytest
from macrig import InputError, RigError
from macrig.userfiles import archives
from macrig.userfiles.reader import Reader
from support.disks import patched, write
from support.forms import APP, stuffed, zipped


def read(tmp_path, data):
    return Reader().read(write(tmp_path / "archive", data) / "*").files


@pytest.mark.parametrize(
    "name", ["Cafe\u0301".encode(), "Café".encode("mac_roman")], ids=["macOS", "classic"]
)
def test_a_zip_that_does_not_say_how_its_names_are_encoded(tmp_path, name):
    stand_in = "x" * len(name)
    assert list(read(tmp_path, zipped({stand_in: b""}).replace(stand_in.encode(), name))) == ["Café"]


def test_a_slash_in_a_stuffed_name_stays_in_the_name(tmp_path):
    assert read(tmp_path, stuffed({"I/O ƒ": {"A/B": APP}})) == {"I/O ƒ:A/B": APP}


def linked():
    link, stream = zipfile.ZipInfo("link"), io.BytesIO()
    link.external_attr = stat.S_IFLNK << 16
    with zipfile.ZipFile(stream, "w") as archive:
        archive.writestr(link, "elsewhere")
    return stream.getvalue()


ZIP = zipped({"a": bytes(range(256))})
REFUSED = {
    "leads out of it": zipped({"../a": b""}),
    "both a file and a folder": zipped({"a": b"", "a/b": b""}),
    "is a link": linked(),
    "needs a password": patched(ZIP, ZIP.index(b"PK\1\2") + 8, b"\1"),
    "cannot unpack 'a'": patched(ZIP, 100, b"xx"),
    "unar cannot unpack": patched(stuffed({"App": APP}), 300, b"xx"),
    "is not a folder, an HFS disk image": b"plain",
}


@pytest.mark.parametrize("words", REFUSED)
def test_a_bad_archive_is_refused_and_writes_nothing(tmp_path, words):
    with pytest.raises(InputError, match=words):
        read(tmp_path, REFUSED[words])
    assert [path.name for path in tmp_path.iterdir()] == ["archive"]


def test_a_stuffit_archive_past_the_limit_is_not_unpacked(tmp_path, monkeypatch):
    monkeypatch.setattr(archives, "MAX_BYTES", 100)
    with pytest.raises(InputError, match="more than an archive may"):
        archives.stuffit_members("a.sit", stuffed({"App": APP}))


def test_without_unar_it_says_how_to_get_it(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(RigError, match="install unar"):
        read(tmp_path, stuffed({"App": APP}))
