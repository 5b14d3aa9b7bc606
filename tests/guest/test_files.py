import dataclasses
import zlib

import pytest
from macrig.classic import macbinary
from macrig.classic.files import ClassicFile
from macrig.disk.reference import APPLICATION
from support.bare_guest import refused

NOTE = ClassicFile(b"data", b"resources", "TEXT", "ttxt")


def names(host, path):
    return [entry["name"] for entry in host.ask("file.list", path=path)["entries"]]


def test_both_forks_come_back_but_finder_flags_are_dropped(host):
    host.put("Café:Note", dataclasses.replace(NOTE, flags=0x4100))
    assert host.get("café:NOTE") == NOTE


def test_the_default_container_drops_the_resource_fork_unless_it_is_all_there_is(host):
    only_resources = dataclasses.replace(NOTE, data=b"")
    host.put("Both", NOTE)
    host.put("One", only_resources)
    assert host.fetch("file.get", path="Both") == b"data"
    assert macbinary.decode(host.fetch("file.get", path="One"))[1] == only_resources


def test_a_plain_put_takes_its_type_and_date_from_the_offer(host):
    host.put_stream("Plain", b"abc", container="data", fileType="TEXT", modified=3_000_000_000)
    entry = next(entry for entry in host.ask("file.list")["entries"] if entry["name"] == "Plain")
    assert (entry["fileType"], entry["creator"], entry["modified"]) == ("TEXT", "ttxt", 3_000_000_000)


def test_progress_is_not_reported_on_frame_boundaries(host):
    host.put_stream("Long", bytes(10 * 8192), container="data")
    *reports, last = host.progress
    assert last == 10 * 8192
    assert len(reports) > 5
    assert not any(received % 8192 == 0 for received in reports)


def test_a_put_overwrites_only_when_told_to(host):
    host.put("Note", NOTE)
    with refused("exists"):
        host.ask("file.offer", name="Note", bytes=1)
    host.put("Note", ClassicFile(b"new"), overwrite=True)
    assert host.get("Note").data == b"new"


def test_a_running_application_that_is_overwritten_goes_to_the_trash_under_its_own_name(host):
    running = host.get(APPLICATION)
    host.put("Trash:New Old World", NOTE)
    with refused("io-error"):  # It would have to be renamed.
        host.ask("file.trash", path=APPLICATION)
    assert host.put(APPLICATION, NOTE, overwrite=True)["relaunchRequired"]
    assert (host.get("Trash:New Old World"), host.get("Trash:New Old World 2")) == (running, NOTE)
    assert "relaunchRequired" not in host.put(APPLICATION, NOTE, overwrite=True)


@pytest.mark.parametrize(
    ("code", "offer"),
    [
        ("bad-path", {"path": ":Projects"}),
        ("bad-path", {"path": "Projects::Forth"}),
        ("bad-path", {"path": "x" * 32}),
        ("bad-path", {"name": "x" * 32}),
        ("io-error", {"path": "Nowhere", "createParents": False}),
        ("too-big", {"bytes": 2**25 + 1}),
        ("too-big", {"bytes": -1}),
        ("candidate-unavailable", {"developmentCandidate": "candidate-0000000000000000"}),
    ],
)
def test_offers_that_are_refused(host, code, offer):
    with refused(code):
        host.ask("file.offer", **{"name": "Note", "bytes": 1, **offer})


@pytest.mark.parametrize(
    ("code", "stream", "options"),
    [
        ("corrupt", b"abc", {"crc": zlib.crc32(b"abd")}),
        ("io-error", b"abc", {"bytes": 4}),
        ("io-error", b"abc", {"bytes": 2}),
        ("io-error", macbinary.encode("Note", NOTE).replace(b"TEXT", b"TEXU"), {"container": "macbinary"}),
    ],
    ids=["checksum", "short", "long", "header"],
)
def test_a_damaged_put_leaves_no_file(host, code, stream, options):
    with refused(code):
        host.put_stream("Projects:Note", stream, **{"container": "data", **options})
    assert names(host, "Projects") == []


@pytest.mark.parametrize("length", [129, 2**32 - 1])
def test_forks_that_cannot_fit_end_a_put_in_mid_stream(host, length):
    header = macbinary.encode("Note", ClassicFile(b"x"))[:128]
    host.ask("file.offer", name="Note", container="macbinary", bytes=256)
    host.send(header[:83] + length.to_bytes(4) + header[87:], channel=1)
    assert host.reply()["code"] == "io-error"


def test_an_open_put_blocks_every_transfer_until_it_is_cancelled(guest, host):
    host.ask("file.offer", name="Note", bytes=5)
    guest.sleep(50)
    with refused("busy"):
        host.get("Forth:Toolbox")
    with refused("busy"):
        host.put("Other", NOTE)
    with refused(None):
        host.scene()
    host.send({"type": "file.cancel", "transfer": 999})
    assert host.reply()["code"] == "cancelled"
    assert host.get("Forth:Toolbox").type == "TEXT"


def test_a_redial_drops_an_open_put(guest, host):
    host.ask("file.offer", name="Note", bytes=5)
    host.channel.close()
    assert guest.answer().put("Note", NOTE)["ok"]


def test_a_listing_has_sixteen_entries_a_page(host):
    for number in range(17):
        host.ask("file.mkdir", path=f"Projects:{number:02}")
    first = host.ask("file.list", path="Projects")
    second = host.ask("file.list", path="Projects", cursor=first["cursor"])
    assert (len(first["entries"]), first["more"]) == (16, True)
    assert ([entry["name"] for entry in second["entries"]], second["more"]) == (["16"], False)


def test_a_listing_of_long_names_still_fits_its_frame(host):
    made = [chr(ord("A") + number) + "é" * 30 for number in range(16)]
    for name in made:
        host.put(f"Projects:{name}", NOTE)
    first = host.ask("file.list", path="Projects")
    second = host.ask("file.list", path="Projects", cursor=first["cursor"])
    assert [entry["name"] for entry in first["entries"] + second["entries"]] == made


def test_trash_keeps_namesakes_apart_and_restore_brings_one_back(host):
    trashed = []
    for data in (b"one", b"two"):
        host.put("Projects:Note", ClassicFile(data))
        trashed.append(host.ask("file.trash", path="Projects:Note")["trashedAs"])
    host.ask("file.restore", trashedAs=trashed[1], toPath="Projects:Note")
    assert host.get("Projects:Note").data == b"two"
    with refused("exists"):
        host.ask("file.restore", trashedAs=trashed[0], toPath="Projects:Note")


@pytest.mark.parametrize(
    ("code", "kind", "fields"),
    [
        ("exists", "file.mkdir", {"path": "Projects"}),
        ("not-found", "file.mkdir", {"path": "Nowhere:New"}),
        ("bad-path", "file.trash", {"path": ""}),
        ("not-found", "file.trash", {"path": "Nothing"}),
        ("exists", "file.move", {"path": "Forth:Toolbox", "toPath": "Forth:Compiler"}),
        ("io-error", "file.move", {"path": "Forth:Toolbox", "toPath": "forth:toolbox", "overwrite": True}),
        ("io-error", "file.move", {"path": "Forth", "toPath": "Forth:Inside"}),
        ("not-found", "file.get", {"path": "Forth"}),
        ("changed", "file.get", {"path": "Forth:Toolbox", "offset": 1}),
        ("not-found", "file.list", {"path": "Forth:Toolbox"}),
    ],
)
def test_requests_that_are_refused_change_nothing(host, code, kind, fields):
    with refused(code):
        host.ask(kind, **fields)
    assert names(host, "Forth") == ["Compiler", "Toolbox"]
