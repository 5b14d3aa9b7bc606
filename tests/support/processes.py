"""Watching processes that a test's own child started."""

import contextlib
import os
import signal
import subprocess
import time

from macrig.base.waiting import Deadline, pauses


def _table():
    lines = subprocess.run(
        ["ps", "-axo", "pid=,ppid=,stat="], capture_output=True, text=True, check=True
    ).stdout
    rows = (line.split() for line in lines.splitlines())
    return {int(pid): int(parent) for pid, parent, state in rows if not state.startswith("Z")}


def descendants(pid):
    parents, found = _table(), {pid}
    while more := {child for child, parent in parents.items() if parent in found} - found:
        found |= more
    return found - {pid}


def survivors(pids, seconds=5):
    """Those that are still alive after `seconds`. They are then killed, so that a failing test leaves none."""
    until(lambda: not set(pids) & _table().keys(), seconds)
    alive = set(pids) & _table().keys()
    for pid in alive:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
    return alive


def until(condition, seconds=120):
    deadline = Deadline(seconds)
    for pause in pauses(0.01, 0.1):
        if (answer := condition()) or deadline.expired:
            return answer
        time.sleep(pause)
    return None
