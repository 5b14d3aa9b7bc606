import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from macrig import ClassicFile, InputError
from macrig.classic import binhex, slices
from support.disks import patched, tool
from support.forms import APP


@pytest.mark.parametrize("suffix", [".hqx", ".as"])
def test_unar_reads_what_is_saved(tmp_path, suffix):
    APP.save(tmp_path / f"App{suffix}")
    tool("unar", "-k", "hidden", "-D", "-o", tmp_path / "out", tmp_path / f"App{suffix}")
    assert ClassicFile.load(tmp_path / "out/App") == APP


def test_runs_are_written_out_wherever_the_chunks_end():
    packed = b"a\x90\x03\x90\x00\x90\x02b\x90\x01c\x90\x90"
    for at in range(len(packed)):
        assert b"".join(binhex._expanded([packed[:at], packed[at:]])) == b"aaa\x90\x90b" + b"c" * 0x90


@settings(max_examples=50)
@given(fork=st.lists(st.sampled_from([0, 0x90, 7]), max_size=99).map(bytes), size=st.integers(1, 70))
def test_the_size_of_the_chunks_does_not_matter(fork, size):
    file = ClassicFile(fork, fork[::-1])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(slices, "CHUNK_BYTES", size)
        assert binhex.decode(binhex.encode("App", file)) == ("App", file)


def test_a_second_file_in_the_text_is_not_dropped(tmp_path):
    (tmp_path / "two.hqx").write_bytes(binhex.encode("One", APP) + binhex.encode("Two", APP))
    with pytest.raises(InputError, match="several files") as refusal:
        ClassicFile.load(tmp_path / "two.hqx")
    assert "Copy it again" not in str(refusal.value)


def test_a_changed_character_fails_the_crc():
    with pytest.raises(InputError, match="CRC"):
        binhex.decode(patched(binhex.encode("App", APP), 200, b"rr"))


def test_forks_past_the_limit_are_refused_before_they_are_written_out(monkeypatch):
    monkeypatch.setattr(binhex, "MAX_BYTES", 100)
    with pytest.raises(InputError, match="more than the limit"):
        binhex.decode(binhex.encode("App", APP))
