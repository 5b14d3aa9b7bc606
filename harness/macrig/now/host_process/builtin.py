"""The built-in host of one machine: started, killed and started again."""

import contextlib
import itertools
import json
import os
import secrets
import select
import shutil
import socket
import subprocess
import sys
import tempfile
from collections.abc import Callable
from io import FileIO
from pathlib import Path
from typing import Any

from macrig.base import background
from macrig.base.categories import Category
from macrig.base.child import Child, describe_exit
from macrig.base.errors import RigError
from macrig.base.masking import mask_token
from macrig.base.text import printable
from macrig.evidence.events import EventLog
from macrig.now.switchboard.switchboard import Switchboard

START_SECONDS = 60
_PASSED_ON = ("PATH", "PYTHONPATH", "PYTHONHOME", "LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH", "TMPDIR", "HOME")


class HostFactory:
    """Starts built-in hosts by asking a `forkserver` process. The hosts end with that process, and it ends with this
    one.
    """

    def __init__(self) -> None:
        self._numbers = itertools.count(1)
        self._is_loaded = False
        self._running: set[int] = set()
        self._child: Child

    def load(self) -> None:
        """Start the fork server unless it is running. It takes about a second to load, so call this early."""
        if self._is_loaded and self._child.process.poll() is None:
            return
        self.close()
        self._requests, theirs = socket.socketpair()
        self._output = tempfile.TemporaryFile()  # noqa: SIM115
        environment = {name: os.environ[name] for name in _PASSED_ON if name in os.environ}
        environment |= {"PYTHONUTF8": "1", "OBJC_DISABLE_INITIALIZE_FORK_SAFETY": "YES"}
        with theirs:
            command = [sys.executable, "-P", "-m", "macrig.now.host_process.forkserver", str(theirs.fileno())]
            self._child = Child(
                command, output=self._output, environment=environment, keep_fds=[theirs.fileno()]
            )
        self._is_loaded = True

    def start(self, root: Path, token: str, log: Path) -> tuple[int, FileIO]:
        """Start a host. Return its number, and a pipe on which it reports its ports and which closes when it ends."""
        self.load()
        number = next(self._numbers)
        self._running.add(number)
        return number, self._ask({"start": number, "root": str(root), "token": token, "log": str(log)})

    def kill(self, number: int) -> None:
        if number in self._running:
            self._running.remove(number)
            if not (self._running or self._is_serving):
                self.close()  # It would answer only once it has loaded, and no other host waits for that.
                return
            with contextlib.suppress(OSError), self._ask({"kill": number}) as answer:
                if read_answer(answer):
                    return
            self._child.kill()  # The factory is dead or frozen, and the host is in its process group.

    @property
    def _is_serving(self) -> bool:
        """Return whether the fork server has loaded. It says so with one byte, which is left unread."""
        return bool(select.select([self._requests], [], [], 0)[0])

    def _ask(self, request: dict[str, Any]) -> FileIO:
        """Send a request, and return the pipe for its answer.

        Only pipes are handed over. macOS empties and shuts a socket that its sender closes before it has arrived.
        """
        (asked, asking), (answer, answering) = _pipe(), _pipe()
        with asked, asking, answering, contextlib.suppress(ConnectionError):  # `answer` then just ends.
            asking.write(json.dumps(request).encode())
            socket.send_fds(self._requests, [b"?"], [asked.fileno(), answering.fileno()])
        return answer

    @property
    def last_words(self) -> bytes:
        with contextlib.suppress(subprocess.TimeoutExpired):
            if (status := self._child.process.wait(1)) < 0:
                return f"(nothing: its parent process {describe_exit(status)})".encode()
        self._output.seek(0)
        return self._output.read()

    def close(self) -> None:
        if self._is_loaded:
            self._is_loaded = False
            self._running.clear()
            self._child.kill()
            self._requests.close()
            self._output.close()


def _pipe() -> tuple[FileIO, FileIO]:
    reading, writing = os.pipe()
    return FileIO(reading, "r"), FileIO(writing, "w")


def read_answer(pipe: FileIO) -> bytes:
    """Read one answer from a pipe. It is empty if the other end closed or said nothing in time."""
    return pipe.read(select.PIPE_BUF) if select.select([pipe], [], [], START_SECONDS)[0] else b""


class BuiltinHost:
    """The built-in NOW host, which a test gets as `now.host`. A restart keeps its projects and changes its ports."""

    kind = "builtin"
    can_restart = True

    def __init__(self, factory: HostFactory, root: Path, events: EventLog) -> None:
        self.token = secrets.token_hex(32)
        mask_token(self.token)
        self._factory = factory
        self.store = root
        self._events = events
        self._log = events.folder / "host.log"
        self.start()

    def start(self) -> None:
        self._number, self._report = self._factory.start(self.store, self.token, self._log)

    def join(self, switchboard: Switchboard, pause: Callable[[float], None]) -> None:
        """Wait until the host listens, and connect the guest to it."""
        self._joined = switchboard, pause
        with contextlib.suppress(OSError, ValueError):
            ready = json.loads(read_answer(self._report))
            self.pid: int = ready["pid"]
            self.url = f"http://127.0.0.1:{ready['port']}/mcp"
            self._events.record("host-started", pid=self.pid)
            background.run(switchboard.attach(("127.0.0.1", ready["wire_port"])))
            return
        raise RigError(
            f"the built-in host did not start. It said: {self._last_words()}", category=Category.HOST_REFUSED
        )

    def check(self) -> None:
        # A dying process closes its descriptors one by one, so this one may be a moment behind.
        if self._report.closed or select.select([self._report], [], [], 0.05)[0]:
            message = f"the built-in host (process {self.pid}) is dead. Its log ends: {self._last_words()}"
            raise RigError(message, category=Category.HOST_DIED)

    def _last_words(self) -> str:
        words = (self._log.read_bytes() if self._log.exists() else self._factory.last_words)[-1000:]
        return printable(words.decode(errors="replace").strip()) or "(nothing)"

    def kill(self) -> None:
        """Kill the host with SIGKILL, so that it has no chance to tidy up."""
        self._events.record("fault", what="host killed")
        self.close()

    def restart(self) -> None:
        self.close()
        self.start()
        self.join(*self._joined)

    def close(self) -> None:
        self._factory.kill(self._number)
        self._report.close()
        with contextlib.suppress(OSError):
            shutil.copyfile(self.store / "traffic.jsonl", self._events.folder / "host-traffic.jsonl")

    def __repr__(self) -> str:
        return "<the built-in host>"
