import pytest
from macrig import ClassicFile, InputError
from macrig.classic import binhex
from support.disks import patched, tool
from support.forms import APP


@pytest.mark.parametrize("suffix", [".hqx", ".as"])
def test_unar_reads_what_is_saved(tmp_path, suffix):
    APP.save(tmp_path / f"App{suffix}")
    tool("unar", "-k", "hidden", "-D", "-o", tmp_path / "out", tmp_path / f"App{suffix}")
    assert ClassicFile.load(tmp_path / "out/App") == APP


def test_runs_are_written_out():
    assert binhex._expanded(b"a\x90\x03\x90\x00\x90\x02b", 99) == b"aaa\x90\x90b"


def test_a_changed_character_fails_the_crc():
    with pytest.raises(InputError, match="CRC"):
        binhex.decode(patched(binhex.encode("App", APP), 200, b"rr"))


def test_forks_past_the_limit_are_refused_before_they_are_written_out(monkeypatch):
    monkeypatch.setattr(binhex, "MAX_BYTES", 100)
    with pytest.raises(InputError, match="more than the limit"):
        binhex.decode(binhex.encode("App", APP))
