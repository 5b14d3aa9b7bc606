"""A small MCP client over HTTP: one request a connection, and one JSON reply.

The official client cannot say whether a failed request was ever sent, which decides whether it may be repeated.
"""

import contextlib
import http.client
import itertools
import json
import selectors
import socket
from collections.abc import Callable
from typing import Any, Protocol
from urllib.parse import urlsplit

from macrig import __version__
from macrig.base.categories import Category
from macrig.base.errors import InputError, RigError
from macrig.base.request_errors import NeverSent, OutcomeUnknown, Refused
from macrig.base.waiting import Deadline

Json = dict[str, Any]

PROTOCOL = "2025-11-25"
MAX_REPLY_BYTES = 16 * 1024 * 1024
_HANDSHAKE_SECONDS = 20.0
_LOOK_SECONDS = 0.5
_RPC_CODES = {-32602: "invalid-arguments", -32010: "consent-withheld"}
_REJECTIONS = {
    401: "it does not accept the token. Check the token file.",
    429: "it has no free MCP session. Close other clients, or restart it.",
}


class Host(Protocol):
    """`now.host`: the NOW host that the test uses. A restart can change its `url` and `token`."""

    kind: str
    url: str
    token: str

    @property
    def can_restart(self) -> bool:
        """Whether macrig started this host, and so can kill and restart it."""

    def check(self) -> None:
        """Raise `RigError` if the host is known to be dead."""

    def kill(self) -> None:
        """End the host's process at once, as a crash would."""

    def restart(self) -> None:
        """Start the host again with the projects that it had stored."""


class Transport:
    """One MCP session with a host. It is opened on first use, and again if the host has forgotten it."""

    def __init__(self, host: Host, while_silent: Callable[[float], None] = lambda seconds: None) -> None:
        self._host = host
        self._while_silent = while_silent
        self._session: dict[str, str] = {}
        self._ids = itertools.count(1)

    def request(self, method: str, params: Json, seconds: float) -> Json:
        """Send one request and return its result. Raises `NeverSent`, `OutcomeUnknown` or `Refused`."""
        if not self._session:
            self._open_session()
        status, _, reply = self._post(method, params, seconds)
        if status == 404:  # The host has restarted, or let the session expire. It did nothing.
            self._open_session()
            status, _, reply = self._post(method, params, seconds)
        return self._result(params.get("name", method), status, reply)

    def close(self) -> None:
        """End the session. The NOW app keeps only 8 sessions, and none ends by itself for half an hour."""
        if self._session:
            with contextlib.suppress(RigError):
                self._exchange("DELETE", None, 2)
            self._session = {}

    def _open_session(self) -> None:
        self._session = {}
        client = {"name": "macrig", "version": __version__}
        offer = {"protocolVersion": PROTOCOL, "capabilities": {}, "clientInfo": client}
        try:
            status, session_id, reply = self._post("initialize", offer, _HANDSHAKE_SECONDS)
            version = str(self._result("initialize", status, reply).get("protocolVersion", PROTOCOL))
            self._session = {"Mcp-Session-Id": session_id, "MCP-Protocol-Version": version}
            self._exchange(
                "POST", {"jsonrpc": "2.0", "method": "notifications/initialized"}, _HANDSHAKE_SECONDS
            )
        except OutcomeUnknown as error:
            self.close()
            raise NeverSent(f"the MCP handshake failed: {error}") from None

    def _post(self, method: str, params: Json, seconds: float) -> tuple[int, str, bytes]:
        message = {"jsonrpc": "2.0", "id": next(self._ids), "method": method, "params": params}
        return self._exchange("POST", message, seconds)

    def _exchange(self, verb: str, message: Json | None, seconds: float) -> tuple[int, str, bytes]:
        url = urlsplit(self._host.url)
        headers = {
            "Authorization": f"Bearer {self._host.token}",
            "Accept": "application/json, text/event-stream",
            "Content-Type": "application/json",
            "Connection": "close",
            **self._session,
        }
        with contextlib.closing(http.client.HTTPConnection(url.netloc, timeout=seconds)) as connection:
            try:
                connection.connect()
            except OSError as error:
                raise NeverSent(
                    f"cannot reach the host at {self._host.url}: {error.strerror or error}"
                ) from None
            try:
                connection.request(verb, url.path, encode(message) if message else None, headers)
                self._await_reply(connection.sock, seconds)
                with connection.getresponse() as response:
                    if len(body := response.read(MAX_REPLY_BYTES + 1)) > MAX_REPLY_BYTES:
                        raise OutcomeUnknown(f"the host's reply is larger than {MAX_REPLY_BYTES >> 20} MiB")
                    return response.status, response.getheader("Mcp-Session-Id", ""), body
            except TimeoutError:
                raise OutcomeUnknown(f"the host did not answer in {seconds:g} s") from None
            except (OSError, http.client.HTTPException):
                raise OutcomeUnknown("the host's connection closed before its reply") from None

    def _await_reply(self, connection: socket.socket, seconds: float) -> None:
        deadline = Deadline(seconds)
        with selectors.DefaultSelector() as selector:
            selector.register(connection, selectors.EVENT_READ)
            while not selector.select(min(_LOOK_SECONDS, deadline.remaining)):
                if deadline.expired:
                    raise TimeoutError
                self._while_silent(seconds - deadline.remaining)

    def _result(self, what: str, status: int, body: bytes) -> Json:
        if status == 413:
            raise InputError(f"the host found the request for {what} too large. Send less at a time.")
        if 400 <= status < 500:
            why = _REJECTIONS.get(status, f"it answered HTTP {status}. Is that its MCP address?")
            raise RigError(
                f"the host at {self._host.url} cannot be used: {why}", category=Category.HOST_REFUSED
            )
        try:
            reply = json.loads(body)
            if error := reply.get("error"):
                code, message = error["code"], str(error["message"])
            else:
                return dict(reply["result"])
        except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
            raise OutcomeUnknown(
                f"the host's reply to {what} (HTTP {status}) is cut off or is not MCP"
            ) from None
        if code in _RPC_CODES:
            raise Refused(what, _RPC_CODES[code], message)
        raise RigError(f"the host failed at {what}: {message}", category=Category.HOST_FAILED)


def encode(message: object) -> bytes:
    return json.dumps(message, separators=(",", ":")).encode()
