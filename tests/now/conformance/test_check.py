import contextlib
import json
import os
import socket
import threading
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from macrig.base.errors import InputError, RigError
from macrig.now.conformance import check_host
from macrig.now.conformance.tools import OUT_OF_SCOPE, SHAPES
from support.fake_mac import FINDER, No
from support.host_process import TOKEN, eventually, macrig

MADE_UP = ("launch_software", "window_act", "control_act", "menu_act", "text_get", "text_set")


def with_verdict(report, verdict):
    return {row.tool.removeprefix("now_") for row in report.rows if row.verdict == verdict}


@contextlib.contextmanager
def altered(host, alter):
    """The URL of a relay to `host` that calls `alter(tool or method, result)`, and the calls that it saw."""
    calls = []

    class Relay(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            session = {name: self.headers[name] for name in ("Mcp-Session-Id", "MCP-Protocol-Version")}
            response = host.http(body, session, self.command)
            if response.body:
                request, reply = json.loads(body), json.loads(response.body)
                if request["method"] == "tools/call":
                    calls.append(request["params"])
                    alter(request["params"]["name"], result := reply["result"]["structuredContent"])
                    reply["result"]["content"][0]["text"] = json.dumps(result)
                else:
                    alter(request["method"], reply["result"])
                response.body = json.dumps(reply).encode()
            self.send_response(response.status)
            for name in filter(response.getheader, ("Content-Type", "Mcp-Session-Id")):
                self.send_header(name, response.getheader(name))
            self.end_headers()
            self.wfile.write(response.body)

        do_DELETE = do_GET = do_POST

    with ThreadingHTTPServer(("127.0.0.1", 0), Relay) as relay:
        threading.Thread(target=relay.serve_forever, args=(0.02,)).start()
        try:
            yield f"http://127.0.0.1:{relay.server_port}/mcp", calls
        finally:
            relay.shutdown()


def test_with_a_guest_every_tool_answers_on_both_transports_and_nothing_is_left_behind(host, guest):
    before = dict(guest.mac.processes), guest.mac.front
    report = check_host(host.url, TOKEN, stdio=True)
    assert report.problems == []
    assert report.counts == {"served": 48, "refused": 14, "gated": 0, "failed": 0, "uncovered": 0}
    assert with_verdict(report, "refused") == {"request_quit", *MADE_UP}
    assert {(row.transport, row.guest) for row in report.rows} == {("http", True), ("stdio", True)}
    assert (guest.mac.processes, guest.mac.front) == before
    assert (guest.mac.share, host.projects("list")["projects"]) == ({}, [])


def test_with_no_guest_only_the_tools_of_the_host_itself_are_served(host):
    report = check_host(host.url, TOKEN, stdio=False)
    assert with_verdict(report, "served") == {"list_machines", "projects", "development"}
    assert report.counts["refused"] == 28


@pytest.mark.parametrize(("access", "gated"), [("read-only", 19), ("disabled", 30)])
def test_withheld_consent_is_gated(host, guest, access, gated):
    guest.send({"type": "agent.access", "agent": access})
    eventually(lambda: "error" in host.try_call("development", operation="loop-status"), "the new access")
    report = check_host(host.url, TOKEN, stdio=False)
    assert (report.problems, report.counts["gated"]) == ([], gated)


def test_a_missing_extension_gates_the_scene(host, guest):
    guest.mac.extension = "absent"
    guest.mac.front = FINDER  # NOW sees itself without the extension.
    report = check_host(host.url, TOKEN, stdio=False)
    assert report.problems == []
    assert "semantic_ui_snapshot" in with_verdict(report, "gated")


def test_a_refusal_of_what_should_be_served_fails(host, guest):
    def refuse(honest):
        raise No("io-error")

    guest.scripts["development"] = refuse
    [problem] = check_host(host.url, TOKEN, stdio=False).problems
    assert (problem.tool, problem.verdict) == ("now_development_environment", "failed")
    assert "io-error" in problem.detail


def test_each_kind_of_wrong_answer_fails_its_own_row(host, guest):
    def alter(name, result):
        if name == "tools/list":
            result["tools"] = [tool for tool in result["tools"] if tool["name"] != "now_guest_files_list"]
        elif name == "now_projects":
            del result["projects"]
        elif name == "now_development":
            result["surplus"] = 1
        elif name == "now_guest_files_stat":
            result["value"]["dataBytes"] += 1
        elif name == "now_request_quit":
            result["stale"]["code"] = ""

    with altered(host, alter) as (url, _):
        report = check_host(url, TOKEN, stdio=False)
    wrong = {"guest_files_list", "projects", "development", "guest_files_stat", "request_quit"}
    assert with_verdict(report, "failed") == wrong


def test_success_with_no_guest_fails(host):
    def alter(name, result):
        if name == "now_semantic_ui_start":
            result["showing"] = True

    with altered(host, alter) as (url, _):
        assert with_verdict(check_host(url, TOKEN, stdio=False), "failed") == {"semantic_ui_start"}


def test_a_host_with_the_apps_habits_passes_and_gets_no_request_that_would_crash_it(host, guest):
    def drop(node, key):
        for child in node.values() if isinstance(node, dict) else node if isinstance(node, list) else ():
            drop(child, key)
        if isinstance(node, dict) and key in node.get("required", ()):
            node["required"].remove(key)
            del node["properties"][key]

    def alter(name, result):
        if name == "initialize":
            del result["serverInfo"]["title"]
        elif name == "tools/list":
            drop(result, "reach")
            drop(next(tool for tool in result["tools"] if tool["name"] == "now_list_processes"), "guest")
            result["tools"] += [{"name": other, "inputSchema": {"type": "object"}} for other in OUT_OF_SCOPE]

    with altered(host, alter) as (url, calls):
        report = check_host(url, TOKEN)
    assert (report.problems, len(report.rows), len(OUT_OF_SCOPE)) == ([], 31, 18)
    assert {call["name"] for call in calls} == set(SHAPES)
    assert {call["arguments"].get("operation") for call in calls} == {None, "list", "loop-status"}


def test_an_unknown_tool_is_uncovered_and_makes_the_command_exit_1(host, token_file):
    def alter(name, result):
        if name == "tools/list":
            result["tools"].append({"name": "now_\x1b[2Jnovel", "inputSchema": {"type": "object"}})

    with altered(host, alter) as (url, _):
        run = macrig("host", "conformance", "--url", url, "--token-file", token_file, "--no-stdio")
    assert run.returncode == 1, run.stderr
    assert "uncovered now_\\x1b[2Jnovel" in run.stdout
    assert run.stdout.endswith("0 failed, 1 uncovered\n")


def test_a_host_that_cannot_be_checked_is_named_with_the_fix(host):
    with pytest.raises(InputError, match=r"401.*token"):
        check_host(host.url, "x" * 32)
    with pytest.raises(InputError, match="exactly /mcp"):
        check_host(host.url + "/", TOKEN)
    with pytest.raises(InputError, match="loopback"):
        check_host(f"127.0.0.1:{host.port}", TOKEN)
    with socket.socket() as closed, pytest.raises(RigError, match="Is it running"):
        closed.bind(("127.0.0.1", 0))
        check_host(f"http://127.0.0.1:{closed.getsockname()[1]}/mcp", TOKEN)


@pytest.mark.long
def test_with_no_url_the_command_checks_a_built_in_host_with_and_without_the_reference_guest(tmp_path):
    run = macrig("host", "conformance", "--json", env=os.environ | {"MACRIG_CACHE": str(tmp_path)})
    assert run.returncode == 0, run.stdout + run.stderr
    report = json.loads(run.stdout)
    assert (report["verdict"], len(report["outOfScope"])) == ("passed", 18)
    served = Counter((row["transport"], row["guest"]) for row in report["rows"] if row["verdict"] == "served")
    assert served == {("http", False): 3, ("stdio", False): 3, ("http", True): 24, ("stdio", True): 24}
