"""A process that loads the built-in host once and forks a fresh one for each test.

Loading takes about a second, which is longer than a warm test. Run as `python -m ... DESCRIPTOR`.
"""

import gc
import json
import os
import signal
import socket
import sys
import traceback
from pathlib import Path
from typing import Any, NoReturn

from macrig.host.config import HostConfig
from macrig.host.server import serve

REQUEST_BYTES = 16_384


def run_host(request: dict[str, Any], harness: socket.socket) -> NoReturn:
    def on_ready(port: int, wire_port: int) -> None:
        harness.sendall(
            json.dumps({"pid": os.getpid(), "port": port, "wire_port": wire_port}).encode() + b"\n"
        )

    try:
        log = os.open(request["log"], os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o644)
        os.dup2(log, 1)
        os.dup2(log, 2)
        serve(HostConfig(root=Path(request["root"]), token=request["token"]), on_ready)
    except KeyboardInterrupt:
        print("It was stopped by SIGINT.", file=sys.stderr)
    except BaseException:
        traceback.print_exc()
    finally:
        sys.stderr.flush()
        os._exit(0)


def main(requests: socket.socket) -> None:
    gc.freeze()  # Or the collector's bookkeeping would copy every loaded page into each host.
    hosts: dict[int, int] = {}
    requests.sendall(b"!")
    while True:
        # Each request is one byte that carries a socket, on which the rest is said.
        _, descriptors, _, _ = socket.recv_fds(requests, 1, 1)
        if not descriptors:
            return
        with socket.socket(fileno=descriptors[0]) as harness:
            request = json.loads(harness.recv(REQUEST_BYTES))
            if "kill" in request:
                # A host is reaped only here, so its process ID cannot have passed to another program.
                pid = hosts.pop(request["kill"])
                os.kill(pid, signal.SIGKILL)
                os.waitpid(pid, 0)
                harness.sendall(b"!")
            elif pid := os.fork():
                hosts[request["start"]] = pid
            else:
                requests.close()
                run_host(request, harness)


if __name__ == "__main__":
    main(socket.socket(fileno=int(sys.argv[1])))
