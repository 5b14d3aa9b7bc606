"""Two workers, the cost of evidence, and how staging and import grow."""

import json
import statistics
from collections.abc import Iterator
from pathlib import Path

from benchmarks.measuring import ONLY_MACRIG, PYTEST, Row, command, side_by_side

LOOPS = """
import pytest
from macrig.rungs.test_basics import test_simple as simple
@pytest.mark.parametrize("n", range({count}))
def test_loop(vm, now, n): simple(vm, now)
"""
GROWTH = """
import json, time, pytest
from macrig import ClassicFile
@pytest.mark.parametrize("n", range(5))
@pytest.mark.parametrize("shape", [(6, 4000), (60, 4000), (6, 40000)])
def test_growth(vm, now, shape, n):
    files, size = shape
    sources = {f"Part{i}": ClassicFile(vm.random.randbytes(size)) for i in range(files)}
    project_id = now.create_guest_project("Sized", sources, actions=["copy|Part0|{product}"])
    start = time.perf_counter()
    project = now.import_project(project_id)
    imported = time.perf_counter()
    project.stage()
    with open("times.jsonl", "a") as times:
        print(json.dumps([files, size, imported - start, time.perf_counter() - imported]), file=times)
"""


def workers(folder: Path) -> Iterator[Row]:
    (folder / "test_loops.py").write_text(LOOPS.format(count=60))
    run = (*PYTEST, *ONLY_MACRIG, "-p", "xdist.plugin", "test_loops.py")
    command(folder, *run, "-k", "59")()  # Makes the saved state.
    two, one = side_by_side([command(folder, *run, "-n", "2"), command(folder, *run)], 2, warm_up=False)
    yield Row("60 `simple` loops with `-n 2`, against one worker", two, one, faster_by=1.6)


def evidence(folder: Path) -> Iterator[Row]:
    (folder / "test_loops.py").write_text(LOOPS.format(count=10))
    run = (*PYTEST, *ONLY_MACRIG, "test_loops.py")
    recorded, silent = side_by_side(
        [command(folder, *run), command(folder, *run, "-p", "benchmarks.no_evidence")], 11
    )
    yield Row(
        "Ten `simple` loops recording all evidence, against recording none", recorded, silent, at_most=1.10
    )


def growth(folder: Path) -> Iterator[Row]:
    (folder / "test_growth.py").write_text(GROWTH)
    command(folder, *PYTEST, *ONLY_MACRIG, "test_growth.py")()
    lines = [json.loads(line) for line in (folder / "times.jsonl").read_text().splitlines()]

    def median(files: int, size: int, column: int) -> float:
        return float(statistics.median(line[column] for line in lines if line[:2] == [files, size]))

    for name, column in (("Staging", 3), ("Import", 2)):
        base = median(6, 4000, column)
        yield Row(f"{name} of 60 files of 4 kB, against 6", median(60, 4000, column), base, at_most=11)
        yield Row(f"{name} of 6 files of 40 kB, against 4 kB", median(6, 40000, column), base, at_most=11)
