"""Connects to a host over each transport with the official SDK's client, and makes the calls in `tour`."""

import asyncio
import contextlib
import os
import sys
import tempfile
from collections.abc import AsyncIterator, Iterator
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import httpx2
from mcp import Client, StdioServerParameters
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client
from mcp_types import Tool

from macrig.base.errors import InputError, RigError
from macrig.now.conformance.judging import Judgement
from macrig.now.conformance.report import Report, Row, Verdict
from macrig.now.conformance.tools import ADDITIONS, OUT_OF_SCOPE, SHAPES
from macrig.now.conformance.tour import Tour

CALL_SECONDS = 60
BUILT_IN = "macrig built-in host"
_ADVICE = {
    400: "It wants 127.0.0.1 or localhost and its own port in the URL.",
    401: "Give the file that holds this host's bearer token.",
    404: "The URL must end in exactly /mcp.",
    429: "It has no free session. Close another client.",
}


class _Visit:
    """The calls over one transport. If an error cuts them short, the tools that were not reached have failed."""

    def __init__(self, transport: str) -> None:
        self.transport = transport
        self.offered: dict[str, Tool] = {}
        self.tour: Tour | None = None
        self.built_in = False
        self.accident = ""

    async def run(self, transport: Any) -> None:
        # Results are judged here, so that one bad result fails one row.
        client = Client(
            transport, mode="legacy", validate_tool_results=False, read_timeout_seconds=CALL_SECONDS
        )
        try:
            async with client:
                self.built_in = bool(client.server_info and client.server_info.title == BUILT_IN)
                self.offered = {tool.name: tool for tool in (await client.list_tools()).tools}
                self.tour = Tour(client, self.offered)
                await self.tour.run()
        except Exception as error:
            self.accident = _cause(error)

    def rows(self, catalog: dict[str, Tool]) -> Iterator[Row]:
        findings = self.tour.findings if self.tour else {}
        guest = bool(self.tour and self.tour.guest)
        for name in SHAPES:
            finding = findings.get(name, Judgement(Verdict.FAILED, f"the run broke off: {self.accident}"))
            if name in findings and self.offered.get(name) != catalog.get(name):
                finding = Judgement(Verdict.FAILED, "the tool is described differently over HTTP")
            yield Row(name, self.transport, *finding, guest)
        for name in sorted(self.offered.keys() - {*SHAPES, *ADDITIONS, *OUT_OF_SCOPE}):
            yield Row(name, self.transport, Verdict.UNCOVERED, "macrig does not know this tool", guest)


def check_host(url: str, token: str, *, stdio: bool | None = None) -> Report:
    """Check the host as it is now, with its guest if it has one.

    `stdio` adds a run through `macrig host stdio`. By default that is done for a built-in host only.
    """
    return asyncio.run(_check(url, token, stdio))


async def _check(url: str, token: str, stdio: bool | None) -> Report:
    port = _port(url)
    http = _Visit("http")
    statuses: list[int] = []

    async def note(response: httpx2.Response) -> None:
        statuses.append(response.status_code)

    async with httpx2.AsyncClient(
        headers={"Authorization": f"Bearer {token}"},
        timeout=CALL_SECONDS,
        trust_env=False,  # A proxy must not see the token.
        event_hooks={"response": [note]},
    ) as connection:
        await http.run(streamable_http_client(url, http_client=connection))
    if http.tour is None:
        if statuses and statuses[0] in _ADVICE:
            kind = RigError if statuses[0] == 429 else InputError
            raise kind(f"The host at {url} answered HTTP {statuses[0]}. {_ADVICE[statuses[0]]}")
        raise RigError(f"No MCP host answers at {url} ({http.accident}). Is it running?")
    visits = [http]
    if http.built_in if stdio is None else stdio:
        visits.append(_Visit("stdio"))
        async with _bridge(port, token) as (transport, complaints):
            await visits[1].run(transport)
            visits[1].accident = complaints.read_text(errors="replace").strip()[-300:] or visits[1].accident
    return Report(tuple(row for visit in visits for row in visit.rows(http.offered)))


def _port(url: str) -> int:
    with contextlib.suppress(ValueError):
        parts = urlsplit(url)
        if parts.scheme == "http" and parts.hostname in ("127.0.0.1", "localhost") and not parts.username:
            return parts.port or 80
    raise InputError(
        "A NOW host listens on loopback only, so its URL looks like http://127.0.0.1:5254/mcp. "
        "For another computer, forward that port with ssh -L."
    )


@contextlib.asynccontextmanager
async def _bridge(port: int, token: str) -> AsyncIterator[tuple[Any, Path]]:
    with tempfile.TemporaryDirectory(prefix="macrig-") as folder:
        token_file, complaints = Path(folder, "token"), Path(folder, "stderr")
        token_file.write_text(token)
        macrig = ["-P", "-c", "from macrig.cli.main import main; main()"]
        bridge = StdioServerParameters(
            command=sys.executable,
            args=[*macrig, "host", "stdio", "--port", str(port), "--token-file", str(token_file)],
            env={name: os.environ[name] for name in ("PYTHONPATH", "PYTHONHOME") if name in os.environ},
        )
        with complaints.open("w") as errors:
            yield stdio_client(bridge, errors), complaints


def _cause(error: BaseException) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return str(error) or type(error).__name__
