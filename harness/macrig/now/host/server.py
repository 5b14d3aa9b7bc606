"""Runs the built-in host.

Importing this module does all the slow set-up and starts nothing, so a process that has imported it
can fork a host in milliseconds.
"""

import asyncio
import contextlib
import logging
import signal
import socket
import sys
from collections.abc import Callable

import anyio
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager

from macrig.base.errors import InputError
from macrig.now.host.config import HostConfig
from macrig.now.host.identity import HOST_BUILD
from macrig.now.host.services import Host
from macrig.now.host.store import Store
from macrig.now.host.tasks import spawn
from macrig.now.host.transport.endpoint import Endpoint
from macrig.now.host.transport.framing import serve_one
from macrig.now.host.transport.methods import mcp_server

log = logging.getLogger(__name__)
anyio.get_available_backends()  # Loads now what the SDK would load on first use, in every forked host.


def serve(config: HostConfig, on_ready: Callable[[int, int], None]) -> None:
    """Serve until SIGTERM or SIGINT. `on_ready` gets the MCP port and the wire port once both listen."""
    logging.basicConfig(stream=sys.stderr, format="%(asctime)s %(levelname)s %(message)s", force=True)
    logging.getLogger("macrig.now.host").setLevel(logging.INFO)
    with (
        contextlib.closing(Store(config.root)) as store,
        _listen("127.0.0.1", config.port, "MCP") as http,
        _listen(config.wire_address, config.wire_port, "the guest wire") as wire,
    ):
        asyncio.run(_run(config, store, http, wire, on_ready))


def _listen(address: str, port: int, purpose: str) -> socket.socket:
    try:
        return socket.create_server((address, port))
    except (OSError, OverflowError) as error:
        raise InputError(
            f"Cannot listen on {address}:{port} for {purpose}: {error}. Choose another port."
        ) from None


async def _run(
    config: HostConfig,
    store: Store,
    http: socket.socket,
    wire: socket.socket,
    on_ready: Callable[[int, int], None],
) -> None:
    stop = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    port, wire_port = http.getsockname()[1], wire.getsockname()[1]
    host = Host(store, config, wire_port)
    sdk = StreamableHTTPSessionManager(mcp_server(host), json_response=True, stateless=True)
    endpoint = Endpoint(sdk, config, port)

    def on_client(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        spawn(serve_one(reader, writer, endpoint.answer, config.deadlines.http_request))

    def on_guest(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        # Small frames follow each other, and must not wait for the guest's delayed acknowledgement.
        with contextlib.suppress(OSError):
            writer.get_extra_info("socket").setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        spawn(host.guests.serve(reader, writer))

    async with sdk.run():
        listeners = [
            await asyncio.start_server(on_client, sock=http),
            await asyncio.start_server(on_guest, sock=wire),
        ]
        log.info("host build %s: MCP on port %d, guest wire on port %d", HOST_BUILD[:16], port, wire_port)
        on_ready(port, wire_port)
        await stop.wait()
        for listener in listeners:
            listener.close()
        host.guests.close()
