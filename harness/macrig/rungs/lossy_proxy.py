"""A proxy in front of a host that passes one request on and cuts its reply."""

import re
import socket
import socketserver
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import urlsplit

from macrig import Now


@contextmanager
def losing_the_reply_to(now: Now, operation: str) -> Iterator[list[bytes]]:
    """Route the block's calls through the proxy. The yielded list gets the reply that was cut."""
    url = urlsplit(direct := now.host.url)
    lost: list[bytes] = []

    class Handler(socketserver.StreamRequestHandler):
        def handle(self) -> None:
            head = b"".join(iter(self.rfile.readline, b"\r\n"))
            length = re.search(rb"(?im)^content-length: *(\d+)", head)
            body = self.rfile.read(int(length[1])) if length else b""
            head = re.sub(rb"(?im)^host:[^\r]*", f"Host: {url.netloc}".encode(), head)
            with (
                socket.create_connection((url.hostname, url.port or 80)) as host,
                host.makefile("rb") as stream,
            ):
                host.sendall(head + b"\r\n" + body)
                reply = stream.read()
            if f'"operation":"{operation}"'.encode() in body and not lost:
                lost.append(reply)
                reply = reply[: len(reply) // 2]
            self.wfile.write(reply)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as proxy:
        proxy.daemon_threads = True
        threading.Thread(target=proxy.serve_forever, args=[0.02], daemon=True).start()
        now.host.url = f"http://127.0.0.1:{proxy.server_address[1]}{url.path}"
        try:
            yield lost
        finally:
            now.host.url = direct
            proxy.shutdown()
