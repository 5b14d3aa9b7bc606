"""What one machine costs, cold and warm."""

import contextlib
import io
import json
import os
import statistics
import sys
import time
from collections import defaultdict
from collections.abc import Generator, Iterator
from pathlib import Path

import macrig
import pytest
from macrig.cache.store import MANIFEST, Cache
from macrig.evidence.events import EventLog
from macrig.machine.screenshots import as_png
from macrig.now.host_process.builtin import HostFactory
from macrig.profiles.profile import load_profile
from macrig.rig.disks.saved_state import SavedState
from macrig.rig.launch import Launch
from macrig.rig.rig import Rig
from PIL import Image

from benchmarks import bare, peers
from benchmarks.measuring import ONLY_MACRIG, PYTEST, Row, command, side_by_side
from scripts.soak.bench import new_bench
from scripts.soak.trials import many_lifecycles

LABGRID_TEST = """
def test_prompt(target):
    qemu = target.get_driver("QEMUDriver")
    qemu.on()
    qemu.expect("0 > ")
    qemu.off()
"""
EMPTY_TESTS = """
import pytest
@pytest.mark.parametrize("n", range(31))
class TestEmpty:
    def test_vm(self, vm, n): pass
    def test_now(self, now, n): pass
"""


def cold(folder: Path) -> Iterator[Row]:
    profile = load_profile("firmware", folder)

    def through_the_harness() -> None:
        launch = Launch(Cache(), HostFactory(), cold_reason="measuring")
        with contextlib.closing(EventLog(folder / "evidence")) as events, Rig(profile, events, launch):
            pass

    times = side_by_side(
        [through_the_harness, lambda: bare.boot_to_prompt(profile.settings.machine, folder)], 15
    )
    yield Row(
        "Cold start to the OpenBIOS prompt and exit, against a bare script", times[0], times[1], at_most=1.10
    )


def labgrid(folder: Path) -> Iterator[Row]:
    (folder / "test_theirs.py").write_text(LABGRID_TEST)
    (folder / "test_ours.py").write_text("def test_prompt(vm): vm.serial.expect('0 > ')")
    ours = (*PYTEST, *ONLY_MACRIG, "--macrig-image=firmware", "test_ours.py")
    jobs = [
        command(folder, *ours, "--macrig-cold"),
        command(folder, *ours),
        peers.labgrid(folder, "-vga none"),
    ]
    booted, restored, other = side_by_side(jobs, 15)
    yield Row("That as a whole one-test pytest process, against labgrid's QEMU driver", booted, other)
    yield Row("The same from a saved state, as macrig runs by default", restored, other)


class _Stopwatch:
    """Times each test from its set-up to its report, with a run of the bare script after it."""

    def __init__(self, folder: Path) -> None:
        self.times: dict[str, list[float]] = defaultdict(list)
        self._folder = folder
        self._profile = load_profile("reference", folder)

    def pytest_collection_modifyitems(self, items: list[pytest.Function]) -> None:
        items.sort(key=lambda item: item.callspec.params["n"])  # type: ignore[arg-type, return-value]

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_protocol(self, item: pytest.Function) -> Generator[None, object, object]:
        start = time.perf_counter()
        result = yield
        self.times[item.originalname].append(time.perf_counter() - start)
        states = (
            SavedState(path.parent, json.loads(path.read_text()))
            for path in Cache().shelf("warm").glob(f"*/{MANIFEST}")
        )
        (state,) = (state for state in states if "guest_model" in state.facts["identity"])
        start = time.perf_counter()
        bare.restore_and_shut_down(self._profile, state, self._folder)
        self.times["bare"].append(time.perf_counter() - start)
        return result


def warm(folder: Path) -> Iterator[Row]:
    (tests := folder / "test_empty.py").write_text(EMPTY_TESTS)
    stopwatch = _Stopwatch(folder)
    with Path(os.devnull).open("w") as nowhere, contextlib.redirect_stdout(nowhere):
        status = pytest.main([*PYTEST[3:], *ONLY_MACRIG, str(tests)], plugins=[stopwatch])
    if status:
        sys.exit("The empty tests did not pass.")
    vm, now, script = (
        statistics.median(stopwatch.times[name][1:]) for name in ("test_vm", "test_now", "bare")
    )
    yield Row(
        "An empty `vm` test, warm, with its disk check, against a bare restore and shutdown",
        vm,
        script,
        at_most=1.3,
    )
    yield Row("An empty `now` test, warm, with its own fresh host, against the same", now, script, at_most=2)


def unused(folder: Path) -> Iterator[Row]:
    (folder / "test_other.py").write_text("def test_other(): pass")
    base = (*PYTEST, "-p", "no:hypothesispytest", "test_other.py")
    jobs = [
        command(folder, *base),
        command(folder, *base, "-p", "no:macrig"),
        command(folder, *base, "--disable-plugin-autoload"),
    ]
    loaded, without, alone = side_by_side(jobs, 41)
    yield Row(
        "pytest start-up with macrig unused, against its plugin turned off", loaded, without, at_most=1.05
    )
    yield Row("The same against no plugins, not even those of macrig's dependencies", loaded, alone)


def memory(folder: Path) -> Iterator[Row]:
    with new_bench(small_disk=False) as bench:
        trial = many_lifecycles(1000, bench)
    if trial.problems:
        sys.exit("\n".join(trial.problems))
    late, early = (trial.gauges[count - 1]["resident"] / 2**20 for count in (1000, 100))
    yield Row("Harness memory after 1,000 machines, against after 100", late, early, at_most=1.2, unit="MiB")


def screenshots(folder: Path) -> Iterator[Row]:
    """Every test keeps at least one, so the difference counts against the row of the empty test."""
    with macrig.open_vm(root=folder) as vm:
        vm.screen.capture().save(ppm := io.BytesIO(), "PPM")
    frame = ppm.getvalue()
    ours, pillow = side_by_side(
        [
            lambda: as_png(frame),
            lambda: Image.open(io.BytesIO(frame)).save(io.BytesIO(), "PNG", compress_level=1),
        ],
        41,
    )
    yield Row("Writing a screenshot as PNG, against Pillow at its fastest", ours, pillow, faster_by=2)
