"""MacBinary, CKPROJECT and the digests, on generated input."""

from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from macrig import ClassicFile
from macrig.base.errors import InputError
from macrig.classic import macbinary
from macrig.classic.files import product_digest
from macrig.now.formats.ckproject import MANIFEST, FinderInfo, Manifest
from macrig.now.formats.ckproject_rules import REQUIRED, TEST_PLAN, objections
from macrig.now.formats.digests import tree_digest
from macrig.now.formats.receipts import BuildReceipt, Environment, ReceiptError
from support.fake_mac import guest_tree


def mac_roman(shortest, longest):
    return st.binary(min_size=shortest, max_size=longest).map(lambda data: data.decode("mac_roman"))


forks = st.sampled_from([0, 1, 127, 128, 129, 300]).flatmap(
    lambda size: st.binary(min_size=size, max_size=size)
)
files = st.builds(ClassicFile, forks, forks, mac_roman(4, 4), mac_roman(4, 4), st.integers(0, 0xFFFF))
GOOD = guest_tree()[MANIFEST].data


@given(mac_roman(1, 63), files)
def test_macbinary_keeps_the_whole_file(name, file):
    stream = macbinary.encode(name, file)
    assert (macbinary.decode(stream), len(stream) % 128) == ((name, file), 0)


@given(files, st.integers(0, 125).filter(lambda at: at != 122), st.integers(1, 255))
def test_a_damaged_macbinary_header_is_refused(file, at, flip):
    """Byte 122 is the version, and version I has no CRC."""
    stream = bytearray(macbinary.encode("File", file))
    stream[at] ^= flip
    with pytest.raises(InputError):
        macbinary.decode(bytes(stream))


@given(files, st.integers(1, 200))
def test_macbinary_of_the_wrong_length_is_refused(file, count):
    stream = macbinary.encode("File", file)
    for wrong in (stream[:-count], stream + bytes(count)):
        with pytest.raises(InputError):
            macbinary.decode(wrong)


def test_the_tree_digest_covers_every_part_of_a_file_and_nothing_built():
    file = ClassicFile(b"data", b"fork")
    changes = [{}, {"data": b""}, {"resource": b""}, {"type": "APPL"}, {"creator": "ttxt"}, {"flags": 1}]
    trees = [{"b": file}, *({"a": replace(file, **change)} for change in changes)]
    assert len(set(map(tree_digest, trees))) == len(trees)
    assert tree_digest({"a": file, "Build/a": file, "b/.c": file}) == tree_digest({"a": file})
    assert product_digest(ClassicFile(b"ab", b"")) != product_digest(ClassicFile(b"a", b"b"))


codes = st.text("AB? #z", min_size=4, max_size=4)
finder_info = st.builds(FinderInfo, codes, codes, st.integers(0, 0xFFFF))
paths = st.lists(st.text("aé ,=|", min_size=1, max_size=8), min_size=1, max_size=3).map("/".join)


@given(
    st.dictionaries(paths, finder_info, min_size=1, max_size=5),
    st.sampled_from([b"\n", b"\r", b"\r\n", b"\n\n"]),
)
def test_a_manifest_round_trips_with_any_line_end(described, line_end):
    manifest = (
        Manifest.parse(GOOD).replacing("file-info").replacing("file", *described).with_finder_info(described)
    )
    parsed = Manifest.parse(manifest.render().replace(b"\n", line_end))
    assert (parsed, parsed.finder_info) == (manifest, described)


keys = st.sampled_from([*REQUIRED, *TEST_PLAN, "file-info", "build-action", "include", "other", ""])
records = st.builds(lambda key, value: key.encode() + b"=" + value, keys, st.binary(max_size=12))


@given(st.lists(records | st.binary(max_size=8), max_size=3), st.integers(0, 12))
def test_a_manifest_is_accepted_whole_or_refused_at_a_real_line(extra, at):
    lines = GOOD.splitlines()
    data = b"\n".join([*lines[:at], *extra, *lines[at:]])
    if found := objections(data):
        assert all(o.refused_by and (o.line is None or 1 <= o.line <= len(data.splitlines())) for o in found)
        with pytest.raises(InputError):
            Manifest.parse(data)
    else:
        assert objections(Manifest.parse(data).render()) == []


def test_a_value_cannot_smuggle_in_a_record():
    with pytest.raises(InputError, match="one line"):
        Manifest.parse(GOOD).replacing("name", "Tide\rfile=Other").render()


def test_a_build_cannot_succeed_without_a_product():
    rows = {
        "Job": "build-1",
        "State": "succeeded",
        "Project": "0" * 32,
        "Toolchain": "a@1",
        "Product": "unavailable",
    }
    assert BuildReceipt.from_rows((rows | {"State": "failed"}).items()).product_ref is None
    with pytest.raises(ReceiptError, match="no product"):
        BuildReceipt.from_rows(rows.items())


def test_a_toolchain_with_a_missing_component_has_no_pin():
    rows = {
        "Projects": "chosen",
        "Toolchain": "a",
        "Version": "1",
        "Qualification": "qualified",
        "MrC": "found",
    }
    assert Environment.from_rows(rows.items()).pin == "a@1"
    lacking = Environment.from_rows((rows | {"MrC": "not found"}).items())
    assert (lacking.pin, lacking.missing) == (None, ("MrC",))
