"""A strict stand-in for the NOW app: a built-in host behind a front with the app's documented habits.

Run as `python app_stand_in.py PORT WIRE_PORT ROOT TOKEN_FILE`. It replays nothing, knows none of our
additions, adds keys that its schemas forbid, keeps 8 sessions, and dies of the two fatal requests.
"""

import http.client
import json
import os
import sys
import threading
import uuid
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from macrig.now.host.config import HostConfig, read_token
from macrig.now.host.server import serve

OUR_RESULT_KEYS = {"features", "attemptID", "correlationID", "replayed", "delivery", "notReady", "identity"}
OUR_RESULT_KEYS |= {"serial", "mirrorAllowed"}
APP_GROUPS = {"development-loop", "active-build"}


def as_the_app(value):
    if isinstance(value, list):
        return [as_the_app(item) for item in value]
    if not isinstance(value, dict):
        return value
    plain = {key: as_the_app(item) for key, item in value.items() if key not in OUR_RESULT_KEYS}
    if plain.get("verb") == "development-loop-status":
        plain["groups"] = [group for group in plain["groups"] if group["name"] in APP_GROUPS]
    return plain


def as_the_apps_schema(schema):
    """Without our additions, and without the two keys that the app sends and does not declare."""
    if isinstance(schema, list):
        return [as_the_apps_schema(item) for item in schema]
    if not isinstance(schema, dict):
        return schema
    plain = {key: as_the_apps_schema(item) for key, item in schema.items()}
    if declared := plain.get("properties"):
        hidden = OUR_RESULT_KEYS | {"reach"} | ({"guest"} if "processes" in declared else set())
        plain["properties"] = {key: item for key, item in declared.items() if key not in hidden}
        plain["required"] = [key for key in plain.get("required", ()) if key not in hidden]
    return plain


def would_crash(arguments):
    labelled = Counter(change["path"] for change in arguments.get("changes", ()) if "finderType" in change)
    return arguments.get("operation") == "catalog" or max(labelled.values(), default=0) > 1


def is_an_addition(tool, arguments):
    operation = arguments.get("operation")
    return (
        not tool.startswith("now_")
        or bool({"snapshotID", "projectsFolder"} & arguments.keys())
        or (tool == "now_development" and operation in ("open", "attempt-status"))
    )


class Front(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    sessions = set()  # noqa: RUF012

    def do_DELETE(self):
        self.sessions.discard(self.headers["Mcp-Session-Id"])
        print("DELETE", flush=True)
        self.answer(*self.forward(b""))

    def do_GET(self):
        self.answer(405)

    def do_POST(self):
        accepted = self.headers.get("Accept", "")
        if int(self.headers["Content-Length"]) > 65_536:
            return self.answer(413)
        if self.path != "/mcp":
            return self.answer(404)
        if (
            self.headers["Host"] != f"127.0.0.1:{self.server.server_port}"
            or "Transfer-Encoding" in self.headers
        ):
            return self.answer(400)
        if "application/json" not in accepted or "text/event-stream" not in accepted:
            return self.answer(406)
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if request["method"] == "initialize" and len(self.sessions) == 8:
            return self.answer(429)
        if request["method"] == "tools/call":
            request["params"].pop("_meta", None)
            tool, arguments = request["params"]["name"], request["params"].get("arguments", {})
            print(tool, arguments.get("operation", ""), flush=True)
            if would_crash(arguments):
                print("CRASH", flush=True)
                os._exit(70)
            if is_an_addition(tool, arguments):
                error = {"code": -32602, "message": "Unknown argument."}
                return self.answer(
                    200, json.dumps({"jsonrpc": "2.0", "id": request["id"], "error": error}).encode()
                )
            if "attemptID" in arguments:
                arguments["attemptID"] = str(uuid.uuid4())
        status, body, session = self.forward(json.dumps(request, separators=(",", ":")).encode())
        if request["method"] == "initialize" and session:
            self.sessions.add(session)
        if request["method"] == "tools/call" and "result" in (reply := json.loads(body or "{}")):
            content = as_the_app(reply["result"]["structuredContent"])
            reply["result"] |= {
                "structuredContent": content,
                "content": [{"type": "text", "text": json.dumps(content)}],
            }
            body = json.dumps(reply).encode()
        if request["method"] == "tools/list":
            reply = json.loads(body)
            for tool in reply["result"]["tools"]:
                tool["outputSchema"] = as_the_apps_schema(tool["outputSchema"])
            body = json.dumps(reply).encode()
        return self.answer(status, body, session)

    def forward(self, body):
        headers = {
            name: value
            for name, value in self.headers.items()
            if name.lower() not in ("host", "content-length")
        }
        connection = http.client.HTTPConnection("127.0.0.1", self.server.behind)
        connection.request(self.command, "/mcp", body or None, headers)
        with connection.getresponse() as response:
            return response.status, response.read(), response.getheader("Mcp-Session-Id")

    def answer(self, status, body=b"", session=None):
        self.send_response(status)
        headers = {"Content-Type": "application/json", "Content-Length": len(body), "Connection": "close"}
        for name, value in (headers | ({"Mcp-Session-Id": session} if session else {})).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass


def main(port, wire_port, root, token_file):
    def open_front(behind, _):
        front = ThreadingHTTPServer(("127.0.0.1", int(port)), Front)
        front.behind = behind
        threading.Thread(target=front.serve_forever, daemon=True).start()

    token = read_token(Path(token_file), create=True)
    print("token", token, flush=True)  # A careless log, which macrig must not pass on.
    serve(HostConfig(Path(root), token, wire_port=int(wire_port)), open_front)


if __name__ == "__main__":
    main(*sys.argv[1:])
