"""Hosts other than the built-in one: one that a profile's command starts, and one that already runs."""

import contextlib
import os
import secrets
import socket
from collections.abc import Callable
from pathlib import Path

from macrig.base import background
from macrig.base.categories import Category
from macrig.base.child import Child, describe_exit
from macrig.base.errors import InputError, RigError
from macrig.base.masking import mask_token, masked_bytes, secret
from macrig.base.text import printable
from macrig.base.waiting import Deadline
from macrig.evidence.events import EventLog
from macrig.now.host.config import read_token
from macrig.now.host_process.builtin import START_SECONDS
from macrig.now.switchboard.switchboard import Switchboard
from macrig.profiles.profile import Profile

_LOOPBACK = "127.0.0.1"
_PORT_DRAWS = 3


class AttachedHost:
    """A NOW host that was running before the test, and that macrig therefore never kills."""

    kind = "attached"
    can_restart = False
    store = Path(os.devnull)

    def __init__(self, profile: Profile) -> None:
        settings = profile.settings.host
        assert settings.url and settings.token_file
        self.url = settings.url
        self.token = secret(read_token(profile.locate(settings.token_file)))
        self._wire_port = settings.wire_port

    def join(self, switchboard: Switchboard, pause: Callable[[float], None]) -> None:
        if not background.run(switchboard.attach((_LOOPBACK, self._wire_port))):
            message = (
                f"no host listens for a guest on {_LOOPBACK}:{self._wire_port}. Start it, or set --wire-port."
            )
            raise RigError(message, category=Category.HOST_REFUSED)

    def check(self) -> None:
        """Do nothing. macrig did not start this host, so only a request can show that it is dead."""

    def kill(self) -> None:
        raise InputError("macrig did not start this host, so it does not kill it")

    restart = start = kill

    def close(self) -> None:
        """Leave the host running."""

    def __repr__(self) -> str:
        return f"<the host at {self.url}>"


class CommandHost:
    """A host that a profile's command starts. It must stay in the foreground: its process group is what is killed."""

    kind = "command"
    can_restart = True

    def __init__(self, profile: Profile, root: Path, events: EventLog) -> None:
        settings = profile.settings.host
        self._profile = profile
        self._events = events
        self._log = root / "host.log"
        self.store = root / "store"
        self._token_file = profile.locate(settings.token_file) if settings.token_file else root / "token"
        self._values = {
            "root": self.store,
            "token_file": self._token_file,
            "lane": f"macrig-{secrets.token_hex(6)}",
        }
        self.token = ""
        root.mkdir(mode=0o700, exist_ok=True)
        if not settings.token_file:
            read_token(self._token_file, create=True)
        self.start()

    def start(self) -> None:
        # Another program can take a port between our look and the host's bind; `join` then draws again.
        with socket.create_server((_LOOPBACK, 0)) as first, socket.create_server((_LOOPBACK, 0)) as second:
            self._ports = {"port": first.getsockname()[1], "wire_port": second.getsockname()[1]}
        command = list(self._profile.settings.host.command)
        for name, value in (self._values | self._ports).items():
            command = [word.replace(f"{{{name}}}", str(value)) for word in command]
        folder = self._profile.folder if self._profile.folder.is_dir() else None
        with self._log.open("ab") as output:
            self._log_start = output.tell()
            try:
                self._child = Child(command, output=output, environment=os.environ, folder=folder)
            except OSError as error:
                raise InputError(f"cannot run the host command {command[0]}: {error.strerror}") from None
        self.pid = self._child.process.pid
        self.url = f"http://{_LOOPBACK}:{self._ports['port']}/mcp"

    def join(self, switchboard: Switchboard, pause: Callable[[float], None]) -> None:
        self._joined = switchboard, pause
        deadline, draws = Deadline(START_SECONDS), 1
        for _ in deadline.tries(pause, 0.02):
            if (
                self._child.process.poll() is not None
                and "in use" in self._last_words()
                and draws < _PORT_DRAWS
            ):
                draws += 1
                self._child.kill()
                self.start()
            self.check()
            wire = (_LOOPBACK, self._ports["wire_port"])
            if self._listens() and self._token_file.exists() and background.run(switchboard.attach(wire)):
                break
        else:
            message = f"the host command was not listening after {deadline}. It said: {self._last_words()}"
            raise RigError(message, category=Category.HOST_REFUSED)
        self.token = self._read_token()
        self._events.record("host-started", pid=self.pid)

    def _listens(self) -> bool:
        with contextlib.suppress(OSError), socket.create_connection((_LOOPBACK, self._ports["port"]), 1):
            return True
        return False

    def check(self) -> None:
        if (status := self._child.process.poll()) is not None:
            message = f"the host (process {self.pid}) {describe_exit(status)}. It said: {self._last_words()}"
            raise RigError(message, category=Category.HOST_DIED)

    def _last_words(self) -> str:
        return (
            printable(self._output(self._log_start)[-1000:].decode(errors="replace").strip()) or "(nothing)"
        )

    def _output(self, start: int = 0) -> bytes:
        """Return the host's output with the token and other secrets masked, since another program may log anything."""
        with contextlib.suppress(InputError):
            self._read_token()
        return masked_bytes(self._log.read_bytes()[start:])

    def _read_token(self) -> str:
        mask_token(token := read_token(self._token_file))
        return token

    def kill(self) -> None:
        self._events.record("fault", what="host killed")
        self._child.kill()

    def restart(self) -> None:
        self._child.kill()
        self.start()
        self.join(*self._joined)

    def close(self) -> None:
        self._child.kill()
        with contextlib.suppress(OSError):
            (self._events.folder / "host.log").write_bytes(self._output())

    def __repr__(self) -> str:
        return f"<the host, process {self.pid}>"
