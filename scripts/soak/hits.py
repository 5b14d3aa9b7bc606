"""Landing a planned hit on a live run."""

import contextlib
import json
import os
import random
import resource
import signal
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass

import psutil
from macrig.base.waiting import Deadline
from macrig.now.wire.frames import BULK, CONTROL, HEADER, Frame

from .bench import Bench, family
from .plans import Plan
from .probe import HEARD, NOISE

FILLER = "filler"
_POLL_SECONDS = 0.004


@dataclass(frozen=True)
class Landing:
    what: str
    pid: int | None = None
    time: float = 0
    """Just after it, in seconds since 1970."""


def strike(plan: Plan, bench: Bench, run: subprocess.Popen[bytes], deadline: Deadline) -> Landing | None:
    """At the planned moment, or as soon after it as there is a target. None if the run ended first."""

    def going() -> bool:
        time.sleep(_POLL_SECONDS)
        return run.poll() is None and not deadline.expired

    while not any(plan.stage in (event.get("stage"), event["event"]) for event in bench.events(plan.rung)):
        if not going():
            return None
    time.sleep(plan.delay)
    while run.poll() is None:
        with contextlib.suppress(psutil.Error, FileNotFoundError):
            if landing := _HITS.get(plan.verb, _signal)(plan, bench, run.pid):
                return Landing(landing.what, landing.pid, time.time())
        if not going():
            break
    return None


def _running(session: int, word: str) -> list[psutil.Process]:
    found = []
    for member in family(session):
        with contextlib.suppress(psutil.Error):
            if any(word in argument for argument in member.cmdline()):
                found.append(member)
    return found


def _qemu(plan: Plan, bench: Bench, session: int) -> psutil.Process | None:
    """The planned rung's if it has one, and otherwise another's."""
    own = {event["pid"] for event in bench.events(plan.rung) if event["event"] == "qemu-started"}
    machines = [member for member in _running(session, "qemu-system-ppc") if member.name().startswith("qemu")]
    return max(machines, key=lambda machine: machine.pid in own, default=None)


def _signal(plan: Plan, bench: Bench, session: int) -> Landing | None:
    what = plan.target
    if what == "pytest":
        victim: psutil.Process | None = psutil.Process(session)
    elif what == "host":
        # The first is the process that each host is forked from, which is all there is between rungs.
        hosts = _running(session, "macrig.now.host_process.forkserver")
        victim = hosts[plan.details().choice((0, -1, -1, -1))] if hosts else None
        what = "the hosts' parent" if victim and victim.parent() not in hosts else "a host"
    else:
        victim = _qemu(plan, bench, session)
        if victim and what == "worker":
            victim = victim.parent()
    if victim is None:
        return None
    victim.send_signal(signal.Signals[plan.verb])
    return Landing(what, victim.pid)


def _fill_disk(plan: Plan, bench: Bench, session: int) -> Landing | None:
    if not bench.has_own_disk:
        return _limit_files(session)
    with (bench.disk / FILLER).open("wb") as file:
        while free := psutil.disk_usage(str(bench.disk)).free:
            with contextlib.suppress(OSError):  # The run took some of it first.
                os.posix_fallocate(file.fileno(), os.fstat(file.fileno()).st_size, min(free, 2**24))
    return Landing("a full tmpfs")


def _limit_files(session: int) -> Landing:
    """No file may grow past a size that the soak's own small files stay under."""
    for member in family(session):
        with contextlib.suppress(psutil.Error):
            member.rlimit(resource.RLIMIT_FSIZE, (65536, 65536))
    return Landing("RLIMIT_FSIZE")


def _corrupt_state(plan: Plan, bench: Bench, session: int) -> Landing | None:
    draw = plan.details()
    name = draw.choice(("state", "memory", "saved-0.qcow2", "blank-0.qcow2", "manifest.json", "serial.log"))
    how = draw.choice(("overwritten", "cut", "removed"))
    own = [
        *bench.cache.root.glob(f"scratch/*/checkpoint-1/{name}"),
        *bench.cache.root.glob(f"prepared/*/{name}"),
    ]
    # Sealing a state dates its files back. One that is still being written is not yet a state.
    sealed = [file for file in own if file.stat().st_mtime < time.time() - 3600]
    for file in (*sealed, *bench.cache.shelf("warm").glob(f"*/{name}")):
        size = file.stat().st_size
        if how == "removed":
            file.unlink()
        elif how == "cut":
            os.truncate(file, draw.randrange(size))
        else:
            with file.open("r+b") as opened:
                opened.seek(draw.randrange(size))
                opened.write(draw.randbytes(min(size // 8, 2**20)))
        return Landing(f"{name} {how}")
    return None


def _garbage(draw: random.Random) -> tuple[str, bytes]:
    def control(payload: bytes) -> bytes:
        return Frame(CONTROL, 0, 0, payload).encode()

    kinds = (
        "hello",
        "ping",
        "command.result",
        "file.done",
        "file.begin",
        "scene.begin",
        "agent.access",
        "error",
    )
    values: tuple[object, ...] = (None, [], {"a": []}, -1, 2**70, 1.5, "\x1b[2J\ud800")
    keys = ("id", "ok", "output", "transfer", "agent")
    odd = [{"type": draw.choice(kinds)} | {key: draw.choice(values) for key in keys} for _ in range(200)]
    return draw.choice(
        [
            ("random bytes", draw.randbytes(draw.randrange(8, 100_000))),
            ("a huge frame", HEADER.pack(CONTROL, 0, 0, 2**32 - 1)),
            ("half a frame", HEADER.pack(CONTROL, 0, 0, 40) + draw.randbytes(20)),
            ("deep JSON", control(b"[" * 30_000)),
            ("odd messages", b"".join(control(json.dumps(message).encode()) for message in odd)),
            ("stray bulk frames", Frame(BULK, 1, 0xFFFF, draw.randbytes(32_768)).encode() * 100),
        ]
    )


def _make_noise(plan: Plan, bench: Bench, session: int) -> Landing | None:
    """The probe does it, and says when it found a line or a port to do it on."""
    on_wire = plan.target == "wire"
    what, noise = _garbage(plan.details()) if on_wire else ("a flood", plan.details().randbytes(65_536))
    if not (bench.project / NOISE).exists():
        (bench.project / NOISE).write_bytes(noise)
    if (bench.project / HEARD).exists():
        return Landing(what)
    if (machine := _qemu(plan, bench, session)) and (owner := machine.parent()):
        owner.send_signal(signal.SIGUSR1 if on_wire else signal.SIGUSR2)
    return None


_HITS: dict[str, Callable[[Plan, Bench, int], Landing | None]] = {
    "fill": _fill_disk,
    "corrupt": _corrupt_state,
    "garble": _make_noise,
    "flood": _make_noise,
}
