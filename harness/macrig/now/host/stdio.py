"""A bridge from newline-delimited JSON-RPC on standard input to a running host's HTTP endpoint.

It interprets no method of the host's, so both transports give the same answers.
"""

import contextlib
import http.client
import json
import threading
from concurrent.futures import ThreadPoolExecutor
from typing import Any, BinaryIO

from macrig.base.errors import RigError

TRANSPORT_ERROR = -32000
METHOD_NOT_FOUND = -32601
INITIALIZED = b'{"jsonrpc":"2.0","method":"notifications/initialized"}'
# Staging or importing a large project over a slow wire is one long call.
CALL_SECONDS = 3600
_ADVICE = {
    401: "The host refused the token. Give the same --token-file as to `macrig host serve`.",
    413: "The request is larger than the host's limit of 65,536 bytes.",
    429: "The host has no free session. Close another client.",
}


class Bridge:
    def __init__(self, port: int, token: str, output: BinaryIO) -> None:
        self._port = port
        self._token = token
        self._output = output
        self._session: dict[str, str] = {}
        self._initialize: bytes | None = None
        self._writing = threading.Lock()
        self._reopening = threading.Lock()

    def run(self, lines: BinaryIO) -> None:
        """Relay until the input ends. Raises `RigError` at once if no host is there."""
        try:
            status, _, _ = self._http("GET", None, {})
        except (OSError, http.client.HTTPException) as error:
            raise RigError(
                f"No host answers on port {self._port} ({error}). Start `macrig host serve`."
            ) from None
        if status == 401:
            raise RigError(_ADVICE[status])
        try:
            with ThreadPoolExecutor(max_workers=16) as calls:
                for line in filter(bytes.strip, lines):
                    message = _parsed(line)
                    # Only tool calls can be slow. Everything else keeps its order.
                    if message.get("method") == "tools/call":
                        calls.submit(self._relay, line, message)
                    else:
                        self._relay(line, message)
        finally:
            self._close_session()

    def _relay(self, line: bytes, message: dict[str, Any]) -> None:
        code = TRANSPORT_ERROR
        try:
            status, body = self._open(line) if message.get("method") == "initialize" else self._post(line)
            problem = _ADVICE.get(status, f"The host answered HTTP {status}.")
            if status == 404 and not self._initialize:
                code, problem = METHOD_NOT_FOUND, "Send initialize first."
        except (OSError, http.client.HTTPException) as error:
            status = 0
            problem = f"The host did not answer ({error}). Resend a mutation with the same attemptID."
        if status != 200:
            if message and "id" not in message:
                return
            failure = {"code": code, "message": problem}
            body = json.dumps({"jsonrpc": "2.0", "id": message.get("id"), "error": failure}).encode()
        with self._writing:
            self._output.write(body + b"\n")
            self._output.flush()

    def _open(self, initialize: bytes) -> tuple[int, bytes]:
        self._close_session()
        status, session_id, body = self._http("POST", initialize, {})
        if session_id:
            version = json.loads(body)["result"]["protocolVersion"]
            self._session = {"Mcp-Session-Id": session_id, "MCP-Protocol-Version": version}
            self._initialize = initialize
        return status, body

    def _post(self, line: bytes) -> tuple[int, bytes]:
        session = self._session
        status, _, body = self._http("POST", line, session)
        if status == 404 and self._initialize:
            # The session expired or the host restarted. Either way the request was not run.
            with self._reopening:
                if self._session is session:
                    self._open(self._initialize)
                    self._http("POST", INITIALIZED, self._session)
            status, _, body = self._http("POST", line, self._session)
        return status, body

    def _close_session(self) -> None:
        if self._session:
            with contextlib.suppress(OSError, http.client.HTTPException):
                self._http("DELETE", None, self._session)

    def _http(
        self, method: str, body: bytes | None, session: dict[str, str]
    ) -> tuple[int, str | None, bytes]:
        headers = {
            "Authorization": f"Bearer {self._token}",
            "Content-Type": "application/json",
            "Accept": "application/json, text/event-stream",
        }
        timeout = CALL_SECONDS if body else 10
        with contextlib.closing(
            http.client.HTTPConnection("127.0.0.1", self._port, timeout=timeout)
        ) as connection:
            connection.request(method, "/mcp", body, headers | session)
            response = connection.getresponse()
            return response.status, response.getheader("Mcp-Session-Id"), response.read()


def _parsed(line: bytes) -> dict[str, Any]:
    """Parse a line, or return {} if it is not a JSON object. The host then says what is wrong with it."""
    try:
        message = json.loads(line)
    except (ValueError, RecursionError):
        return {}
    return message if isinstance(message, dict) else {}
