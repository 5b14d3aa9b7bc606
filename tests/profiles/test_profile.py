"""Profiles as people type them."""

import contextlib
import tomllib

import pytest
from hypothesis import given
from hypothesis import strategies as st
from macrig.base.bundled import bundled
from macrig.base.errors import InputError
from macrig.base.toml_tables import build
from macrig.profiles.profile import SHIPPED, load_profile
from macrig.profiles.rules import first_problem
from macrig.profiles.settings import Settings
from macrig.profiles.writing import as_toml, with_new_disk

VALUES = st.recursive(
    st.booleans() | st.integers(-(2**40), 2**40) | st.text(max_size=8),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(
            st.sampled_from(["port", "probe", "file", "command", "url", "name", "é\n"]), inner, max_size=3
        )
    ),
    max_leaves=6,
)
TABLES = st.dictionaries(
    st.sampled_from(["machine", "disks", "wire", "worker", "host", "metal", "install"]), VALUES
)


def load(tmp_path, text):
    (tmp_path / "p.toml").write_text(text)
    return load_profile("p.toml", tmp_path)


@pytest.mark.parametrize("name", SHIPPED)
def test_each_shipped_profile_loads_with_each_of_its_faults(tmp_path, name):
    profile = load_profile(name, tmp_path)
    for fault in profile.table.get("faults", {}):
        assert load_profile(name, tmp_path, fault).settings != profile.settings
    assert profile.settings.network.restrict


@pytest.mark.parametrize(
    ("encoding", "line_end"),
    [("utf-8-sig", "\r\n"), ("utf-8", "\r")],
    ids=["BOM", "CR"],
)
def test_any_editors_file_reads_the_same(tmp_path, encoding, line_end):
    text = bundled("vm-images/reference.toml").read_text()
    (tmp_path / "p.toml").write_bytes(text.replace("\n", line_end).encode(encoding))
    assert load_profile("p.toml", tmp_path).settings == load_profile("reference", tmp_path).settings


def test_a_file_that_is_not_utf_8_is_refused_with_the_fix(tmp_path):
    (tmp_path / "p.toml").write_text("format = 1", encoding="utf-16")
    with pytest.raises(InputError, match=r"p\.toml, line 1: this is not UTF-8 text\. Save it as UTF-8"):
        load_profile("p.toml", tmp_path)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("machine.memroy = 1", "Did you mean memory"),
        ('machine.memory = "512"', "must be a whole number"),
        ('[disks]\nfile = "x"', r"written \[\[disks\]\]"),
        ("deadlines.boot = nan", "must be a number"),
        ('worker.probe = "serial"', "needs worker.pattern"),
        ('shutdown.route = "none"', "no writable disk"),
        ('wire.address = "192.168.1.2"', "10.0.2.0/24"),
        ('host = { url = "http://mac.example:5254/mcp", token_file = "t" }', "127.0.0.1"),
        ('host.url = "http://127.0.0.1:5254/mcp"', "needs a token file"),
        ('metal.name = "Lab"', "no \\[\\[disks"),
        ('expect.guest_build = "abc"', "64 hexadecimal digits"),
    ],
)
def test_a_mistake_is_named(tmp_path, text, words):
    with pytest.raises(InputError, match=words):
        load(tmp_path, f'format = 1\nextends = "os91"\n{text}')


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "format = 1"),
        ("format = 2", "Upgrade macrig"),
        ('format = 1\nextends = "p"', "not a profile"),
        ("= =", "not valid TOML"),
    ],
)
def test_a_file_that_is_no_profile_is_refused(tmp_path, text, words):
    with pytest.raises(InputError, match=words):
        load(tmp_path, text)


def test_a_profile_can_take_the_name_of_the_shipped_one_that_it_extends(tmp_path):
    (tmp_path / "vm-images").mkdir()
    (tmp_path / "vm-images/os91.toml").write_text(
        'format = 1\nextends = "os91"\n[[disks]]\nfile = "mine.img"'
    )
    profile = load_profile("os91-now-app", tmp_path)
    assert profile.missing_disks == [tmp_path / "vm-images/mine.img"]
    assert profile.settings.deadlines.redial == 120


@given(TABLES)
def test_any_table_is_accepted_or_refused_with_a_reason(table):
    with contextlib.suppress(InputError):
        assert isinstance(first_problem(build(Settings, {"format": 1, **table})), str | None)


@given(TABLES)
def test_a_recorded_profile_is_written_back_as_it_was(table):
    assert tomllib.loads(as_toml(table)) == table


def test_wire_false_leaves_out_what_needs_now(tmp_path):
    without, plain = (
        load(tmp_path, 'format = 1\nextends = "os91-now-app"\nwire = false'),
        load_profile("plain", tmp_path),
    )
    for table in ("wire", "worker", "shutdown", "host"):
        assert getattr(without.settings, table) == getattr(plain.settings, table)
    assert load(tmp_path, 'format = 1\nextends = "reference"\nwire = false').settings.worker.probe == "port"


def test_a_new_disk_leaves_the_rest_of_a_profile_as_it_was():
    text = "# Ours\ndisks = [{ file = 'a.img' }, { file = 'b.img', sha256 = 'old' }]  # Two\n"
    changed = with_new_disk(text, "b.img", "é.qcow2", "new").replace('"', "'")
    assert changed == text.replace("b.img", "é.qcow2").replace("old", "new")
    assert with_new_disk(text, "c.img", "", "") is None


def test_a_profiles_file_may_end_in_capitals(tmp_path):
    (tmp_path / "MINE.TOML").write_text('format = 1\nextends = "firmware"\ndescription = "Mine"\n')
    assert load_profile("MINE.TOML", tmp_path).settings.description == "Mine"
