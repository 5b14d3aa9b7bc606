"""`macrig host serve` and `macrig host stdio`, as a user runs them."""

import json
import re
import signal
import sqlite3
import subprocess

import pytest
from macrig.base.errors import InputError
from macrig.now.host.catalog import TOOLS
from macrig.now.host.config import HostConfig, read_token
from macrig.now.host.server import serve
from support.host_process import INITIALIZE, MACRIG, PATIENCE, TOKEN, macrig, new_id, write


def test_serve_makes_a_private_token_and_stops_on_a_signal(tmp_path):
    token_file, root = tmp_path / "new, café" / "token", tmp_path / "new, café" / "root"
    options = ["--port", "0", "--wire-port", "0", "--root", root, "--token-file", token_file]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen([*MACRIG, "host", "serve", *options], **pipes) as server:
        try:
            said = server.stdout.readline() + server.stdout.readline()
            port = re.search(r"127.0.0.1:(\d+)/mcp", said)[1]
            request = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": INITIALIZE})
            bridged = macrig("host", "stdio", "--port", port, "--token-file", token_file, input=request)
            server.send_signal(signal.SIGINT)
            assert server.wait(PATIENCE) == 0
        finally:
            server.kill()
        said += server.stdout.read()
    assert json.loads(bridged.stdout)["result"]["serverInfo"]["name"] == "new-old-world"
    assert token_file.stat().st_mode & 0o777 == 0o600
    assert read_token(token_file) not in said


@pytest.mark.parametrize("contents", [b"", b"short\n", b"two words" * 8, b"\xff" * 64, b"a" * 513])
def test_an_unusable_token_file_is_refused_and_kept(tmp_path, contents):
    (tmp_path / "token").write_bytes(contents)
    with pytest.raises(InputError, match="32 to 512"):
        read_token(tmp_path / "token", create=True)
    assert (tmp_path / "token").read_bytes() == contents


def test_a_token_file_may_have_a_mark_and_any_line_end(tmp_path):
    (tmp_path / "token").write_bytes(f"\ufeff{TOKEN}\r\n".encode())
    assert read_token(tmp_path / "token") == TOKEN


@pytest.mark.long
def test_a_host_that_cannot_start_says_why(host, tmp_path):
    def refusal(root, **ports):
        with pytest.raises(InputError) as raised:
            serve(HostConfig(root, TOKEN, **ports), lambda *_: pytest.fail("it started"))
        return str(raised.value)

    assert "Another host is using" in refusal(host.root)
    assert "Choose another port" in refusal(tmp_path / "second", wire_port=host.wire_port)
    assert "cannot be used" in refusal(host.log)
    newer = sqlite3.connect(tmp_path / "second/host.sqlite3")
    newer.execute("PRAGMA user_version = 2")
    newer.close()
    assert "format 2" in refusal(tmp_path / "second")
    (tmp_path / "second/host.sqlite3").write_text("not a database" * 100)
    assert "cannot be used" in refusal(tmp_path / "second")


def test_stdio_gives_what_http_gives_and_outlasts_a_restart(host, token_file):
    create = {"operation": "create", "attemptID": new_id(), "name": "Tide", "changes": [write("a.c", b"")]}
    host.call("projects", **create)
    requests = [
        ("ping", {}),
        ("tools/list", {}),
        ("resources/list", {}),
        ("resources/read", {"uri": "now://agent/first-contact"}),
        ("resources/read", {"uri": "now://other"}),
        ("prompts/list", {}),
        ("prompts/get", {"name": "start-with-now"}),
        ("tools/call", {"name": "now_projects", "arguments": {"operation": "list"}}),
        ("tools/call", {"name": "now_projects", "arguments": create}),
        ("tools/call", {"name": "now_projects", "arguments": {"operation": "status"}}),
        ("tools/call", {"name": "now_list_processes"}),
        ("dance", {}),
    ]
    command = [*MACRIG, "host", "stdio", "--port", str(host.port), "--token-file", token_file]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as bridge:

        def ask(message):
            print(message if isinstance(message, str) else json.dumps(message), file=bridge.stdin, flush=True)
            return json.loads(bridge.stdout.readline())

        assert ask(host.message("ping"))["error"]["message"] == "Send initialize first."
        ask(host.message("initialize", INITIALIZE))
        print('{"jsonrpc":"2.0","method":"notifications/initialized"}', file=bridge.stdin)
        for message in [*(host.message(*request) for request in requests), "{", "[]"]:
            assert ask(message) == json.loads(host.http(message, host.session).body)
        assert "65,536" in ask(host.message("ping", {"padding": "a" * 70_000}))["error"]["message"]
        host.restart(same_port=True)
        assert len(ask(host.message("tools/list"))["result"]["tools"]) == len(TOOLS)
    assert bridge.returncode == 0
    assert all(host.open_session()["Mcp-Session-Id"] for _ in range(7)), "the bridge kept its session"


def test_stdio_says_when_there_is_no_host(host, token_file):
    host.kill()
    run = macrig("host", "stdio", "--port", host.port, "--token-file", token_file, input="")
    assert (run.returncode, run.stdout) == (3, "")
    assert "macrig host serve" in run.stderr
