"""A child process that cannot outlive this one, however this one ends."""

import contextlib
import os
import signal
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import IO, Any

# The guard leads the child's process group and reads a pipe that only we hold. The pipe closes even on
# SIGKILL, on Linux and macOS alike, and a guard that kills its own group can never hit a reused ID.
_GUARD = "trap '' HUP INT TERM; read -r _; kill -s KILL 0"


class Child:
    """A running program in a process group of its own, so that Ctrl-C at the terminal does not reach it."""

    def __init__(
        self,
        command: Sequence[str],
        *,
        output: IO[Any] | int,
        stdin: int = subprocess.DEVNULL,
        environment: Mapping[str, str] | None = None,
        keep_fds: Sequence[int] = (),
        folder: Path | None = None,
    ) -> None:
        self._guard = subprocess.Popen(
            ["/bin/sh", "-c", _GUARD],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            env={},
            process_group=0,
        )
        try:
            self.process = subprocess.Popen(
                command,
                stdin=stdin,
                stdout=output,
                stderr=output,
                env=environment,
                pass_fds=keep_fds,
                cwd=folder,
                process_group=self._guard.pid,
            )
        except BaseException:
            self._guard.communicate()
            raise

    def kill(self) -> None:
        """End the child and all that it started, and wait until it is gone. Safe to call again."""
        if self._guard.returncode is None:
            # The guard is not reaped yet, so the group's ID is still ours.
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(self._guard.pid, signal.SIGKILL)
            self._guard.communicate()
        self.process.wait()


def describe_exit(status: int) -> str:
    if status >= 0:
        return f"exited with status {status}"
    try:
        return f"was killed by {signal.Signals(-status).name}"
    except ValueError:
        return f"was killed by signal {-status}"
