"""A process that imports macrig's dependencies once, and forks a copy of itself for each `python -m MODULE`.

The tests and the mutants start hundreds of Python processes, each of which would spend up to two seconds on those
imports. Nothing of macrig itself is imported ahead, so each fork loads the code under test as a new process would.
"""

import contextlib
import gc
import importlib
import io
import json
import os
import runpy
import select
import signal
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

ADDRESS = "MACRIG_TEST_FORK_SERVER"
"""The environment variable that holds the path of the running server's socket."""
_LIBRARIES = (  # noqa: SIM905
    "pytest asyncio filelock qemu.qmp pexpect rfc8785 tomlkit jsonschema typer rich.console rich.live rich.table "
    "PIL.Image PIL.PngImagePlugin cryptography.hazmat.primitives.serialization httpx2 h11 mcp mcp.server "
    "hypothesis.strategies pdb unittest.mock sqlite3 xml.etree.ElementTree"
).split()
# Python reads these only as it starts, so a fork cannot follow a change to them.
_READ_AT_START = ("PYTHON", "LANG", "LC_", "TZ")


@contextlib.contextmanager
def running() -> Iterator[None]:
    """Run a server during the block, unless the environment names one already. It ends if this process does."""
    if ADDRESS in os.environ:
        yield
        return
    with tempfile.TemporaryDirectory(dir="/tmp") as folder, socket.socket(socket.AF_UNIX) as listener:
        listener.bind(address := f"{folder}/socket")
        listener.listen()  # Requests wait here while the server loads.
        environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
        environment["OBJC_DISABLE_INITIALIZE_FORK_SAFETY"] = "YES"
        command = [sys.executable, "-P", __file__, str(listener.fileno())]
        with subprocess.Popen(command, stdin=subprocess.PIPE, env=environment, pass_fds=[listener.fileno()]):
            listener.close()
            os.environ[ADDRESS] = address
            try:
                yield
            finally:
                del os.environ[ADDRESS]


def can_fork(environment: Mapping[str, str]) -> bool:
    """Whether a fork would behave like a new process that was given this environment."""
    names = {name for name in (*environment, *os.environ) if name.startswith(_READ_AT_START)} - {"PYTHONPATH"}
    return ADDRESS in os.environ and all(environment.get(name) == os.environ.get(name) for name in names)


class Fork:
    """`python -m MODULE ARGUMENTS` in a fork of the server, with the `pid`, `poll` and `wait` of a `Popen`."""

    def __init__(
        self,
        arguments: Sequence[str],
        environment: Mapping[str, str],
        folder: Path,
        descriptors: Mapping[int, int],
        group: int | None = None,
        address: str | None = None,
    ) -> None:
        """`descriptors` maps each descriptor that the fork is to have, 0 to 2 included, to one of this process."""
        self.args = list(arguments)
        self.returncode: int | None = None
        self._socket = socket.socket(socket.AF_UNIX)
        self._socket.connect(address or os.environ[ADDRESS])
        request = [self.args, dict(environment), str(folder), list(descriptors), group]
        socket.send_fds(self._socket, [b"?"], list(descriptors.values()))
        self._socket.sendall(json.dumps(request).encode() + b"\n")
        self.pid = self._receive()

    def _receive(self) -> int:
        if not (number := self._socket.recv(4, socket.MSG_WAITALL)):
            raise ConnectionError("the fork server has ended")
        return int.from_bytes(number, signed=True)

    def poll(self, timeout: float | None = 0) -> int | None:
        if self.returncode is None and select.select([self._socket], [], [], timeout)[0]:
            with self._socket:
                self.returncode = self._receive()
        return self.returncode

    def wait(self, timeout: float | None = None) -> int:
        if (status := self.poll(timeout)) is None:
            raise subprocess.TimeoutExpired(self.args, timeout or 0)
        return status


def run(
    arguments: Sequence[str], environment: Mapping[str, str], folder: Path, timeout: float, typed: str = ""
) -> subprocess.CompletedProcess[str]:
    """Like `subprocess.run` of `python -m ARGUMENTS`, with `typed` as its input and its output captured as text."""
    with contextlib.ExitStack() as stack:
        given, out, err = files = [stack.enter_context(tempfile.TemporaryFile("w+")) for _ in range(3)]
        given.write(typed)
        given.seek(0)
        fork = Fork(arguments, environment, folder, dict(enumerate(file.fileno() for file in files)))
        try:
            status = fork.wait(timeout)
        finally:
            if fork.poll() is None:
                os.kill(fork.pid, signal.SIGKILL)
                fork.wait()
        out.seek(0)
        err.seek(0)
        return subprocess.CompletedProcess(fork.args, status, out.read(), err.read())


def forking_popen(address: str) -> type:
    """Return a `Popen` that makes a fork of each `python -m macrig...` that is started as a `Child`, such as a host."""

    class Popen(subprocess.Popen[Any]):
        def __new__(cls, args: Any, *_: Any, **options: Any) -> Any:
            words = [word for word in args if word != "-P"] if options.get("process_group") else []
            if words[:2] != [sys.executable, "-m"] or not words[2].startswith("macrig"):
                return super().__new__(cls)
            with Path(os.devnull).open() as nothing:
                log, kept = options["stdout"].fileno(), {number: number for number in options["pass_fds"]}
                descriptors = {0: nothing.fileno(), 1: log, 2: log} | kept
                folder = Path(options["cwd"] or ".").absolute()
                return Fork(words[2:], options["env"], folder, descriptors, options["process_group"], address)

    return Popen


def _serve(listener: socket.socket) -> socket.socket:
    """Fork for each connection, and return it in that fork. The server itself exits when its input closes."""
    for name in _LIBRARIES:
        importlib.import_module(name)
    for name in (
        "anyio",
        "hypothesis",
        "_hypothesis_globals",
    ):  # Or pytest warns that they are imported already.
        sys.modules[name].__doc__ = "PYTEST_DONT_REWRITE"
    gc.freeze()  # Or the collector would copy every loaded page into each fork.
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    while sys.stdin not in select.select([listener, sys.stdin], [], [])[0]:
        connection, _ = listener.accept()
        if os.fork() == 0:
            listener.close()
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            return connection
        connection.close()
    os._exit(0)


def _answer(connection: socket.socket, address: str) -> None:
    """Fork the process that was asked for, and send back its ID and then its exit status."""
    _, received, _, _ = socket.recv_fds(connection, 1, 16)
    with connection.makefile("rb") as lines:
        arguments, environment, folder, numbers, group = json.loads(lines.readline())
    if pid := os.fork():
        try:
            for descriptor in received:
                os.close(descriptor)
            if group is not None:
                os.setpgid(pid, group)
            connection.sendall(pid.to_bytes(4))
            connection.sendall(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]).to_bytes(4, signed=True))
        finally:
            os._exit(0)
    connection.close()
    _take_descriptors(dict(zip(numbers, received, strict=True)))
    signal.signal(signal.SIGINT, signal.default_int_handler)
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    tempfile.tempdir = None
    sys.path[:0] = [str(Path.cwd()), *filter(None, environment.get("PYTHONPATH", "").split(os.pathsep))]
    sys.argv = arguments
    # Only a run of macrig's own tests is given the address, and it must go just as it does in `make test`.
    if ADDRESS not in environment:
        subprocess.Popen = forking_popen(address)  # type: ignore[misc, assignment]
    runpy.run_module(arguments[0], run_name="__main__", alter_sys=True)


def _take_descriptors(wanted: dict[int, int]) -> None:
    # Each is first moved out of the way, since its number may be one that another is to have.
    above = max(*wanted, *wanted.values()) + 1
    for offset, descriptor in enumerate(wanted.values()):
        os.dup2(descriptor, above + offset)
        os.close(descriptor)
    for offset, number in enumerate(wanted):
        os.dup2(above + offset, number)
        os.close(above + offset)
    # Python's own streams remember what kind of file they were opened on.
    for number, name in enumerate(("stdin", "stdout", "stderr")):
        old = getattr(sys, name)
        file = open(number, "wb" if number else "rb", closefd=False)  # noqa: SIM115
        stream = io.TextIOWrapper(file, old.encoding, old.errors, line_buffering=number > 0)
        setattr(sys, name, stream)
        setattr(sys, f"__{name}__", stream)


if __name__ == "__main__":
    _listener = socket.socket(fileno=int(sys.argv[1]))
    _address = _listener.getsockname()
    _answer(_serve(_listener), _address)
