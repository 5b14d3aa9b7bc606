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
from io import FileIO
from pathlib import Path
from typing import Any, NoReturn

from macrig.now.host.config import HostConfig
from macrig.now.host.server import serve


def run_host(request: dict[str, Any], answer: FileIO) -> NoReturn:
    def on_ready(port: int, wire_port: int) -> None:
        answer.write(json.dumps({"pid": os.getpid(), "port": port, "wire_port": wire_port}).encode())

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
        # Each request is one byte that carries two pipes: the first holds the rest, and the second takes the answer.
        _, descriptors, _, _ = socket.recv_fds(requests, 1, 2)
        if not descriptors:
            return
        with FileIO(descriptors[0]) as asked:
            request = json.load(asked)
        with FileIO(descriptors[1], "w") as answer:
            if "kill" in request:
                # A host is reaped only here, so its process ID cannot have passed to another program.
                pid = hosts.pop(request["kill"])
                os.kill(pid, signal.SIGKILL)
                os.waitpid(pid, 0)
                answer.write(b"!")
            elif pid := os.fork():
                hosts[request["start"]] = pid
            else:
                requests.close()
                run_host(request, answer)


if __name__ == "__main__":
    main(socket.socket(fileno=int(sys.argv[1])))
