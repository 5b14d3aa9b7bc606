"""A running QEMU: its process, its monitor, and waits that end at once if it does."""

import asyncio
import contextlib
import errno
import logging
import os
import signal
import socket
import threading
import time
from collections.abc import Callable, Coroutine
from pathlib import Path
from typing import Any, TypeVar

from qemu.qmp import ExecuteError, QMPClient, QMPError

from macrig.base import background
from macrig.base.categories import Category
from macrig.base.child import Child, describe_exit
from macrig.base.errors import GuestError, MacrigError, RigError
from macrig.base.recording import Record
from macrig.base.text import printable
from macrig.disk.qemu_tools import install_command, tool_environment
from macrig.machine.film_feed import is_about_film

T = TypeVar("T")

MONITOR_SECONDS = 20.0
STAGED_ERRNO = errno.EDOM
"""The error of a disk that a test makes fail. No real disk gives it, and the guest cannot tell one from another."""
_LAST_WORDS = 2000
_KILLS = (signal.SIGKILL, signal.SIGTERM, signal.SIGINT, signal.SIGHUP)
_DESKTOP = ("DISPLAY", "WAYLAND_DISPLAY", "XAUTHORITY", "XDG_RUNTIME_DIR", "HOME")

# qemu.qmp logs a traceback whenever QEMU exits, which is how every good run ends.
logging.getLogger("qemu.qmp").setLevel(logging.CRITICAL + 1)


class Qemu:
    def __init__(
        self,
        command: list[str],
        serial: socket.socket,
        log: Path,
        record: Record,
        *,
        needs_desktop: bool = False,
        monitor_seconds: float = MONITOR_SECONDS,
    ) -> None:
        self.events: list[dict[str, Any]] = []
        self.monitor_seconds = monitor_seconds
        self.has_told_of_stop = False
        """Whether a caller has already been given the error that says why QEMU stopped."""
        self.mishaps: list[str] = []
        """The mishaps that are staged now, as the test wrote them. They end with this QEMU."""
        self.has_staged_errors = False
        self.launched_at = time.monotonic()
        self.was_cut = False
        """Whether it ended because the test cut the power."""
        self._log = log
        self._record = record
        self._client = QMPClient()
        self._changed = asyncio.Event()
        self._stopped = asyncio.Event()
        self._host_fault: str | None = None
        self._halt: MacrigError | None = None
        self._started = False

        self._monitor, theirs = socket.socketpair()
        # Held open, or a command sent as QEMU ends would break the connection with its last events unread.
        self._far_end = theirs.dup()
        ports = ["-chardev", f"socket,id=qmp,fd={theirs.fileno()}", "-mon", "chardev=qmp,mode=control"]
        ports += ["-chardev", f"socket,id=serial,fd={serial.fileno()}", "-serial", "chardev:serial"]
        desktop = {name: os.environ[name] for name in _DESKTOP if needs_desktop and name in os.environ}
        with theirs, log.open("ab") as output:
            self._log_start = output.tell()
            self._child = Child(
                command + ports,
                output=output,
                environment=tool_environment() | desktop,
                keep_fds=[theirs.fileno(), serial.fileno()],
            )
        self.pid = self._child.process.pid
        threading.Thread(target=self._reap, name=f"qemu-{self.pid}", daemon=True).start()

    def connect(self) -> None:
        async def handshake() -> None:
            self._listener = asyncio.create_task(self._keep_events())
            await self._answer(self._client.connect(self._monitor), "its greeting")
            assert self._client.greeting is not None
            number = self._client.greeting.QMP.version["qemu"]
            self.version = "{major}.{minor}.{micro}".format(**number)  # type: ignore[arg-type]

        self.wait(handshake())
        self._started = True

    # Waiting

    def wait(self, work: Coroutine[Any, Any, T], seconds: float | None = None) -> T:
        """Run `work`. Raise TimeoutError after `seconds`, or the reason why QEMU stopped as soon as it does."""
        try:
            return background.run(self._race(work, seconds))
        except MacrigError:
            self.has_told_of_stop = not self.running
            raise

    def pause(self, seconds: float) -> None:
        self.wait(asyncio.sleep(seconds))

    def check(self) -> None:
        if self._stopped.is_set():
            self.has_told_of_stop = True
            raise self.stop_error()

    def wait_for_exit(self, seconds: float | None) -> bool:
        with contextlib.suppress(TimeoutError):
            background.run(asyncio.wait_for(self.stopped(), seconds))
        return self._stopped.is_set() and self._host_fault is None and self._halt is None

    async def stopped(self) -> None:
        """Wait until QEMU has exited, frozen or lost its disk."""
        await self._stopped.wait()

    async def event(self, name: str, accept: Callable[[dict[str, Any]], bool]) -> dict[str, Any]:
        """Wait for the first event called `name` that passes `accept`, past or future, and return its data."""
        while True:
            for event in self.events:
                if event["event"] == name and accept(data := event.get("data", {})):
                    return dict(data)
            self._changed.clear()
            await self._changed.wait()

    async def _race(self, work: Coroutine[Any, Any, T], seconds: float | None) -> T:
        task, stopped = asyncio.create_task(work), asyncio.create_task(self._stopped.wait())
        try:
            await asyncio.wait([task, stopped], timeout=seconds, return_when=asyncio.FIRST_COMPLETED)
            if task.done() and not (task.exception() and stopped.done()):
                return task.result()
            raise self.stop_error() if stopped.done() else TimeoutError()
        finally:
            # Work that is given up may fail as it unwinds, and asyncio would print that unless it is looked at.
            task.add_done_callback(lambda task: task.cancelled() or task.exception())
            task.cancel()
            stopped.cancel()

    # The monitor

    async def execute(self, command: str, arguments: dict[str, Any] | None = None) -> Any:
        return await self._answer(self._client.execute(command, arguments), command)

    async def human(self, line: str) -> str:
        return str(await self.execute("human-monitor-command", {"command-line": line}))

    async def _answer(self, request: Coroutine[Any, Any, T], what: str) -> T:
        try:
            async with asyncio.timeout(self.monitor_seconds):
                try:
                    return await request
                except ExecuteError as error:
                    raise RigError(f"QEMU refused {what}: {error}", category=Category.QMP_REFUSED) from None
                except QMPError:
                    await self._stopped.wait()
                    raise self.stop_error() from None
        except TimeoutError:
            message = f"QEMU (process {self.pid}) is frozen: {self.monitor_seconds:g} s passed without {what}"
            self.stop_for(message)
            raise self.stop_error() from None

    async def _keep_events(self) -> None:
        async for event in self._client.events:
            self._keep(dict(event))

    def _keep(self, event: dict[str, Any]) -> None:
        if is_about_film(event):
            return
        self.events.append(event)
        self._record("qemu-event", name=event["event"], data=event.get("data", {}))
        if event["event"] == "BLOCK_IO_ERROR":
            reason = event["data"].get("reason", "I/O error")
            # The event can come after the mishap has ended, so only its reason tells whose it is.
            if not (self.has_staged_errors and reason == os.strerror(STAGED_ERRNO)):
                self.stop_for(
                    f"QEMU cannot use the guest's disk: {reason}. Check this computer's free space."
                )
        self._changed.set()

    # Ending

    def stop_for(self, host_fault: str) -> None:
        """Treat QEMU as stopped because of a fault of this computer, although its process still runs."""
        self._host_fault = self._host_fault or host_fault
        self._stopped.set()

    def halt(self, error: MacrigError) -> None:
        """End every wait with `error`, because the guest can no longer run. Call it on the background loop."""
        if self.running:
            self._halt = error
            self._stopped.set()

    @property
    def is_halted(self) -> bool:
        """Whether the guest can no longer run, while QEMU itself is well."""
        return bool(self._halt) and not self._host_fault and self._child.process.returncode is None

    def forget_halt(self) -> None:
        """Let waits work again after `halt`, so that the power can be cut."""

        async def forget() -> None:
            if self.is_halted:
                self._halt = None
                self._stopped.clear()

        background.run(forget())

    def _reap(self) -> None:
        self._child.process.wait()
        background.start(self._note_exit())

    async def _note_exit(self) -> None:
        with contextlib.suppress(OSError):  # The socket may already be closed.
            self._far_end.shutdown(socket.SHUT_WR)
        # The SHUTDOWN event may still be in the socket, and only its reason tells a power-off from a signal.
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(2):
                while self._client.runstate.name == "RUNNING":
                    await self._client.runstate_changed()
        for event in self._client.events.clear():
            self._keep(dict(event))
        self._stopped.set()

    @property
    def running(self) -> bool:
        return not self._stopped.is_set()

    @property
    def shutdown_reason(self) -> str | None:
        reasons = [event["data"].get("reason") for event in self.events if event["event"] == "SHUTDOWN"]
        return reasons[0] if reasons else None

    @property
    def powered_off(self) -> bool:
        """Whether the guest turned the machine off and QEMU ended in order. Exit status 0 alone does not prove that."""
        return self._ended_by("guest-shutdown")

    @property
    def was_reset(self) -> bool:
        """Whether the guest asked for a restart. QEMU then exits, since a reset in place tends to hang Mac OS 9."""
        return self._ended_by("guest-reset")

    @property
    def has_quit(self) -> bool:
        """Whether QEMU was told to quit, and ended in order."""
        return self._ended_by("host-qmp-quit")

    def _ended_by(self, reason: str) -> bool:
        in_order = self._child.process.returncode == 0 and self._host_fault is None
        return in_order and self.shutdown_reason == reason

    def stop_error(self) -> MacrigError:
        if self._host_fault:
            return RigError(self._host_fault, category=Category.HOST_FAULT)
        if self._halt:
            return self._halt
        if self.powered_off:
            return RigError("the guest has powered the machine off", category=Category.POWERED_OFF)
        if self.was_cut:
            message = "the test has cut the power. To go on, call vm.restart() or vm.rewind(point)."
            return RigError(message, category=Category.POWERED_OFF)
        if self.was_reset:
            hint = "Where that is meant, do what causes it inside `with vm.restarting():`."
            return GuestError(
                f"the guest reset the machine, as a crash or a restart does. {hint}",
                category=Category.GUEST_RESET,
            )
        ending = describe_exit(self._child.process.returncode)
        if self.shutdown_reason:
            ending += f" (shutdown reason: {self.shutdown_reason})"
        words = self._log.read_bytes()[self._log_start :][-_LAST_WORDS:].decode(errors="replace").strip()
        said = f" It said: {printable(words)}" if words else " It said nothing."
        if "failed to find romfile" in words:
            said += f"\nInstall QEMU's ROM files: {install_command()}"
        status = -self._child.process.returncode
        if status == signal.SIGXFSZ:
            return RigError(
                f"QEMU {ending}: a file reached this user's size limit.", category=Category.HOST_FAULT
            )
        # A QEMU that is still starting has no handler yet, or no monitor to report the signal on.
        if status in _KILLS or self.shutdown_reason == "host-signal" or "terminating on signal" in words:
            return RigError(f"QEMU {ending}.{said}", category=Category.QEMU_KILLED)
        if self._started:
            return RigError(f"QEMU {ending}.{said}", category=Category.QEMU_DIED)
        return RigError(f"QEMU did not start: it {ending}.{said}", category=Category.QEMU_REFUSED)

    def quit(self) -> None:
        """Cut the power. QEMU is asked first, so that it writes out what the guest left on its disks."""
        if self._child.process.returncode is None:
            with contextlib.suppress(MacrigError, TimeoutError):
                background.run(asyncio.wait_for(self.execute("quit"), 2))
            self.wait_for_exit(2)
        self.close()

    def close(self) -> None:
        async def disconnect() -> None:
            await self._stopped.wait()
            with contextlib.suppress(Exception):
                await self._client.disconnect()
            if listener := getattr(self, "_listener", None):
                listener.cancel()

        self._child.kill()
        background.run(disconnect())
        self._monitor.close()
        self._far_end.close()
