"""The built-in host in a process of its own, and a plain HTTP client that shows exactly what it answers."""

import base64
import http.client
import itertools
import json
import multiprocessing
import os
import subprocess
import sys
import threading
import time
import uuid

import pytest
from macrig.now.host.config import Deadlines, HostConfig
from macrig.now.host.server import serve

TOKEN = "5ec2e7" * 8
PATIENCE = 30
VERSION = "2025-11-25"
INITIALIZE = {"protocolVersion": VERSION, "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}

# Loading the host takes a second, so it is loaded once and forked, as the rig does it.
_processes = multiprocessing.get_context("forkserver")
_processes.set_forkserver_preload(["pytest", "macrig.now.host.server"])


def _run(config, log, pipe):
    def end_with_the_tests():
        multiprocessing.parent_process().join()
        os._exit(1)

    os.dup2(os.open(log, os.O_WRONLY | os.O_CREAT | os.O_APPEND), 2)
    threading.Thread(target=end_with_the_tests, daemon=True).start()
    serve(config, lambda *ports: pipe.send(ports))


def eventually(probe, what):
    """The first true value of `probe`."""
    deadline = time.monotonic() + PATIENCE
    while not (value := probe()):
        if time.monotonic() > deadline:
            pytest.fail(f"waited {PATIENCE} s for {what}")
        time.sleep(0.005)
    return value


def new_id():
    return str(uuid.uuid4())


def rows(result, group=None):
    """The rows of a completed report's first group, or of its first group of that name."""
    assert result["outcome"] == "completed", result
    found = next(found for found in result["completed"]["groups"] if group in (None, found["name"]))
    return {row["label"]: row["value"] for row in found["rows"]}


def problem(result):
    """The problem in any tool's refusal; empty for a success."""
    keys = ("refused", "unavailable", "failure", "stale", "notFound")
    return next((result[key] for key in keys if key in result), {})


def code(result):
    return problem(result).get("code")


class HostProcess:
    def __init__(self, folder, **deadlines):
        self.root = folder / "root"
        self.log = folder / "host.log"
        self.port = 0
        self._deadlines = Deadlines(**deadlines)
        self._ids = itertools.count(1)
        self.start()

    def start(self, port=0):
        ours, theirs = _processes.Pipe()
        config = HostConfig(self.root, TOKEN, port, deadlines=self._deadlines)
        self.process = _processes.Process(target=_run, args=(config, self.log, theirs), daemon=True)
        self.process.start()
        theirs.close()
        with ours:
            assert ours.poll(PATIENCE), "the host did not start"
            self.port, self.wire_port = ours.recv()
        self.url = f"http://127.0.0.1:{self.port}/mcp"
        self.session = self.open_session()

    def kill(self):
        self.process.kill()
        self.process.join()

    def restart(self, *, same_port=False):
        self.kill()
        self.start(self.port if same_port else 0)

    def http(self, body, headers=(), method="POST", target="/mcp"):
        """The response, with its `body`. A header given as None is left out."""
        usual = {
            "Authorization": f"Bearer {TOKEN}",
            "Content-Type": "application/json",
            "Accept": "application/json, text/event-stream",
        }
        sent = {name: value for name, value in (usual | dict(headers)).items() if value is not None}
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE)
        try:
            connection.request(method, target, json.dumps(body) if isinstance(body, dict) else body, sent)
            response = connection.getresponse()
            response.body = response.read()
            return response
        finally:
            connection.close()

    def message(self, method, params=None):
        return {"jsonrpc": "2.0", "id": next(self._ids), "method": method, "params": params or {}}

    def open_session(self, *, initialized=True):
        response = self.http(self.message("initialize", INITIALIZE))
        session = {"Mcp-Session-Id": response.getheader("Mcp-Session-Id"), "MCP-Protocol-Version": VERSION}
        if initialized:
            assert self.http({"jsonrpc": "2.0", "method": "notifications/initialized"}, session).status == 202
        return session

    def rpc(self, method, params=None):
        request = self.message(method, params)
        reply = json.loads(self.http(request, self.session).body)
        assert reply["id"] == request["id"]
        return reply

    def try_call(self, tool, meta=None, **arguments):
        """The whole JSON-RPC reply."""
        return self.rpc("tools/call", {"name": f"now_{tool}", "arguments": arguments, "_meta": meta or {}})

    def call(self, tool, meta=None, **arguments):
        reply = self.try_call(tool, meta, **arguments)
        assert "result" in reply, f"{reply}\n{self.log.read_text()}"
        return reply["result"]["structuredContent"]

    def query(self, operation, **arguments):
        return self.call("development", operation=operation, **arguments)

    def develop(self, operation, **arguments):
        """A `now_development` mutation, with a new attempt ID unless one is given."""
        return self.query(operation, **{"attemptID": new_id(), **arguments})

    def projects(self, operation, **arguments):
        if operation in ("create", "apply", "workspace-open", "workspace-discard"):
            arguments.setdefault("attemptID", new_id())
        return self.call("projects", operation=operation, **arguments)

    def health(self):
        return self.call("list_machines")["health"]

    def attach(self, guest):
        """Have `guest` dial, and give the new session's ID."""

        def sessions():
            return [entry["sessionID"] for entry in self.health()["roster"]]

        old = sessions()
        guest.dial(self.wire_port)
        return eventually(lambda: (new := sessions()) != old and new, "the guest's session")[0]

    def create(self, source=b"int main;\r", *more):
        """A host-home project of `Main.c` and any `more` changes."""
        changes = [write("Main.c", source), *more]
        return self.projects("create", name="Tide", changes=changes, toolchain="guest-mpw")["project"]

    def edit_and_stage(self, project_id, source):
        """The candidate made from a workspace in which `Main.c` is `source`."""
        workspace = self.projects("workspace-open", projectID=project_id)["workspace"]
        named, changes = {"workspaceID": workspace["workspaceID"]}, [write("Main.c", source, identity=())]
        self.projects(
            "apply", **named, expectedCommit=workspace["currentCommit"], message="Edit", changes=changes
        )
        return rows(self.develop("stage", projectID=project_id, **named))["Candidate"]

    def snapshot(self):
        """The scene, once there is a complete one."""
        self.call("semantic_ui_start")
        return eventually(lambda: self.call("semantic_ui_snapshot").get("value"), "a scene")["snapshot"]

    def act(self, gesture, **arguments):
        return self.call("semantic_ui_act", gesture=gesture, **arguments)

    def settlement(self, acted, timeout_ms=15_000):
        arguments = {"operationID": acted["operation"]["id"], "timeoutMs": timeout_ms}
        return self.call("semantic_ui_wait_for_settlement", **arguments)["value"]["journal"][0]

    def build(self, candidate):
        """The rows of the build's status, after it was started."""
        rows(self.develop("build-start", candidateID=candidate))
        return rows(self.query("build-status"))


def write(path, contents, fork="data", identity=("TEXT", "MPS ", 0)):
    change = {
        "path": path,
        "action": "write",
        "fork": fork,
        "contentsBase64": base64.b64encode(contents).decode(),
    }
    return change | dict(zip(("finderType", "finderCreator", "finderFlags"), identity, strict=False))


MACRIG = [sys.executable, "-c", "from macrig.cli.main import main; main()"]


def macrig(*arguments, **options):
    command = [*MACRIG, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=120, **options)
