"""Zip archives as the programs of the classic Mac and of DOS write them."""

import contextlib
import io
import struct
import zipfile
import zlib
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from macrig import InputError
from macrig.userfiles.archives import zip_members
from macrig.userfiles.reader import Reader
from support.disks import patched, write
from support.forms import APP, codes, finder_info, macbinary

DOS, UNIX, MAC = 0, 3, 7
DOCUMENT = replace(APP, resource=b"", type="TEXT")


def field(tag, content):
    return struct.pack("<HH", tag, len(content)) + content


def archive(*entries, system=MAC):
    """Each entry is a name in bytes, its content, its local extra field and perhaps another for the directory."""
    stream, names = io.BytesIO(), {}
    with zipfile.ZipFile(stream, "w") as written:
        for number, (name, content, *extras) in enumerate(entries):
            entry = zipfile.ZipInfo(str(number) * len(name))  # zipfile would write a real name as UTF-8.
            entry.create_system, entry.extra, names[entry.filename.encode()] = system, extras[0], name
            written.writestr(entry, content)
            entry.extra = extras[-1]
    data = stream.getvalue()
    for stand_in, name in names.items():
        data = data.replace(stand_in, name)
    return data


def maczip(bits):
    attributes = struct.pack("<H", APP.flags) + bytes(40)
    stored = attributes
    if not bits & 4:
        stored = struct.pack("<HI", 8, zlib.crc32(attributes)) + zlib.compress(attributes, wbits=-15)
    short = struct.pack("<IH", len(attributes), bits) + codes(APP)
    return field(0x334D, short + stored), field(0x334D, short)


def old_info_zip(is_data):
    return field(0x07C8, b"JLEE" + finder_info(APP)[:16] + struct.pack(">4I", 1, 2, is_data, 3))


NAME = "In/Café".encode("mac_roman")
SMARTZIP = field(0x4D63, (b"dZip" + finder_info(APP)).ljust(64, b"\0"))
ARCHIVES = {
    "MacZip": (
        APP,
        (b"XtraStuf.mac/", b"", b""),
        (b"XtraStuf.mac/" + NAME, APP.resource, *maczip(0)),
        (NAME, APP.data, *maczip(1)),
    ),
    "MacZip, uncompressed": (APP, (NAME, APP.data, *maczip(5)), (NAME, APP.resource, *maczip(6))),
    "MacZip, no data": (replace(APP, data=b""), (b"XtraStuf.mac/" + NAME, APP.resource, *maczip(0))),
    "Info-ZIP": (APP, (NAME + b"d", APP.data, old_info_zip(1)), (NAME + b"r", APP.resource, old_info_zip(0))),
    "ZipIt": (APP, (NAME, macbinary("Café", APP), field(0x2605, b"ZPIT\4Caf\x8e" + codes(APP)))),
    "ZipIt, short": (DOCUMENT, (NAME, APP.data, field(0x2705, b"ZPIT" + finder_info(DOCUMENT)[:12]))),
    "ZipIt, no flags": (
        replace(DOCUMENT, flags=0),
        (NAME, APP.data, field(0x2705, b"ZPIT" + codes(DOCUMENT))),
    ),
    "SmartZIP": (replace(APP, resource=b""), (NAME, APP.data, SMARTZIP)),
    "SmartZIP, MacBinary": (APP, (NAME, macbinary("Café", APP), SMARTZIP)),
}


def read(tmp_path, data):
    return Reader().read(write(tmp_path / "a.zip", data) / "*")


@pytest.mark.parametrize("system", [MAC, DOS])
@pytest.mark.parametrize("program", ARCHIVES)
def test_each_mac_program_keeps_the_forks_and_the_type(tmp_path, program, system):
    file, *entries = ARCHIVES[program]
    contents = read(tmp_path, archive(*entries, system=system))
    assert (contents.files, contents.folders, contents.notes) == ({"In:Café": file}, ["In"], [])


def unicode_path(old_name, name):
    return field(0x7075, struct.pack("<BI", 1, zlib.crc32(old_name)) + name.encode())


@pytest.mark.parametrize(
    ("system", "name", "extra"),
    [
        (DOS, "In\\Über".encode("cp437"), b""),
        (11, "In/Über".encode("cp437"), b""),
        (DOS, "In/Über".encode(), b""),
        (UNIX, b"In/_ber", unicode_path(b"In/_ber", "In/Über")),
        (UNIX, "In/Über".encode(), unicode_path(b"before", "In/Renamed")),
    ],
)
def test_a_name_is_read_as_its_system_wrote_it(tmp_path, system, name, extra):
    assert list(read(tmp_path, archive((name, b"", extra), system=system)).files) == ["In:Über"]


def test_an_old_compression_is_not_called_damage(tmp_path):
    data = archive((b"Imploded", b"content", b""))
    with pytest.raises(InputError, match=r"cannot undo its compression \(implode\)"):
        read(tmp_path, patched(data, data.index(b"PK\1\2") + 10, b"\6"))


@settings(max_examples=200)
@given(tag=st.sampled_from([0x07C8, 0x334D, 0x4D63, 0x2705, 0x7075]), content=st.binary(max_size=40))
def test_a_damaged_field_is_refused_or_read_and_never_crashes(tag, content):
    signature = {0x07C8: b"JLEE", 0x4D63: b"dZip", 0x2705: b"ZPIT"}.get(tag, b"")
    with contextlib.suppress(InputError):
        [member] = zip_members(
            "a.zip", archive((b"Application", b"x", field(tag, signature + content)))
        ).children()
        assert member.read().data + member.read().resource == b"x"
