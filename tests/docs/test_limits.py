"""Input far past each limit is refused clearly, within a cap on memory and on processor time."""

import asyncio
import contextlib
import http.server
import os
import resource
import socket
import struct
import sys
import threading
import tracemalloc
import zipfile
from pathlib import Path
from types import SimpleNamespace

import pytest
from macrig import GuestError, InputError, Refused
from macrig.base import background, toml_tables
from macrig.base.request_errors import OutcomeUnknown
from macrig.classic import binhex
from macrig.disk import chain, files, pack, partitions
from macrig.disk.hfs import forks
from macrig.evidence import events, film
from macrig.machine import network, serial_port
from macrig.now.client import files as guest_files
from macrig.now.client import transport
from macrig.now.formats import ckproject_rules
from macrig.now.host import traffic
from macrig.now.host.development import staging
from macrig.now.host.transport import framing
from macrig.now.projects import project, source_trees
from macrig.now.switchboard.switchboard import MAX_LINES, Switchboard
from macrig.now.wire import connection, frames, messages
from macrig.profiles import rules
from macrig.rig import private_folders
from macrig.rig.disks import install
from macrig.userfiles import archives, file_tree
from support.disks import macrig, partitioned, patched, tool, write

KIB, MIB, GIB = 2**10, 2**20, 2**30
HELLO = {"type": "hello", "side": "guest", "version": "1", "contract": messages.CONTRACT}


def capped():
    resource.setrlimit(resource.RLIMIT_CPU, (10, 10))
    if sys.platform == "linux":  # macOS has no such cap.
        resource.setrlimit(resource.RLIMIT_DATA, (512 * MIB, 512 * MIB))


@contextlib.contextmanager
def within(most_bytes):
    tracemalloc.start()
    try:
        yield
        assert tracemalloc.get_traced_memory()[1] < most_bytes
    finally:
        tracemalloc.stop()


def huge(path, start=b""):
    path.parent.mkdir(parents=True, exist_ok=True)
    os.truncate(write(path, start), 64 * GIB)
    return path


def refusal(*arguments, status, cwd=None):
    result = macrig(*arguments, preexec_fn=capped, cwd=cwd)
    assert result.returncode == status, result.stdout + result.stderr
    return " ".join((result.stdout + result.stderr).split())


def test_a_huge_project_manifest(tmp_path):
    said = refusal("project", "check", huge(tmp_path / "Project.ckp", b"CKPROJECT 1\r"), status=1)
    assert "131072" in said.replace(",", "") or "128 KiB" in said


def test_a_huge_profile(tmp_path):
    assert "larger than 1 MiB" in refusal(
        "ladder", "--image", huge(tmp_path / "a.toml"), status=2, cwd=tmp_path
    )


def test_a_huge_run_file(tmp_path):
    assert "larger than 256 MiB" in refusal("verify", huge(tmp_path / "run/run.json").parent, status=1)


def test_a_huge_line_of_events(tmp_path):
    huge(tmp_path / events.EVENTS, b'{"t": 0, "event": "end"}\n')
    code = f"import pathlib, macrig.evidence.events as e; print(len(e.read_events(pathlib.Path({str(tmp_path)!r}))))"
    assert tool(sys.executable, "-c", code, preexec_fn=capped) == b"1\n"


def test_a_huge_file_to_pack(tmp_path):
    huge(tmp_path / "folder/Big")
    assert "more than a packed disk can" in refusal(
        "volume", "pack", tmp_path / "folder", "-o", tmp_path / "a.img", status=2
    )


def test_a_huge_file_to_install(user, tmp_path):
    user.tests("def test_it(vm): pass")
    running = user.start_pytest(f"--macrig-install={huge(tmp_path / 'App')}=GUEST:App", preexec_fn=capped)
    user.finish(running).refused(1, "larger than the 256 MiB that can be installed")


@pytest.mark.parametrize(
    ("names", "size", "words"),
    [
        (["a", "b"], 2**32 - 2, "512 MiB"),
        (range(40_000), 0, "32767 items"),
        (["a/" * 5000 + "a"], 0, "100 deep"),
    ],
    ids=["size", "count", "depth"],
)
def test_an_archive_past_its_limits(tmp_path, names, size, words):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        for name in names:
            archive.writestr(str(name), b"")
            archive.filelist[-1].file_size = size
    assert words in refusal("volume", "pack", f"{tmp_path}/a.zip/", "-o", tmp_path / "a.img", status=2)


def test_a_huge_archive(tmp_path):
    source = huge(tmp_path / "a.zip", b"PK\3\4") / "App"
    assert "512 MiB" in refusal("volume", "pack", source, "-o", tmp_path / "a.img", status=2)


def test_a_map_of_four_billion_partitions(tmp_path):
    image = huge(tmp_path / "image", patched(partitioned(bytes(512)), 516, struct.pack(">I", 2**32 - 1)))
    assert "the limit is 256" in refusal("volume", "check", image, status=3)


def test_a_backing_chain_with_no_end(tmp_path):
    tool("qemu-img", "create", "-u", "-f", "qcow2", "-b", "loop", "-F", "qcow2", tmp_path / "loop", "1M")
    assert "more than 32 files" in refusal("volume", "check", tmp_path / "loop", status=3)


def test_an_image_has_no_limit_on_its_size(tmp_path):
    pack.pack_disk(image := tmp_path / "image", "Large", {})
    os.truncate(image, 64 * GIB)
    assert "clean" in refusal("volume", "check", "--deep", image, status=0)


def test_projects_and_files_that_are_too_large(now):
    main = {"Main.fth": ": main ;"}
    with pytest.raises(InputError, match="64"):
        now.create_project("Many", main | {f"{number}.fth": "" for number in range(64)})
    with pytest.raises(InputError, match="16 MiB"):
        now.create_project("Wide", main | {"Wide.fth": bytes(17 * MIB)})
    with pytest.raises(InputError, match="KiB in one edit"):
        now.create_project("Small", main).edit({"Main.fth": bytes(MIB)})
    with pytest.raises(Refused, match="may total 67108864 bytes"):
        now.call(
            "now_guest_files_upload_begin",
            {"destinationPath": "Big", "bytes": 65 * MIB, "sha256": "0" * 64, "container": "macbinary"},
        )


def test_a_serial_log_stops_at_its_limit_and_says_so(vm):
    port = vm._machine().serial
    with within(8 * serial_port.MAX_LOG_BYTES):
        port.qemu_end.setblocking(False)
        for _ in range(12 * serial_port.MAX_LOG_BYTES // MIB):
            background.run(background.loop().sock_sendall(port.qemu_end, bytes(MIB)))
    with pytest.raises(GuestError, match="more than 16 MiB to its serial port"):
        vm.serial.expect("never", timeout=60)
    assert (vm.evidence / "serial.log").stat().st_size == serial_port.MAX_LOG_BYTES


def test_traffic_stops_at_its_limit_and_verdicts_go_on(tmp_path):
    with contextlib.closing(events.EventLog(tmp_path)) as log:
        for _ in range(2 * events.MAX_TRAFFIC_BYTES // MIB):
            log.record("wire", message="x" * MIB)
        log.record("end")
    assert (tmp_path / events.EVENTS).stat().st_size < events.MAX_TRAFFIC_BYTES
    assert [event["event"] for event in events.read_events(tmp_path)[-2:]] == ["traffic-limit", "end"]


def test_a_guest_that_never_stops_talking_fills_no_memory():
    chatter = frames.Frame(frames.CONTROL, 0, 0, b'{"type":"note","text":"%s"}' % (b"x" * 32_000)).encode()

    async def talk():
        listener = socket.create_server(("127.0.0.1", 0))
        switchboard = Switchboard(listener, lambda *_, **__: None)
        reader, writer = await asyncio.open_connection(*listener.getsockname())
        writer.write(connection.control_frame(HELLO))
        for _ in range(1000):
            writer.write(chatter)
            await writer.drain()
        writer.write(frames.HEADER.pack(frames.CONTROL, 0, 0, 2**32 - 1))
        await reader.read()
        writer.close()
        await switchboard.close()
        return switchboard.problem

    with within(8 * MIB):
        assert background.run(talk()) == "A frame announces 4294967295 bytes, and the limit is 32768."


def test_a_transfer_with_no_end():
    async def fetch():
        ours, theirs = socket.socketpair()
        _, guest = await asyncio.open_connection(sock=theirs)
        link = connection.Connection(*await asyncio.open_connection(sock=ours), messages.Hello.parse(HELLO))
        async with link.exchange({"type": "file.get"}, ("file.begin", "file.end"), 60) as exchange:
            guest.write(connection.control_frame({"type": "file.begin", "id": exchange.id, "transfer": 1}))
            with contextlib.suppress(ConnectionError):
                for _ in range(2 * connection.MAX_TRANSFER // frames.MAX_PAYLOAD):
                    guest.write(frames.Frame(frames.BULK, 0, 1, bytes(frames.MAX_PAYLOAD)).encode())
                    await guest.drain()
        guest.close()
        return link.close_reason

    with within(1.5 * connection.MAX_TRANSFER):
        assert "A transfer passed the limit" in asyncio.run(fetch())


def test_a_hosts_reply_with_no_end():
    class Endless(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            with contextlib.suppress(ConnectionError):
                self.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n")
                for _ in range(1024):
                    self.wfile.write(b" " * MIB)

    with http.server.HTTPServer(("127.0.0.1", 0), Endless) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        client = transport.Transport(
            SimpleNamespace(url=f"http://127.0.0.1:{server.server_port}/", token="t")
        )
        client._session = {"Mcp-Session-Id": "open"}
        with within(4 * transport.MAX_REPLY_BYTES), pytest.raises(OutcomeUnknown, match="larger than 16 MiB"):
            client.request("ping", {}, 60)


STATED = {
    "A frame": f"{frames.MAX_PAYLOAD:,} bytes",
    "A control message to the guest": f"{messages.MAX_CONTROL:,} bytes",
    "A path in the guest": f"{messages.MAX_PATH} bytes",
    "A transfer from the guest": f"{connection.MAX_TRANSFER // MIB} MiB",
    "Connections from one guest": f"{MAX_LINES}",
    "A request's headers": f"{framing.MAX_HEAD // KIB} KiB",
    "A request's body": f"{framing.MAX_BODY:,} bytes",
    "A host's reply": f"{transport.MAX_REPLY_BYTES // MIB} MiB",
    "`Project.ckp`": f"{ckproject_rules.MAX_BYTES // KIB} KiB",
    "Files that `Project.ckp` lists": f"{ckproject_rules._MOST['file'][0]}",
    "Build actions": f"{ckproject_rules._MOST['build-action'][0]}",
    "Files in a staged or imported project": f"{staging.MAX_FILES}",
    "A fork read from a project": f"{project.MAX_FORK_BYTES // KIB} KiB",
    "A new project's sources": f"{source_trees.MAX_BYTES // MIB} MiB",
    "A file or folder to install": f"{install.MAX_BYTES // MIB} MiB",
    "A file or folder to `put`": f"{guest_files.MAX_BYTES // MIB} MiB",
    "An archive, packed or unpacked": f"{archives.MAX_BYTES // MIB} MiB and {archives.MAX_ITEMS:,} items",
    "Folder depth in an archive": f"{file_tree.MAX_DEPTH}",
    "Unpacking a StuffIt archive": f"{archives.UNAR_SECONDS} s",
    "A BinHex file's forks": f"{binhex.MAX_BYTES // MIB} MiB",
    "A profile, contract, pack manifest or key": f"{toml_tables.MAX_BYTES // MIB} MiB",
    "Disks and CD-ROMs on a machine": f"{rules.MAX_DISKS}",
    "Ports of the test's that a guest can reach": f"{network.MAX_EXPOSED}",
    "Files in a backing chain": f"{chain.MAX_CHAIN_LENGTH}",
    "Entries in a partition map": f"{partitions.MAX_PARTITIONS}",
    "A catalog or extents file": f"{forks.MAX_TREE_BYTES // MIB} MiB",
    "A file read from an image": f"{files.MAX_FILE_BYTES // GIB} GiB",
    "Folder depth": f"{files.MAX_DEPTH}",
    "A packed disk": f"{round(pack.LARGEST_VOLUME / GIB)} GiB and {pack.MAX_ITEMS:,} items",
    "A machine's serial log": f"{serial_port.MAX_LOG_BYTES // MIB} MiB",
    "Traffic in a test's events": f"{events.MAX_TRAFFIC_BYTES // MIB} MiB",
    "One event": f"{events.MAX_EVENT_BYTES // MIB} MiB",
    "A test's film": f"{film.MAX_FILM_BYTES // MIB} MiB and {film.MAX_PATCHES:,} changed areas",
    "A host's traffic log": f"{traffic.MAX_BYTES // MIB} MiB",
    "Free space to start a machine": f"at least {private_folders.MIN_FREE_BYTES // MIB} MiB",
}


def test_the_docs_state_the_limits_in_the_code():
    page = (Path(__file__).parents[2] / "docs/limits.md").read_text()
    assert [what for what, limit in STATED.items() if f"| {what} | {limit} |" not in page] == []
