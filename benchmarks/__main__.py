"""Measure each target side by side, and print the table that docs/performance.md holds."""

import argparse
import os
import sys
import tempfile
from pathlib import Path

from benchmarks import (
    crash_watch,
    desktop,
    film,
    gate,
    launching,
    linux,
    live_files,
    loops,
    machines,
    mishaps,
    pointing,
    power_cuts,
    reading,
    volume_writing,
)
from benchmarks.measuring import HEADING

BENCHMARKS = {
    "cold": machines.cold,
    "labgrid": machines.labgrid,
    "warm": machines.warm,
    "screenshots": machines.screenshots,
    "reading": reading.reading,
    "launching": launching.launching,
    "desktop": desktop.desktop,
    "pointing": pointing.pointing,
    "gate": gate.gate,
    "volume-writing": volume_writing.volume_writing,
    "unused": machines.unused,
    "restores": linux.restores,
    "private-memory": linux.private_memory,
    "labgrid-linux": linux.labgrid,
    "prepared": linux.prepared,
    "live-files": live_files.live_files,
    "crash-watch": crash_watch.crash_watch,
    "power-cuts": power_cuts.power_cuts,
    "mishaps": mishaps.mishaps,
    "workers": loops.workers,
    "evidence": loops.evidence,
    "film-empty": film.empty,
    "film-busy": film.busy,
    "film-repainting": film.repainting,
    "film-still": film.still,
    "growth": loops.growth,
    "memory": machines.memory,
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", action="append", choices=BENCHMARKS)
    chosen = parser.parse_args().only or BENCHMARKS
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    missed = 0
    with tempfile.TemporaryDirectory(prefix="bench-", dir="/tmp") as scratch:
        print(HEADING, flush=True)
        for name in chosen:
            (folder := Path(scratch, name)).mkdir()
            (folder / "pytest.ini").touch()
            os.environ["MACRIG_CACHE"] = f"{scratch}/cache-{name}"
            for row in BENCHMARKS[name](folder):
                print(row, flush=True)
                missed += not row.is_met
    print(f"\n{missed} targets missed." if missed else "\nEvery target met.")
    return bool(missed)


sys.exit(main())
