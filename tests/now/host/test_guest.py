"""The guest's connections, processes and files."""

import base64
import json
import socket
from pathlib import Path

import pytest
from macrig import ClassicFile
from macrig.classic import macbinary
from macrig.now.formats.digests import sha256
from support.fake_guest import HELLO, FakeGuest, frame
from support.host_process import code, eventually


def files(host, tool, **arguments):
    return host.call(f"guest_files_{tool}", **arguments)


def upload(host, path, stream, **declared):
    """The result of the commit, or of the first step that failed."""
    declared = {"bytes": len(stream), "sha256": sha256(stream), "container": "data"} | declared
    result = files(host, "upload_begin", destinationPath=path, **declared)
    named = {"uploadID": result.get("value", {}).get("uploadID")}
    for at in range(0, len(stream), 8192):
        if not code(result):
            data = base64.b64encode(stream[at : at + 8192]).decode()
            result = files(host, "upload_append", **named, offset=at, data=data)
    return result if code(result) else files(host, "upload_commit", **named)


def test_the_resident_connection_only_pings_and_the_newest_application_wins(host, guest):
    session = host.health()["sessionID"]
    resident = FakeGuest(role="resident")
    resident.dial(host.wire_port)
    resident.send({"type": "ping", "id": 1})
    eventually(lambda: resident.seen("pong"), "the pong")
    assert host.health()["sessionID"] == session
    newer = FakeGuest(name="Newer")
    host.attach(newer)
    assert host.health()["guest"]["name"] == "Newer"
    assert [key for key, _ in resident.requests] == ["hello", "pong"]
    resident.hang_up()
    newer.hang_up()


def test_another_contract_is_refused_and_shows_in_health(host):
    with socket.create_connection(("127.0.0.1", host.wire_port)) as caller, caller.makefile("rb") as stream:
        caller.sendall(frame(HELLO | {"contract": 1}))
        reply = json.loads(stream.read()[8:])
    assert (reply["type"], reply["contract"]) == ("refuse", 2)
    [issue] = eventually(lambda: host.health()["issues"], "the warning")
    assert ("revision 1" in issue["message"], host.health()["state"]) == (True, "listening")


@pytest.mark.parametrize("deadlines", [{"silence": 1}])
def test_a_silent_guest_is_dropped(host):
    guest = FakeGuest()
    guest.dial(host.wire_port)
    eventually(lambda: "silent for 1 s" in host.log.read_text(), "the host to hang up")
    assert code(host.call("list_processes")) == "now-guest-unavailable"
    guest.hang_up()


def test_a_quit_reaches_only_the_process_that_was_listed(host, guest):
    def reference():
        return host.call("list_processes")["snapshot"]["processes"][-1]["reference"]

    for _ in range(16):
        psn = guest.mac.launch()
    listed = reference()
    guest.mac.processes[psn] = "Other", "OTHR"
    assert host.call("request_quit", reference=listed)["outcome"] == "notFound"
    listed = reference()
    host.attach(guest)
    assert host.call("request_quit", reference=listed)["outcome"] == "stale"
    assert not guest.seen("process.quit")
    assert host.call("request_quit", reference=reference())["requestSent"]["process"]["name"] == "Other"
    assert psn not in guest.mac.processes


def test_files_are_made_listed_moved_and_restored(host, guest):
    file = ClassicFile(bytes(range(256)) * 200, b"fork", "APPL", "TIDE")
    assert files(host, "mutate", mutation="mkdir", path="Marée")["receipt"]["affectedPaths"] == ["Marée"]
    assert upload(host, "Marée:path", macbinary.encode("x", file), container="macbinary")["value"]
    assert code(upload(host, "Marée:path", b"new")) == "now-files-destination-exists"
    assert files(host, "mutate", mutation="move", path="Marée:path", toPath="type")["value"]
    trashed = files(host, "mutate", mutation="trash", path="type")["value"]["trashedAs"]
    assert code(files(host, "stat", path="type")) == "now-files-not-found"
    assert files(host, "mutate", mutation="restore", path="Tide", trashedAs=trashed)["value"]
    assert guest.mac.share == {"Marée": None, "Tide": file}

    guest.mac.share |= {f"Marée:{number:03}": file for number in range(130)}
    page = files(host, "list", path="Mare\u0301e", cursor=17)["value"]
    assert (page["entries"][0]["path"], page["nextCursor"]) == ("Marée:016", 33)
    assert files(host, "stat", path="Marée:127")["value"]["resourceBytes"] == 4
    assert code(files(host, "stat", path="Marée:128")) == "now-files-scan-limit"


def test_a_path_that_could_leave_the_share_is_never_sent(host, guest):
    for path in (":System Folder", "Work::Other", "Work:", "a" * 32, "日本", "a\0b"):
        assert code(files(host, "mutate", mutation="trash", path=path)) == "now-files-path-invalid"
    assert not guest.seen("file.trash")


def test_an_upload_reaches_the_guest_only_whole_and_verified(host, guest):
    assert code(upload(host, "A", b"abc", sha256="0" * 64)) == "now-files-integrity-failed"
    assert code(upload(host, "A", b"abc", bytes=4)) == "now-files-upload-incomplete"
    assert code(upload(host, "A", b"abc", bytes=2)) == "now-files-upload-overflow"
    assert code(upload(host, "A", b"abc", bytes=2**30)) == "now-files-insufficient-host-space"
    assert code(upload(host, "A", b"abc", container="macbinary")) == "now-files-container-invalid"
    assert code(upload(host, "A", b"abc", fileType='a"bc')) == "now-files-metadata-invalid"
    begun = files(host, "upload_begin", destinationPath="A", bytes=0, sha256=sha256(b""), container="data")
    named = {"uploadID": begun["value"]["uploadID"]}
    assert (
        code(files(host, "upload_append", **named, offset=1, data="YQ=="))
        == "now-files-upload-offset-conflict"
    )
    host.attach(guest)
    assert code(files(host, "upload_commit", **named)) == "now-session-stale"
    assert not guest.seen("file.offer")
    done = upload(host, "A", b"")["value"]
    assert code(files(host, "upload_commit", uploadID=done["uploadID"])) == "now-files-upload-replayed"


def test_a_download_has_both_forks_and_lasts_until_the_host_starts_again(host, guest):
    file = ClassicFile(b"data" * 9000, b"fork", "APPL", "TIDE")
    guest.mac.share |= {"Many": None} | {f"Many:{number:03}": file for number in range(130)}
    near, far = (files(host, "download", path=f"Many:{name}")["value"] for name in ("000", "129"))
    assert near["hostPath"] != far["hostPath"]
    assert Path(far["hostPath"]).read_bytes() == macbinary.encode("129", file)
    assert code(files(host, "download", path="Many")) == "now-download-not-a-file"
    assert code(files(host, "download", path="None")) == "now-files-not-found"
    assert code(files(host, "download", path=":Many")) == "now-files-path-invalid"
    guest.mac.share["Huge"] = ClassicFile(bytes(64 << 20))
    assert code(files(host, "download", path="Huge")) == "now-download-too-large"
    host.restart()
    assert not Path(far["hostPath"]).exists()
