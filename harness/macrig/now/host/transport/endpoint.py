"""`/mcp`: who may call, and their sessions. The checks and their statuses are the NOW app's, in its order."""

import hmac
import json
import time
import uuid
from dataclasses import dataclass
from typing import Any

import mcp_types as types
import pydantic_core
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.types import Message

from macrig.now.host.config import HostConfig
from macrig.now.host.transport.framing import Rejected, Request, Response

MAX_SESSIONS = 8
NOT_INITIALIZED = -32002
SESSION = "mcp-session-id"
VERSION = "mcp-protocol-version"
JSON = {"Content-Type": "application/json"}


@dataclass
class _Session:
    version: str
    used: float
    initialized: bool = False


class Endpoint:
    """Checks requests and keeps sessions. The SDK is stateless, and sees only requests that pass every check."""

    def __init__(self, sdk: StreamableHTTPSessionManager, config: HostConfig, port: int) -> None:
        self._sdk = sdk
        self._credential = f"Bearer {config.token}".encode()
        self._idle_seconds = config.deadlines.mcp_session
        self._hosts = (f"127.0.0.1:{port}", f"localhost:{port}")
        self._sessions: dict[str, _Session] = {}

    async def answer(self, request: Request) -> Response:
        self._admit(request)
        now = time.monotonic()
        self._sessions = {key: s for key, s in self._sessions.items() if now - s.used < self._idle_seconds}
        if request.method == "DELETE":
            self._session(request, wrong_version=404)
            del self._sessions[request.headers[SESSION]]
            return Response(200)
        _check_media_types(request)
        message = _parse(request.body)
        if isinstance(message, dict) and message["method"] == "initialize" and "id" in message:
            return await self._initialize(request)
        session = self._session(request, wrong_version=400)
        session.used = now
        if isinstance(message, Response):
            return message
        if "id" not in message:
            session.initialized |= message["method"] == "notifications/initialized"
            return Response(202)
        if not session.initialized and message["method"].startswith(("tools/", "resources/", "prompts/")):
            return _error(message["id"], NOT_INITIALIZED, "Send notifications/initialized first.")
        return await self._forward(request.body, session.version)

    def _admit(self, request: Request) -> None:
        headers = request.headers
        if request.target != "/mcp":
            raise Rejected(404)
        # These two keep a web page from reaching the port through a browser on this computer.
        if headers["host"].lower() not in self._hosts:
            raise Rejected(400)
        origins = [f"http://{host}" for host in self._hosts]
        if "origin" in headers and headers["origin"].lower() not in origins:
            raise Rejected(403)
        if not hmac.compare_digest(headers.get("authorization", "").encode("latin-1"), self._credential):
            raise Rejected(401, {"WWW-Authenticate": "Bearer"})
        if request.method not in ("POST", "DELETE"):
            raise Rejected(405, {"Allow": "POST, DELETE"})

    def _session(self, request: Request, wrong_version: int) -> _Session:
        session = self._sessions.get(request.headers.get(SESSION, ""))
        if session is None:
            raise Rejected(404)
        if request.headers.get(VERSION) != session.version:
            raise Rejected(wrong_version)
        return session

    async def _initialize(self, request: Request) -> Response:
        if SESSION in request.headers:
            raise Rejected(400)
        response = await self._forward(request.body, None)
        result = json.loads(response.body).get("result")
        if result is None:
            return response
        if len(self._sessions) >= MAX_SESSIONS:
            raise Rejected(429, {"Retry-After": "30"})
        session_id = str(uuid.uuid4())
        self._sessions[session_id] = _Session(result["protocolVersion"], time.monotonic())
        return Response(200, JSON | {"Mcp-Session-Id": session_id}, response.body)

    async def _forward(self, body: bytes, version: str | None) -> Response:
        headers = [(b"content-type", b"application/json"), (b"accept", b"application/json")]
        headers += [(VERSION.encode(), version.encode())] if version else []
        parts: list[bytes] = []

        async def receive() -> Message:
            return {"type": "http.request", "body": body}

        async def send(message: Message) -> None:
            parts.append(message.get("body", b""))

        scope = {"type": "http", "method": "POST", "path": "/mcp", "query_string": b"", "headers": headers}
        await self._sdk.handle_request(scope, receive, send)
        return Response(200, JSON, b"".join(parts))


def _check_media_types(request: Request) -> None:
    def listed(name: str) -> set[str]:
        return {item.partition(";")[0].strip().lower() for item in request.headers.get(name, "").split(",")}

    if listed("content-type") != {"application/json"}:
        raise Rejected(415)
    if not listed("accept") >= {"application/json", "text/event-stream"}:
        raise Rejected(406)


def _parse(body: bytes) -> dict[str, Any] | Response:
    """A request or notification, or the error that answers anything else."""
    try:
        message = pydantic_core.from_json(body, allow_inf_nan=False)
    except ValueError:
        return _error(None, types.PARSE_ERROR, "The body is not JSON.")
    if (
        isinstance(message, dict)
        and isinstance(message.get("method"), str)
        and type(message.get("id", 0)) in (int, str)
    ):
        return message
    return _error(None, types.INVALID_REQUEST, "The body must be one JSON-RPC request or notification.")


def _error(request_id: int | str | None, code: int, message: str) -> Response:
    error = {"jsonrpc": "2.0", "id": request_id, "error": {"code": code, "message": message}}
    return Response(200, JSON, json.dumps(error).encode())
