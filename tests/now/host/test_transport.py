"""Each rule of the HTTP endpoint. After every refusal the listener must still serve."""

import json
import re
import socket

import pytest
from support.host_process import INITIALIZE, PATIENCE, TOKEN, HostProcess, eventually

PING = b'{"jsonrpc":"2.0","id":"p","method":"ping"}'


@pytest.fixture(scope="module")
def shared_host(tmp_path_factory):
    host = HostProcess(tmp_path_factory.mktemp("http"))
    yield host
    host.kill()


@pytest.fixture
def endpoint(shared_host):
    yield shared_host
    assert shared_host.rpc("ping")["result"] == {}
    assert "Traceback" not in shared_host.log.read_text()


def head(host, *more, line="POST /mcp HTTP/1.1"):
    lines = [
        line,
        f"Host: 127.0.0.1:{host.port}",
        f"Authorization: Bearer {TOKEN}",
        "Content-Type: application/json",
        "Accept: application/json, text/event-stream",
        *map(": ".join, host.session.items()),
    ]
    return "\r\n".join([*lines, *more, "", ""]).encode()


def connect(host):
    return socket.create_connection(("127.0.0.1", host.port), timeout=PATIENCE)


def status_on(connection):
    with connection, connection.makefile("rb") as stream:
        return int(stream.read().split()[1])


def send(host, data):
    connection = connect(host)
    connection.sendall(data)
    return status_on(connection)


@pytest.mark.parametrize(
    ("name", "value", "status"),
    [
        ("Host", "localhost:{port}", 200),
        ("Host", "example.test:{port}", 400),
        ("Host", "127.0.0.1:1", 400),
        ("Host", "127.0.0.1", 400),
        ("Origin", "http://localhost:{port}", 200),
        ("Origin", "http://example.test", 403),
        ("Origin", "https://127.0.0.1:{port}", 403),
        ("Origin", "http://127.0.0.1:{port}/page", 403),
        ("Origin", "null", 403),
        ("Authorization", None, 401),
        ("Authorization", f"bearer {TOKEN}", 401),
        ("Authorization", f"Bearer {TOKEN[:-1]}", 401),
        ("Authorization", "Bearer é", 401),
        ("Content-Type", "application/json; charset=utf-8", 200),
        ("Content-Type", "text/plain", 415),
        ("Accept", "application/json", 406),
        ("Accept", "*/*", 406),
        ("Mcp-Session-Id", None, 404),
        ("Mcp-Session-Id", "unknown", 404),
        ("MCP-Protocol-Version", None, 400),
        ("MCP-Protocol-Version", "2025-06-18", 400),
    ],
)
def test_headers(endpoint, name, value, status):
    response = endpoint.http(PING, endpoint.session | {name: value and value.format(port=endpoint.port)})
    assert response.status == status
    assert bool(response.body) == (status == 200)
    assert response.getheader("WWW-Authenticate") == ("Bearer" if status == 401 else None)


def test_checks_come_in_the_apps_order(endpoint):
    wrong = {"Host": "example.test", "Origin": "null", "Authorization": "no"}
    statuses = [endpoint.http(None, wrong, "GET", "/mcp/").status]
    for name in list(wrong):
        statuses.append(endpoint.http(None, wrong, "GET").status)
        del wrong[name]
    last = endpoint.http(None, wrong, "GET")
    assert [*statuses, last.status] == [404, 400, 403, 401, 405]
    assert last.getheader("Allow") == "POST, DELETE"
    assert endpoint.http(PING, endpoint.session, target="/mcp?a=1").status == 404


def test_only_loopback_is_bound(endpoint):
    # Any wider listener would hold this port on every other address too.
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind(("127.0.0.2", 0))
        except OSError:
            pytest.skip("this system has only one loopback address")
    for port in (endpoint.port, endpoint.wire_port):
        socket.create_server(("127.0.0.2", port)).close()


@pytest.mark.parametrize(
    ("lines", "body", "status"),
    [
        (["Content-Length: 42"], PING, 200),
        ([], b"", 400),
        (["Transfer-Encoding: chunked", "Content-Length: 42"], PING, 400),
        (["Transfer-Encoding: chunked"], b"0\r\n\r\n", 400),
        (["Content-Length: 42", "Content-Length: 42"], PING, 400),
        (["Content-Length: 42", "X-Note: a", "x-note: b"], PING, 400),
        (["Content-Length: 42", "X-Note: a", " folded"], PING, 400),
        (["Content-Length: 42", "X_Note: a"], PING, 400),
        (["Content-Length: +42"], PING, 400),
        (["Content-Length: 42"], PING + b" ", 400),
        (["Content-Length: 65536"], PING.ljust(65_536), 200),
        (["Content-Length: 65537"], PING.ljust(65_537), 413),
        (["Content-Length: 9999999999"], b"", 413),
        (["Content-Length: 42", "X-Note: " + "a" * 16_384], PING, 413),
    ],
    ids=lambda value: str(value)[:50] if isinstance(value, list) else "",
)
def test_framing(endpoint, lines, body, status):
    assert send(endpoint, head(endpoint, *lines) + body) == status


@pytest.mark.parametrize("line", ["POST /mcp HTTP/1.0", "POST /mcp", "\x16\x03\x01"])
def test_only_http_1_1_is_spoken(endpoint, line):
    assert send(endpoint, head(endpoint, "Content-Length: 42", line=line) + PING) == 400


def test_a_request_may_arrive_in_pieces_while_others_are_served(endpoint):
    whole = head(endpoint, "Content-Length: 42") + PING
    connection = connect(endpoint)
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    for piece in (whole[:9], whole[9:-44], whole[-44:-20], whole[-20:-5], whole[-5:]):
        assert endpoint.rpc("ping")["result"] == {}
        connection.sendall(piece)
    with connection, connection.makefile("rb") as stream:
        assert json.loads(stream.read().partition(b"\r\n\r\n")[2]) == {
            "jsonrpc": "2.0",
            "id": "p",
            "result": {},
        }


@pytest.mark.parametrize("deadlines", [{"http_request": 2}])
def test_a_request_that_stalls_is_refused(host):
    assert send(host, head(host, "Content-Length: 42") + PING[:-1]) == 400


@pytest.mark.parametrize(
    ("body", "code"),
    [
        (b"{", -32700),
        (b"[" * 60_000, -32700),
        (b"[" + PING + b"]", -32600),
        (b'{"jsonrpc":"2.0","id":1.5,"method":"ping"}', -32600),
        (b'{"id":1,"method":"ping"}', -32600),
        (b'{"jsonrpc":"2.0","id":1,"method":"dance"}', -32601),
        (b'{"jsonrpc":"2.0","id":1,"method":"tools/list","params":{"cursor":"a"}}', -32602),
        (b'{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"now_chats"}}', -32602),
        (b'{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{}}', -32602),
    ],
    ids=lambda value: str(value)[:70],
)
def test_json_rpc_errors(endpoint, body, code):
    response = endpoint.http(body, endpoint.session)
    assert (response.status, json.loads(response.body)["error"]["code"]) == (200, code)


@pytest.mark.parametrize("offer", ["2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05", "2026-07-28", "1"])
def test_known_versions_are_echoed(host, offer):
    response = host.http(host.message("initialize", INITIALIZE | {"protocolVersion": offer}))
    result = json.loads(response.body)["result"]
    agreed = "2025-11-25" if offer in ("2026-07-28", "1") else offer
    assert (result["protocolVersion"], result["serverInfo"]["name"]) == (agreed, "new-old-world")
    assert {"tools", "resources", "prompts"} <= result["capabilities"].keys()
    session_id = response.getheader("Mcp-Session-Id")
    assert re.fullmatch("[0-9a-f-]{36}", session_id)
    host.session = {"Mcp-Session-Id": session_id, "MCP-Protocol-Version": agreed}
    assert host.rpc("tools/list")["error"]["code"] == -32002
    assert host.http({"jsonrpc": "2.0", "method": "notifications/initialized"}, host.session).status == 202
    assert host.health()["state"] == "listening"


def test_sessions_are_capped_and_deleting_one_makes_room(host):
    initialize = host.message("initialize", INITIALIZE)
    assert host.http(initialize, host.session).status == 400
    assert "error" in json.loads(host.http(host.message("initialize")).body)
    others = [host.open_session() for _ in range(7)]
    full = host.http(initialize)
    assert (full.status, full.getheader("Retry-After")) == (429, "30")
    assert host.http(None, others[0] | {"MCP-Protocol-Version": "2024-11-05"}, "DELETE").status == 404
    assert [host.http(None, others[0], "DELETE").status for _ in range(2)] == [200, 404]
    assert host.http(PING, others[0]).status == 404
    assert host.http(initialize).status == 200


@pytest.mark.parametrize("deadlines", [{"mcp_session": 3}])
def test_an_idle_session_expires_and_a_used_one_does_not(host):
    idle = host.open_session()

    def expired():
        assert host.http(PING, host.session).status == 200
        # A request with the wrong version shows whether the session exists, and does not use it.
        return host.http(PING, idle | {"MCP-Protocol-Version": None}).status == 404

    eventually(expired, "the idle session to expire")
    assert host.http(PING, host.session).status == 200
