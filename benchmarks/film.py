"""What filming adds to a test that passes, and to a screen that is still."""

import contextlib
import statistics
import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import count
from pathlib import Path

from macrig.cache.store import Cache
from macrig.evidence.retries import begin_try
from macrig.now.host_process.builtin import HostFactory
from macrig.profiles.options import KeepFilm
from macrig.profiles.profile import Profile, load_profile
from macrig.rig.launch import Launch
from macrig.rig.rig import Rig
from macrig.rig.vm import VM

from benchmarks.linux import _project, run
from benchmarks.measuring import Row, side_by_side

_CHOICES: tuple[KeepFilm, ...] = ("failed", "never")
_STILL_SECONDS = 2
_numbers = count()


def _passing_test(folder: Path, profile: Profile, body: Callable[[VM], object], film: KeepFilm) -> None:
    """Run one test's machine and events as the plugin does, without pytest's own time to hide the cost."""
    name = f"test-{next(_numbers)}"
    with contextlib.closing(begin_try(folder, {"name": name, "nodeid": name, "folder": name})) as events:
        with Rig(profile, events, Launch(Cache(), HostFactory(), film=film)) as vm:
            body(vm)
        events.record("report", when="call", outcome="passed")
        events.record("end")
    assert not (folder / name / "film").exists()


def _row(measure: str, folder: Path, profile: Profile, body: Callable[[VM], object], rounds: int) -> Row:
    tests = [partial(_passing_test, folder, profile, body, film) for film in _CHOICES]
    filmed, unfilmed = side_by_side(tests, rounds)
    return Row(measure, filmed, unfilmed, at_most=1.05)


def _write_a_note(vm: VM) -> None:
    app = vm.launch("Applications:Notes")
    app.menu("File", "New")
    app.window("untitled").field().fill("A film costs little.")
    app.menu("Edit", "Preferences…")
    app.window("Preferences").button("OK").press()
    app.menu("File", "Close")
    app.dialog().press("Don\u2019t Save")


def _repaint(vm: VM) -> None:
    for number in range(600):
        run(vm, f"print \033[4{number % 7}m\033[2J{number}")


def _processor_seconds(vm: VM) -> float:
    """Return QEMU's and this process's. Linux counts each thread in nanoseconds, where psutil has only ticks."""
    threads = Path(f"/proc/{vm.pid}/task").glob("*/schedstat")
    return time.process_time() + sum(int(path.read_text().split()[0]) for path in threads) / 1e9


def empty(folder: Path) -> Iterator[Row]:
    profile = load_profile("reference", folder)
    yield _row("An empty `vm` test that passes, filmed, against unfilmed", folder, profile, id, 60)


def busy(folder: Path) -> Iterator[Row]:
    profile = load_profile("reference", folder)
    yield _row(
        "The same for a test that launches Notes, types and uses menus", folder, profile, _write_a_note, 25
    )


def repainting(folder: Path) -> Iterator[Row]:
    profile = _project(folder)
    yield _row("The same while Linux repaints its whole screen without a pause", folder, profile, _repaint, 7)


def still(folder: Path) -> Iterator[Row]:
    """An unfilmed machine is not free either: it takes a screenshot each second, to see whether it is still."""
    used: dict[KeepFilm, list[float]] = {film: [] for film in _CHOICES}

    def wait(film: KeepFilm, vm: VM) -> None:
        time.sleep(1.2)
        before = _processor_seconds(vm)
        time.sleep(_STILL_SECONDS)
        used[film].append((_processor_seconds(vm) - before) / _STILL_SECONDS * 1000)

    for film in _CHOICES * 7:
        _passing_test(folder, load_profile("reference", folder), partial(wait, film), film)
    filmed, unfilmed = map(statistics.median, used.values())
    measure = "Processor time in each second of a still screen, filmed, against unfilmed"
    yield Row(measure, filmed, unfilmed, at_most=1, unit="ms")
