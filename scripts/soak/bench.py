"""A project, a cache and a temporary folder that one run at a time has to itself."""

import contextlib
import hashlib
import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import psutil
from macrig.cache.store import Cache
from macrig.evidence.events import EVENTS, Event, read_events

from .probe import GAUGES

HERE = Path(__file__).parent
_SMALL_DISK = "size=1200m"  # On a tmpfs, each of a run's three states takes the whole of the guest's memory.
# No part of macrig. The last three are here only for its tests, and keep something of their own for each test.
_OTHER_PLUGINS = ("hypothesispytest", "anyio", "cacheprovider", "pytest-retry", "rerunfailures", "timeout")


class Bench:
    """All that macrig writes is under `disk`. What the soak writes is not, so that it outlasts a full disk."""

    def __init__(self, folder: Path, *, has_own_disk: bool) -> None:
        self.has_own_disk = has_own_disk
        self.disk = folder / "d"
        self.project = folder / "project"
        self.out = self.disk / "run"
        self.temporary = self.disk / "tmp"
        self.cache = Cache(self.disk / "cache")
        self._good_states = folder / "warm"
        self.temporary.mkdir()

    def prime(self) -> None:
        """Make the base image and the warm state that each run starts from."""
        self.reset(warm=False)
        with self.pytest("test_soak.py::test_first") as process:
            if process.wait():
                raise RuntimeError(f"a run fails before anything has hit it:\n{self.output}")
        _copy_states(self.cache.shelf("warm"), self._good_states)
        self.primed_images = self.images()

    def reset(self, *, warm: bool) -> None:
        for folder in (self.project, self.out, self.cache.shelf("warm"), *self.temporary.iterdir()):
            shutil.rmtree(folder, ignore_errors=True)
        if warm:
            _copy_states(self._good_states, self.cache.root / "warm")
        (self.project / "finished").mkdir(parents=True)
        (self.project / "pytest.ini").write_text("[pytest]\n")
        shutil.copyfile(HERE / "soak.toml", self.project / "soak.toml")
        shutil.copyfile(HERE / "rungs.py", self.project / "test_soak.py")

    @contextlib.contextmanager
    def pytest(self, *arguments: str, **variables: str) -> Iterator[subprocess.Popen[bytes]]:
        """In a session of its own, which is how its orphans are known. None outlives the block."""
        inherited = {k: v for k, v in os.environ.items() if not k.startswith(("PYTEST_", "MACRIG_"))}
        environment = inherited | {
            "MACRIG_CACHE": str(self.cache.root.parent),
            "TMPDIR": str(self.temporary),
            "PYTHONPATH": os.pathsep.join(filter(None, [str(HERE.parents[1]), os.environ.get("PYTHONPATH")])),
        }
        command = [sys.executable, "-m", "pytest", "-q", "-p", "scripts.soak.probe"]
        command += [f"-pno:{name}" for name in _OTHER_PLUGINS]
        command += ["--macrig-image=./soak.toml", f"--macrig-out={self.out}", "--junitxml=pytest.xml"]
        with (self.project / "output.log").open("wb") as output:
            process = subprocess.Popen(
                [*command, f"--basetemp={self.project / 'tmp'}", *arguments],
                cwd=self.project,
                env=environment | variables,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        try:
            yield process
        finally:
            for member in family(process.pid):
                with contextlib.suppress(psutil.Error):
                    member.kill()
            process.wait()

    @property
    def output(self) -> str:
        return (self.project / "output.log").read_text(errors="replace")

    @property
    def gauges(self) -> list[dict[str, Any]]:
        file = self.project / GAUGES
        return [json.loads(line) for line in file.read_text().splitlines()] if file.exists() else []

    def events(self, folder: str) -> list[Event]:
        return read_events(self.out / folder) if (self.out / folder / EVENTS).exists() else []

    def images(self) -> dict[Path, str]:
        disks = self.cache.shelf("images").glob("*/disk.img")
        return {disk: hashlib.sha256(disk.read_bytes()).hexdigest() for disk in disks}

    def keep(self, folder: Path) -> None:
        shutil.rmtree(folder, ignore_errors=True)
        shutil.copytree(self.project, folder, symlinks=True)
        if self.out.exists():
            shutil.copytree(self.out, folder / "run")


def _copy_states(source: Path, target: Path) -> None:
    """shutil would fill the holes of the memory file."""
    subprocess.run(["cp", "-R", source, target], check=True)


@contextlib.contextmanager
def new_bench(*, small_disk: bool) -> Iterator[Bench]:
    """With `small_disk`, on a tmpfs if this user may mount one."""
    # A longer path would send macrig's sockets elsewhere, where leftovers could not be told from others'.
    with tempfile.TemporaryDirectory(prefix="soak-", dir="/tmp") as name, contextlib.ExitStack() as undo:
        (disk := Path(name).resolve() / "d").mkdir()
        mount = ["mount", "-t", "tmpfs", "-o", _SMALL_DISK, "tmpfs", str(disk)]
        may_try = small_disk and sys.platform == "linux" and os.geteuid() == 0
        if mounted := may_try and subprocess.run(mount, capture_output=True).returncode == 0:
            undo.callback(subprocess.run, ["umount", "--lazy", str(disk)], check=True)
        bench = Bench(disk.parent, has_own_disk=mounted)
        bench.prime()
        yield bench


def family(session: int) -> list[psutil.Process]:
    """The living processes of a session that the soak began, oldest first."""
    members = []
    for pid in psutil.pids():
        with contextlib.suppress(OSError, psutil.Error):
            if os.getsid(pid) == session and (member := psutil.Process(pid)).status() != psutil.STATUS_ZOMBIE:
                members.append(member)
    return sorted(members, key=lambda member: (member.create_time(), member.pid))
