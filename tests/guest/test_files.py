import pytest
from macrig import ClassicFile
from macrig.classic import macbinary
from macrig.disk.reference import APPLICATION
from support.bare_guest import refused

NOTE = ClassicFile(b"data", b"resources", "TEXT", "ttxt")


def test_a_plain_put_takes_its_type_and_date_from_the_offer(host):
    host.put_stream("Plain", b"abc", container="data", fileType="TEXT", modified=3_000_000_000)
    entry = next(entry for entry in host.ask("file.list")["entries"] if entry["name"] == "Plain")
    assert (entry["fileType"], entry["creator"], entry["modified"]) == ("TEXT", "ttxt", 3_000_000_000)


def test_a_running_application_that_is_overwritten_goes_to_the_trash_under_its_own_name(host):
    running = host.get(APPLICATION)
    host.put("Trash:New Old World", NOTE)
    with refused("io-error"):  # It would have to be renamed.
        host.ask("file.trash", path=APPLICATION)
    assert host.put(APPLICATION, NOTE, overwrite=True)["relaunchRequired"]
    assert (host.get("Trash:New Old World"), host.get("Trash:New Old World 2")) == (running, NOTE)
    assert "relaunchRequired" not in host.put(APPLICATION, NOTE, overwrite=True)


@pytest.mark.parametrize("length", [129, 2**32 - 1])
def test_forks_that_cannot_fit_end_a_put_in_mid_stream(host, length):
    header = macbinary.encode("Note", ClassicFile(b"x"))[:128]
    host.ask("file.offer", name="Note", container="macbinary", bytes=256)
    host.send(header[:83] + length.to_bytes(4) + header[87:], channel=1)
    assert host.reply()["code"] == "io-error"


def test_a_listing_of_long_names_still_fits_its_frame(host):
    made = [chr(ord("A") + number) + "é" * 30 for number in range(16)]
    for name in made:
        host.put(f"Projects:{name}", NOTE)
    first = host.ask("file.list", path="Projects")
    second = host.ask("file.list", path="Projects", cursor=first["cursor"])
    assert [entry["name"] for entry in first["entries"] + second["entries"]] == made
